"""The files in `fixtures` were written by MXNet 1.9.1. The other bytes are put together here, field by field."""

import os
import stat
import struct
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import mxcy as mx
from mxcy import MXNetError, nd
from mxcy._files import atomic_write
from mxcy.base import DTYPES
from mxcy.ndarray.serialization import to_bytes

FIXTURES = Path(__file__).parent / "fixtures"
MATRIX = np.array([[0, 1, 0], [0, 0, 0], [2, 0, 3]])
V1, V2, V3 = (struct.pack("<I", 0xF993FAC8 + age) for age in range(3))


def i32(*values):
    return np.array(values, "<i4").tobytes()


def i64(*values):
    return np.array(values, "<i8").tobytes()


def f32(*values):
    return np.array(values, "<f4").tobytes()


def shape(*lengths):
    return i32(len(lengths)) + i64(*lengths)


def file_of(*records, names=()):
    named = b"".join(i64(len(name)) + name for name in names)
    return i64(0x112, 0, len(records)) + b"".join(records) + i64(len(names)) + named


def csr_record(size, data, indices, indptr):
    header = V2 + i32(2) + shape(len(data)) + shape(*size) + i32(1, 0, 0)
    return header + i32(6) + shape(len(indptr)) + i32(6) + shape(len(indices)) + f32(*data) + i64(*indptr, *indices)


def rows_record(stated, indices):
    header = V2 + i32(1) + shape(stated, 1) + shape(3, 1) + i32(1, 0, 0) + i32(6) + shape(len(indices))
    return header + f32(*range(1, len(indices) + 1)) + i64(*indices)


ONE = V2 + i32(0) + shape(1) + i32(1, 0, 0) + f32(1)


def test_a_file_of_mxnet_loads_and_is_written_again_byte_for_byte():
    arrays = nd.load(FIXTURES / "arrays.nd")
    assert [(name, array.stype, array.dtype) for name, array in arrays.items()] == [
        ("dense", "default", np.float16),
        ("ids é", "default", np.int64),
        ("csr", "csr", np.float32),
        ("rows", "row_sparse", np.float64),
        ("nothing", "csr", np.float32),
    ]
    for array, expected in zip(arrays.values(), (MATRIX, [2**40, -1], MATRIX, MATRIX, np.zeros((2, 3)))):
        np.testing.assert_array_equal(array.asnumpy(), expected)
    assert to_bytes(arrays) == (FIXTURES / "arrays.nd").read_bytes()


def test_the_untidy_product_of_mxnet_loads():
    (product,) = nd.load(FIXTURES / "csr_product.nd")
    assert product.asnumpy().tolist() == [[2, 0, 9], [0, 0, 10]]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (V1 + shape(2) + i32(1, 0, 0) + f32(1, 2), [1, 2]),
        (i32(2, 1, 2) + i32(1, 0, 4) + i32(1, 2), [[1, 2]]),
        (V3 + i32(0) + shape() + i32(1, 0, 0) + f32(3), 3),
        (V2 + i32(0) + shape(1) + i32(2, 1, 0) + f32(3), [3]),
        (V2 + i32(0) + shape(2) + i32(1, 0, 12) + f32(1.5)[2:] + f32(-4)[2:], [1.5, -4]),
        (V2 + i32(0) + shape(2) + i32(1, 0, 7) + bytes([0, 2]), [False, True]),
        (rows_record(0, [0, 2]), [[1], [0], [2]]),
        (rows_record(3, [2, 0]), [[2], [0], [1]]),
        (csr_record((2, 2), [], [], []), [[0, 0], [0, 0]]),
        (csr_record((1, 2), [5, 9], [1, 77], [0, 1]), [[0, 5]]),
    ],
    ids=["V1", "legacy", "scalar", "gpu", "bfloat16", "bool", "stale count", "unsorted", "no indptr", "junk"],
)
def test_old_and_odd_records_load(record, expected):
    array, following = nd.load_frombuffer(file_of(record, ONE) + b"ignored")
    assert (array.asnumpy().tolist(), array.context, following.asscalar()) == (expected, mx.cpu(), 1)


def test_of_equal_names_the_last_wins():
    arrays = nd.load_frombuffer(bytearray(file_of(rows_record(0, []), ONE, names=[b"w", b"w"])))
    assert arrays["w"].shape == (1,)


