"""Calls of the operators of arithmetic, shape, indexing, linear algebra and chance, dense and sparse."""

import numpy as np

from tests.comparison.calls import between, csr, given, op, positive, rsp

M, T, IMAGES = (3, 4), (2, 3, 4), (2, 4, 4, 6)
EDGES = given([-2.5, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2.5], smooth=True)
TIES = given([[1, 3, 3, 0], [2, 2, 2, 2], [0, -1, 5, -1]], smooth=True)
NANS = given([[1, np.nan, 3], [np.nan, np.nan, 2]], smooth=True)


def under(module, names):
    return " ".join(f"{module}.{name}" for name in names.split())


# Elementwise
op("abs sign ceil floor trunc fix round rint relu logical_not negative square softsign", M).also(EDGES)
op("sin cos tan arctan sinh cosh tanh arcsinh degrees radians exp expm1 erf sigmoid cbrt rcbrt reciprocal", M)
op("sqrt rsqrt log log2 log10 log1p gamma gammaln", positive(*M))
op("sqrt log gamma gammaln", M, first=False)
op("arcsin arccos arctanh erfinv", between(-0.9, 0.9, *M))
op("arccosh", between(1.1, 3, *M))
op("identity BlockGrad stop_gradient make_loss zeros_like ones_like shape_array size_array flatten Flatten", M).also(T)
op("contrib.div_sqrt_dim contrib.round_ste contrib.sign_ste _internal._copy", M)
op("contrib.quadratic", M).also(a=2, b=-1, c=0.5)
op("contrib.gradientmultiplier", M, scalar=-2).each(is_int=False)
op("hard_sigmoid", M).each(alpha=0.7, beta=0.1)
op("smooth_l1", M, scalar=1).each(scalar=2)
op("clip", M, a_min=-1, a_max=1).also(EDGES).each(a_min=[0.5, 2])
op("cast Cast", M, dtype="float64").each(dtype=["float16", "int32", "int8"])
op("amp_cast", M, dtype="float16").each(dtype=["float32", "float64"])
op("amp_multicast", M, given([1, 2], "float16"), num_outputs=2).each(cast_narrow=True).also(M, T, cast_narrow=True)
op("add_n ElementWiseSum", M, M, M).also(M).also(M, T)
op("where", [[1, 0, 0, 2]] * 3, M, M).also([1, 0, 1], M, M).also([1, 0], M, M)

_ARITHMETIC = "add plus sub minus mul div mod maximum minimum hypot"
_TESTS = "equal not_equal greater greater_equal lesser lesser_equal logical_and logical_or logical_xor"
_NAMES = f"{_ARITHMETIC} {_TESTS}".split()
op(" ".join(f"broadcast_{name}" for name in _NAMES), M, (1, 4)).also((2, 1, 4), (3, 1)).also(
    TIES, given([2, 3, 1, -1], smooth=True)
).also(M, (3,))
op("broadcast_power", positive(*M), positive(1, 4)).also(positive(3, 1), M)
op("elemwise_add elemwise_sub elemwise_mul elemwise_div", M, M).also(M, (1, 4))
op(under("_internal", " ".join(f"_{name}" for name in _NAMES[6:])), M, M).also(TIES, given(np.full(M, 2), smooth=True))
op("_internal._power", positive(*M), positive(*M))
op(
    under(
        "_internal",
        " ".join(
            f"_{name}_scalar"
            for name in f"plus minus rminus mul div rdiv mod rmod maximum minimum hypot {_TESTS}".split()
        ),
    ),
    M,
    scalar=2,
).also(TIES, scalar=3).also(scalar=-0.5, is_int=False)
op("_internal._power_scalar _internal._rpower_scalar", positive(*M), scalar=2).also(scalar=0.5, is_int=False)
op(
    under(
        "_internal",
        "_Equal _Not_Equal _Greater _Greater_Equal _Lesser _Lesser_Equal _Logical_And _Logical_Or _Logical_Xor "
        "_Plus _Minus _Mul _Div _Mod _Maximum _Minimum _Hypot",
    ),
    M,
    M,
    first=False,
)
op("_internal._grad_add", M, M, first=False, gradient=False)
op(
    under(
        "_internal",
        " ".join(
            f"_{name}Scalar"
            for name in [
                "Equal",
                "NotEqual",
                "Greater",
                "GreaterEqual",
                "Lesser",
                "LesserEqual",
                "LogicalAnd",
                "LogicalOr",
                "LogicalXor",
                "Plus",
                "Minus",
                "RMinus",
                "Mul",
                "Div",
                "RDiv",
                "Mod",
                "RMod",
                "Maximum",
                "Minimum",
                "Hypot",
            ]
        ),
    ),
    M,
    scalar=1.5,
    first=False,
)
op(f"add subtract multiply divide true_divide modulo maximum minimum {_TESTS}", M, (1, 4), first=False)
op("power", positive(*M), M, first=False)

