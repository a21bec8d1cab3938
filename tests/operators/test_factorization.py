import numpy as np
import pytest
import scipy.sparse as sp

import mxcy as mx
from tests.cases import Case, csr, dense, positive, table


def losses(data, factors, vectors, ridge):
    scores = vectors @ factors.T
    errors = np.where(data > 0, (1 + data) * (1 - scores) ** 2, scores**2)
    return errors.sum(axis=1) + ridge * (vectors**2).sum(axis=1)


def solved(data, factors, start, ridge):
    vectors = np.zeros_like(start)
    for row, (values, strength) in enumerate(zip(data, ridge)):
        system = (factors.T * (1 + values)) @ factors + strength * np.eye(factors.shape[1])
        vectors[row] = np.linalg.solve(system, ((1 + values) * (values > 0)) @ factors)
    return vectors, losses(data, factors, vectors, ridge)


def case(rows, columns, width, **options):
    small = {"low": -0.2, "high": 0.2}
    inputs = csr(rows, columns, low=0.2), dense(columns, width, **small), dense(rows, width, **small), positive(rows)
    return Case("contrib.als_solve", *inputs, gradient=False, **{"expect": solved, "steps": 60, **options})


test_factorization = table(
    case(5, 7, 3),
    case(70, 30, 19, dtypes=("float32", "float64")),
    case(0, 4, 2),
    case(4, 6, 2, steps=0, expect=lambda data, factors, start, ridge: (start, losses(data, factors, start, ridge))),
)


def problem(rng, rows=40, columns=25, width=8):
    data = sp.random_array((rows, columns), density=0.2, format="csr", rng=rng)
    return [data, rng.normal(size=(columns, width)), rng.normal(size=(rows, width)), rng.random(rows)]


def solve(inputs, steps=3):
    results = mx.nd.contrib.als_solve(*(mx.nd.array(each, dtype="float64") for each in inputs), steps=steps)
    return [each.asnumpy() for each in results]


def test_each_step_lowers_the_loss_that_is_reported(rng):
    data, factors, _, ridge = inputs = problem(rng)
    results = [solve(inputs, steps) for steps in range(4)]
    for vectors, reported in results:
        np.testing.assert_allclose(reported, losses(data.toarray(), factors, vectors, ridge))
    assert (np.diff([reported for _, reported in results], axis=0) < 0).all()


@pytest.mark.parametrize("position", [0, 3])
def test_negative_weights_are_refused(rng, position):
    inputs = problem(rng)
    inputs[position] = -inputs[position]
    with pytest.raises(mx.MXNetError, match="must not be negative"):
        solve(inputs)


def test_shapes_must_agree(rng):
    for position in range(1, 4):
        inputs = problem(rng)
        inputs[position] = inputs[position][1:]
        with pytest.raises(mx.MXNetError, match="als_solve"):
            solve(inputs)


def test_a_row_that_cannot_be_solved_is_nan(rng):
    inputs = problem(rng)
    inputs[3][2] = np.nan
    assert np.isnan(solve(inputs)[0]).any(axis=1).nonzero()[0].tolist() == [2]
