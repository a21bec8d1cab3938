"""`nd`'s operators for neural networks, under `npx`'s names."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxcy import ndarray as nd
from mxcy._files import StrPath
from mxcy.base import MXNetError, host_values
from mxcy.numpy._handles import adopt, as_numpy
from mxcy.numpy._operands import Array, as_array, from_host, into, lengths_of, shaped
from mxcy.numpy._shapes import reshape as plain_reshape
from mxcy.util import np_shape

__all__ = [
    "activation",
    "arange_like",
    "batch_dot",
    "batch_flatten",
    "batch_norm",
    "cast",
    "constraint_check",
    "convolution",
    "ctc_loss",
    "deconvolution",
    "dropout",
    "embedding",
    "erf",
    "erfinv",
    "fully_connected",
    "gamma",
    "gammaln",
    "gather_nd",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "leaky_relu",
    "load",
    "log_softmax",
    "multibox_detection",
    "multibox_prior",
    "multibox_target",
    "nonzero",
    "one_hot",
    "pick",
    "pooling",
    "relu",
    "reshape",
    "reshape_like",
    "rnn",
    "roi_pooling",
    "save",
    "sequence_last",
    "sequence_mask",
    "sequence_reverse",
    "shape_array",
    "sigmoid",
    "slice",
    "slice_like",
    "smooth_l1",
    "softmax",
    "stop_gradient",
    "topk",
]


def giving_numpy(function: Callable[..., Any], name: str | None = None) -> Callable[..., Any]:
    """Return a function of `nd` as one whose results are `mx.np` arrays."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return as_numpy(function(*args, **kwargs))

    call.__name__ = call.__qualname__ = name or function.__name__
    return call


activation = giving_numpy(nd.Activation, "activation")
arange_like = giving_numpy(nd.contrib.arange_like)
batch_dot = giving_numpy(nd.batch_dot)
batch_flatten = giving_numpy(nd.Flatten, "batch_flatten")
batch_norm = giving_numpy(nd.BatchNorm, "batch_norm")
cast = giving_numpy(nd.cast, "cast")
convolution = giving_numpy(nd.Convolution, "convolution")
ctc_loss = giving_numpy(nd.ctc_loss, "ctc_loss")
deconvolution = giving_numpy(nd.Deconvolution, "deconvolution")
dropout = giving_numpy(nd.Dropout, "dropout")
embedding = giving_numpy(nd.Embedding, "embedding")
erf = giving_numpy(nd.erf)
erfinv = giving_numpy(nd.erfinv)
fully_connected = giving_numpy(nd.FullyConnected, "fully_connected")
gamma = giving_numpy(nd.gamma)
gammaln = giving_numpy(nd.gammaln)
gather_nd = giving_numpy(nd.gather_nd)
group_norm = giving_numpy(nd.GroupNorm, "group_norm")
instance_norm = giving_numpy(nd.InstanceNorm, "instance_norm")
layer_norm = giving_numpy(nd.LayerNorm, "layer_norm")
leaky_relu = giving_numpy(nd.LeakyReLU, "leaky_relu")
log_softmax = giving_numpy(nd.log_softmax)
multibox_detection = giving_numpy(nd.contrib.MultiBoxDetection, "multibox_detection")
multibox_prior = giving_numpy(nd.contrib.MultiBoxPrior, "multibox_prior")
multibox_target = giving_numpy(nd.contrib.MultiBoxTarget, "multibox_target")
one_hot = giving_numpy(nd.one_hot)
pooling = giving_numpy(nd.Pooling, "pooling")
relu = giving_numpy(nd.relu)
reshape_like = giving_numpy(nd.reshape_like)
rnn = giving_numpy(nd.RNN, "rnn")
roi_pooling = giving_numpy(nd.ROIPooling, "roi_pooling")
sequence_last = giving_numpy(nd.SequenceLast, "sequence_last")
sequence_mask = giving_numpy(nd.SequenceMask, "sequence_mask")
sequence_reverse = giving_numpy(nd.SequenceReverse, "sequence_reverse")
shape_array = giving_numpy(nd.shape_array)
sigmoid = giving_numpy(nd.sigmoid)
slice = giving_numpy(nd.slice, "slice")
slice_like = giving_numpy(nd.slice_like)
smooth_l1 = giving_numpy(nd.smooth_l1)
softmax = giving_numpy(nd.softmax)
stop_gradient = giving_numpy(nd.stop_gradient, "stop_gradient")
topk = giving_numpy(nd.topk)


def pick(
    data: Array,
    index: Array,
    axis: int = -1,
    keepdims: bool = False,
    mode: str = "clip",
    out: Array | None = None,
    name: str | None = None,
) -> Array:
    """Return one value from each line of `data` along `axis`, at the position that `index` holds for the line."""
    picked = adopt(nd.pick(data, shaped(index, index.shape or (1,)), axis, keepdims, mode))
    return into(out, picked if data.ndim > 1 or keepdims else shaped(picked, ()))


def _decoded(codes: Sequence[int], shape: Sequence[int]) -> list[int]:
    lengths: list[int] = []
    remaining, axes = iter(codes), iter(shape)
    for code in remaining:
        if code >= -1:
            next(axes, None)
            lengths.append(code)
        elif code == -2:
            lengths.append(next(axes))
        elif code == -4:
            lengths += axes
        elif code == -5:
            lengths.append(next(axes) * next(axes))
        elif code == -6:
            lengths += np.empty(next(axes), "V0").reshape(next(remaining), next(remaining)).shape
        elif code != -3 or next(axes) != 1:
            raise ValueError(f"{code} is no code, or is -3 for an axis whose length is not 1.")
    return lengths


def reshape(a: Array, newshape: int | Sequence[int], reverse: bool = False, order: str = "C") -> Array:
    """Return a view in another shape, which besides lengths may hold these codes.

    -1 takes the length that is left over. -2 keeps an axis. -3 drops an axis of the length 1. -4 keeps all remaining
    axes. -5 merges two axes. -6 splits an axis into the two lengths that follow, of which one may be -1. With
    `reverse`, codes and axes are matched from the right.
    """
    step = -1 if reverse else 1
    try:
        lengths = _decoded(lengths_of(newshape)[::step], a.shape[::step])
    except StopIteration:
        raise ValueError(f"The codes {newshape} do not fit the axes of {a.shape}.") from None
    return plain_reshape(a, lengths[::step], order)


def nonzero(a: Array) -> Array:
    """Return a matrix with the coordinates of each value that is not zero as a row."""
    return from_host(np.argwhere(np.atleast_1d(host_values(a, "nonzero"))), a.ctx)


def constraint_check(x: Array, msg: str = "A constraint is violated.") -> Array:
    """Raise `msg` unless all of `x` is true, and return True as an array. It waits for `x`."""
    if not (holds := as_array(x).all()):
        raise _ConstraintError(msg)
    return holds


class _ConstraintError(MXNetError, ValueError):
    pass


def save(file: StrPath, arr: Any) -> None:
    """Write an array, a list of arrays or a dict of them, atomically."""
    with np_shape():
        nd.save(file, arr)


def load(file: StrPath) -> Any:
    """Return the list or the dict of arrays that `save` or `nd.save` wrote."""
    with np_shape():
        saved = nd.load(file)
    return {name: adopt(array) for name, array in saved.items()} if isinstance(saved, dict) else adopt(saved)
