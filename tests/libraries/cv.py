"""Programs on GluonCV."""

import gluoncv as cv
import mxnet as mx
import numpy as np
from gluoncv.data import batchify
from gluoncv.data.dataloader import RandomTransformDataLoader
from gluoncv.data.transforms import block, image, video
from gluoncv.data.transforms.presets import imagenet, rcnn, ssd, yolo
from gluoncv.model_zoo.center_net.target_generator import CenterNetTargetGenerator
from mxnet import autograd, gluon, nd

from tests.libraries.common import Programs, both_ways, differentiated, fill, ids, normal, trained

PROGRAMS = Programs()
# Smooth, so that libraries that round differently when they resize still agree.
PICTURE = nd.array(127 + 120 * np.sin(np.indices((80, 96, 3)).T @ [0.05, 0.08, 1]).T, dtype="uint8")
OBJECTS = np.array([[10, 12, 50, 60, 1, 0], [40, 30, 90, 70, 3, 0]], "float32")


def zoo(name, **settings):
    return cv.model_zoo.get_model(name, pretrained=False, **settings)


ALONE = {"pretrained_base": False}
# A model's settings, and the shape of its input.
MODELS = {
    "resnet18_v1b": ({}, (2, 3, 32, 32)),
    "resnet18_v1b_0.89": ({}, (1, 3, 32, 32)),
    "resnest14": ({}, (2, 3, 32, 32)),
    "se_resnet18_v2": ({}, (2, 3, 32, 32)),
    "cifar_resnet20_v2": ({}, (2, 3, 32, 32)),
    "mobilenetv3_small": ({}, (2, 3, 32, 32)),
    "shufflenet_v2": ({}, (1, 3, 224, 224)),
    "squeezenet1.1": ({}, (1, 3, 224, 224)),
    "simple_pose_resnet18_v1b": (ALONE, (1, 3, 32, 32)),
    "mobile_pose_mobilenetv3_small": (ALONE, (1, 3, 32, 32)),
    "fcn_resnet50_voc": (ALONE | {"crop_size": 32}, (1, 3, 32, 32)),
    "deeplab_resnet50_ade": (ALONE | {"crop_size": 32}, (1, 3, 32, 32)),
    "r2plus1d_resnet18_kinetics400": ({}, (1, 3, 4, 32, 32)),
}


@PROGRAMS.each({name: name for name in MODELS})
def model(folder, name):
    settings, shape = MODELS[name]
    net, images = zoo(name, **settings), normal(*shape)
    return both_ways(net, lambda: net(images), training=False)


def small_rcnn():
    features, top = gluon.nn.HybridSequential(), gluon.nn.HybridSequential()
    features.add(gluon.nn.Conv2D(8, 16, 16, activation="tanh"))
    top.add(gluon.nn.Conv2D(8, 3, activation="tanh"))
    settings = {"scales": (2, 4), "rpn_channel": 8, "rpn_test_post_nms": 8, "rpn_train_post_nms": 16, "num_sample": 4}
    return cv.model_zoo.FasterRCNN(features, top, "abcd", roi_size=(4, 4), **settings)


DETECTORS = {
    "ssd_300_mobilenet0.25_voc": 300,
    "yolo3_mobilenet0.25_voc": 64,
    "center_net_resnet18_v1b_voc": 64,
    "center_net_resnet18_v1b_dcnv2_voc": 64,
    "faster_rcnn": 64,
    "mask_rcnn_resnet18_v1b_coco": 64,
}


@PROGRAMS.each({name: name for name in DETECTORS})
def detections(folder, name):
    """Boxes whose scores differ by a rounding may change places, so the best scores are compared."""
    net = (
        small_rcnn()
        if name == "faster_rcnn"
        else zoo(name, **ALONE, **{"rpn_test_post_nms": 8} if "rcnn" in name else {})
    )
    images = normal(1, 3, DETECTORS[name], DETECTORS[name])
    fill(net, lambda: net(images))
    found = [net(images)]
    net.hybridize()
    found.append(net(images))
    net.export(f"{folder}/net")
    found.append(gluon.SymbolBlock.imports(f"{folder}/net-symbol.json", "data", f"{folder}/net-0000.params")(images))
    return [([x.shape for x in each], each[1][:, :10], each[2][:, 0]) for each in found]


def batch_of(transform):
    return [
        (batchify.Pad(pad_val=-1) if np.ndim(each[0]) == 2 else batchify.Stack())(each).copyto(mx.cpu())
        for each in zip(*(transform(PICTURE, OBJECTS.copy()) for _ in range(2)))
    ]


@PROGRAMS.add
def ssd_training(folder):
    net = zoo("ssd_300_mobilenet0.25_voc", **ALONE)
    fill(net, lambda: net(normal(1, 3, 300, 300)))
    net.reset_class(["a", "b", "c", "dog"], reuse_weights=["dog"])
    fill(net, lambda: net(normal(1, 3, 300, 300)))
    with autograd.train_mode():
        anchors = net(normal(2, 3, 300, 300))[2]
    _, classes, offsets = batch_of(ssd.SSDDefaultTrainTransform(300, 300, anchors))
    net.hybridize(static_alloc=True, static_shape=True)

    def loss():
        return cv.loss.SSDMultiBoxLoss()(*net(normal(2, 3, 300, 300))[:2], classes, offsets)[0][0]

    return classes, offsets, trained(net, loss, steps=2, learning_rate=1e-5)[0]