# Reductions and ordering
op("sum mean prod max min nansum nanprod", M).each(axis=[0, -1, (), 2], keepdims=True).also(
    T, axis=(0, 2), keepdims=True
).also(T, axis=1, exclude=True).also(TIES, axis=1).also(T, axis=(0, 1, 2), exclude=True)
op("nansum nanprod", NANS, axis=0, first=False)
op("sum_axis max_axis min_axis", T, axis=1, first=False)
op("norm", M).each(ord=[1, 3], axis=[0, (0, 1)], keepdims=True, out_dtype="float64").also(T, ord=1, axis=-1).also(
    TIES, axis=0, ord=1
)
op("moments", T, axes=(0, 2)).each(keepdims=True, axes=(1,))
op("cumsum", M).each(axis=[0, -1], dtype="float64")
op("argmax argmin", M, axis=1).each(axis=[0, None, -1], keepdims=True).also(TIES).also(axis=None, keepdims=True)
op("argmax_channel", M, gradient=False).also(T)
op("sort", M).each(axis=[0, None], is_ascend=False).also(T, axis=1).also(TIES).also(TIES, is_ascend=False)
op("argsort", M).each(axis=[0, None], is_ascend=False, dtype="int32").also(TIES).also(TIES, is_ascend=False)
op("topk", M, k=2).each(
    axis=[0, None], k=[0, 1, 5], ret_typ=["value", "mask", "both"], is_ascend=True, dtype="int32"
).also(T, axis=1, ret_typ="both", is_ascend=True).also(axis=None, ret_typ="mask").also(axis=None, ret_typ="value").also(
    TIES
)
op("_internal._histogram", M, bin_cnt=4, range=(-1, 2), gradient=False)
op("_internal._histogram", M, [-2, 0, 0.5, 3], first=False, gradient=False)
op("all_finite", M, gradient=False).also(NANS).each(init_output=True)
op("multi_all_finite", M, T, num_arrays=2, gradient=False).also(M, NANS).each(init_output=True)
op("multi_sum_sq", M, T, num_arrays=2, gradient=False)

# Shapes
op("reshape Reshape", M, shape=(2, -1)).each(shape=[(0, 2, 2), (-3,), (-2, 1), (0, -4, -1, 2), (5, -1), (-1, -1)]).also(
    T, shape=(-1, 0), reverse=True
)
op("Reshape", T, target_shape=(6, 0), first=False).also(target_shape=(0, 12), keep_highest=True)
op("reshape_like", M, (2, 6)).also(M, (5,)).also((6, 4), (5, 2, 3), lhs_begin=0, lhs_end=1, rhs_begin=1, rhs_end=3)
op("expand_dims", M, axis=1).each(axis=[-1, 2, 3])
op("squeeze", (1, 4)).each(axis=[0, 1]).also((1, 1)).also((1, 3, 1), axis=(0, -1))
op("transpose", M).also(T, axes=(1, 0, 2)).also(T).each(axes=[(0, 0), (-1, 0)])
op("swapaxes SwapAxis", M, dim1=0, dim2=1).also(T, dim1=-1, dim2=1)
op("flip reverse", M, axis=1).each(axis=[(0, 1), -1])
op("tile", M, reps=(2, 1)).each(reps=[(2,), (2, 1, 2)])
op("repeat", M, repeats=2).each(axis=[0, -1])
op("broadcast_to", (1, 4), shape=(3, 4)).each(shape=[(3, 0), (3, 5)])
op("broadcast_axis broadcast_axes", (1, 4), axis=0, size=3).also((1, 2, 1), axis=(0, 2), size=(2, 3)).each(axis=1)
op("broadcast_like", (1, 4), M).also((1, 4), T, lhs_axes=(0,), rhs_axes=(-1,))
op("concat Concat", M, M).each(dim=[0, -1], num_args=2).also(M, (2, 4)).also(T)
op("_internal._rnn_param_concat", (3,), (4,), dim=0, num_args=2)
op("stack", M, M).each(axis=[1, -1], num_args=2)
op("split SliceChannel", M, num_outputs=2).each(num_outputs=[1, 3], squeeze_axis=True).also(
    axis=0, num_outputs=3, squeeze_axis=True
)
op("_internal._split_v2", M, indices=(0, 1, 3)).also(axis=0, indices=(), sections=3, squeeze_axis=True)
op("split_v2", M, indices_or_sections=3).also(indices_or_sections=(1, 3), axis=1).each(squeeze_axis=True)
op("slice crop", M, begin=(1,), end=(3,)).also(begin=(None, -3), end=(2, None)).also(
    begin=(None, 3), end=(None, 0), step=(-1, -2)
).each(end=[(9,), (1,), (0,)])
op("slice_axis", M, axis=1, begin=1, end=3).each(axis=-2, begin=[-3, 3], end=[None, -1, 9])
op("slice_like", M, (2, 3)).each(axes=[(0,), (-1,)]).also(M, (4, 4))
op("_internal._slice_assign", M, (2, 2), begin=(1, 0), end=(3, 4), step=(1, 2), gradient=False)
op("_internal._slice_assign_scalar", M, begin=(1, 0), end=(3, 4), step=(1, 2), scalar=7, gradient=False)
op("pad Pad", IMAGES, mode="constant", pad_width=(0, 0, 0, 0, 1, 2, 3, 0)).each(
    mode=["edge", "reflect"], constant_value=2
).also((1, 2, 3, 3, 3), mode="reflect", pad_width=(0, 0, 0, 0, 1, 1, 2, 0, 0, 1))
op("depth_to_space space_to_depth", IMAGES, block_size=2).each(block_size=3)
op("diag", M).each(k=[1, -1]).also((3,), k=-1).also(T, axis1=2, axis2=1, k=1)

