import itertools

import numpy as np
import pytest

import mxcy as mx
from mxcy.ops import creation, shape, slicing
from mxcy.ops.inference import UNKNOWN, Shape
from tests.cases import FLOATS, INTEGERS, Case, dense, table

# One of each size in bytes: these kernels do not look at the values.
SIZES = ("float32", "int64", "float16", "uint8")


def case(name, *inputs, expect, dtypes=SIZES, **attributes):
    return Case(name, *inputs, expect=expect, dtypes=dtypes, **attributes)


def reshaping(name, before, after, *others, **attributes):
    return case(name, dense(*before), *others, expect=lambda x, *others: x.reshape(after), **attributes)


def assigned(x, key, value):
    x = x.copy()
    x[key] = value
    return x


RESHAPES = [
    reshaping("reshape", (2, 3, 4), (4, 6), shape=(4, 6), dtypes=FLOATS + INTEGERS + ("bool",)),
    reshaping("reshape", (2, 3, 4), (2, 12), shape=(0, -1)),
    reshaping("reshape", (2, 3, 4), (8, 3), shape=(-1, 0)),
    reshaping("reshape", (2, 3, 4), (6, 4), shape=(-1, 0), reverse=True),
    reshaping("reshape", (2, 3, 4), (2, 3, 4, 1), shape=(0, -2, 1)),
    reshaping("reshape", (2, 3, 4), (6, 2, 2), shape=(-3, -4, -1, 2)),
    reshaping("reshape", (2, 3, 4), (2, 12), target_shape=(5, 0), keep_highest=True),
    reshaping("reshape", (0, 3, 4), (0, 12), shape=(0, -1)),
    reshaping("reshape", (0, 3, 4), (0, 6), shape=(-1, 6)),
    reshaping("Flatten", (2, 3, 4), (2, 12)),
    reshaping("Flatten", (3,), (3, 1)),
    reshaping("expand_dims", (2, 3), (2, 1, 3), axis=1),
    reshaping("expand_dims", (2, 3), (2, 3, 1), axis=-1),
    reshaping("squeeze", (1, 3, 1), (3,)),
    reshaping("squeeze", (1, 3, 1), (1, 3), axis=-1),
    reshaping("squeeze", (1, 1), (1,)),
    reshaping("reshape_like", (2, 3), (3, 2), dense(3, 2, dtype="int32")),
    reshaping("reshape_like", (6, 5), (2, 3, 5), dense(7, 2, 3), lhs_end=-1, rhs_begin=1),
]
REORDERINGS = [
    *(case("transpose", dense(*dims), expect=np.transpose) for dims in [(3,), (37, 50), (700, 48), (2, 3, 4), (0, 3)]),
    *(
        case("transpose", dense(3, 17, 1, 18), axes=axes, expect=lambda x, axes=axes: x.transpose(axes))
        for axes in [(0, 3, 2, 1), (3, 0, 1, 2), (1, 2, 0, -1), (1, 3, 2, 0)]
    ),
    case("swapaxes", dense(2, 3, 4), dim1=0, dim2=-1, expect=lambda x: x.swapaxes(0, 2)),
    case("flip", dense(2, 3, 4), axis=1, expect=lambda x: x[:, ::-1]),
    case("flip", dense(2, 3, 4), axis=(0, -1), expect=lambda x: x[::-1, :, ::-1]),
    case("flip", dense(0, 3), axis=0, expect=lambda x: x),
]
REPETITIONS = [
    *(
        case("tile", dense(2, 3), reps=reps, expect=lambda x, reps=reps: np.tile(x, reps))
        for reps in [2, (2, 3), (2, 1, 2), (0, 1)]
    ),
    *(
        case("repeat", dense(2, 3), repeats=2, axis=axis, expect=lambda x, axis=axis: x.repeat(2, axis))
        for axis in [None, 0, -1]
    ),
    case("broadcast_to", dense(2, 1, 1), shape=(0, 3, 4), expect=lambda x: np.broadcast_to(x, (2, 3, 4))),
    case("broadcast_to", dense(3), shape=(2, 3), expect=lambda x: np.broadcast_to(x, (2, 3))),
    case("broadcast_axis", dense(1, 2, 1), axis=(0, -1), size=(3, 4), expect=lambda x: np.broadcast_to(x, (3, 2, 4))),
    case("broadcast_like", dense(1, 3), dense(2, 3), expect=lambda x, y: np.broadcast_to(x, y.shape)),
    case("broadcast_like", dense(1, 3), dense(2, 4), lhs_axes=0, rhs_axes=1, expect=lambda x, y: x.repeat(4, 0)),
]
CUTS = [
    case("slice", dense(4, 5), begin=(1, 2), end=(3, 9), expect=lambda x: x[1:3, 2:]),
    case("slice", dense(4, 5, 2), begin=(None,), end=(None,), step=(-2,), expect=lambda x: x[::-2]),
    case(
        "slice", dense(4, 5, 6), begin=(1, -1, 0), end=(4, 0, 5), step=(1, -2, 2), expect=lambda x: x[1:, :0:-2, :5:2]
    ),
    case("slice", dense(4, 5, 6), begin=(1, 1, 1), end=(3, 4, 5), expect=lambda x: x[1:3, 1:4, 1:5]),
    case("slice", dense(4, 5), begin=(3,), end=(1,), expect=lambda x: x[:0]),
    case("slice_axis", dense(4, 5), axis=-1, begin=-3, end=None, expect=lambda x: x[:, 2:]),
    case("slice_axis", dense(4, 5), axis=1, begin=1, end=2, expect=lambda x: x[:, 1:2]),
    case("slice_axis", dense(3000, 20), axis=1, begin=2, end=-1, expect=lambda x: x[:, 2:-1]),
    case("slice_like", dense(4, 5), dense(2, 3), expect=lambda x, y: x[:2, :3]),
    case("slice_like", dense(4, 5), dense(9, 3, 1), axes=1, expect=lambda x, y: x[:, :3]),
    case("split", dense(2, 6, 2), num_outputs=3, expect=lambda x: np.split(x, 3, 1)),
    case("split", dense(2, 6), num_outputs=1, expect=lambda x: x),
    case("split", dense(2000, 26), num_outputs=2, axis=-1, expect=lambda x: np.split(x, 2, 1)),
    case("split", dense(2, 3), num_outputs=3, squeeze_axis=True, expect=lambda x: list(x.T)),
    case("split", dense(3), num_outputs=3, axis=0, squeeze_axis=True, expect=list),
    case(
        "_internal._slice_assign",
        dense(4, 5),
        dense(2, 3),
        begin=(1, None),
        end=(3, None),
        step=(1, -2),
        expect=lambda x, y: assigned(x, np.s_[1:3, ::-2], y),
    ),
    case("_internal._slice_assign_scalar", dense(4), begin=1, end=3, scalar=7, expect=lambda x: assigned(x, [1, 2], 7)),
]
JOINS = [
    *(
        case("concat", *(dense(*dims) for dims in parts), dim=dim, expect=lambda *xs, dim=dim: np.concatenate(xs, dim))
        for dim, parts in [
            (1, [(2, 1), (2, 0), (2, 3)]),
            (0, [(0, 1), (2, 1)]),
            (1, [(0, 1), (0, 2)]),
            (-2, [(2, 3, 2), (2, 1, 2)]),
            (0, [(3,)]),
            (1, [(2, 1)] * 20),
            (1, [(1500, 7), (1500, 1), (1500, 13)]),
            (0, [(30000,), (25001,)]),
        ]
    ),
    *(
        case("stack", *[dense(2, 3)] * 3, axis=axis, expect=lambda *xs, axis=axis: np.stack(xs, axis))
        for axis in [0, 1, -1, -3]
    ),
]

