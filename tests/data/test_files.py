import gzip
import hashlib
import io
import pickle
import struct
import zipfile

import numpy as np
import pytest
from PIL import Image

import mxcy as mx
from mxcy import recordio
from mxcy.gluon.contrib.data import WikiText2
from mxcy.gluon.data import _public, vision
from mxcy.io import _csv
from tests.data.programs import MAGIC, PIXELS, RECORDED, idx_file
from tests.servers import serving


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    """Work in an empty folder, with a repository on loopback. Give the function that publishes a file there."""
    files = {}

    def publish(name, body):
        files[f"gluon/dataset/{name}"] = body
        monkeypatch.setitem(_public.CHECKSUMS, name, hashlib.sha1(body).hexdigest())

    with serving(files) as (address, _):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("MXNET_GLUON_REPO", address)
        monkeypatch.setenv("MXNET_HOME", str(tmp_path))
        yield publish


def put(content, name="f"):
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def rows(iterator):
    return [row for batch in iterator for row in batch.data[0].asnumpy()[: iterator.batch_size - batch.pad].tolist()]


def csv(text, width=2, batch_size=2, **options):
    return mx.io.CSVIter(put(text), (width,), batch_size=batch_size, **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1,2\n3,4\n", {"batch_size": 8}),
        ('\ufeff 1, 2,\r\n\r\n,\r\n"3",+4e0', {"round_batch": False, "batch_size": 3}),
        ("a;b\r1;2\r3.0;4\r", {"delimiter": ";", "skip_rows": 1, "dtype": "int32"}),
    ],
)
def test_csv_as_people_save_it(text, options):
    assert rows(csv(text, **options)) == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("1\t2\n3\t4\n", {"width": 1}, "line 1: .* not a number"),
        ("1,2\n\n3\n", {}, "line 3: there are 1 values"),
        ("1,2\n,4\n", {}, "line 2: a value is missing"),
        ("1,16777217\n", {}, "cannot hold 16777217"),
        ("\n", {}, "f has no rows"),
        ("1,1e39\n", {}, "cannot hold"),
        ("1,2.5\n", {"dtype": "int64"}, "cannot hold 2.5"),
    ],
)
def test_csv_faults_name_their_line(text, options, cause):
    with pytest.raises(mx.MXNetError, match=cause):
        rows(csv(text, **options))


@pytest.mark.parametrize(("labels", "cause"), [("1\n0\n1\n", "l has more rows"), ("", "f has more rows")])
def test_csv_labels_must_match_the_rows(labels, cause):
    with pytest.raises(mx.MXNetError, match=cause):
        rows(csv("1,2\n", label_csv=put(labels, "l")))


def test_each_epoch_of_a_csv_file_has_every_row_once(monkeypatch):
    monkeypatch.setattr(_csv, "BLOCK_BYTES", 50)
    expected = [[at, 2**60 + at] for at in range(25)]
    path = put(gzip.compress("".join(f"{a},{b}\n" for a, b in expected).encode()), "f.gz")
    reader = mx.io.CSVIter(path, 2, batch_size=4, dtype="int64")
    for _ in range(2):
        assert rows(reader) == expected
        reader.reset()


def test_wrappers_resize_join_and_pass_errors_on():
    def counting(count=3):
        return mx.io.NDArrayIter(np.arange(count), np.arange(count), 1)

    resized = mx.io.ResizeIter(counting(), 4, reset_internal=False)
    assert (rows(resized), resized.reset(), rows(resized)) == ([0, 1, 2, 0], None, [1, 2, 0, 1])
    joined = mx.io.PrefetchingIter([counting(), counting()], [{"data": "a"}, {"data": "b"}])
    assert joined.provide_data == next(joined).provide_data == [("a", (1,)), ("b", (1,))]
    assert (rows(joined), joined.reset(), rows(joined)) == ([1, 2], None, [0, 1, 2])
    for broken, cause in (([counting(), counting(2)], "same number"), (csv("x,y\n"), "line 1")):
        with pytest.raises(mx.MXNetError, match=cause):
            rows(mx.io.PrefetchingIter(broken))


@pytest.mark.parametrize("label", [20000001, 20000001.0, [1, 2**40 + 1], 1e39])
def test_a_label_that_float32_would_change_is_refused(label):
    with pytest.raises(ValueError, match="cannot hold"):
        recordio.pack(recordio.IRHeader(0, label, 0, 0), b"x")