# Indexing
op("take", M, [[2, 0], [2, 1]]).each(axis=[1, -1]).also(M, [-1, 5]).also(M, [-1, 5], mode="wrap").also(
    M, [1, 5], mode="raise"
)
op("pick choose_element_0index", M, [3, 0, 1]).each(keepdims=True).also(M, [2, 0, 1, 1], axis=0).also(
    M, [-1, 5, 1]
).also(M, [-1, 5, 1], mode="wrap")
op("batch_take", M, given([3, 0, 1], "int32"), gradient=False)
op("fill_element_0index", M, (3,), [3, 0, 1], gradient=False)
op("one_hot", [[1, 0], [2, 5]], depth=3).each(on_value=3, off_value=-1, dtype="int32").also([-1, 1])
op("gather_nd", M, [[2, 0, 2], [1, 3, 1]]).also(T, [[1, 0]]).also(M, [[-1], [-2]])
op("scatter_nd", (3,), [[2, 0, 1], [1, 3, 1]], shape=M).also((2, 4), [[2, 0]]).also((2,), [[1, 1], [2, 2]])
op("_internal._scatter_set_nd", M, (2,), [[2, 0], [1, 3]], shape=M, updates=True, first=False)
op("ravel_multi_index", [[2, 0, 1], [1, 3, 1]], shape=M, gradient=False)
op("unravel_index", [7, 0, 11], shape=M, gradient=False).each(shape=(-1, 4))
op("contrib.index_copy", M, [2, 0], (2, 4))
op("contrib.boolean_mask", M, [1, 0, 1]).each(axis=0).also(M, [0, 0, 0])
op("contrib.index_array", M, gradient=False).each(axes=(1,))
op("contrib.arange_like", M, gradient=False).each(start=2, step=0.5, repeat=2, axis=-1, ctx="cpu(0)")
op("Embedding", [[2, 0], [2, 1]], M, input_dim=3, output_dim=4).each(
    sparse_grad=True, dtype="float32", output_dim=5
).also([3, -1], M)

# Creation
op("zeros ones _internal._zeros _internal._ones", shape=M).each(dtype="int8", ctx="cpu(0)", shape=3)
op("_internal._zeros_without_dtype", shape=M, dtype=1).each(ctx="cpu(0)")
op("_internal._full", shape=M, value=2.5).each(dtype="int32", ctx="cpu(0)")
op("full", shape=M, val=2.5).each(dtype="float16")
op("arange _internal._arange", start=1, stop=6).each(
    step=[1.5, 0], repeat=2, dtype="int32", stop=None, infer_range=False, ctx="cpu(0)"
).also(start=6, stop=1, step=-2)
op("linspace _internal._linspace", start=1, stop=6, num=4).each(endpoint=False, dtype="int32", num=1, ctx="cpu(0)")
op("eye _internal._eye", N=3).each(M=4, k=[1, -1, 5], dtype="int64", ctx="cpu(0)")