test_shape = table(*RESHAPES, *REORDERINGS, *REPETITIONS, *CUTS, *JOINS)


@pytest.mark.parametrize("case", [RESHAPES[5], REORDERINGS[6], REPETITIONS[1], CUTS[2], CUTS[13], JOINS[3]], ids=str)
def test_gradients_can_be_differentiated(case):
    """The operators are linear, so the gradient of `g . vjp(w)` by `w` is the operator applied to `g`."""
    values = case.draw("float64")
    arrays = case.arrays(values)
    weights = [mx.nd.ones(answer.shape, dtype="float64") for answer in case.expected(values)]
    for array in arrays + weights:
        array.attach_grad()
    with mx.autograd.record():
        grads = mx.autograd.grad(case(mx.nd, *arrays), arrays, weights, create_graph=True)
    mx.autograd.backward(grads, case.arrays(values))
    for weight, answer in zip(weights, case.expected(values)):
        np.testing.assert_allclose(weight.grad.asnumpy(), answer)


def test_functions_that_keep_the_values_still_copy():
    x = mx.nd.zeros((1, 4))
    for result in [mx.nd.reshape(x, (4,)), x.flatten(), x.squeeze(), mx.nd.concat(x), x.slice(0, 1), x.tile(1), x.T]:
        result[:] = 1
    assert not x.asnumpy().any()


