"""Operators as methods. Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from mxcy._core.dispatch import invoke
from mxcy.ops.operator import OPERATORS


class OperatorMethods:
    __slots__ = ()

    def abs(self, out: Any = None, name: str | None = None) -> Any:
        """Return the absolute values."""
        return invoke(OPERATORS["abs"](), (self,), out)

    def arccos(self, out: Any = None, name: str | None = None) -> Any:
        """Return the inverse cosines."""
        return invoke(OPERATORS["arccos"](), (self,), out)

    def arccosh(self, out: Any = None, name: str | None = None) -> Any:
        """Return the inverse hyperbolic cosines."""
        return invoke(OPERATORS["arccosh"](), (self,), out)

    def arcsin(self, out: Any = None, name: str | None = None) -> Any:
        """Return the inverse sines."""
        return invoke(OPERATORS["arcsin"](), (self,), out)

    def arcsinh(self, out: Any = None, name: str | None = None) -> Any:
        """Return the inverse hyperbolic sines."""
        return invoke(OPERATORS["arcsinh"](), (self,), out)

    def arctan(self, out: Any = None, name: str | None = None) -> Any:
        """Return the inverse tangents."""
        return invoke(OPERATORS["arctan"](), (self,), out)

    def arctanh(self, out: Any = None, name: str | None = None) -> Any:
        """Return the inverse hyperbolic tangents."""
        return invoke(OPERATORS["arctanh"](), (self,), out)

    def argmax(self, axis: int | None = None, keepdims: bool = False, out: Any = None, name: str | None = None) -> Any:
        """Return the index of the first largest value, or NaN, along `axis` or in the flattened array.

        The result has the data type of `data`. An index that it cannot hold exactly is an error: `topk` takes a
        `dtype`.
        """
        return invoke(OPERATORS["argmax"](axis=axis, keepdims=keepdims), (self,), out)

    def argmax_channel(self, out: Any = None, name: str | None = None) -> Any:
        """Return the index of the largest value along axis 1."""
        return invoke(OPERATORS["argmax_channel"](), (self,), out)

    def argmin(self, axis: int | None = None, keepdims: bool = False, out: Any = None, name: str | None = None) -> Any:
        """Return the index of the first smallest value, or NaN, along `axis` or in the flattened array.

        The result has the data type of `data`. An index that it cannot hold exactly is an error: `topk` takes a
        `dtype`.
        """
        return invoke(OPERATORS["argmin"](axis=axis, keepdims=keepdims), (self,), out)

    def argsort(
        self,
        axis: int | None = -1,
        is_ascend: bool = True,
        dtype: DTypeLike = "float32",
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Return, as `dtype`, the indices that sort along `axis`. Equal values keep their order."""
        return invoke(OPERATORS["argsort"](axis=axis, is_ascend=is_ascend, dtype=dtype), (self,), out)

    def broadcast_axes(
        self, axis: int | Sequence[int] = (), size: int | Sequence[int] = (), out: Any = None, name: str | None = None
    ) -> Any:
        """Repeat the axes `axis`, which have the length 1, to the lengths `size`."""
        return invoke(OPERATORS["broadcast_axis"](axis=axis, size=size), (self,), out)

    def broadcast_like(
        self,
        rhs: Any,
        lhs_axes: int | Sequence[int] | None = None,
        rhs_axes: int | Sequence[int] | None = None,
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Repeat the axes of the length 1 in `lhs` to the shape of `rhs`, or only `lhs_axes` to its `rhs_axes`."""
        return invoke(OPERATORS["broadcast_like"](lhs_axes=lhs_axes, rhs_axes=rhs_axes), (self, rhs), out)

    def broadcast_to(self, shape: int | Sequence[int] = (), out: Any = None, name: str | None = None) -> Any:
        """Repeat the axes of the length 1 so that the result has `shape`, in which 0 keeps a length."""
        return invoke(OPERATORS["broadcast_to"](shape=shape), (self,), out)

    def cbrt(self, out: Any = None, name: str | None = None) -> Any:
        """Return the cube roots."""
        return invoke(OPERATORS["cbrt"](), (self,), out)

    def ceil(self, out: Any = None, name: str | None = None) -> Any:
        """Return the values rounded up."""
        return invoke(OPERATORS["ceil"](), (self,), out)

    def clip(self, a_min: float, a_max: float, out: Any = None, name: str | None = None) -> Any:
        """Limit the values of `data` to the range from `a_min` to `a_max`."""
        return invoke(OPERATORS["clip"](a_min=a_min, a_max=a_max), (self,), out)

    def cos(self, out: Any = None, name: str | None = None) -> Any:
        """Return the cosines of angles in radians."""
        return invoke(OPERATORS["cos"](), (self,), out)

    def cosh(self, out: Any = None, name: str | None = None) -> Any:
        """Return the hyperbolic cosines."""
        return invoke(OPERATORS["cosh"](), (self,), out)

    def degrees(self, out: Any = None, name: str | None = None) -> Any:
        """Return radians as degrees."""
        return invoke(OPERATORS["degrees"](), (self,), out)

    def depth_to_space(self, block_size: int, out: Any = None, name: str | None = None) -> Any:
        """Spread the channels of (batch, channel, height, width) over squares with sides of `block_size`."""
        return invoke(OPERATORS["depth_to_space"](block_size=block_size), (self,), out)

    def diag(self, k: int = 0, axis1: int = 0, axis2: int = 1, out: Any = None, name: str | None = None) -> Any:
        """Return diagonal `k` of the matrices in `axis1` and `axis2` as the last axis, or put a vector on that
        diagonal.

        A positive `k` is above the main diagonal.
        """
        return invoke(OPERATORS["diag"](k=k, axis1=axis1, axis2=axis2), (self,), out)

    def exp(self, out: Any = None, name: str | None = None) -> Any:
        """Return e to the power of each value."""
        return invoke(OPERATORS["exp"](), (self,), out)

    def expm1(self, out: Any = None, name: str | None = None) -> Any:
        """Return exp(x) - 1, accurately for small x."""
        return invoke(OPERATORS["expm1"](), (self,), out)

    def fix(self, out: Any = None, name: str | None = None) -> Any:
        """Return the values rounded towards zero."""
        return invoke(OPERATORS["fix"](), (self,), out)

    def flip(self, axis: int | Sequence[int], out: Any = None, name: str | None = None) -> Any:
        """Reverse the order of the values along `axis`."""
        return invoke(OPERATORS["reverse"](axis=axis), (self,), out)

    def floor(self, out: Any = None, name: str | None = None) -> Any:
        """Return the values rounded down."""
        return invoke(OPERATORS["floor"](), (self,), out)

    def log(self, out: Any = None, name: str | None = None) -> Any:
        """Return the natural logarithms."""
        return invoke(OPERATORS["log"](), (self,), out)

    def log10(self, out: Any = None, name: str | None = None) -> Any:
        """Return the logarithms to base 10."""
        return invoke(OPERATORS["log10"](), (self,), out)

    def log1p(self, out: Any = None, name: str | None = None) -> Any:
        """Return log(1 + x), accurately for small x."""
        return invoke(OPERATORS["log1p"](), (self,), out)

    def log2(self, out: Any = None, name: str | None = None) -> Any:
        """Return the logarithms to base 2."""
        return invoke(OPERATORS["log2"](), (self,), out)

    def log_softmax(
        self,
        axis: int = -1,
        temperature: float | None = None,
        dtype: DTypeLike | None = None,
        use_length: bool = False,
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Return the logarithms of `softmax`, accurately also where it would round to 0."""
        return invoke(
            OPERATORS["log_softmax"](axis=axis, temperature=temperature, dtype=dtype, use_length=use_length),
            (self,),
            out,
        )

    def max(
        self,
        axis: int | Sequence[int] | None = None,
        keepdims: bool = False,
        exclude: bool = False,
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Return the largest values along `axis`, or with `exclude` along the others. Ties all get the gradient."""
        return invoke(OPERATORS["max"](axis=axis, keepdims=keepdims, exclude=exclude), (self,), out)

    def mean(
        self,
        axis: int | Sequence[int] | None = None,
        keepdims: bool = False,
        exclude: bool = False,
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Average over `axis`, or with `exclude` over all other axes. With no `axis`, average everything."""
        return invoke(OPERATORS["mean"](axis=axis, keepdims=keepdims, exclude=exclude), (self,), out)

    def min(
        self,
        axis: int | Sequence[int] | None = None,
        keepdims: bool = False,
        exclude: bool = False,
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Return the smallest values along `axis`, or with `exclude` along the others. Ties all get the gradient."""
        return invoke(OPERATORS["min"](axis=axis, keepdims=keepdims, exclude=exclude), (self,), out)

    def nanprod(
        self,
        axis: int | Sequence[int] | None = None,
        keepdims: bool = False,
        exclude: bool = False,
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Like `prod`, with each NaN counted as 1."""
        return invoke(OPERATORS["nanprod"](axis=axis, keepdims=keepdims, exclude=exclude), (self,), out)

    def nansum(
        self,
        axis: int | Sequence[int] | None = None,
        keepdims: bool = False,
        exclude: bool = False,
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Like `sum`, with each NaN counted as 0."""
        return invoke(OPERATORS["nansum"](axis=axis, keepdims=keepdims, exclude=exclude), (self,), out)

    def norm(
        self,
        ord: int = 2,
        axis: int | Sequence[int] | None = None,
        out_dtype: DTypeLike | None = None,
        keepdims: bool = False,
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Return the L1 or L2 norm over `axis`, or of all values. `out_dtype` is the data type to compute in."""
        return invoke(OPERATORS["norm"](ord=ord, axis=axis, out_dtype=out_dtype, keepdims=keepdims), (self,), out)

    def one_hot(
        self,
        depth: int,
        on_value: float = 1.0,
        off_value: float = 0.0,
        dtype: DTypeLike = "float32",
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Add a last axis of the length `depth`, with `on_value` at each index and `off_value` elsewhere.

        An index outside that axis gives only `off_value`.
        """
        return invoke(
            OPERATORS["one_hot"](depth=depth, on_value=on_value, off_value=off_value, dtype=dtype), (self,), out
        )

    def ones_like(self, out: Any = None, name: str | None = None) -> Any:
        """Return ones in the shape and data type of `data`."""
        return invoke(OPERATORS["ones_like"](), (self,), out)

    def pad(
        self,
        mode: str,
        pad_width: int | Sequence[int],
        constant_value: float = 0.0,
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Put a border around `data`. `pad_width` holds the widths before and after each axis in turn.

        The border holds `constant_value` with `mode="constant"`, the nearest value with "edge", and with "reflect" the
        mirror image of the values beside the nearest one.
        """
        return invoke(OPERATORS["Pad"](mode=mode, pad_width=pad_width, constant_value=constant_value), (self,), out)

    def pick(
        self,
        index: Any,
        axis: int = -1,
        keepdims: bool = False,
        mode: str = "clip",
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Return one value from each line of `data` along `axis`, at the position that `index` holds for the line.

        `mode` is as for `take`.
        """
        return invoke(OPERATORS["pick"](axis=axis, keepdims=keepdims, mode=mode), (self, index), out)

    def prod(
        self,
        axis: int | Sequence[int] | None = None,
        keepdims: bool = False,
        exclude: bool = False,
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Multiply over `axis`, or with `exclude` over all other axes. With no `axis`, multiply everything."""
        return invoke(OPERATORS["prod"](axis=axis, keepdims=keepdims, exclude=exclude), (self,), out)

    def radians(self, out: Any = None, name: str | None = None) -> Any:
        """Return degrees as radians."""
        return invoke(OPERATORS["radians"](), (self,), out)

    def rcbrt(self, out: Any = None, name: str | None = None) -> Any:
        """Return 1 / cbrt(x)."""
        return invoke(OPERATORS["rcbrt"](), (self,), out)

    def reciprocal(self, out: Any = None, name: str | None = None) -> Any:
        """Return 1 / x."""
        return invoke(OPERATORS["reciprocal"](), (self,), out)

    def relu(self, out: Any = None, name: str | None = None) -> Any:
        """Return max(x, 0)."""
        return invoke(OPERATORS["relu"](), (self,), out)

    def repeat(self, repeats: int, axis: int | None = None, out: Any = None, name: str | None = None) -> Any:
        """Repeat each value `repeats` times along `axis`. With no `axis`, the result is flat."""
        return invoke(OPERATORS["repeat"](repeats=repeats, axis=axis), (self,), out)

    def reshape_like(
        self,
        rhs: Any,
        lhs_begin: int | None = None,
        lhs_end: int | None = None,
        rhs_begin: int | None = None,
        rhs_end: int | None = None,
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Return a copy of `lhs` in the shape of `rhs`.

        With the other attributes, only the axes from `lhs_begin` to `lhs_end` are replaced, by those of `rhs` from
        `rhs_begin` to `rhs_end`.
        """
        return invoke(
            OPERATORS["reshape_like"](lhs_begin=lhs_begin, lhs_end=lhs_end, rhs_begin=rhs_begin, rhs_end=rhs_end),
            (self, rhs),
            out,
        )

    def rint(self, out: Any = None, name: str | None = None) -> Any:
        """Return the nearest integers, with halves rounded down."""
        return invoke(OPERATORS["rint"](), (self,), out)

    def round(self, out: Any = None, name: str | None = None) -> Any:
        """Return the nearest integers, with halves rounded away from zero."""
        return invoke(OPERATORS["round"](), (self,), out)

    def rsqrt(self, out: Any = None, name: str | None = None) -> Any:
        """Return 1 / sqrt(x)."""
        return invoke(OPERATORS["rsqrt"](), (self,), out)

    def shape_array(self, out: Any = None, name: str | None = None) -> Any:
        """Return the shape of `data` as an int64 vector."""
        return invoke(OPERATORS["shape_array"](), (self,), out)

    def sigmoid(self, out: Any = None, name: str | None = None) -> Any:
        """Return 1 / (1 + exp(-x))."""
        return invoke(OPERATORS["sigmoid"](), (self,), out)

    def sign(self, out: Any = None, name: str | None = None) -> Any:
        """Return -1, 0 or 1, by the sign of each value."""
        return invoke(OPERATORS["sign"](), (self,), out)

    def sin(self, out: Any = None, name: str | None = None) -> Any:
        """Return the sines of angles in radians."""
        return invoke(OPERATORS["sin"](), (self,), out)

    def sinh(self, out: Any = None, name: str | None = None) -> Any:
        """Return the hyperbolic sines."""
        return invoke(OPERATORS["sinh"](), (self,), out)

    def size_array(self, out: Any = None, name: str | None = None) -> Any:
        """Return the number of values in `data` as an int64 array of the shape (1,)."""
        return invoke(OPERATORS["size_array"](), (self,), out)

    def slice(
        self,
        begin: int | Sequence[int | None],
        end: int | Sequence[int | None],
        step: int | Sequence[int | None] = (),
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Return a copy of `data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...]`."""
        return invoke(OPERATORS["slice"](begin=begin, end=end, step=step), (self,), out)

    def slice_axis(
        self, axis: int, begin: int, end: int | None = None, out: Any = None, name: str | None = None
    ) -> Any:
        """Return a copy of the positions along `axis` from `begin` up to `end`, or with None to the last one."""
        return invoke(OPERATORS["slice_axis"](axis=axis, begin=begin, end=end), (self,), out)

    def slice_like(
        self, shape_like: Any, axes: int | Sequence[int] = (), out: Any = None, name: str | None = None
    ) -> Any:
        """Return a copy of `data`, cut down to the lengths that `shape_like` has along `axes`, or along all axes."""
        return invoke(OPERATORS["slice_like"](axes=axes), (self, shape_like), out)

    def softmax(
        self,
        length: Any | None = None,
        axis: int = -1,
        temperature: float | None = None,
        dtype: DTypeLike | None = None,
        use_length: bool = False,
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Return exp(data / temperature), scaled to sum to 1 along `axis`, as `dtype`.

        With `use_length`, only the first `length` values along the axis take part, and the others become 0.
        """
        return invoke(
            OPERATORS["softmax"](axis=axis, temperature=temperature, dtype=dtype, use_length=use_length),
            tuple([x for x in (self, length) if x is not None]),
            out,
        )

    def softmin(
        self,
        axis: int = -1,
        temperature: float | None = None,
        dtype: DTypeLike | None = None,
        use_length: bool = False,
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Return the `softmax` of the values with their signs flipped."""
        return invoke(
            OPERATORS["softmin"](axis=axis, temperature=temperature, dtype=dtype, use_length=use_length), (self,), out
        )

    def sort(self, axis: int | None = -1, is_ascend: bool = True, out: Any = None, name: str | None = None) -> Any:
        """Sort along `axis`, or with axis=None the flattened array. NaN counts as the largest value."""
        return invoke(OPERATORS["sort"](axis=axis, is_ascend=is_ascend), (self,), out)

    def space_to_depth(self, block_size: int, out: Any = None, name: str | None = None) -> Any:
        """Gather squares with sides of `block_size` into the channels. It undoes `depth_to_space`."""
        return invoke(OPERATORS["space_to_depth"](block_size=block_size), (self,), out)

    def split(
        self, num_outputs: int, axis: int = 1, squeeze_axis: bool = False, out: Any = None, name: str | None = None
    ) -> Any:
        """Cut `data` into `num_outputs` equal parts along `axis`. `squeeze_axis` drops that axis from parts of
        length 1.
        """
        return invoke(
            OPERATORS["SliceChannel"](num_outputs=num_outputs, axis=axis, squeeze_axis=squeeze_axis), (self,), out
        )

    def sqrt(self, out: Any = None, name: str | None = None) -> Any:
        """Return the square roots."""
        return invoke(OPERATORS["sqrt"](), (self,), out)

    def square(self, out: Any = None, name: str | None = None) -> Any:
        """Return the squares."""
        return invoke(OPERATORS["square"](), (self,), out)

    def sum(
        self,
        axis: int | Sequence[int] | None = None,
        keepdims: bool = False,
        exclude: bool = False,
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Sum over `axis`, or with `exclude` over all other axes. With no `axis`, sum everything."""
        return invoke(OPERATORS["sum"](axis=axis, keepdims=keepdims, exclude=exclude), (self,), out)

    def swapaxes(self, dim1: int = 0, dim2: int = 0, out: Any = None, name: str | None = None) -> Any:
        """Return a copy of `data` with the axes `dim1` and `dim2` exchanged."""
        return invoke(OPERATORS["SwapAxis"](dim1=dim1, dim2=dim2), (self,), out)

    def take(self, indices: Any, axis: int = 0, mode: str = "clip", out: Any = None, name: str | None = None) -> Any:
        """Return the items of `a` at `indices` along `axis`, which the axes of `indices` replace.

        An index outside the axis becomes the nearest one with `mode="clip"`, and wraps around with "wrap". With
        "raise", it is an error.
        """
        return invoke(OPERATORS["take"](axis=axis, mode=mode), (self, indices), out)

    def tan(self, out: Any = None, name: str | None = None) -> Any:
        """Return the tangents of angles in radians."""
        return invoke(OPERATORS["tan"](), (self,), out)

    def tanh(self, out: Any = None, name: str | None = None) -> Any:
        """Return the hyperbolic tangents."""
        return invoke(OPERATORS["tanh"](), (self,), out)

    def tile(self, reps: int | Sequence[int], out: Any = None, name: str | None = None) -> Any:
        """Repeat all of `data` `reps` times along each axis. The shorter of the two gets ones in front."""
        return invoke(OPERATORS["tile"](reps=reps), (self,), out)

    def topk(
        self,
        axis: int | None = -1,
        k: int = 1,
        ret_typ: str = "indices",
        is_ascend: bool = False,
        dtype: DTypeLike = "float32",
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """Find the `k` largest values along `axis`, or with `is_ascend` the smallest, in order. k=0 means all of them.

        `ret_typ` asks for their "indices" as `dtype`, their "value", "both", or a "mask" of ones in the shape of
        `data`. With axis=None the array is flattened. Ties go to the lower index, and NaN counts as the largest value.
        An index that `dtype` cannot hold exactly is an error.
        """
        return invoke(
            OPERATORS["topk"](axis=axis, k=k, ret_typ=ret_typ, is_ascend=is_ascend, dtype=dtype), (self,), out
        )

    def trunc(self, out: Any = None, name: str | None = None) -> Any:
        """Return the values with their fractions cut off."""
        return invoke(OPERATORS["trunc"](), (self,), out)

    def zeros_like(self, out: Any = None, name: str | None = None) -> Any:
        """Return zeros in the shape, data type and storage type of `data`."""
        return invoke(OPERATORS["zeros_like"](), (self,), out)
