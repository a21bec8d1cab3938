"""MXNet 1.9.1 wrote from_mxnet/, except images.rec and its index, which it read."""

import numpy as np
import pytest

import mxcy as mx
from tests.data import programs

with np.load(programs.RECORDED / "results.npz") as file:
    RESULTS = dict(file)


@pytest.mark.parametrize("name", RESULTS)
def test_a_seeded_call_gives_what_mxnet_gave(name, tmp_path):
    found, expected = programs.result(programs.calls(mx, tmp_path)[name]), RESULTS[name]
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(found * 1.0, expected * 1.0, rtol=1e-4, atol=1 if name[0] == "~" else 2e-3)


def test_records_are_written_byte_for_byte_as_mxnet_writes_them(tmp_path):
    programs.write_records(mx, tmp_path)
    for name in ("bytes.rec", "bytes.idx"):
        assert (tmp_path / name).read_bytes() == (programs.RECORDED / name).read_bytes()


def test_records_that_mxnet_wrote_are_read():
    *records, last = mx.gluon.data.RecordFileDataset(programs.RECORDED / "bytes.rec")
    header, rest = mx.recordio.unpack(last)
    assert (records, header.label.tolist(), header[2:], rest) == (programs.RECORDS, [1, 2.5], (3, 2**60), b"x")
