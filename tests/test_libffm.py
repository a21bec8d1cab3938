import re

import pytest

import mxcy as mx


def read(tmp_path, text):
    (tmp_path / "rows").write_text(text)
    return next(mx.io.LibFFMIter(tmp_path / "rows", (2, 3), batch_size=2))


def test_each_field_has_columns_of_its_own(tmp_path):
    batch = read(tmp_path, "1 1:2:0.5 0:2:1 1:2:2\r\n# note\n\n0 1:0:-3")
    assert batch.data[0].asnumpy().tolist() == [[0, 0, 1, 0, 0, 2.5], [0, 0, 0, -3, 0, 0]]
    assert batch.label[0].asnumpy().tolist() == [1, 0]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("1:2", "'1:2' is not of the form field:index:value"),
        (":1:2", "':1:2' is not of the form"),
        ("2:0:1", "the field in '2:0:1' is outside [0, 2)"),
        (f"{2**64}:0:1", "the field in"),
        ("0:3:1", "the index in '0:3:1' is outside [0, 3)"),
        ("0:1:", "the value in '0:1:'"),
    ],
)
def test_a_bad_entry_is_refused_with_its_line(tmp_path, entry, cause):
    with pytest.raises(mx.MXNetError, match=re.escape(f"line 2: {cause}")):
        read(tmp_path, f"1 0:0:1\n1 {entry}")
