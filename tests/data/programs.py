"""Seeded calls that run on MXNet and on mxcy. With MXNet's interpreter, running this file records its results."""

import gzip
import random
import struct
from collections import Counter
from pathlib import Path

import numpy as np

RECORDED = Path(__file__).parent / "from_mxnet"
MAGIC = bytes.fromhex("0a23d7ce")
RECORDS = [b"abc", b"", MAGIC, b"abcd" + MAGIC + b"x" + MAGIC + b"yyy" + MAGIC + MAGIC + b"z"]
PIXELS = np.random.RandomState(0).randint(0, 256, (3, 9, 12, 3)).astype(np.uint8)


def write_records(mx, folder):
    writer = mx.recordio.MXIndexedRecordIO(str(folder / "bytes.idx"), str(folder / "bytes.rec"), "w")
    for key, record in enumerate([*RECORDS, mx.recordio.pack((0, [1, 2.5], 3, 2**60), b"x")]):
        writer.write_idx(key * 7, record)
    writer.close()


def idx_file(values):
    return gzip.compress(struct.pack(f">I{values.ndim}I", 0x800 + values.ndim, *values.shape) + values.tobytes())


def epoch(iterator):
    batches = [(b.data[0].asnumpy().ravel(), b.label[0].asnumpy().ravel(), [b.pad]) for b in iterator]
    return np.concatenate([part for batch in batches for part in batch])


def calls(mx, folder):
    """Return {name: function}. Where pixels are rounded to uint8, the name starts with ~."""
    image, ops, T = mx.image, mx.nd.image, mx.gluon.data.vision.transforms
    byte, real = (lambda: mx.nd.array(PIXELS[0], dtype="uint8")), (lambda: mx.nd.array(PIXELS[0]))
    rec, idx = str(RECORDED / "images.rec"), str(RECORDED / "images.idx")
    for name, values in (("images", PIXELS[..., 0]), ("labels", np.uint8([4, 5, 6]))):
        (folder / name).write_bytes(gzip.decompress(idx_file(values)))
    (folder / "rows.csv").write_text("1,2\n3,4.5\n-5,6e2\n")
    csv = str(folder / "rows.csv")

    def records(shape=(3, 6, 8), **options):
        options = {"path_imgrec": rec, "data_shape": shape, "batch_size": 2, "verbose": False, **options}
        return lambda: epoch(mx.io.ImageRecordIter(**options))

    def vocabulary():
        counter = mx.contrib.text.utils.count_tokens_from_str("b A c c\nd d x d e", to_lower=True)
        words = mx.contrib.text.vocab.Vocabulary(counter + Counter("x"), 4, 1, "?", ["x"])
        return words.to_indices(list("abcdex?"))

    every = {"brightness": 0.3, "contrast": 0.3, "saturation": 0.3, "hue": 0.2, "pca_noise": 0.1, "rand_gray": 0.3}
    table = {
        "hue": lambda: ops.random_hue(real(), 0.3, 0.3),
        "~contrast": lambda: ops.random_contrast(byte(), 1.5, 1.5),
        "brightness": lambda: ops.random_brightness(byte(), 1.5, 1.5),
        "lighting": lambda: ops.adjust_lighting(real(), (0.1, -0.2, 0.3)),
        "flips": lambda: ops.flip_top_bottom(ops.flip_left_right(byte()[:8])),
        "compose": lambda: T.Compose(
            [T.Cast(), T.Resize(7, True), T.CenterCrop(6), T.ToTensor(), T.Normalize((0.1, 0.2, 0.3), 2), T.Rotate(20)]
        )(byte()),
        "crop_resize": lambda: T.CropResize(1, 2, 8, 5, (4, 7), 2)(mx.nd.array(PIXELS)),
        "resized_crop": lambda: T.RandomResizedCrop((4, 5))(real()),
        "zoom_in": lambda: T.RandomRotation((10, 80), zoom_in=True)(T.ToTensor()(byte())),
        "zoom_out": lambda: image.random_rotate(T.ToTensor()(mx.nd.array(PIXELS)), (0, 300), zoom_out=True),
        "big_crop": lambda: image.random_crop(real(), (20, 10))[0],
        "augmenters": lambda: image.SequentialAug(
            image.CreateAugmenter((3, 5, 6), 8, True, True, True, True, True, **every)
        )(real()),
        "grey": lambda: image.RandomGrayAug(1)(real()),
        "image_iter": lambda: epoch(
            image.ImageIter(2, (3, 6, 8), 1, rec, None, None, idx, True, rand_crop=True, rand_mirror=True)
        ),
        "records": records(mean_r=1, mean_b=9, std_g=2, scale=0.5, mirror=True),
        "records_part": records(path_imgidx=idx, pad=2, fill_value=7, dtype="uint8"),
        "~records_enlarged": records((3, 14, 8)),
        "~records_resized": records((1, 4, 4), resize=5, inter_method=3),
        "~records_turned": records(rotate=90),
        "~records_crop_size": records(min_crop_size=7, max_crop_size=7),
        "csv": lambda: epoch(
            mx.io.CSVIter(data_csv=csv, data_shape=(2,), label_csv=csv, label_shape=(2,), batch_size=2)
        ),
        "mnist": lambda: epoch(
            mx.io.MNISTIter(image=str(folder / "images"), label=str(folder / "labels"), batch_size=2, shuffle=False)
        ),
        "shuffle": lambda: mx.nd.concat(
            *mx.gluon.data.DataLoader(list(range(9)), 2, True, last_batch="discard"), dim=0
        ),
        "vocabulary": vocabulary,
    }
    for kind in range(5):
        table[f"border{kind}"] = lambda kind=kind: image.copyMakeBorder(byte(), 1, 2, 3, 0, type=kind, value=9)
        table[f"shrink{kind}"] = lambda kind=kind: image.imresize(real(), 5, 7, interp=kind)
        table[f"~grow{kind}"] = lambda kind=kind: image.imresize(byte(), 17, 11, interp=kind)
    return table


def result(call):
    random.seed(1)
    np.random.seed(1)
    value = call()
    return value.asnumpy() if hasattr(value, "asnumpy") else np.asarray(value)


if __name__ == "__main__":
    import tempfile

    import mxnet

    write_records(mxnet, RECORDED)
    with tempfile.TemporaryDirectory() as scratch:
        results = {name: result(call) for name, call in calls(mxnet, Path(scratch)).items()}
    np.savez_compressed(RECORDED / "results.npz", **results)
