import numpy as np
import scipy.special

from tests.cases import FLOATS, INTEGERS, Case, dense, given, positive, table

ANYWHERE = {
    "negative": np.negative,
    "sign": np.sign,
    "abs": np.abs,
    "square": np.square,
    "relu": lambda x: np.maximum(x, 0),
    "logical_not": np.logical_not,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "fix": np.trunc,
}
REAL = {
    "sigmoid": scipy.special.expit,
    "softsign": lambda x: x / (1 + abs(x)),
    "erf": scipy.special.erf,
    "cbrt": np.cbrt,
    **{name: getattr(np, name) for name in ("exp", "expm1", "sin", "cos", "tan", "arctan", "sinh", "cosh", "tanh")},
    **{name: getattr(np, name) for name in ("arcsinh", "degrees", "radians")},
}
POSITIVE = {
    "rsqrt": lambda x: x**-0.5,
    "rcbrt": lambda x: x ** (-1 / 3),
    **{name: getattr(np, name) for name in ("sqrt", "reciprocal", "log", "log2", "log10", "log1p")},
}
HALVES = given([-2.5, -1.5, -0.5, 0.5, 1.4, 1.5, 2.5, 2.6])
ACTIVATIONS = {name: (ANYWHERE | REAL)[name] for name in ("relu", "sigmoid", "tanh", "softsign")}

test_unary = table(
    *(Case(name, dense(3, 5), expect=expect, dtypes=FLOATS + INTEGERS) for name, expect in ANYWHERE.items()),
    *(Case(name, dense(3, 5), expect=expect) for name, expect in REAL.items()),
    *(Case(name, positive(3, 5), expect=expect) for name, expect in POSITIVE.items()),
    *(Case(name, dense(7, low=-0.9, high=0.9), expect=getattr(np, name)) for name in ("arcsin", "arccos", "arctanh")),
    Case("arccosh", dense(7, low=1.1, high=4), expect=np.arccosh),
    Case("round", HALVES, expect=lambda x: np.array([-3, -2, -1, 1, 1, 2, 3, 3]), gradient=False),
    Case("rint", HALVES, expect=lambda x: np.array([-3, -2, -1, 0, 1, 1, 2, 3]), gradient=False),
    Case("sqrt", positive(9), expect=np.sqrt, dtypes=INTEGERS, gradient=False),
    Case("exp", dense(70_001), expect=np.exp),
    Case("exp", dense(0, 3), expect=np.exp),
    Case("sigmoid", given([-1e4, 0, 1e4]), expect=scipy.special.expit),
    Case("relu", given([np.nan, -np.inf, np.inf]), expect=lambda x: np.maximum(x, 0), gradient=False),
    *(Case("Activation", dense(3, 5), act_type=name, expect=expect) for name, expect in ACTIVATIONS.items()),
    Case("Activation", dense(3, 5, low=-200, high=200), act_type="softrelu", expect=lambda x: np.logaddexp(0, x)),
)
