from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import mxcy as mx
from mxcy import autograd, gluon, nd, sym
from mxcy.gluon import nn
from mxcy.infer import IMAGENET, ImageClassifier, ObjectDetector, Preprocessing

MEAN_COLOUR = sym.mean(sym.var("data"), axis=(2, 3))
SHAPES = ["square", "frame"]


@pytest.fixture
def pixels(rng):
    return rng.integers(0, (100, 256, 200), (30, 50, 3), "uint8")


def test_every_form_of_an_image_gives_one_result(pixels, tmp_path):
    image, turned = Image.fromarray(pixels), Image.Exif()
    image.save(tmp_path / "image.png")
    turned[0x0112] = 6  # The orientation of a photo from a phone that was held upright.
    image.rotate(90, expand=True).save(tmp_path / "turned.png", exif=turned)
    forms = [image, image.convert("RGBA"), nd.array(pixels, dtype="uint8"), str(tmp_path / "image.png")]
    forms += [tmp_path / "turned.png", (tmp_path / "turned.png").read_bytes()]
    preprocessing = Preprocessing((12, 8))
    for form in forms:
        np.testing.assert_array_equal(preprocessing(form), preprocessing(pixels))

    classifier = ImageClassifier(MEAN_COLOUR, {}, preprocessing=preprocessing, labels=list("rgb"), batch_size=4)
    expected = classifier.classify(pixels)
    assert [each.label for each in expected] == list("gbr")
    assert classifier.classify(iter(forms)) == [expected] * 6
    assert classifier.classify(np.stack([pixels] * 2), top_k=1) == [expected[:1]] * 2
    assert classifier.classify([]) == []


def test_images_may_keep_their_own_sizes(pixels):
    classifier = ImageClassifier(MEAN_COLOUR, {}, preprocessing=Preprocessing(scale=1), softmax=False)
    images = [pixels, pixels[:5], pixels[5:10], pixels[..., 0]]
    scores = [best.score for best, *_ in classifier.classify(images)]
    assert scores == pytest.approx([np.atleast_3d(image).mean((0, 1)).max() for image in images])


def test_cropping_is_scaling_and_then_cutting_out_the_middle(pixels):
    middle = np.asarray(Image.fromarray(pixels).resize((426, 256), Image.BILINEAR))[16:240, 101:325]
    found = (IMAGENET(pixels).transpose(1, 2, 0) * IMAGENET.std + IMAGENET.mean) * 255
    assert np.abs(found - middle).max() < 1.01


def test_channels_and_layout(pixels):
    caffe = Preprocessing(scale=1, mean=(1, 2, 3), channels="BGR", layout="NHWC")
    np.testing.assert_array_equal(caffe(pixels), pixels[..., ::-1] - np.array([1, 2, 3]))
    grey = Preprocessing(scale=1, channels="L")(pixels)
    np.testing.assert_allclose(grey, [pixels @ [0.299, 0.587, 0.114]], atol=0.51)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: IMAGENET(np.zeros((8, 8, 3))), "is uint8"),
        (lambda: IMAGENET(np.zeros((3, 8, 8), "uint8")), r"not uint8 of \(3, 8, 8\)"),
        (lambda: IMAGENET(np.zeros((0, 8, 3), "uint8")), "no pixels"),
        (lambda: IMAGENET(b"text"), "not an image"),
        (lambda: IMAGENET(5), "not int"),
        (lambda: Preprocessing((3, 224, 224)), "size is"),
        (lambda: Preprocessing(crop=0.5), "needs a size"),
        (lambda: Preprocessing(mean=(1, 2, 3), channels="L"), "mean is one number"),
        (lambda: Preprocessing(std=0), "std must be"),
        (lambda: Preprocessing(layout="CHW"), "layout must be one of"),
        (lambda: ObjectDetector(MEAN_COLOUR, {}, preprocessing=IMAGENET).detect(Image.new("L", (2, 2))), "outputs="),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((mx.MXNetError, ValueError, TypeError), match=message):
        call()


