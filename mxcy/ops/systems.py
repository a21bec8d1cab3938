"""What `mx.np.linalg` needs beside MXNet's linear algebra."""

from mxcy.ops.binary import EQUAL, NOT_EQUAL
from mxcy.ops.composite import shaped
from mxcy.ops.diagonals import on_diagonal, square_side
from mxcy.ops.inference import UNKNOWN, Shape, same_shape
from mxcy.ops.linalg import OnReals, _product, _transposed
from mxcy.ops.operator import Gradients, Value


class Solve(OnReals):
    """The X with `A @ X = B`."""

    name = "_solve"
    inputs = ("A", "B")

    def shapes(self, matrices: Shape, targets: Shape, out: Shape) -> None:
        targets.require(*matrices[:-2], square_side(matrices), UNKNOWN)
        same_shape(targets, out)

    def gradient(self, grad: Value, matrices: Value, targets: Value, out: Value) -> Gradients:
        solved = self(_transposed(matrices), grad)
        return -_product(solved, out, False, True), solved


class Svd(OnReals):
    """U, the falling singular values S, and V with `A = U * S @ V`, with as many of them as the shorter side has."""

    name = "_svd"

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("output0", "output1", "output2")

    def shapes(self, matrices: Shape, left: Shape, values: Shape, right: Shape) -> None:
        batch, rank = matrices[:-2], min(matrices[-2], matrices[-1])
        left.require(*batch, matrices[-2], rank)
        values.require(*batch, rank)
        right.require(*batch, rank, matrices[-1])

    def gradient(self, du: Value, ds: Value, dv: Value, matrices: Value, u: Value, s: Value, v: Value) -> Gradients:
        *batch, rank = s.shape
        row, column = shaped(s, (*batch, 1, rank)), shaped(s, (*batch, rank, 1))
        # Between equal singular values, and for those of zero, the vectors are a matter of choice, and get no gradient.
        couplings, scales = _inverse_or_zero(row * row - column * column), _inverse_or_zero(row)
        left_turns, right_turns = _product(u, du, True), _product(v, dv, False, True)
        turns = (left_turns - _transposed(left_turns)) * row + column * (right_turns - _transposed(right_turns))
        within = _product(u, couplings * turns + on_diagonal(ds)) + (du - _product(u, left_turns)) * scales
        return _product(within, v) + _product(u * scales, dv - _product(right_turns, v, True))


def _inverse_or_zero(values: Value) -> Value:
    return NOT_EQUAL(values, 0) / (values + EQUAL(values, 0))
