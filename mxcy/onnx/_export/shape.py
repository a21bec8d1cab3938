"""Operators that make arrays, and that rearrange their values."""

import itertools
from typing import Any

import numpy as np

from mxcy.base import MXNetError
from mxcy.graph.node import apply
from mxcy.onnx._export.builder import WRITERS, Builder, Tensor, write_all, writes

_FAR = np.iinfo(np.int64).max

write_all(
    {
        "Concat": lambda g, op, *parts: g("Concat", *parts, axis=op.dim % parts[0].ndim),
        "Flatten": lambda g, op, x: g("Flatten", x),
        "depth_to_space": lambda g, op, x: g("DepthToSpace", x, blocksize=op.block_size),
        "expand_dims": lambda g, op, x: g("Unsqueeze", x, axes=[op.axis % (x.ndim + 1)]),
        "shape_array": lambda g, op, x: g("Shape", x),
        "size_array": lambda g, op, x: g("Reshape", g("Size", x), [1]),
        "slice_axis": lambda g, op, x: g.cut(x, op.axis % x.ndim, op.begin, op.end),
        "space_to_depth": lambda g, op, x: g("SpaceToDepth", x, blocksize=op.block_size),
        "transpose": lambda g, op, x: g("Transpose", x, perm=[axis % x.ndim for axis in op.axes] or None),
    }
)
WRITERS["_rnn_param_concat"] = WRITERS["Concat"]


@writes("_zeros", "_ones", "_full", "_zeros_without_dtype")
def fill(g: Builder, op: Any, *lengths: Any) -> Any:
    """`lengths` are given for a constant, such as a first state, whose shape follows that of an input."""
    value = np.asarray(op.value if op.name == "_full" else op.formula, op.dtype)
    return g("Expand", value, g.joined(lengths)) if lengths else np.full(op.shape, value)


@writes("_arange", "_linspace", "_eye")
def computed(g: Builder, op: Any) -> np.ndarray:
    return g.known(Tensor("", apply(op, (), ctx=g.result.ctx).outputs[0]))


@writes("Reshape")
def reshape(g: Builder, op: Any, x: Tensor) -> str:
    order = -1 if op.reverse else 1
    axes, codes = iter(range(x.ndim)[::order]), iter(op.codes[::order])
    lengths: list[Any] = []
    for code in codes:
        if code == -2:
            lengths += [g.length(x, axis) for axis in axes]
        elif code == -3:
            lengths.append(g("Mul", g.length(x, next(axes)), g.length(x, next(axes))))
        elif code == -4:
            whole, parts = g.length(x, next(axes)), (next(codes), next(codes))
            lengths += [g("Div", whole, [max(parts)]) if part == -1 else part for part in parts]
        else:
            axis = next(axes, -1)
            # ONNX's 0 keeps the length at the same place too.
            lengths.append(code if code or (axis == len(lengths) and not op.reverse) else g.length(x, axis))
    return g("Reshape", x, g.joined(lengths[::order]))


@writes("reshape_like")
def reshape_like(g: Builder, op: Any, x: Tensor, like: Tensor) -> str:
    first, last, _ = slice(op.lhs_begin, op.lhs_end).indices(x.ndim)
    axes = [(x, at) for at in range(first)] + [(like, at) for at in range(like.ndim)[op.rhs_begin : op.rhs_end]]
    return g("Reshape", x, g.joined([g.length(*pair) for pair in axes + [(x, at) for at in range(last, x.ndim)]]))


@writes("squeeze")
def squeeze(g: Builder, op: Any, x: Tensor) -> str:
    if op.axis is None and g.is_dynamic:
        raise MXNetError("with lengths that may vary, it needs an axis")
    axes = [at for at, n in enumerate(x.shape) if n == 1] if op.axis is None else [at % x.ndim for at in op.axis]
    return g.never_bare(g("Squeeze", x, axes=axes), x.ndim - len(axes)) if axes else x.name


