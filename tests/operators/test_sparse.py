import itertools

import numpy as np

from mxcy.ops.elementwise import Stretch
from mxcy.ops.reduce import Scale
from mxcy.ops.sparse import SliceCsr, TakeColumns, TransposeCsr
from tests.cases import FLOATS, Case, csr, dense, given, ids, positive, rsp, table

D, R, C = "default", "row_sparse", "csr"
NUMBERS = (*FLOATS, "int64", "int8")
MAKERS = {D: dense, R: rsp, C: csr}


def applying(op):
    def private(F, *inputs):
        return op(*inputs)

    private.__name__, private.is_private = op.name, True
    return private


def retained(x, rows):
    return x * np.isin(np.arange(len(x)), rows).reshape(-1, *[1] * (x.ndim - 1))


test_storage_casts_keep_the_values = table(
    *(
        Case("cast_storage", MAKERS[a](6, 5), stype=b, expect=lambda x: x, result=b, dtypes=(*NUMBERS, "bool"))
        for a, b in itertools.product(MAKERS, MAKERS)
    ),
    Case("cast_storage", dense(4, 2, 3), stype=R, expect=lambda x: x, result=R),
    Case("cast_storage", rsp(9), stype=D, expect=lambda x: x),
)

test_functions_of_one_array = table(
    *(
        case
        for stype, make in ((R, rsp), (C, csr))
        for case in (
            Case("tanh", make(6, 5), expect=np.tanh, result=stype),
            Case("square", make(6, 5), expect=np.square, result=stype, dtypes=NUMBERS),
            Case("clip", make(6, 5), a_min=-1, a_max=1, expect=lambda x: x.clip(-1, 1), result=stype, dtypes=NUMBERS),
            Case("clip", make(6, 5), a_min=1, a_max=2, expect=lambda x: x.clip(1, 2), dtypes=NUMBERS),
            Case("_internal._mul_scalar", make(6, 5), scalar=3, expect=lambda x: x * 3, result=stype, dtypes=NUMBERS),
            Case("_internal._rminus_scalar", make(6, 5), scalar=3, expect=lambda x: 3 - x, dtypes=NUMBERS),
            Case("zeros_like", make(6, 5), expect=np.zeros_like, result=stype),
            Case("exp", make(6, 5), expect=np.exp, falls_back=True),
        )
    )
)

test_sums_and_differences = table(
    *(
        Case(name, MAKERS[a](9, 5), MAKERS[b](9, 5), expect=function, result=a if a == b else D, dtypes=NUMBERS)
        for name, function in (("elemwise_add", np.add), ("elemwise_sub", np.subtract))
        for a, b in ((R, R), (C, C), (D, R), (R, D), (D, C), (C, D))
    ),
    Case("elemwise_sub", rsp(5, 2, 3, density=1), rsp(5, 2, 3, density=1), expect=np.subtract, result=R),
    Case("elemwise_sub", csr(5, 3, density=0), csr(5, 3), expect=np.subtract, result=C),
    Case("broadcast_sub", csr(5, 3), dense(3), expect=np.subtract),
    Case("add_n", *[rsp(9, 2)] * 5, expect=lambda *terms: sum(terms), result=R),
    Case("add_n", rsp(9, 2), expect=lambda x: x, result=R),
    Case("add_n", rsp(9, 2), dense(9, 2), csr(9, 2), expect=lambda *terms: sum(terms)),
)

test_products_and_quotients = table(
    *(
        Case("elemwise_mul", MAKERS[a](19, 5), MAKERS[b](19, 5), expect=np.multiply, result=result, dtypes=NUMBERS)
        for a, b, result in ((R, R, R), (C, C, C), (D, R, R), (R, D, R), (D, C, C), (C, D, C))
    ),
    *(
        Case(name, csr(6, 5), positive(*shape), expect=function, result=C)
        for name, function in (("broadcast_mul", np.multiply), ("broadcast_div", np.divide))
        for shape in ((6, 5), (6, 1), (1, 5), (5,), (1,))
    ),
    Case("broadcast_mul", csr(6, 1), dense(6, 1), expect=np.multiply, result=C),
    Case("elemwise_div", csr(6, 5), positive(6, 5), expect=np.divide),
)

