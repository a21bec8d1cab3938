"""Sampling. Each distribution is drawn from with numbers, in the shape of an array, or with arrays of parameters."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from mxcy.base import MXNetError
from mxcy.context import Context
from mxcy.ops.attributes import DType, Ints, Scalar
from mxcy.ops.inference import Shape, Type, require_real, same_shape, same_type
from mxcy.ops.operator import Gradients, Operator, Stepwise, Value, register, subclass
from mxcy.ops.ordering import AddAlong
from mxcy.ops.unary import exp


class Sampling(Stepwise):
    random = True
    distribution: ClassVar["Distribution"]

    def check(self) -> None:
        if self.scalars:
            self.distribution.check(*self.scalars)


class Draw(Sampling):
    inputs = ()
    # Subclasses declare these after the distribution's parameters.
    closing: ClassVar[dict[str, Any]] = {"shape": Ints | None, "ctx": Context | None, "dtype": DType | None}

    def check(self) -> None:
        super().check()
        dtype = np.dtype(self.attributes["dtype"] or np.float32)
        if dtype.kind == "f" and max(map(abs, self.scalars)) > float(np.finfo(dtype).max):
            raise MXNetError(f"the parameters {self.scalars} are too large for {dtype}.")

    def shapes(self, out: Shape) -> None:
        out.require(*(self.attributes["shape"] or (1,)))

    def dtypes(self, out: Type) -> None:
        out.require(self.attributes["dtype"] or np.float32)
        require_real(out)


class DrawLike(Sampling):
    def dtypes(self, data: Type, out: Type) -> None:
        same_type(data, out)
        require_real(out)


class DrawEach(Sampling):
    shape: Ints | None = None
    dtype: DType | None = None

    def shapes(self, *shapes: Shape) -> None:
        *parameters, out = shapes
        same_shape(*parameters)
        out.require(*parameters[0], *(self.shape or ()))

    def dtypes(self, *types: Type) -> None:
        types[-1].require(self.dtype or np.float32)
        require_real(types[-1])


class Distribution:
    """A distribution, and its three operators. `holds(*parameters)` is `condition`, for numbers and NumPy arrays."""

    def __init__(
        self,
        name: str,
        summary: str,
        defaults: dict[str, float],
        condition: str,
        holds: Callable[..., Any],
        aliases: tuple[str, ...] = (),
        inputs: tuple[str, ...] = (),
    ) -> None:
        self.name, self.condition, self.holds = name, condition, holds
        parameters = dict.fromkeys(defaults, Scalar)

        def define(base: type[Sampling], names: list[str], doc: str, fields: dict[str, Any], **members: Any) -> Any:
            members |= {field: defaults.get(field) for field in fields}
            members |= {"__doc__": doc, "__annotations__": fields, "distribution": self}
            return register(*names)(subclass(base, names[0], members))

        names = [f"_random_{name}", f"random_{name}", *aliases]
        self.draw = define(Draw, names, f"Draw from {summary}.", parameters | Draw.closing)
        define(DrawLike, [f"_random_{name}_like"], f"Draw, in the shape of `data`, from {summary}.", parameters)
        each = f"Draw `shape` values for each entry of the parameters of the {name.replace('_', ' ')} distribution."
        define(DrawEach, [f"_sample_{name}", f"sample_{name}"], each, {}, inputs=inputs or tuple(defaults))

    def check(self, *parameters: Any) -> None:
        valid = np.isfinite(np.array(parameters, float)).all(0) & self.holds(*parameters)
        if not valid.all():
            found = ", ".join(str(np.ravel(values)[valid.argmin()]) for values in parameters)
            raise MXNetError(f"the parameters must be finite, with {self.condition}, and are {found}.")


UNIFORM = Distribution(
    "uniform",
    "the uniform distribution on [`low`, `high`)",
    {"low": 0.0, "high": 1.0},
    "low <= high",
    lambda low, high: low <= high,
    aliases=("uniform",),
)
NORMAL = Distribution(
    "normal",
    "the normal distribution with the mean `loc` and the standard deviation `scale`",
    {"loc": 0.0, "scale": 1.0},
    "a standard deviation >= 0",
    lambda loc, scale: scale >= 0,
    aliases=("normal",),
    inputs=("mu", "sigma"),
)
GAMMA = Distribution(
    "gamma",
    "the gamma distribution with the shape `alpha` and the scale `beta`",
    {"alpha": 1.0, "beta": 1.0},
    "alpha > 0 and beta > 0",
    lambda alpha, beta: (alpha > 0) & (beta > 0),
)
EXPONENTIAL = Distribution(
    "exponential", "the exponential distribution with the rate `lam`", {"lam": 1.0}, "lam > 0", lambda lam: lam > 0
)
POISSON = Distribution(
    "poisson", "the Poisson distribution with the mean `lam`", {"lam": 1.0}, "lam >= 0", lambda lam: lam >= 0
)
NEGATIVE_BINOMIAL = Distribution(
    "negative_binomial",
    "the number of failures before `k` successes, each of the probability `p`",
    {"k": 1.0, "p": 1.0},
    "k > 0 and 0 < p <= 1",
    lambda k, p: (k > 0) & (p > 0) & (p <= 1),
)
GENERALIZED_NEGATIVE_BINOMIAL = Distribution(
    "generalized_negative_binomial",
    "the negative binomial distribution with the mean `mu` and the variance `mu + alpha * mu ** 2`",
    {"mu": 1.0, "alpha": 1.0},
    "mu >= 0 and alpha >= 0",
    lambda mu, alpha: (mu >= 0) & (alpha >= 0),
)


@register("_random_randint", "random_randint")
class RandInt(Stepwise):
    """Draw integers from `low` up to, but not including, `high`. `dtype` is int32 by default."""

    random = True
    inputs = ()
    low: int
    high: int
    shape: Ints | None = None
    ctx: Context | None = None
    dtype: DType | None = None

    def check(self) -> None:
        dtype = np.dtype(self.dtype or np.int32)
        if dtype.kind not in "iu":
            raise MXNetError(f"dtype must be an integer type, not {dtype}.")
        if self.low >= self.high:
            raise MXNetError(f"there are no integers in [{self.low}, {self.high}).")
        if self.low < np.iinfo(dtype).min or self.high - 1 > np.iinfo(dtype).max:
            raise MXNetError(f"{dtype} cannot hold all of [{self.low}, {self.high}). Give a wider dtype.")

    def shapes(self, out: Shape) -> None:
        out.require(*(self.shape or (1,)))

    def dtypes(self, out: Type) -> None:
        out.require(self.dtype or np.int32)


@register("_sample_multinomial", "sample_multinomial")
class Multinomial(Operator):
    """Draw `shape` positions along the last axis of `data`, in proportion to its values.

    With `get_prob`, also return the logarithms of the values at those positions, which can be differentiated.
    """

    random = True
    shape: Ints | None = None
    get_prob: bool = False
    dtype: DType = "int32"  # type: ignore[assignment]

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("output0", "output1") if self.get_prob else ("output",)

    def shapes(self, data: Shape, *outs: Shape) -> None:
        if data[-1] == 0:
            raise MXNetError(f"there is nothing to draw from in the shape {data[:]}.")
        for out in outs:
            out.require(*(data[:-1] + (self.shape or ()) or (1,)))

    def dtypes(self, data: Type, drawn: Type, *logarithms: Type) -> None:
        drawn.require(self.dtype)
        same_type(data, *logarithms)
        require_real(*logarithms)

    def gradient(self, *values: Value) -> Gradients:
        if not self.get_prob:
            return None
        _, grad, data, drawn, logarithms = values
        rows, draws = math.prod(data.shape[:-1]), math.prod(self.shape or ())
        slopes, drawn = (grad * exp(-logarithms)).reshape((rows, draws)), drawn.reshape((rows, draws))
        return AddAlong(1, (rows, data.shape[-1]))(slopes, drawn).reshape(data.shape)


@register("_shuffle", "shuffle")
class Shuffle(Operator):
    """Return the items along the first axis of `data` in a random order."""

    random = True