@pytest.mark.parametrize(
    ("name", "shapes", "attributes", "message"),
    [
        ("reshape", [(2, 3)], {"shape": (4, -1)}, "do not fill"),
        ("reshape", [(2, 3)], {"shape": (-1, -1)}, "Only one"),
        ("reshape", [(2, 3)], {"shape": (0, 0, 0)}, "do not fit"),
        ("reshape", [(2, 3)], {"shape": (-4, 3, -1, -2)}, "cannot be split"),
        ("reshape", [(2, 3)], {"shape": (-5,)}, "neither"),
        ("reshape_like", [(2, 3), (5,)], {}, "do not fill"),
        ("expand_dims", [(2, 3)], {"axis": 3}, "outside"),
        ("squeeze", [(2, 3)], {"axis": 0}, r"\(1, 3\) is needed"),
        ("transpose", [(2, 3)], {"axes": (0, 0)}, "twice"),
        ("transpose", [(2, 3)], {"axes": (0,)}, "each of the 2"),
        ("flip", [(2, 3)], {"axis": 2}, "outside"),
        ("tile", [(2,)], {"reps": -1}, "negative"),
        ("tile", [(2,) * 9], {"reps": (2,) * 9}, "more than 16 axes"),
        ("broadcast_to", [(2, 3)], {"shape": (4, 3)}, "only axes of the length 1"),
        ("broadcast_to", [(1,)], {"shape": (-1,)}, "negative"),
        ("slice", [(2, 3)], {"begin": (0, 0, 0), "end": (1, 1, 1)}, "more axes"),
        ("slice", [(2, 3)], {"begin": 0, "end": 1, "step": 0}, "cannot be 0"),
        ("slice_axis", [(2, 3)], {"axis": 1, "begin": 1, "end": 4}, "no positions"),
        ("slice_like", [(2, 3), (3, 3)], {}, "too small"),
        ("split", [(2, 3)], {"num_outputs": 2}, "equal parts"),
        ("split", [(2, 4)], {"num_outputs": 2, "squeeze_axis": True}, "is needed"),
        ("concat", [(2, 3), (3, 3)], {}, r"arg1 has the shape \(3, 3\)"),
        ("concat", [(2, 3), (2,)], {}, "number of axes"),
        ("stack", [(2, 3), (3, 2)], {}, "is needed"),
    ],
)
def test_impossible_shapes_are_refused(name, shapes, attributes, message):
    with pytest.raises(mx.MXNetError, match=message):
        getattr(mx.nd, name)(*map(mx.nd.ones, shapes), **attributes)


