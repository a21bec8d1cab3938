"""Operators as methods. Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from mxcy.ops.operator import OPERATORS


class OperatorMethods:
    __slots__ = ()
    _create: Any

    def abs(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the absolute values."""
        return self._create(OPERATORS["abs"](), (self,), "abs", name, attr, out, kwargs)

    def arccos(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the inverse cosines."""
        return self._create(OPERATORS["arccos"](), (self,), "arccos", name, attr, out, kwargs)

    def arccosh(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the inverse hyperbolic cosines."""
        return self._create(OPERATORS["arccosh"](), (self,), "arccosh", name, attr, out, kwargs)

    def arcsin(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the inverse sines."""
        return self._create(OPERATORS["arcsin"](), (self,), "arcsin", name, attr, out, kwargs)

    def arcsinh(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the inverse hyperbolic sines."""
        return self._create(OPERATORS["arcsinh"](), (self,), "arcsinh", name, attr, out, kwargs)

    def arctan(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the inverse tangents."""
        return self._create(OPERATORS["arctan"](), (self,), "arctan", name, attr, out, kwargs)

    def arctanh(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the inverse hyperbolic tangents."""
        return self._create(OPERATORS["arctanh"](), (self,), "arctanh", name, attr, out, kwargs)

    def argmax(
        self,
        axis: int | None = None,
        keepdims: bool = False,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return the index of the first largest value, or NaN, along `axis` or in the flattened array.

        The result has the data type of `data`. An index that it cannot hold exactly is an error: `topk` takes a
        `dtype`.
        """
        return self._create(
            OPERATORS["argmax"](axis=axis, keepdims=keepdims), (self,), "argmax", name, attr, out, kwargs
        )

    def argmax_channel(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the index of the largest value along axis 1."""
        return self._create(OPERATORS["argmax_channel"](), (self,), "argmax_channel", name, attr, out, kwargs)

    def argmin(
        self,
        axis: int | None = None,
        keepdims: bool = False,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return the index of the first smallest value, or NaN, along `axis` or in the flattened array.

        The result has the data type of `data`. An index that it cannot hold exactly is an error: `topk` takes a
        `dtype`.
        """
        return self._create(
            OPERATORS["argmin"](axis=axis, keepdims=keepdims), (self,), "argmin", name, attr, out, kwargs
        )

    def argsort(
        self,
        axis: int | None = -1,
        is_ascend: bool = True,
        dtype: DTypeLike = "float32",
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return, as `dtype`, the indices that sort along `axis`. Equal values keep their order."""
        return self._create(
            OPERATORS["argsort"](axis=axis, is_ascend=is_ascend, dtype=dtype),
            (self,),
            "argsort",
            name,
            attr,
            out,
            kwargs,
        )

    def broadcast_axes(
        self,
        axis: int | Sequence[int] = (),
        size: int | Sequence[int] = (),
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Repeat the axes `axis`, which have the length 1, to the lengths `size`."""
        return self._create(
            OPERATORS["broadcast_axis"](axis=axis, size=size), (self,), "broadcast_axes", name, attr, out, kwargs
        )

    def broadcast_like(
        self,
        rhs: Any | None = None,
        lhs_axes: int | Sequence[int] | None = None,
        rhs_axes: int | Sequence[int] | None = None,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Repeat the axes of the length 1 in `lhs` to the shape of `rhs`, or only `lhs_axes` to its `rhs_axes`."""
        return self._create(
            OPERATORS["broadcast_like"](lhs_axes=lhs_axes, rhs_axes=rhs_axes),
            (self, rhs),
            "broadcast_like",
            name,
            attr,
            out,
            kwargs,
        )

    def broadcast_to(
        self,
        shape: int | Sequence[int] = (),
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Repeat the axes of the length 1 so that the result has `shape`, in which 0 keeps a length."""
        return self._create(OPERATORS["broadcast_to"](shape=shape), (self,), "broadcast_to", name, attr, out, kwargs)

    def cbrt(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the cube roots."""
        return self._create(OPERATORS["cbrt"](), (self,), "cbrt", name, attr, out, kwargs)

    def ceil(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the values rounded up."""
        return self._create(OPERATORS["ceil"](), (self,), "ceil", name, attr, out, kwargs)

    def clip(
        self,
        a_min: float,
        a_max: float,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Limit the values of `data` to the range from `a_min` to `a_max`."""
        return self._create(OPERATORS["clip"](a_min=a_min, a_max=a_max), (self,), "clip", name, attr, out, kwargs)

    def cos(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the cosines of angles in radians."""
        return self._create(OPERATORS["cos"](), (self,), "cos", name, attr, out, kwargs)

    def cosh(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the hyperbolic cosines."""
        return self._create(OPERATORS["cosh"](), (self,), "cosh", name, attr, out, kwargs)

    def degrees(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return radians as degrees."""
        return self._create(OPERATORS["degrees"](), (self,), "degrees", name, attr, out, kwargs)

    def depth_to_space(
        self,
        block_size: int,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Spread the channels of (batch, channel, height, width) over squares with sides of `block_size`."""
        return self._create(
            OPERATORS["depth_to_space"](block_size=block_size), (self,), "depth_to_space", name, attr, out, kwargs
        )

    def diag(
        self,
        k: int = 0,
        axis1: int = 0,
        axis2: int = 1,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return diagonal `k` of the matrices in `axis1` and `axis2` as the last axis, or put a vector on that
        diagonal.

        A positive `k` is above the main diagonal.
        """
        return self._create(OPERATORS["diag"](k=k, axis1=axis1, axis2=axis2), (self,), "diag", name, attr, out, kwargs)

    def exp(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return e to the power of each value."""
        return self._create(OPERATORS["exp"](), (self,), "exp", name, attr, out, kwargs)

    def expm1(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return exp(x) - 1, accurately for small x."""
        return self._create(OPERATORS["expm1"](), (self,), "expm1", name, attr, out, kwargs)

    def fix(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the values rounded towards zero."""
        return self._create(OPERATORS["fix"](), (self,), "fix", name, attr, out, kwargs)

    def flip(
        self,
        axis: int | Sequence[int],
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Reverse the order of the values along `axis`."""
        return self._create(OPERATORS["reverse"](axis=axis), (self,), "flip", name, attr, out, kwargs)

    def floor(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the values rounded down."""
        return self._create(OPERATORS["floor"](), (self,), "floor", name, attr, out, kwargs)

    def log(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the natural logarithms."""
        return self._create(OPERATORS["log"](), (self,), "log", name, attr, out, kwargs)

    def log10(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the logarithms to base 10."""
        return self._create(OPERATORS["log10"](), (self,), "log10", name, attr, out, kwargs)

    def log1p(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return log(1 + x), accurately for small x."""
        return self._create(OPERATORS["log1p"](), (self,), "log1p", name, attr, out, kwargs)

    def log2(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the logarithms to base 2."""
        return self._create(OPERATORS["log2"](), (self,), "log2", name, attr, out, kwargs)

    def log_softmax(
        self,
        axis: int = -1,
        temperature: float | None = None,
        dtype: DTypeLike | None = None,
        use_length: bool = False,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return the logarithms of `softmax`, accurately also where it would round to 0."""
        return self._create(
            OPERATORS["log_softmax"](axis=axis, temperature=temperature, dtype=dtype, use_length=use_length),
            (self,),
            "log_softmax",
            name,
            attr,
            out,
            kwargs,
        )

    def max(
        self,
        axis: int | Sequence[int] | None = None,
        keepdims: bool = False,
        exclude: bool = False,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return the largest values along `axis`, or with `exclude` along the others. Ties all get the gradient."""
        return self._create(
            OPERATORS["max"](axis=axis, keepdims=keepdims, exclude=exclude), (self,), "max", name, attr, out, kwargs
        )

    def mean(
        self,
        axis: int | Sequence[int] | None = None,
        keepdims: bool = False,
        exclude: bool = False,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Average over `axis`, or with `exclude` over all other axes. With no `axis`, average everything."""
        return self._create(
            OPERATORS["mean"](axis=axis, keepdims=keepdims, exclude=exclude), (self,), "mean", name, attr, out, kwargs
        )

    def min(
        self,
        axis: int | Sequence[int] | None = None,
        keepdims: bool = False,
        exclude: bool = False,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return the smallest values along `axis`, or with `exclude` along the others. Ties all get the gradient."""
        return self._create(
            OPERATORS["min"](axis=axis, keepdims=keepdims, exclude=exclude), (self,), "min", name, attr, out, kwargs
        )

    def nanprod(
        self,
        axis: int | Sequence[int] | None = None,
        keepdims: bool = False,
        exclude: bool = False,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Like `prod`, with each NaN counted as 1."""
        return self._create(
            OPERATORS["nanprod"](axis=axis, keepdims=keepdims, exclude=exclude),
            (self,),
            "nanprod",
            name,
            attr,
            out,
            kwargs,
        )

    def nansum(
        self,
        axis: int | Sequence[int] | None = None,
        keepdims: bool = False,
        exclude: bool = False,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Like `sum`, with each NaN counted as 0."""
        return self._create(
            OPERATORS["nansum"](axis=axis, keepdims=keepdims, exclude=exclude),
            (self,),
            "nansum",
            name,
            attr,
            out,
            kwargs,
        )

    def norm(
        self,
        ord: int = 2,
        axis: int | Sequence[int] | None = None,
        out_dtype: DTypeLike | None = None,
        keepdims: bool = False,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return the L1 or L2 norm over `axis`, or of all values. `out_dtype` is the data type to compute in."""
        return self._create(
            OPERATORS["norm"](ord=ord, axis=axis, out_dtype=out_dtype, keepdims=keepdims),
            (self,),
            "norm",
            name,
            attr,
            out,
            kwargs,
        )

    def one_hot(
        self,
        depth: int,
        on_value: float = 1.0,
        off_value: float = 0.0,
        dtype: DTypeLike = "float32",
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Add a last axis of the length `depth`, with `on_value` at each index and `off_value` elsewhere.

        An index outside that axis gives only `off_value`.
        """
        return self._create(
            OPERATORS["one_hot"](depth=depth, on_value=on_value, off_value=off_value, dtype=dtype),
            (self,),
            "one_hot",
            name,
            attr,
            out,
            kwargs,
        )

    def ones_like(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return ones in the shape and data type of `data`."""
        return self._create(OPERATORS["ones_like"](), (self,), "ones_like", name, attr, out, kwargs)

    def pad(
        self,
        mode: str,
        pad_width: int | Sequence[int],
        constant_value: float = 0.0,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Put a border around `data`. `pad_width` holds the widths before and after each axis in turn.

        The border holds `constant_value` with `mode="constant"`, the nearest value with "edge", and with "reflect" the
        mirror image of the values beside the nearest one.
        """
        return self._create(
            OPERATORS["Pad"](mode=mode, pad_width=pad_width, constant_value=constant_value),
            (self,),
            "pad",
            name,
            attr,
            out,
            kwargs,
        )

    def pick(
        self,
        index: Any | None = None,
        axis: int = -1,
        keepdims: bool = False,
        mode: str = "clip",
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return one value from each line of `data` along `axis`, at the position that `index` holds for the line.

        `mode` is as for `take`.
        """
        return self._create(
            OPERATORS["pick"](axis=axis, keepdims=keepdims, mode=mode), (self, index), "pick", name, attr, out, kwargs
        )

    def prod(
        self,
        axis: int | Sequence[int] | None = None,
        keepdims: bool = False,
        exclude: bool = False,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Multiply over `axis`, or with `exclude` over all other axes. With no `axis`, multiply everything."""
        return self._create(
            OPERATORS["prod"](axis=axis, keepdims=keepdims, exclude=exclude), (self,), "prod", name, attr, out, kwargs
        )

    def radians(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return degrees as radians."""
        return self._create(OPERATORS["radians"](), (self,), "radians", name, attr, out, kwargs)

    def rcbrt(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return 1 / cbrt(x)."""
        return self._create(OPERATORS["rcbrt"](), (self,), "rcbrt", name, attr, out, kwargs)

    def reciprocal(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return 1 / x."""
        return self._create(OPERATORS["reciprocal"](), (self,), "reciprocal", name, attr, out, kwargs)

    def relu(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return max(x, 0)."""
        return self._create(OPERATORS["relu"](), (self,), "relu", name, attr, out, kwargs)

    def repeat(
        self,
        repeats: int,
        axis: int | None = None,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Repeat each value `repeats` times along `axis`. With no `axis`, the result is flat."""
        return self._create(OPERATORS["repeat"](repeats=repeats, axis=axis), (self,), "repeat", name, attr, out, kwargs)

    def reshape_like(
        self,
        rhs: Any | None = None,
        lhs_begin: int | None = None,
        lhs_end: int | None = None,
        rhs_begin: int | None = None,
        rhs_end: int | None = None,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return a copy of `lhs` in the shape of `rhs`.

        With the other attributes, only the axes from `lhs_begin` to `lhs_end` are replaced, by those of `rhs` from
        `rhs_begin` to `rhs_end`.
        """
        return self._create(
            OPERATORS["reshape_like"](lhs_begin=lhs_begin, lhs_end=lhs_end, rhs_begin=rhs_begin, rhs_end=rhs_end),
            (self, rhs),
            "reshape_like",
            name,
            attr,
            out,
            kwargs,
        )

    def rint(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the nearest integers, with halves rounded down."""
        return self._create(OPERATORS["rint"](), (self,), "rint", name, attr, out, kwargs)

    def round(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the nearest integers, with halves rounded away from zero."""
        return self._create(OPERATORS["round"](), (self,), "round", name, attr, out, kwargs)

    def rsqrt(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return 1 / sqrt(x)."""
        return self._create(OPERATORS["rsqrt"](), (self,), "rsqrt", name, attr, out, kwargs)

    def shape_array(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the shape of `data` as an int64 vector."""
        return self._create(OPERATORS["shape_array"](), (self,), "shape_array", name, attr, out, kwargs)

    def sigmoid(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return 1 / (1 + exp(-x))."""
        return self._create(OPERATORS["sigmoid"](), (self,), "sigmoid", name, attr, out, kwargs)

    def sign(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return -1, 0 or 1, by the sign of each value."""
        return self._create(OPERATORS["sign"](), (self,), "sign", name, attr, out, kwargs)

    def sin(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the sines of angles in radians."""
        return self._create(OPERATORS["sin"](), (self,), "sin", name, attr, out, kwargs)

    def sinh(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the hyperbolic sines."""
        return self._create(OPERATORS["sinh"](), (self,), "sinh", name, attr, out, kwargs)

    def size_array(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the number of values in `data` as an int64 array of the shape (1,)."""
        return self._create(OPERATORS["size_array"](), (self,), "size_array", name, attr, out, kwargs)

    def slice(
        self,
        begin: int | Sequence[int | None],
        end: int | Sequence[int | None],
        step: int | Sequence[int | None] = (),
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return a copy of `data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...]`."""
        return self._create(
            OPERATORS["slice"](begin=begin, end=end, step=step), (self,), "slice", name, attr, out, kwargs
        )

    def slice_axis(
        self,
        axis: int,
        begin: int,
        end: int | None = None,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return a copy of the positions along `axis` from `begin` up to `end`, or with None to the last one."""
        return self._create(
            OPERATORS["slice_axis"](axis=axis, begin=begin, end=end), (self,), "slice_axis", name, attr, out, kwargs
        )

    def slice_like(
        self,
        shape_like: Any | None = None,
        axes: int | Sequence[int] = (),
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return a copy of `data`, cut down to the lengths that `shape_like` has along `axes`, or along all axes."""
        return self._create(
            OPERATORS["slice_like"](axes=axes), (self, shape_like), "slice_like", name, attr, out, kwargs
        )

    def softmax(
        self,
        length: Any | None = None,
        axis: int = -1,
        temperature: float | None = None,
        dtype: DTypeLike | None = None,
        use_length: bool = False,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return exp(data / temperature), scaled to sum to 1 along `axis`, as `dtype`.

        With `use_length`, only the first `length` values along the axis take part, and the others become 0.
        """
        return self._create(
            OPERATORS["softmax"](axis=axis, temperature=temperature, dtype=dtype, use_length=use_length),
            (self, length),
            "softmax",
            name,
            attr,
            out,
            kwargs,
        )

    def softmin(
        self,
        axis: int = -1,
        temperature: float | None = None,
        dtype: DTypeLike | None = None,
        use_length: bool = False,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return the `softmax` of the values with their signs flipped."""
        return self._create(
            OPERATORS["softmin"](axis=axis, temperature=temperature, dtype=dtype, use_length=use_length),
            (self,),
            "softmin",
            name,
            attr,
            out,
            kwargs,
        )

    def sort(
        self,
        axis: int | None = -1,
        is_ascend: bool = True,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Sort along `axis`, or with axis=None the flattened array. NaN counts as the largest value."""
        return self._create(OPERATORS["sort"](axis=axis, is_ascend=is_ascend), (self,), "sort", name, attr, out, kwargs)

    def space_to_depth(
        self,
        block_size: int,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Gather squares with sides of `block_size` into the channels. It undoes `depth_to_space`."""
        return self._create(
            OPERATORS["space_to_depth"](block_size=block_size), (self,), "space_to_depth", name, attr, out, kwargs
        )

    def split(
        self,
        num_outputs: int,
        axis: int = 1,
        squeeze_axis: bool = False,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Cut `data` into `num_outputs` equal parts along `axis`. `squeeze_axis` drops that axis from parts of
        length 1.
        """
        return self._create(
            OPERATORS["SliceChannel"](num_outputs=num_outputs, axis=axis, squeeze_axis=squeeze_axis),
            (self,),
            "split",
            name,
            attr,
            out,
            kwargs,
        )

    def sqrt(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the square roots."""
        return self._create(OPERATORS["sqrt"](), (self,), "sqrt", name, attr, out, kwargs)

    def square(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the squares."""
        return self._create(OPERATORS["square"](), (self,), "square", name, attr, out, kwargs)

    def sum(
        self,
        axis: int | Sequence[int] | None = None,
        keepdims: bool = False,
        exclude: bool = False,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Sum over `axis`, or with `exclude` over all other axes. With no `axis`, sum everything."""
        return self._create(
            OPERATORS["sum"](axis=axis, keepdims=keepdims, exclude=exclude), (self,), "sum", name, attr, out, kwargs
        )

    def swapaxes(
        self,
        dim1: int = 0,
        dim2: int = 0,
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return a copy of `data` with the axes `dim1` and `dim2` exchanged."""
        return self._create(OPERATORS["SwapAxis"](dim1=dim1, dim2=dim2), (self,), "swapaxes", name, attr, out, kwargs)

    def take(
        self,
        indices: Any | None = None,
        axis: int = 0,
        mode: str = "clip",
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Return the items of `a` at `indices` along `axis`, which the axes of `indices` replace.

        An index outside the axis becomes the nearest one with `mode="clip"`, and wraps around with "wrap". With
        "raise", it is an error.
        """
        return self._create(OPERATORS["take"](axis=axis, mode=mode), (self, indices), "take", name, attr, out, kwargs)

    def tan(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the tangents of angles in radians."""
        return self._create(OPERATORS["tan"](), (self,), "tan", name, attr, out, kwargs)

    def tanh(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the hyperbolic tangents."""
        return self._create(OPERATORS["tanh"](), (self,), "tanh", name, attr, out, kwargs)

    def tile(
        self,
        reps: int | Sequence[int],
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Repeat all of `data` `reps` times along each axis. The shorter of the two gets ones in front."""
        return self._create(OPERATORS["tile"](reps=reps), (self,), "tile", name, attr, out, kwargs)

    def topk(
        self,
        axis: int | None = -1,
        k: int = 1,
        ret_typ: str = "indices",
        is_ascend: bool = False,
        dtype: DTypeLike = "float32",
        name: str | None = None,
        attr: Mapping[str, str] | None = None,
        out: None = None,
        **kwargs: Any,
    ) -> Any:
        """Find the `k` largest values along `axis`, or with `is_ascend` the smallest, in order. k=0 means all of them.

        `ret_typ` asks for their "indices" as `dtype`, their "value", "both", or a "mask" of ones in the shape of
        `data`. With axis=None the array is flattened. Ties go to the lower index, and NaN counts as the largest value.
        An index that `dtype` cannot hold exactly is an error.
        """
        return self._create(
            OPERATORS["topk"](axis=axis, k=k, ret_typ=ret_typ, is_ascend=is_ascend, dtype=dtype),
            (self,),
            "topk",
            name,
            attr,
            out,
            kwargs,
        )

    def trunc(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return the values with their fractions cut off."""
        return self._create(OPERATORS["trunc"](), (self,), "trunc", name, attr, out, kwargs)

    def zeros_like(
        self, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
    ) -> Any:
        """Return zeros in the shape, data type and storage type of `data`."""
        return self._create(OPERATORS["zeros_like"](), (self,), "zeros_like", name, attr, out, kwargs)