def test_boxes_in_input_pixels_come_back_through_the_crop():
    rows = np.array([[[1, 0.6, 0, 0, 5, 10], [-1, 0.9, 0, 0, 1, 1], [0, 0.7, 5, 5, 99, 10], [0, 0.2, 0, 0, 1, 1]]])
    constant = sym.broadcast_add(sym.var("rows"), sym.var("data").sum() * 0)
    graph = sym.Group([constant.slice_axis(2, begin, end) for begin, end in ((0, 1), (1, 2), (2, 6))])
    params, image = {"rows": rows.astype("float32")}, Image.new("RGB", (200, 100))
    detector = ObjectDetector(graph, params, preprocessing=Preprocessing(10, crop=1))
    best, second = (0, pytest.approx(0.7), (100, 50, 200, 100)), (1, pytest.approx(0.6), (50, 0, 100, 100))
    assert detector.detect(image) == [best, second]
    assert detector.detect(image, top_k=1) == [best]
    assert detector.detect(image, threshold=0.8) == []
    with pytest.raises(ValueError, match="class 1, and there are only 1 labels"):
        ObjectDetector(graph, params, preprocessing=IMAGENET, labels=["one"]).detect(image)


class SSD(gluon.HybridBlock):
    """One map of 4 x 4 places, with two anchors at each."""

    def __init__(self):
        super().__init__()
        self.body = nn.HybridSequential()
        for channels, stride in ((8, 2), (16, 2), (32, 2), (32, 1)):
            self.body.add(nn.Conv2D(channels, 3, stride, 1), nn.BatchNorm(), nn.Activation("relu"))
        self.classes, self.offsets = nn.Conv2D(2 * 3, 1), nn.Conv2D(2 * 4, 1)

    def hybrid_forward(self, F, images):
        features = self.body(images)
        scores = self.classes(features).transpose((0, 2, 3, 1)).reshape((0, -1, 3)).swapaxes(1, 2)
        offsets = self.offsets(features).transpose((0, 2, 3, 1)).flatten()
        return scores, offsets, F.contrib.MultiBoxPrior(features, sizes=(0.3, 0.42))


def generated_shapes(count, rng):
    """Return images of 32 x 32 with a shape each, and its class and box as fractions."""
    images, truths = rng.integers(0, 60, (count, 32, 32, 3), "uint8"), []
    for image in images:
        kind, side = rng.integers(2), rng.integers(10, 15)
        left, top = rng.integers(0, 33 - side, 2)
        image[top : top + side, left : left + side] = rng.integers(150, 256, 3)
        if SHAPES[kind] == "frame":
            image[top + 2 : top + side - 2, left + 2 : left + side - 2] = 30
        truths.append([kind, *np.array([left, top, left + side, top + side]) / 32])
    return images, np.array(truths)


def trained_ssd(rng):
    net = SSD()
    net.initialize(mx.init.Xavier())
    net.hybridize()
    schedule = mx.lr_scheduler.CosineScheduler(250, base_lr=0.02)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"lr_scheduler": schedule})
    for _ in range(250):
        images, truths = generated_shapes(16, rng)
        with autograd.record():
            scores, offsets, anchors = net(nd.array(images.transpose(0, 3, 1, 2) / 255))
            with autograd.pause():
                wanted, mask, classes = nd.contrib.MultiBoxTarget(anchors, nd.array(truths[:, None]), scores)
            loss = nd.smooth_l1((offsets - wanted) * mask).sum() - scores.log_softmax(1).pick(classes, 1).sum()
        loss.backward()
        trainer.step(16)
    scores, offsets, anchors = net(sym.var("data"))
    graph = sym.contrib.MultiBoxDetection(scores.softmax(axis=1), offsets, anchors, force_suppress=True)
    return graph, {name: parameter.data() for name, parameter in net.collect_params().items()}


def overlap(a, b):
    shared = np.prod(np.maximum(0, np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def test_a_trained_ssd_finds_shapes_in_larger_images(rng):
    detector = ObjectDetector(*trained_ssd(rng), preprocessing=Preprocessing(32), labels=SHAPES, batch_size=16)
    images, truths = generated_shapes(40, rng)
    larger = images.repeat(2, axis=1).repeat(3, axis=2)
    right = [
        len(found) == 1 and found[0].label == SHAPES[int(kind)] and overlap(np.array(found[0].box), box) > 0.6
        for found, kind, box in zip(detector.detect(larger, 0.3), truths[:, 0], truths[:, 1:] * (96, 64, 96, 64))
    ]
    assert np.mean(right) >= 0.85
    assert detector.detect(np.full((64, 96, 3), 30, "uint8")) == []
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(detector.detect, larger)) == list(map(detector.detect, larger))
