"""Steps of matrix factorization that are solved for, and not descended to."""

from mxcy._core.array import Spec
from mxcy.base import CSR, DENSE, MXNetError
from mxcy.ops.inference import Shape, Type, require_real, same_shape, same_type
from mxcy.ops.operator import Operator, register


@register("_contrib_als_solve")
class AlsSolve(Operator):
    """One half of a round of alternating least squares: fit a vector to each row of the CSR matrix `data`.

    With `s = dot(factors, x)`, the vector `x` of a row minimises `ridge[row] * sum(x ** 2)`, plus
    `(1 + value) * (1 - s) ** 2` for each stored column, plus `s ** 2` for each other one. Values and ridges must not be
    negative. It takes at most `steps` conjugate-gradient steps from `start`, and returns the vectors and their losses.
    """

    inputs = ("data", "factors", "start", "ridge")
    steps: int = 3

    @property
    def outputs(self) -> tuple[str, ...]:
        return "output", "loss"

    def check(self) -> None:
        if not 0 <= self.steps <= 2**20:
            raise MXNetError(f"steps must be from 0 to {2**20:,}, not {self.steps}.")

    def shapes(self, data: Shape, factors: Shape, start: Shape, ridge: Shape, out: Shape, loss: Shape) -> None:
        same_shape(start, out)
        same_shape(ridge, loss)
        data.require(data[0], factors[0])
        factors.require(data[1], factors[1])
        for rows, rest in ((start, factors[1:]), (out, factors[1:]), (ridge, ()), (loss, ())):
            rows.require(data[0], *rest)

    def dtypes(self, *types: Type) -> None:
        same_type(*types)
        require_real(*types)

    def storage(self, data: Spec, *others: Spec) -> str:
        if data.stype != CSR:
            raise MXNetError(f"data must be a csr array, not {data}.")
        return DENSE

    def densified(self) -> Operator:
        raise MXNetError(f"{self.name}: factors, start and ridge must be dense.")


class SolveRows(AlsSolve):
    """`AlsSolve`, given the Gram matrix of the factors as well."""

    name = "_als_solve_rows"
    inputs = (*AlsSolve.inputs, "gram")  # type: ignore[assignment]

    def shapes(self, *shapes: Shape) -> None:
        super().shapes(*shapes[:4], *shapes[5:])
