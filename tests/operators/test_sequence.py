import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from tests.cases import FLOATS, Case, dense, given, table


def masked(sequence, length):
    return np.concatenate([sequence[:length], np.full_like(sequence[length:], 7)])


def reversed_part(sequence, length):
    return np.concatenate([sequence[:length][::-1], sequence[length:]])


def case(name, function, shape, axis, lengths, **options):
    def expect(x, lengths):
        results = [function(x.take(at, 1 - axis), int(length)) for at, length in enumerate(lengths)]
        return np.stack(results, 0 if name == "SequenceLast" else 1 - axis)

    options |= {"use_sequence_length": True, "axis": axis, "dtypes": (*FLOATS, "int32")}
    return Case(name, dense(*shape), lengths, expect=expect, **options)


test_sequence = table(
    case("SequenceMask", masked, (4, 3, 2), 0, given([0, 2.5, 9], "float32"), value=7),
    case("SequenceMask", masked, (3, 4), 1, given([4, 1, 3], "int32"), value=7),
    case("SequenceLast", lambda x, length: x[length - 1], (4, 3, 2), 0, given([1, 4, 2], "float32")),
    case("SequenceLast", lambda x, length: x[length - 1], (3, 4), 1, given([3, 4, 1], "int64")),
    case("SequenceReverse", reversed_part, (4, 3, 2), 0, given([0, 4, 3], "float32")),
    case("SequenceReverse", reversed_part, (3, 4), 1, given([2, 4, 3], "int32")),
    Case("SequenceMask", dense(3, 2), expect=lambda x: x),
    Case("SequenceLast", dense(3, 2, 2), expect=lambda x: x[:, -1], axis=1),
    Case("SequenceReverse", dense(3, 2, 2), expect=lambda x: x[::-1]),
)


@pytest.mark.parametrize(("name", "length"), [("SequenceLast", 0), ("SequenceLast", np.nan), ("SequenceReverse", 4)])
def test_a_length_outside_the_data_is_an_error(name, length):
    with pytest.raises(mx.MXNetError, match=f"{name}: sequence_length holds"):
        getattr(nd, name)(nd.ones((3, 1)), nd.array([length]), True).wait_to_read()


def test_masking_removes_nan_from_the_padding():
    assert nd.SequenceMask(nd.array([[1], [np.nan]]), nd.array([1]), True).asnumpy().tolist() == [[1], [0]]