@writes("SwapAxis")
def swap_axes(g: Builder, op: Any, x: Tensor) -> str:
    order = list(range(x.ndim))
    order[op.dim1], order[op.dim2] = order[op.dim2], order[op.dim1]
    return g("Transpose", x, perm=order)


@writes("stack")
def stack(g: Builder, op: Any, *parts: Tensor) -> str:
    axis = op.axis % g.result.ndim
    return g("Concat", *(g("Unsqueeze", part, axes=[axis]) for part in parts), axis=axis)


@writes("SliceChannel")
def split(g: Builder, op: Any, x: Tensor) -> list[str]:
    parts = g.split(x, op.axis % x.ndim, op.num_outputs)
    return [g("Squeeze", part, axes=[op.axis % x.ndim]) for part in parts] if op.squeeze_axis and x.ndim > 1 else parts


def _sliced(g: Builder, x: Tensor, parts: dict[int, tuple[Any, ...]]) -> Any:
    if not parts:
        return x
    steps = [step or 1 for _, _, step in parts.values()]
    starts = [(0 if step > 0 else -1) if begin is None else begin for (begin, _, _), step in zip(parts.values(), steps)]
    ends = [(_FAR if step > 0 else -_FAR) if end is None else end for (_, end, _), step in zip(parts.values(), steps)]
    return g("Slice", x, starts=starts, ends=ends, axes=list(parts), steps=steps if set(steps) != {1} else None)


@writes("slice")
def cut(g: Builder, op: Any, x: Tensor) -> Any:
    return _sliced(g, x, dict(enumerate(itertools.zip_longest(op.begin, op.end, op.step))))


@writes("reverse")
def reverse(g: Builder, op: Any, x: Tensor) -> Any:
    return _sliced(g, x, {axis % x.ndim: (None, None, -1) for axis in op.axis})


@writes("slice_like")
def cut_like(g: Builder, op: Any, x: Tensor, like: Tensor) -> str:
    axes = [axis % x.ndim for axis in op.axes or range(x.ndim)]
    return g("Slice", x, [0] * len(axes), g.joined([g.length(like, axis) for axis in axes]), axes)


@writes("tile")
def tile(g: Builder, op: Any, x: Tensor) -> str:
    added = len(op.reps) - x.ndim
    return g("Tile", g("Unsqueeze", x, axes=list(range(added))) if added > 0 else x, [1] * -added + list(op.reps))


@writes("repeat")
def repeat(g: Builder, op: Any, x: Tensor) -> str:
    axis = x.ndim - 1 if op.axis is None else op.axis % x.ndim
    copies = g("Expand", g("Unsqueeze", x, axes=[axis + 1]), [op.repeats] + [1] * (x.ndim - 1 - axis))
    lengths = [-1] if op.axis is None else [-1 if at == axis else g.length(x, at) for at in range(x.ndim)]
    return g("Reshape", copies, g.joined(lengths))


@writes("broadcast_to")
def broadcast_to(g: Builder, op: Any, x: Tensor) -> str:
    return g("Expand", x, [max(1, length) for length in op.shape])


@writes("broadcast_axis")
def broadcast_axis(g: Builder, op: Any, x: Tensor) -> str:
    sizes = {axis % x.ndim: size for axis, size in zip(op.axis, op.size)}
    return g("Expand", x, [sizes.get(axis, 1) for axis in range(x.ndim)])


@writes("broadcast_like")
def broadcast_like(g: Builder, op: Any, x: Tensor, like: Tensor) -> str:
    if not op.lhs_axes:
        return g("Expand", x, g("Shape", like))
    sizes = {own % x.ndim: g.length(like, other) for own, other in zip(op.lhs_axes, op.rhs_axes)}
    return g("Expand", x, g.joined([sizes.get(axis, 1) for axis in range(x.ndim)]))


@writes("Pad")
def pad(g: Builder, op: Any, x: Tensor) -> str:
    fill: dict[str, Any] = {"constant_value" if g.opset >= 11 else "value": x.like(op.constant_value)}
    return g("Pad", x, pads=[*op.pad_width[::2], *op.pad_width[1::2]], mode=op.mode, **fill)