def test_every_kind_of_array_comes_back(tmp_path, lane):
    arrays = [nd.array(MATRIX, dtype=dtype).tostype(stype) for dtype in DTYPES for stype in mx.base.STYPES]
    arrays += [nd.array(np.float32(3)), nd.zeros((0, 3)), nd.arange(6)[2:4], nd.sparse.zeros("row_sparse", (4, 2, 2))]
    nd.save(tmp_path / "all", arrays)
    for found, saved in zip(nd.load(tmp_path / "all"), arrays, strict=True):
        assert found.stype == saved.stype
        np.testing.assert_array_equal(found.asnumpy(), saved.asnumpy(), strict=True)
    assert to_bytes(nd.ones(1)) == file_of(ONE)
    assert nd.load_frombuffer(to_bytes({})) == []


def test_every_truncation_is_refused_by_name(tmp_path):
    whole, path = (FIXTURES / "arrays.nd").read_bytes(), tmp_path / "model.params"
    for length in range(len(whole)):
        with pytest.raises(MXNetError, match="cut off"):
            nd.load_frombuffer(whole[:length])
    path.write_bytes(whole[:70])
    with pytest.raises(MXNetError, match=r"model\.params cannot be loaded, at array 1 of 5: it is cut off"):
        nd.load(path)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b'{"nodes": [], "heads": []}', "does not start as"),
        (i64(0x112, 0, 2**60) + ONE, "cut off"),
        (file_of(V2 + i32(0) + shape(2**40) + i32(1, 0, 0)), "cut off"),
        (file_of(V2 + i32(0) + shape(2**62, 2**62) + i32(1, 0, 0)), "too large"),
        (file_of(V2 + i32(0) + shape(-1) + i32(1, 0, 0)), "negative"),
        (file_of(V2 + i32(0, 2**30)), "axes"),
        (file_of(V2 + i32(0) + shape()), "no array"),
        (file_of(V2 + i32(3)), "storage type 3"),
        (file_of(V2 + i32(0) + shape(1) + i32(1, 0, 9) + f32(1)), "data type 9"),
        (file_of(ONE, names=[b"a", b"b"]), "2 names for 1 arrays"),
        (file_of(ONE, names=[b"\xff"]), "utf-8"),
        (file_of(ONE)[:-8] + i64(1, 2**50), "cut off"),
        (file_of(rows_record(1, [3])), "row 3"),
        (file_of(csr_record((1, 2), [5], [2], [0, 1])), "column 2"),
        (file_of(csr_record((1, 2), [5], [0], [0, 9])), "indptr runs"),
        (file_of(csr_record((2**40, 2), [], [], [])), "without an indptr"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_lies_is_refused(contents, cause):
    with pytest.raises(MXNetError, match=cause):
        nd.load_frombuffer(contents)


def test_dense_values_stream_without_a_copy(tmp_path):
    array = nd.ones(1 << 20)
    tracemalloc.start()
    nd.save(tmp_path / "large", array)
    (loaded,) = nd.load(tmp_path / "large")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20
    assert loaded.sum().asscalar() == 1 << 20


def test_a_failed_save_leaves_the_earlier_file(tmp_path, lane):
    path = tmp_path / "model.params"
    nd.save(path, nd.ones(1))
    with pytest.raises(MXNetError, match="outside"):
        nd.save(path, [nd.ones(9), nd.sparse.retain(nd.ones((2, 1)), nd.array([5], dtype="int32"))])
    for data, error in ((np.ones(2), ValueError), ([np.ones(2)], TypeError), ({1: nd.ones(1)}, TypeError)):
        with pytest.raises(error):
            nd.save(path, data)
    assert (os.listdir(tmp_path), path.read_bytes()) == (["model.params"], file_of(ONE))


def test_a_failed_write_names_the_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing/model\.params"):
        nd.save(tmp_path / "missing" / "model.params", [])
    with pytest.raises(OSError, match=r"No space.*model\.params"), atomic_write(tmp_path / "model.params"):
        raise OSError(28, "No space left on device")
    assert os.listdir(tmp_path) == []


def test_saving_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "model.params", tmp_path / "latest"
    path.touch(0o600)
    link.symlink_to(path)
    nd.save(link, nd.ones(1))
    assert link.is_symlink()
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (file_of(ONE), 0o600)


def test_arrays_pass_through_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=nd.save, args=(tmp_path / "pipe", nd.array(MATRIX).tostype("csr")))
    writer.start()
    (matrix,) = nd.load(tmp_path / "pipe")
    writer.join()
    np.testing.assert_array_equal(matrix.asnumpy(), MATRIX)
