"""The functions of `nd.random` and `sym.random`, which differ only in the operators that they call."""

import functools
from collections.abc import Sequence
from types import ModuleType
from typing import Any, TypeAlias

from numpy.typing import DTypeLike

from mxcy.context import Context
from mxcy.ops.arithmetic import Arithmetic
from mxcy.ops.operator import OPERATORS
from mxcy.util import chosen_dtype, is_np_shape

# A number, or an array with one entry for each distribution.
Parameter: TypeAlias = Any
Size: TypeAlias = int | Sequence[int] | None
Kind: TypeAlias = DTypeLike | None
Place: TypeAlias = Context | None


class Sampler:
    """Draws through the functions in `operators`. Keywords such as `name` are passed on to them."""

    def __init__(self, operators: ModuleType) -> None:
        self._operators = operators

    def _draw(
        self, name: str, parameters: Sequence[Parameter], shape: Size, dtype: Kind, ctx: Place, out: Any, **kwargs: Any
    ) -> Any:
        if out is not None and dtype is None:
            dtype = out.dtype
        dtype = dtype if name == "randint" else chosen_dtype(dtype)
        arrays = [isinstance(parameter, Arithmetic) for parameter in parameters]
        if not any(arrays):
            if out is not None:
                shape, ctx = out.shape if shape is None else shape, ctx or out.context
            kwargs.update(zip(OPERATORS[f"_random_{name}"].fields, parameters))
            draw = functools.partial(getattr(self._operators, f"_random_{name}"), ctx=ctx, dtype=dtype, **kwargs)
            if isinstance(shape, tuple) and not shape and (is_np_shape() if out is None else not out.ndim):
                # The operators take () for one value in the shape (1,).
                drawn = draw(out=None if out is None else out.reshape(1))
                if out is not None:
                    return out
                return drawn.reshape_like(self._operators._zeros(shape=(), ctx=ctx))
            return draw(shape=shape, out=out)
        if name == "randint" or not all(arrays):
            raise TypeError(
                f"The parameters of {name} must be all numbers{'' if name == 'randint' else ' or all arrays'}."
            )
        if ctx is not None and ctx != getattr(parameters[0], "context", ctx):
            raise ValueError(f"{name} draws where its parameters are, on {parameters[0].context}, and not on {ctx}.")
        return getattr(self._operators, f"_sample_{name}")(*parameters, shape=shape, dtype=dtype, out=out, **kwargs)

    def uniform(
        self,
        low: Parameter = 0,
        high: Parameter = 1,
        shape: Size = None,
        dtype: Kind = None,
        ctx: Place = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Draw from [`low`, `high`). With arrays for parameters, draw `shape` values for each of their entries."""
        return self._draw("uniform", [low, high], shape, dtype, ctx, out, **kwargs)

    def normal(
        self,
        loc: Parameter = 0,
        scale: Parameter = 1,
        shape: Size = None,
        dtype: Kind = None,
        ctx: Place = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Draw from the normal distribution. The parameters are numbers or arrays, as for `uniform`."""
        return self._draw("normal", [loc, scale], shape, dtype, ctx, out, **kwargs)

    def gamma(
        self,
        alpha: Parameter = 1,
        beta: Parameter = 1,
        shape: Size = None,
        dtype: Kind = None,
        ctx: Place = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Draw from the gamma distribution with the shape `alpha` and the scale `beta`, numbers or arrays."""
        return self._draw("gamma", [alpha, beta], shape, dtype, ctx, out, **kwargs)

    def exponential(
        self,
        scale: Parameter = 1,
        shape: Size = None,
        dtype: Kind = None,
        ctx: Place = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Draw from the exponential distribution with the mean `scale`, a number or an array."""
        return self._draw("exponential", [1 / scale], shape, dtype, ctx, out, **kwargs)

    def poisson(
        self,
        lam: Parameter = 1,
        shape: Size = None,
        dtype: Kind = None,
        ctx: Place = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Draw from the Poisson distribution with the mean `lam`, a number or an array."""
        return self._draw("poisson", [lam], shape, dtype, ctx, out, **kwargs)

    def negative_binomial(
        self,
        k: Parameter = 1,
        p: Parameter = 1,
        shape: Size = None,
        dtype: Kind = None,
        ctx: Place = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Draw the number of failures before `k` successes of the probability `p`, numbers or arrays."""
        return self._draw("negative_binomial", [k, p], shape, dtype, ctx, out, **kwargs)

    def generalized_negative_binomial(
        self,
        mu: Parameter = 1,
        alpha: Parameter = 1,
        shape: Size = None,
        dtype: Kind = None,
        ctx: Place = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Draw counts with the mean `mu` and the variance `mu + alpha * mu ** 2`. Both are numbers or arrays."""
        return self._draw("generalized_negative_binomial", [mu, alpha], shape, dtype, ctx, out, **kwargs)

    def randn(self, *shape: int, **kwargs: Any) -> Any:
        """Draw from the normal distribution, in the shape that the arguments spell. Keywords are those of `normal`."""
        return self.normal(shape=shape or None, **kwargs)

    def randint(
        self,
        low: int,
        high: int,
        shape: Size = None,
        dtype: Kind = None,
        ctx: Place = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Draw integers from `low` up to, but not including, `high`. `dtype` is int32 by default."""
        return self._draw("randint", [low, high], shape, dtype, ctx, out, **kwargs)

    def multinomial(
        self,
        data: Any,
        shape: Size = None,
        get_prob: bool = False,
        out: Any = None,
        dtype: Kind = "int32",
        **kwargs: Any,
    ) -> Any:
        """Draw `shape` positions along the last axis of `data`, in proportion to its values.

        With `get_prob`, also return the logarithms of the values at those positions, which can be differentiated.
        """
        return self._operators._sample_multinomial(data, shape=shape, get_prob=get_prob, dtype=dtype, out=out, **kwargs)