@pytest.mark.parametrize(
    ("op", "known", "inferred"),
    [
        (slicing.Concat(1), "2,? ?,3 ?,7", "2,4 2,3 2,7"),
        (slicing.Concat(1), "- 2,3 -", "2,? 2,3 2,?"),
        (slicing.Concat(0), "- - -", "- - -"),
        (slicing.Stack(1), "- - 4,2,5", "4,5 4,5 4,2,5"),
        (slicing.SliceChannel(2), "- 4,3 -", "4,6 4,3 4,3"),
        (slicing.SliceChannel(2, squeeze_axis=True), "- - 4,3", "4,2,3 4,3 4,3"),
        (shape.Reshape((2, 6)), "- -", "- 2,6"),
        (shape.Reshape((2, 6)), "?,3 -", "4,3 2,6"),
        (shape.Reshape((0, -3)), "?,3,4 -", "?,3,4 ?,12"),
        (shape.Reshape((-1, 6)), "?,3,4 4,?", "2,3,4 4,6"),
        (shape.Flatten(), "?,3,4 -", "?,3,4 ?,12"),
        (shape.ExpandDims(1), "- 2,1,3", "2,3 2,1,3"),
        (shape.Transpose((1, 2, 0)), "- 3,4,2", "2,3,4 3,4,2"),
        (slicing.SliceAxis(1, 1, 3), "?,5 -", "?,5 ?,2"),
        (slicing.Slice((None, 1), (None, 3)), "?,5 -", "?,5 ?,2"),
        (shape.Tile((2, 2)), "?,3 -", "?,3 ?,6"),
        (shape.BroadcastTo((0, 3)), "?,1 -", "?,1 ?,3"),
        (creation.Arange(2, infer_range=True), "5", "5"),
    ],
    ids=str,
)
def test_rules_infer_from_partial_shapes(op, known, inferred):
    """Shapes are those of the inputs and then the outputs. `?` is an unknown length, and `-` an unknown shape."""
    facts = [
        Shape("x", None if text == "-" else [UNKNOWN if n == "?" else int(n) for n in text.split(",")])
        for text in known.split()
    ]
    op.unify(op.shapes, facts)
    assert " ".join("-" if fact.dims is None else ",".join(map(repr, fact.dims)) for fact in facts) == inferred


@pytest.mark.parametrize("shape", [(2, 1030, 33), (2, 33, 1030), (1, 16, 16), (3, 5, 2100)])
def test_a_transposition_is_right_at_the_edges_of_its_blocks(rng, shape):
    values = rng.normal(size=shape).astype("float32")
    np.testing.assert_array_equal(mx.nd.array(values).transpose((0, 2, 1)).asnumpy(), values.mT)


@pytest.mark.parametrize("order", list(itertools.permutations(range(4))))
@pytest.mark.parametrize("shape", [(3, 17, 2, 35), (300, 3, 2, 2)])
def test_every_order_of_axes_is_numpys(rng, shape, order):
    values = rng.integers(-100, 100, shape).astype("int8" if order[0] % 2 else "float64")
    found = mx.nd.array(values, dtype=values.dtype).transpose(order)
    np.testing.assert_array_equal(found.asnumpy(), values.transpose(order))


def test_long_narrow_arrays_are_joined_cut_and_repeated(rng):
    parts = [rng.normal(size=(9000, width)).astype("float32") for width in (1, 2, 3)]
    joined = mx.nd.concat(*map(mx.nd.array, parts))
    np.testing.assert_array_equal(joined.asnumpy(), np.hstack(parts))
    np.testing.assert_array_equal([each.asnumpy() for each in joined.split(3)], np.hsplit(np.hstack(parts), 3))
    np.testing.assert_array_equal(joined[:, 1:3].asnumpy(), parts[1])
    np.testing.assert_array_equal(joined.repeat(3, 1).asnumpy(), np.hstack(parts).repeat(3, 1))
    np.testing.assert_array_equal((joined * mx.nd.array(parts[0])).asnumpy(), np.hstack(parts) * parts[0])