def test_damaged_records_are_refused():
    whole = (RECORDED / "bytes.rec").read_bytes()
    for content in (whole[:5], whole[:10], whole[:28], whole[28:], b"x" + whole, MAGIC + struct.pack("<I", 2**29 - 1)):
        with recordio.MXRecordIO(put(content), "r") as reader, pytest.raises(mx.MXNetError, match=r"cut off|damaged"):
            list(iter(reader.read, None))
    with pytest.raises(mx.MXNetError, match="cannot hold"):
        recordio.unpack(b"\xff" * 40)
    with pytest.raises(mx.MXNetError, match="line 2"):
        recordio.MXIndexedRecordIO(put("0\t0\n1\t-4\n"), RECORDED / "bytes.rec", "r")


def test_images_come_back_from_records_and_folders(tmp_path):
    dataset = pickle.loads(pickle.dumps(vision.ImageRecordDataset(RECORDED / "images.rec")))
    ((images, labels),) = mx.gluon.data.DataLoader(dataset, 3, num_workers=2)
    assert (images.asnumpy() == PIXELS).all() and labels.asnumpy().tolist() == [1, 2, 3]
    assert (recordio.unpack_img(recordio.pack_img((0, 0.1, 0, 0), PIXELS[0], 9, ".png"))[1] == PIXELS[0]).all()
    for name, pixels in zip("ba", PIXELS):
        (tmp_path / name).mkdir()
        Image.fromarray(pixels).save(f"{name}/1.PNG")
    assert [(x.asnumpy().tolist(), y) for x, y in vision.ImageFolderDataset(".")] == [
        (PIXELS[1].tolist(), 0),
        (PIXELS[0].tolist(), 1),
    ]
    put((tmp_path / "a/1.PNG").read_bytes()[:99], "cut.png")
    listed = put("0\t5\tb/1.PNG\r\n1\t6\tcut.png\n")
    batches = mx.image.ImageIter(1, (3, 9, 12), path_imglist=listed)
    assert next(batches).label[0].asnumpy().tolist() == [5]
    with pytest.raises(mx.MXNetError, match=r"cut\.png"):
        next(batches)


def test_distorted_records_follow_the_seed_at_any_thread_count():
    amounts = dict.fromkeys(["brightness", "contrast", "saturation", "pca_noise", "max_aspect_ratio"], 0.2)
    amounts |= {"random_h": 9, "random_s": 9, "max_rotate_angle": 9, "max_shear_ratio": 0.1, "rand_mirror": True}

    def epoch(**options):
        return rows(mx.io.ImageRecordIter(RECORDED / "images.rec", (3, 4, 4), batch_size=2, shuffle=True, **options))

    for name, amount in amounts.items():
        assert epoch(seed=2, **{name: amount}) != epoch(seed=2), name
    amounts |= {"random_resized_crop": True, "min_random_area": 0.3, "seed": 1}
    assert epoch(preprocess_threads=1, **amounts) == epoch(preprocess_threads=3, **amounts)
    assert abs(np.mean(epoch(mean_img="mean"), 0)).max() < 1e-4


def test_mnist_is_downloaded_once_and_checked(mirror):
    with pytest.raises(OSError, match="Put train-images"):
        vision.MNIST()
    for part in ("train", "t10k"):
        mirror(f"mnist/{part}-images-idx3-ubyte.gz", idx_file(PIXELS[..., 0]))
        mirror(f"mnist/{part}-labels-idx1-ubyte.gz", idx_file(np.uint8([4, 5, 6])))
    image, label = vision.MNIST()[1]
    assert (image.asnumpy() == PIXELS[1, ..., :1]).all() and (label, label.dtype) == (5, np.int32)
    assert mx.test_utils.get_mnist()["test_data"].shape == (3, 1, 9, 12)
    assert len(rows(mx.test_utils.get_mnist_iterator(1, (108,))[1])) == 3
    put(gzip.compress(struct.pack(">2I", 0x801, 2**32 - 1)), "datasets/mnist/train-labels-idx1-ubyte.gz")
    with pytest.raises(mx.MXNetError, match="less than its shape"):
        vision.MNIST()


def zipped(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


def test_cifar_and_wikitext_come_out_of_their_archives(mirror):
    planes = np.arange(3072).astype(np.uint8)
    mirror("cifar100/cifar-100-binary.tar.gz", zipped("top/test.bin", b"\x03\x2a" + planes.tobytes()))
    ((image, fine),) = vision.CIFAR100(fine_label=True, train=False)
    assert fine == 42 and (image.asnumpy().transpose(2, 0, 1).ravel() == planes).all()
    mirror("wikitext-2/wikitext-2-v1.zip", zipped("top/wiki.valid.tokens", " \n b a b \n\n c b \n"))
    text = WikiText2(segment="validation", seq_len=3)
    assert text.vocabulary.idx_to_token == ["<unk>", "<eos>", "b", "a", "c"]
    assert [[part.asnumpy().tolist() for part in pair] for pair in text] == [
        [[2, 3, 2], [3, 2, 1]],
        [[1, 4, 2], [4, 2, 1]],
    ]