@PROGRAMS.add
def yolo_training(folder):
    net = zoo("yolo3_mobilenet0.25_voc", **ALONE)
    fill(net, lambda: net(normal(1, 3, 96, 96)))
    _, *targets, boxes = batch_of(yolo.YOLO3DefaultTrainTransform(96, 96, net))
    images = normal(2, 3, 96, 96)
    eager = differentiated(net, lambda: net(images, boxes, *targets))[0]
    net.hybridize()
    return targets, eager, trained(net, lambda: sum(net(images, boxes, *targets)), steps=2, learning_rate=1e-7)[0]


@PROGRAMS.add
def center_net_training(folder):
    net = zoo("center_net_resnet18_v1b_voc", **ALONE)
    targets = CenterNetTargetGenerator(20, 16, 16)(OBJECTS[:, :4] / 6, OBJECTS[:, 4])
    heat, sizes, size_mask, *_ = (nd.stack(x, x) for x in targets)
    images = normal(2, 3, 64, 64)
    fill(net, lambda: net(images))
    net.hybridize()

    def loss():
        heat_found, sizes_found, _ = net(images)
        return cv.loss.HeatmapFocalLoss(True)(heat_found, heat) + cv.loss.MaskedL1Loss()(sizes_found, sizes, size_mask)

    return heat, trained(net, loss, steps=2, learning_rate=1e-6)[0]


@PROGRAMS.add
def faster_rcnn_training(folder):
    """Its samples are random, so this tells only that the loss is finite and has a gradient."""
    net = small_rcnn()
    fill(net, lambda: net(normal(1, 3, 80, 96)))
    images, objects, *targets = (
        nd.array(x)[None] for x in rcnn.FasterRCNNDefaultTrainTransform(80, 96, net)(PICTURE, OBJECTS)
    )
    found = [targets]
    for active in False, True:
        net.hybridize(active)
        outputs, gradients = differentiated(net, lambda: net(images, objects[:, :, :4], objects[:, :, 4:5]))
        found += [[x.shape for x in outputs], bool(0 < np.linalg.norm(gradients) < np.inf)]
    return found


@PROGRAMS.add
def transforms(folder):
    pixels = PICTURE.astype("float32")
    found = [image.imresize(pixels, 48, 40), image.resize_long(pixels, 48, 1), image.random_flip(pixels, 1, 1)]
    found += [image.random_expand(pixels, 2, (1, 2, 3)), image.resize_contain(pixels, (50, 70), 9)]
    found += [
        image.ten_crop(pixels, (8, 8)),
        block.RandomCrop(32, 4)(pixels),
        block.RandomErasing(1.0)(pixels.transpose((2, 0, 1))),
    ]
    found += [
        cv.data.transforms.experimental.image.random_color_distort(pixels),
        video.VideoCenterCrop(8)([pixels.asnumpy()]),
    ]
    found += [
        imagenet.transform_eval(PICTURE, 40, 32),
        ssd.transform_test(pixels, 40)[0],
        yolo.transform_test(pixels, 64)[0],
    ]
    return found


@PROGRAMS.each({"here": 0, "in_workers": 2})
def loading(folder, workers):
    data = gluon.data.SimpleDataset([(PICTURE, OBJECTS[: 1 + at % 2]) for at in range(4)])
    collate, transform = batchify.Tuple(batchify.Stack(), batchify.Pad(pad_val=-1)), ssd.SSDDefaultValTransform(96, 80)
    plain = gluon.data.DataLoader(data.transform(transform), 2, batchify_fn=collate, num_workers=workers)
    varied = RandomTransformDataLoader([transform], data, batch_size=2, batchify_fn=collate, num_workers=workers)
    return list(plain), list(varied)


@PROGRAMS.add
def losses_metrics_and_schedule(folder):
    scores, labels = normal(2, 4, 5, 5), ids(5, 2, 5, 5) - 1
    scores.attach_grad()
    found = []
    for loss in (
        lambda: cv.loss.MixSoftmaxCrossEntropyLoss(True)(scores, scores * 2, labels),
        lambda: cv.loss.FocalLoss(num_class=5)(scores, ids(5, 2, 4, 5)),
        lambda: cv.loss.DistillationSoftmaxCrossEntropyLoss(2)(scores[:, :, 0, 0], ids(4, 2), normal(2, 4).softmax()),
    ):
        with autograd.record():
            value = loss()
        value.backward()
        found += [value, scores.grad.copy()]
    overlap, precision = cv.utils.metrics.SegmentationMetric(4), cv.utils.metrics.VOC07MApMetric()
    overlap.update([labels], [scores])
    boxes, classes = nd.array(OBJECTS[None, :, :4]), nd.array(OBJECTS[None, :, 4])
    precision.update(boxes + 2, classes, nd.array([[0.9, 0.4]]), boxes, classes)
    schedule = cv.utils.LRSequential([cv.utils.LRScheduler(mode, 0.1, niters=3) for mode in ("linear", "cosine")])
    optimizer, weight = mx.optimizer.SGD(lr_scheduler=schedule), nd.ones(1)
    for _ in range(5):
        optimizer.update(0, weight, nd.ones(1), None)
    return found, overlap.get(), precision.get(), weight


@PROGRAMS.add
def export_with_preprocessing(folder):
    net = zoo("cifar_resnet20_v1")
    fill(net, lambda: net(normal(1, 3, 32, 32)))
    cv.utils.freeze_bn(net)
    cv.utils.export_block(f"{folder}/net", net, (32, 32, 3))
    loaded = gluon.SymbolBlock.imports(f"{folder}/net-symbol.json", "data", f"{folder}/net-0000.params")
    return loaded(PICTURE[None, :32, :32].astype("float32"))