# Linear algebra
_B = np.random.RandomState(0).uniform(-1, 1, (2, 3, 3))
DEFINITE = given(_B @ _B.transpose(0, 2, 1) + np.eye(3), smooth=True)
LOWER, UPPER = (given(part(_B) + 2 * np.eye(3), smooth=True) for part in (np.tril, np.triu))


def linalg(names, *inputs, **attributes):
    op(" ".join(f"linalg_{name}" for name in names.split() if name != "syevd"), *inputs, first=False, **attributes)
    return op(under("linalg", names), *inputs, **attributes)


op("dot", M, (4, 2)).also((4,), (4,)).also(T, (4, 3, 2)).also(M, (4,)).also(M, M).also(M, M, transpose_a=True).also(
    M, M, transpose_b=True
).also(T, (3, 2), transpose_a=True, transpose_b=True).each(forward_stype="csr")
op("batch_dot", T, (2, 4, 2)).also(T, T, transpose_a=True).also(T, T, transpose_b=True).also(
    (2, *T), (2, 2, 4, 1)
).also(T, (1, 4, 2)).each(forward_stype="default")
op("khatri_rao", M, (2, 4), gradient=False).also(M, (2, 4), (2, 4))
linalg("gemm", (3, 3), (3, 3), (3, 3)).each(transpose_a=True, transpose_b=True, alpha=2, beta=-1).also(
    (3, 2, 4), (4, 2, 2), (3, 2, 2), axis=0
)
linalg("gemm2", (3, 3), (3, 3)).each(transpose_a=True, transpose_b=True, alpha=2).also((3, 2, 4), (4, 2, 2), axis=0)
linalg("syrk", T).each(transpose=True, alpha=2)
linalg("trmm trsm", LOWER, (2, 3, 3)).each(transpose=True, rightside=True, alpha=2).also(
    UPPER, (2, 3, 3), lower=False
).also(DEFINITE, (2, 3, 3))
linalg("potrf", DEFINITE).each(lower=False).also(given(-np.eye(2)))
linalg("potri", LOWER).also(UPPER, lower=False)
linalg("det slogdet inverse sumlogdiag", DEFINITE).also(given(DEFINITE.values[0], smooth=True)).also(M)
linalg("syevd", DEFINITE)
linalg("gelqf", T)
linalg("extractdiag", (2, 3, 3)).each(offset=[1, -2])
linalg("makediag", (2, 3)).each(offset=[1, -2])
linalg("extracttrian", (2, 3, 3)).each(offset=[1, -1], lower=False)
linalg("maketrian", (2, 6)).each(offset=[1, -1], lower=False)

# Chance
MANY = (40, 100)
DISTRIBUTIONS = {
    "uniform": {"low": 1, "high": 4},
    "normal": {"loc": 3, "scale": 2},
    "gamma": {"alpha": 3, "beta": 2},
    "exponential": {"lam": 3},
    "poisson": {"lam": 3},
    "negative_binomial": {"k": 3, "p": 0.4},
    "generalized_negative_binomial": {"mu": 3, "alpha": 0.5},
}
for name, parameters in DISTRIBUTIONS.items():
    options = {"random": True, "gradient": False}
    op(f"random_{name}", shape=MANY, **options).also(**parameters).each(
        dtype=["float64", "float16", "int32"], ctx="cpu(0)"
    )
    op(f"random.{name}", shape=MANY, **options).also(**({"scale": 3} if name == "exponential" else parameters))
    op(f"random.{name}_like", MANY, first=False, **options).also(**parameters)
    arrays = [[value, value] for value in parameters.values()]
    op(f"sample_{name}", *arrays, shape=MANY, first=False, **options).each(dtype="float64")
    op(f"random.{name}", *arrays, shape=MANY, first=False, **options)
    smooth = [given(each, smooth=name != "negative_binomial" or each is arrays[1]) for each in arrays]
    op(f"random_pdf_{name}", [[2, 3, 2], [3, 2, 3]], *smooth, first=False).each(is_log=True)
