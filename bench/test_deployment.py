"""Networks with and without oneDNN and in int8, and the oneDNN primitives that mxcy leaves unused."""

import ctypes
import functools

import pytest

import mxcy as mx
from bench import programs, timing
from bench.problems import Problem, scaled
from mxcy import autograd, nd
from mxcy._core.kernel import kernel
from mxcy.contrib.quantization import quantize_net
from mxcy.dense.onednn import library as dnn
from mxcy.dense.onednn.run import Primitives
from mxcy.gluon import nn
from mxcy.ops.convolution import last_order
from mxcy.ops.operator import Operator
from tests.onednn import without_onednn

needs_onednn = pytest.mark.skipif(dnn.load() is None, reason="oneDNN is not installed")


def reference(step):
    return functools.partial(timing.warm_seconds_of, timing.finishing(step))


def convnet(scale, training=False):
    """Return the network, a batch, and a step whose kernels are chosen already."""
    problem = Problem("convnet", scale)
    net, images = programs.convnet(mx, problem), nd.array(problem.images())

    def step(number):
        with autograd.record() if training else autograd.pause():
            out = net(images)
        if training:
            out.backward()

    step(0)
    return net, images, step


@needs_onednn
@pytest.mark.parametrize("training", [False, True], ids=["inference", "training"])
def test_own_convnet_over_onednn(training, scale, check_time):
    with without_onednn():
        own = convnet(scale, training)[2]
    assert check_time(own, reference(convnet(scale, training)[2])).value < 2


@needs_onednn
def test_own_fully_connected_over_onednn(scale, check_time):
    def layer():
        net, rows = nn.Dense(1024), nd.random.normal(shape=(scaled(512, scale), 1024))
        net.initialize()
        net.hybridize()
        net(rows)
        return lambda number: net(rows)

    with without_onednn():
        own = layer()
    check_time(own, reference(layer()))


def test_int8_convnet_over_float32(scale, check_time):
    net, images, step = convnet(scale)
    quantized = quantize_net(net, calib_data=images, calib_mode="naive")
    check_time(lambda number: quantized(images), reference(step))


class Bare(Operator):
    """One primitive, with an array for each of its arguments."""

    name = "bare"
    variadic = True
    primitive: dnn.Primitive
    roles: tuple

    def shapes(self, *shapes):
        shapes[-1].require(1)


@kernel(Bare)
def bare(op, inputs, outputs):
    return Primitives([(op.primitive, {role: (at, 0) for at, role in enumerate(op.roles)})], 1e6)


def running(*primitives):
    calls = []
    for primitive in primitives:
        unread = (dnn.SCRATCHPAD, SHIFT) if calls else (dnn.SCRATCHPAD,)
        roles = [role for role in (*range(1, 300), 1024, 1025) if role not in unread and primitive.bytes(role)]
        arrays = [nd.random.uniform(shape=-(-primitive.bytes(role) // 4)) for role in roles]
        calls.append(functools.partial(Bare(primitive, tuple(roles)), *arrays))
    return lambda number: [call() for call in calls]


IMAGE = (8, 28, 28, 128)
MAX, RELU, ACROSS_CHANNELS, ACCURATE, BACKWARD, SCALE_AND_SHIFT, SHIFT = 511, 32, 2815, 196608, 128, 6, 52


def rivals(name):
    """Return the shapes of our operator's inputs, the operator, and oneDNN's forward and backward primitives."""
    library, real = dnn.load(), ctypes.c_float
    make = functools.partial(dnn.Primitive, library)

    def image(examples, height, width, channels):
        return library.memory((examples, channels, height, width), last_order(4))

    x, matrix = image(*IMAGE), library.memory((512, 1024), (0, 1))
    pair = (ctypes.c_void_p * 2)(x, x)
    if name == "Pooling":
        window, y = [dnn.lengths([n, n]) for n in (2, 2, 0, 0, 0)], image(8, 14, 14, 128)
        forward = make("pooling_forward", dnn.TRAINING, MAX, x, y, *window)
        ours = functools.partial(mx.sym.Pooling, kernel=(2, 2), stride=(2, 2), layout="NHWC")
        return [IMAGE], ours, forward, make("pooling_backward", MAX, x, y, *window, forward.plan)
    if name == "BatchNorm":
        forward = make("batch_normalization_forward", dnn.TRAINING, x, x, real(1e-3), SCALE_AND_SHIFT)
        backward = make("batch_normalization_backward", BACKWARD, x, x, x, real(1e-3), SCALE_AND_SHIFT, forward.plan)
        return [IMAGE, *[128] * 4], functools.partial(mx.sym.BatchNorm, axis=3, fix_gamma=False), forward, backward
    if name == "Activation":
        forward = make("eltwise_forward", dnn.TRAINING, RELU, x, x, real(0), real(0))
        return [IMAGE], mx.sym.relu, forward, make("eltwise_backward", RELU, x, x, x, real(0), real(0), forward.plan)
    if name == "LRN":
        x = library.memory((8, 128, 28, 28), range(4))
        options = ctypes.c_int64(5), real(1e-4), real(0.75), real(2)
        forward = make("lrn_forward", dnn.TRAINING, ACROSS_CHANNELS, x, x, *options)
        backward = make("lrn_backward", ACROSS_CHANNELS, x, x, x, *options, forward.plan)
        return [(8, 128, 28, 28)], functools.partial(mx.sym.LRN, nsize=5), forward, backward
    if name == "softmax":
        forward = make("softmax_forward", dnn.TRAINING, ACCURATE, matrix, matrix, 1)
        backward = make("softmax_backward", ACCURATE, matrix, matrix, matrix, 1, forward.plan)
        return [(512, 1024)], mx.sym.softmax, forward, backward
    if name == "add_n":
        return [IMAGE] * 2, mx.sym.add_n, make("sum", x, 2, (real * 2)(1, 1), pair)
    return [IMAGE] * 2, functools.partial(mx.sym.concat, dim=3), make("concat", image(8, 28, 28, 256), 2, 1, pair)


@needs_onednn
@pytest.mark.parametrize("direction", ["forward", "both"])
@pytest.mark.parametrize("name", ["Pooling", "BatchNorm", "Activation", "LRN", "softmax", "add_n", "concat"])
def test_own_kernel_over_onednn(name, direction, check_time):
    """On one thread, as each primitive would run."""
    shapes, operator, forward, *backward = rivals(name)
    if direction == "both" and not backward:
        pytest.skip("its gradient is only a copy")
    arrays = {f"x{at}": nd.random.uniform(shape=shape) for at, shape in enumerate(shapes)}
    symbol = operator(*map(mx.sym.var, arrays))
    grads = {name: arrays[name].copy() for name in symbol.list_arguments()} if direction == "both" else None
    executor = symbol.bind(mx.cpu(), arrays, grads, aux_states=arrays)
    head = executor.forward(True)[0].copy()

    def step(number):
        executor.forward(True)
        if grads:
            executor.backward(head)

    with timing.threads(1):
        check_time(step, reference(running(forward, *backward * (direction == "both"))))
