"""Layers and operators that run on MXNet and on mxcy alike.

To renew their results, run this file with MXNet 1.9.1.
"""

import hashlib
import json
import re
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).with_name("from_mxnet")
IMAGES, SEQUENCES, LENGTHS = (2, 4, 4, 5), (2, 3, 2), np.float32([3, 1])
REGIONS = np.float32([[0, 0, 0, 8, 6], [1, 1.2, 2.6, 5, 5.2], [1, -4, 3, 14, 12], [0, 20, 20, 30, 30]])


def op(name, *inputs, **attributes):
    def function(F, *arrays):
        return getattr(F.contrib if hasattr(F.contrib, name) else F, name)(*arrays, **attributes)

    return (lambda gluon: gluon.nn.HybridLambda(function)), inputs


def unrolled(make, *inputs, steps=3, **options):
    def build(gluon):
        class Unrolled(gluon.HybridBlock):
            def __init__(self):
                super().__init__()
                with self.name_scope():
                    self.cell = make(gluon.rnn, gluon.contrib.rnn)

            def hybrid_forward(self, F, x, lengths=None):
                return self.cell.unroll(steps, x, valid_length=lengths, **options)

        return Unrolled()

    return build, inputs


def stack(container, *cells):
    for cell in cells:
        container.add(cell)
    return container


def two_ways(rnn, contrib):
    both = rnn.BidirectionalCell(rnn.LSTMCell(1), rnn.GRUCell(1))
    return stack(rnn.HybridSequentialRNNCell(), rnn.ResidualCell(both), rnn.DropoutCell(0), rnn.RNNCell(2, "relu"))


def layer(path, *inputs, **options):
    *modules, name = path.split(".")

    def build(gluon):
        for module in modules:
            gluon = getattr(gluon, module)
        return getattr(gluon, name)(**options)

    return build, inputs


def resnet(version, block, **options):
    def build(gluon):
        vision = gluon.model_zoo.vision
        return getattr(vision, f"ResNetV{version}")(getattr(vision, block), [1, 1], [4, 4, 8], 2, **options)

    return build, [(3, 3, 20, 20)]