op("random_pdf_dirichlet", [[0.2, 0.3, 0.5]], positive(3), first=False).each(is_log=True)
op("uniform normal", shape=MANY, random=True)
op("random_randint random.randint", low=-3, high=9, shape=MANY, random=True).each(
    dtype=["int64", "float32"], high=-3, ctx="cpu(0)"
)
op(
    "sample_multinomial random.multinomial",
    [[0.1, 0.6, 0.3]] * 2,
    shape=MANY,
    get_prob=False,
    random=True,
    gradient=False,
    first=False,
).each(get_prob=True, dtype="float32")
op("sample_multinomial", given([[0, 1, 0], [1, 0, 0]], smooth=True), get_prob=True, first=False).each(shape=[1, 3])
op("shuffle random.shuffle", M, random=True, gradient=False)
op("_internal._sample_unique_zipfian", range_max=50, shape=(400, 10), random=True)

# Sparse storage
_KEEPING = "abs arcsin arcsinh arctan arctanh cbrt ceil degrees expm1 fix floor negative radians relu rint round sign"
for kind in (csr, rsp):
    A = kind(5, 4)
    op(
        under("sparse", f"{_KEEPING} sin sinh square tan tanh trunc sqrt log1p make_loss stop_gradient zeros_like"),
        given(np.diag([0.5, 0, 0.8]), smooth=True, stype=A.stype),
        first=False,
    )
    op(
        under("sparse", "arccos arccosh cos cosh exp gamma gammaln log log10 log2 rsqrt sigmoid"),
        A,
        first=False,
        gradient=False,
    )
    op("sparse.clip", A, a_min=-1, a_max=1, first=False).each(a_min=0.5)
    op("sparse.sum sparse.mean", A, axis=0).each(axis=[1, None], keepdims=True, exclude=True)
    op("sparse.norm", A).each(axis=0, ord=1)
    op("sparse.slice", A, begin=(1,), end=(4,)).also(begin=(1, 1), end=(4, 3)).each(step=(2,))
    op("sparse.concat", A, A, dim=0).each(dim=1)
    op("sparse.add_n sparse.ElementWiseSum", A, A, A).also(A, (5, 4))
    op("sparse.cast_storage cast_storage", A, stype="default").each(stype=["csr", "row_sparse"]).also(M, stype=A.stype)
    op(
        under("_internal", "_mul_scalar _div_scalar _plus_scalar _scatter_plus_scalar _scatter_minus_scalar"),
        A,
        scalar=2,
        first=False,
    ).each(is_int=False)
    op(under("sparse", "elemwise_add elemwise_sub elemwise_mul add subtract multiply"), A, A, first=False).also(
        A, (5, 4)
    ).also((5, 4), A).also(A, (rsp if kind is csr else csr)(5, 4))
    op("sparse.elemwise_div sparse.divide _internal._scatter_elemwise_div", A, positive(5, 4), first=False)
    op(
        under("sparse", "broadcast_add broadcast_plus broadcast_sub broadcast_minus broadcast_mul broadcast_div"),
        A,
        (1, 4),
        first=False,
    ).also(A, (5, 1)).also(A, (4,))
    op("sparse.dot", A, (4, 2)).also(A, (5, 2), transpose_a=True).also(A, rsp(4, 2)).also(
        A, rsp(5, 2), transpose_a=True
    ).also((2, 5), A).also((2, 4), A, transpose_b=True).also((2, 5), A, forward_stype="default").also(
        A, (5, 2), transpose_a=True, forward_stype="default"
    ).also(A, (4,))
    op(
        "sparse.FullyConnected",
        M,
        given(np.arange(1, 21).reshape(5, 4), stype=A.stype),
        num_hidden=5,
        no_bias=True,
        first=False,
    )
    op("_internal._identity_with_attr_like_rhs", A, A, first=False)
    op(under("sparse", "LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput"), (5, 4), A, first=False)
op("sparse.where", given(np.eye(3, 4), stype="csr"), M, M)
op("sparse.retain", rsp(5, 4), [0, 1, 4]).also(rsp(5, 2, 2), [1, 2])
op("_internal._square_sum", rsp(5, 4), axis=1).each(axis=0, keepdims=True, exclude=False)
op("contrib.getnnz", csr(5, 4), gradient=False).each(axis=[0, 1])
op("sparse.Embedding", [[2, 0], [2, 1]], rsp(5, 4), input_dim=5, output_dim=4, sparse_grad=True, first=False)
op("contrib.SparseEmbedding", [[2, 0], [2, 1]], rsp(5, 4), input_dim=5, output_dim=4, first=False).each(
    deterministic=True, dtype="float32"
)
op("_internal._copyto", M, first=False, updates=True)