test_scaling_stays_sparse = table(
    *(
        Case(applying(Scale()), data, factors, expect=np.multiply, result=result, dtypes=NUMBERS)
        for data, factors, result in (
            (rsp(30, 5), rsp(30, 1, density=0.7), R),
            (rsp(30, 5, density=0.7), rsp(30, 1), R),
            (rsp(30, 5, density=1), rsp(30, 1), R),
            (rsp(30, 5), rsp(30, 1, density=1), R),
            (rsp(30, 5), rsp(30, 1, density=0), R),
            (dense(30, 5), rsp(30, 1), R),
            (rsp(30, 5), dense(30, 1), R),
            (rsp(30, 5), dense(1, 5), R),
            (rsp(9, 2, 3), dense(9, 1, 3), R),
            (rsp(9, 2, 3), rsp(9, 1, 3, density=0.7), R),
            (rsp(9, 5), rsp(5), R),
            (csr(9, 5), dense(9, 1), C),
            (csr(9, 5), rsp(9, 1), C),
            (csr(9, 5), csr(9, 5), C),
        )
    ),
    Case(applying(Stretch((9, 4))), rsp(9, 1), expect=lambda x: np.tile(x, 4), result=R),
)

test_where_takes_a_csr_condition = table(
    Case("where", given([[0, 2], [-1, 0]], "int8", C), dense(2, 2), dense(2, 2), expect=np.where, dtypes=NUMBERS),
    Case("where", csr(6, 5), dense(6, 5), dense(6, 5), expect=np.where),
)

REDUCTIONS = {
    "sum": np.sum,
    "mean": np.mean,
    "norm": lambda x, **options: np.sqrt(np.sum(x * x, **options)),
    "_internal._square_sum": lambda x, **options: np.sum(x * x, **options),
}


def reduction(name, data, axis, keepdims=False):
    by_row = name.endswith("square_sum") and data.stype == R and axis == 1 and keepdims
    return Case(
        name,
        data,
        axis=axis,
        keepdims=keepdims,
        expect=lambda x: REDUCTIONS[name](x, axis=axis, keepdims=keepdims),
        result=R if by_row else D,
        dtypes=NUMBERS if name == "sum" else FLOATS,
    )


test_reductions = table(
    *itertools.starmap(reduction, itertools.product(REDUCTIONS, (csr(6, 5), rsp(6, 5)), (None, 0, 1), (False, True))),
    *(reduction("sum", rsp(6, 2, 3, 2), axis) for axis in (0, 2, -1, (0, 1), (0, 2), (1, 3), (0, 1, 3))),
    reduction("_internal._square_sum", rsp(6, 2, 3), (0, 2)),
    reduction("sum", rsp(6, 5, density=1), 1),
    *(reduction("sum", make(6, 5, density=0), axis) for make in (csr, rsp) for axis in (None, 0, 1)),
    Case("norm", csr(6, 5), ord=1, axis=1, expect=lambda x: abs(x).sum(1)),
)

test_retain = table(
    *(
        Case("sparse.retain", data, ids(2, 3, below=9, dtype=dtype), expect=retained, result=R)
        for data in (rsp(9, 4), rsp(9, 2, 2, density=1), rsp(9, 4, density=0), dense(9, 4))
        for dtype in ("int64", "uint8", "float32")
    )
)

test_slicing_and_joining = table(
    Case("slice", csr(6, 7), begin=(1, 2), end=(5, 6), expect=lambda x: x[1:5, 2:6], result=C, dtypes=NUMBERS),
    Case("slice", csr(6, 7), begin=(-2,), end=(None,), expect=lambda x: x[-2:], result=C),
    Case("slice", csr(6, 7), begin=(5, 0), end=(0, 7), step=(-2, 3), expect=lambda x: x[5:0:-2, ::3]),
    Case("slice_axis", csr(6, 7), axis=1, begin=2, end=5, expect=lambda x: x[:, 2:5]),
    Case(applying(SliceCsr((0, 5), (6, 0), (2, -2))), csr(6, 7), expect=lambda x: x[::2, 5:0:-2], result=C),
    Case("take", csr(6, 7), given([4, -3, 4, 9], "float32"), expect=lambda x, _: x[[4, 0, 4, 5]], result=C),
    Case("take", csr(6, 7), given([4, -3, 9], "int32"), mode="wrap", expect=lambda x, _: x[[4, 3, 3]], result=C),
    Case("take", rsp(6, 7), ids(3, 4, below=6), expect=lambda x, rows: x[rows]),
    Case(applying(TakeColumns()), csr(6, 7), ids(9, below=7), expect=lambda x, columns: x[:, columns], result=C),
    Case("concat", csr(2, 7), csr(3, 7, density=0), csr(4, 7), dim=0, expect=lambda *xs: np.vstack(xs), result=C),
    Case(applying(TransposeCsr()), csr(6, 7), expect=np.transpose, result=C, dtypes=NUMBERS),
)
