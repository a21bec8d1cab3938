import numpy as np
from scipy import stats

from tests.cases import Case, dense, given, positive, table

REALS = {"dtypes": ("float32", "float64")}
COUNTS = given([[0, 1, 4], [2, 0, 7]], "float64")
CHANCES = dense(2, low=0.1, high=0.9)


def density(name, function, sample, *parameters, is_log=False):
    def expect(x, *values):
        result = function(x, *(each[:, None] if x.ndim > 1 else each for each in values))
        return np.log(result) if is_log else result

    dtypes = ("float64",) if sample is COUNTS else REALS["dtypes"]
    return Case(f"random_pdf_{name}", sample, *parameters, expect=expect, is_log=is_log, dtypes=dtypes)


def dirichlet(F, logits, alpha):
    return F.random_pdf_dirichlet(F.softmax(logits), alpha)


def expected_dirichlet(logits, alpha):
    points = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    return np.array([stats.dirichlet.pdf(rows.T, each) for rows, each in zip(points, alpha)])


test_densities = table(
    density("uniform", lambda x, a, b: stats.uniform.pdf(x, a, b - a), dense(2, 6), given([-1, 0]), given([1, 3])),
    density("normal", stats.norm.pdf, dense(2), dense(2), positive(2), is_log=True),
    density("gamma", lambda x, a, b: stats.gamma.pdf(x, a, scale=1 / b), positive(2, 3), positive(2), positive(2)),
    density("exponential", lambda x, rate: stats.expon.pdf(x, scale=1 / rate), positive(2, 3), positive(2)),
    density("poisson", stats.poisson.pmf, COUNTS, positive(2)),
    density("negative_binomial", stats.nbinom.pmf, COUNTS, positive(2), CHANCES, is_log=True),
    density(
        "generalized_negative_binomial",
        lambda x, mean, alpha: stats.nbinom.pmf(x, 1 / alpha, 1 / (1 + mean * alpha)),
        *(COUNTS, positive(2), positive(2)),
    ),
    Case(dirichlet, dense(2, 4, 3), positive(2, 3), expect=expected_dirichlet, **REALS),
)