# Each is a function that makes a block, and its inputs: values, or shapes for random values that are differentiated.
NETWORKS = {
    "deconvolution": op(
        "Deconvolution", IMAGES, (4, 1, 3, 2), kernel=(3, 2), stride=(2, 2), pad=(2, 1), adj=(1, 0), num_filter=1
    ),
    "l2": op("L2Normalization", IMAGES, mode="spatial"),
    "lrn": op("LRN", IMAGES, nsize=3, alpha=0.7),
    "nearest": op("UpSampling", (1, 2, 2, 4), (1, 1, 1, 2), scale=2, sample_type="nearest"),
    "nearest_sum": op("UpSampling", (1, 2, 2, 2), (1, 2, 3, 3), scale=3, sample_type="nearest", multi_input_mode="sum"),
    "bilinear": op("UpSampling", (1, 2, 2, 3), (2, 1, 5, 5), scale=3, sample_type="bilinear", num_filter=2),
    "bilinear_even": op("UpSampling", (1, 2, 2, 3), (2, 1, 4, 4), scale=2, sample_type="bilinear", num_filter=2),
    "crop": op("Crop", IMAGES, h_w=(2, 3), offset=(1, 2)),
    "crop_like": op("Crop", IMAGES, (2, 1, 1, 2), center_crop=True),
    "correlation": op(
        "Correlation", IMAGES, IMAGES, kernel_size=3, max_displacement=3, stride1=2, stride2=2, pad_size=4
    ),
    "difference": op("Correlation", IMAGES, IMAGES, is_multiply=False),
    "sampler": op("BilinearSampler", IMAGES, (2, 2, 3, 2)),
    "affine": op("GridGenerator", (2, 6), transform_type="affine", target_shape=(2, 3)),
    "warp": op("GridGenerator", (2, 2, 2, 3), transform_type="warp"),
    "transformer": op(
        "SpatialTransformer", IMAGES, (2, 6), target_shape=(3, 2), transform_type="affine", sampler_type="bilinear"
    ),
    "roi_pooling": op("ROIPooling", IMAGES, REGIONS, pooled_size=(2, 3), spatial_scale=0.5),
    "roi_align": op("ROIAlign", IMAGES, REGIONS, pooled_size=(2, 3), spatial_scale=0.5),
    "roi_sensitive": op(
        "ROIAlign",
        IMAGES,
        REGIONS,
        pooled_size=(2, 1),
        spatial_scale=0.4,
        sample_ratio=2,
        position_sensitive=True,
        aligned=True,
    ),
    "adaptive": op("AdaptiveAvgPooling2D", IMAGES, output_size=3),
    "adaptive_up": op("AdaptiveAvgPooling2D", (1, 1, 2, 7), output_size=(5, 4)),
    "resize": op("BilinearResize2D", (1, 2, 4, 5), height=3, width=8),
    "resize_edges": op("BilinearResize2D", (1, 2, 4, 5), scale_height=1.5, scale_width=0.7, align_corners=False),
    "resize_odd": op("BilinearResize2D", (1, 1, 4, 5), scale_height=1.5, scale_width=1.7, mode="odd_scale"),
    "resize_round": op("BilinearResize2D", (1, 1, 4, 5), mode="to_odd_down"),
    "resize_like": op("BilinearResize2D", (1, 1, 4, 5), np.zeros((1, 1, 2, 6)), mode="like"),
    "svm": op("SVMOutput", (2, 4), LENGTHS, margin=0.5, regularization_coefficient=3),
    "svm_linear": op("SVMOutput", (2, 4), LENGTHS, use_linear=True),
    "softmax_instance": op("SoftmaxActivation", (2, 3)),
    "softmax_channel": op("SoftmaxActivation", SEQUENCES, mode="channel"),
    "im2col": op("im2col", (1, 2, 4, 5), kernel=(2, 3), stride=(2, 1), dilate=(1, 2), pad=(1, 1)),
    "col2im": op("col2im", (2, 6, 8), output_size=(7, 2), kernel=(3, 1), stride=(2, 1), pad=(1, 0)),
    "ctc": op("CTCLoss", (5, 2, 4), np.float32([[1, 1, 3], [2, 0, 0]])),
    "ctc_loss": layer(
        "loss.CTCLoss", (2, 5, 3), np.float32([[0, 1, 1], [1, 0, 0]]), np.float32([5, 3]), LENGTHS, weight=2
    ),
    "ctc_layouts": layer("loss.CTCLoss", (4, 2, 3), np.float32([[0, 1], [0, -1]]), layout="TNC", label_layout="TN"),
    "sdml": layer("loss.SDMLLoss", (4, 3), (4, 3), smoothing_parameter=0.2),
    "conv1d_transpose": layer(
        "nn.Conv1DTranspose", (2, 4, 3), channels=2, kernel_size=3, strides=2, output_padding=1, groups=2, in_channels=4
    ),
    "conv2d_transpose": layer(
        "nn.Conv2DTranspose", (1, 2, 3, 3), channels=2, kernel_size=2, padding=1, dilation=2, activation="tanh"
    ),
    "layer_norm": layer("nn.LayerNorm", SEQUENCES, axis=1),
    "group_norm": layer("nn.GroupNorm", (2, 4, 3), num_groups=2, center=False),
    "instance_norm": layer("nn.InstanceNorm", SEQUENCES, axis=2),
    "batch_norm_relu": layer("nn.BatchNormReLU", (2, 4, 2, 2)),
    "sync_batch_norm": layer("contrib.nn.SyncBatchNorm", (2, 4, 2, 2), num_devices=1),
    "reflection": layer("nn.ReflectionPad2D", (1, 1, 3, 4), padding=2),
    "shuffle1d": layer("contrib.nn.PixelShuffle1D", (1, 6, 2), factor=3),
    "shuffle2d": layer("contrib.nn.PixelShuffle2D", (1, 12, 2, 2), factor=(2, 3)),
    "shuffle3d": layer("contrib.nn.PixelShuffle3D", (1, 8, 2, 1, 2), factor=2),
    "lstm": layer("rnn.LSTM", SEQUENCES, hidden_size=2, num_layers=2, bidirectional=True, layout="NTC"),
    "gru": layer("rnn.GRU", SEQUENCES, (2, 3, 2), hidden_size=2, num_layers=2),
    "rnn": layer("rnn.RNN", SEQUENCES, hidden_size=3, activation="tanh", bidirectional=True),
    "lstm_cell": unrolled(
        lambda rnn, contrib: rnn.LSTMCell(2, activation="sigmoid", recurrent_activation="tanh"), SEQUENCES
    ),
    "lstmp_cell": unrolled(lambda rnn, contrib: contrib.LSTMPCell(3, 2), SEQUENCES, LENGTHS, merge_outputs=False),
    "gru_cell": unrolled(lambda rnn, contrib: rnn.ZoneoutCell(rnn.GRUCell(2)), (3, 2, 1), LENGTHS, layout="TNC"),
    "one_step": unrolled(lambda rnn, contrib: contrib.VariationalDropoutCell(rnn.RNNCell(2)), (2, 1, 2), steps=1),
    "two_ways": unrolled(two_ways, SEQUENCES, merge_outputs=True),
    "two_ways_padded": unrolled(two_ways, (3, 2, 2), LENGTHS, layout="TNC", merge_outputs=False),
    "conv_rnn_cell": unrolled(lambda rnn, contrib: contrib.Conv1DRNNCell((2, 5), 2, 2, 3, h2h_dilate=2), (2, 3, 2, 5)),
    "conv_lstm_cell": unrolled(
        lambda rnn, contrib: contrib.Conv2DLSTMCell((1, 4, 3), 2, 3, (1, 3), 1, activation="softsign"), (2, 3, 1, 4, 3)
    ),
    "conv_gru_cell": unrolled(
        lambda rnn, contrib: contrib.Conv3DGRUCell((1, 3, 2, 2), 2, (2, 1, 1), 3, i2h_dilate=2), (1, 3, 1, 3, 2, 2)
    ),
    "deformable": layer(
        "contrib.cnn.DeformableConvolution", IMAGES, channels=2, kernel_size=2, groups=2, activation="tanh"
    ),
    "resnet_v1": resnet(1, "BottleneckV1", thumbnail=True),
    "resnet_v2": resnet(2, "BasicBlockV2"),
}


def leaves(value):
    return [leaf for each in value for leaf in leaves(each)] if isinstance(value, list | tuple) else [value]


def prepared(mx, name, hybridize=False):
    """Return a block with seeded parameters, and its inputs."""
    (build, inputs), rng = NETWORKS[name], np.random.RandomState(0)
    with mx.name.NameManager():
        net = build(mx.gluon)
    net.initialize()
    net.hybridize(hybridize)
    arrays = [mx.nd.array(rng.uniform(-1.2, 1.2, each) if isinstance(each, tuple) else each) for each in inputs]
    for array, each in zip(arrays, inputs):
        array.attach_grad("write" if isinstance(each, tuple) else "null")
    net(*arrays)
    for key, parameter in net.collect_params().items():
        parameter.set_data(mx.nd.array(rng.uniform(0.5 if key.endswith("var") else -1, 1, parameter.shape)))
    return net, arrays


def results(mx, name, hybridize=False):
    """Return the parameters' names, and the shape and a few weighted sums of each output and gradient."""
    net, arrays = prepared(mx, name, hybridize)
    with mx.autograd.record():
        # Copies, since MXNet loses a gradient if two heads are one array.
        outputs = [out * 1 for out in leaves(net(*arrays))]
    mx.autograd.backward(outputs, [mx.nd.array(np.cos(np.arange(out.size)).reshape(out.shape)) for out in outputs])
    grads = [array.grad for array, each in zip(arrays, NETWORKS[name][1]) if isinstance(each, tuple)]
    grads += [each.grad() for each in net.collect_params().values() if each.grad_req != "null"]
    values = [each.asnumpy() for each in outputs + grads]
    return {
        "names": [*net.collect_params(), *net._collect_params_with_prefix()],
        "shapes": [list(each.shape) for each in values],
        "sums": [(np.sin(np.outer([1, 7, 19], 1 + np.arange(x.size))) @ x.ravel()).round(5).tolist() for x in values],
    }


MODELS = [f"resnet{depth}_v{version}" for depth in (18, 34, 50, 101, 152) for version in (1, 2)]
MODELS += [f"mobilenet{version}{width}" for version in ("", "v2_") for width in (0.25, 0.5, 0.75, 1.0)]
# These need images of one size.
SIZED = ["alexnet", "vgg11", "vgg13_bn", "vgg16", "vgg19_bn", "squeezenet1.0", "squeezenet1.1", "inceptionv3"]
SIZED += [f"densenet{depth}" for depth in (121, 161, 169, 201)]
MODELS += SIZED


def fingerprint(mx, name):
    """Return a digest of a model's parameter names and attribute paths, and of the shapes of all its arrays."""
    with mx.name.NameManager():
        net = mx.gluon.model_zoo.vision.get_model(name)
    graph = net(mx.sym.var("data")).get_internals()
    side = 299 if name == "inceptionv3" else 224 if name in SIZED else 64
    shapes = zip(graph.list_outputs(), graph.infer_shape(data=(1, 3, side, side))[1])
    names = [(path, each.name, each.grad_req) for path, each in net._collect_params_with_prefix().items()]
    listing = sorted(names), sorted((re.sub(r"_output$", "", key), list(shape)) for key, shape in shapes)
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()[:16]


def record(mx):
    recorded = {name: results(mx, name) for name in NETWORKS} | {name: fingerprint(mx, name) for name in MODELS}
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(value)}" for name, value in recorded.items())
    (FOLDER / "networks.json").write_text(f"{{\n{lines}\n}}\n")
    net, arrays = prepared(mx, "lstm")
    model = stack(mx.gluon.nn.HybridSequential(), net, mx.gluon.nn.HybridLambda(lambda F, x: x.expand_dims(3)))
    model.add(mx.gluon.nn.BatchNormReLU())
    model[2].initialize()
    net.save_parameters(str(FOLDER / "lstm.params"))
    model.hybridize()
    model(*arrays)
    model.export(str(FOLDER / "lstm"))


if __name__ == "__main__":
    import mxnet

    record(mxnet)
