import gzip
import os
import re

import numpy as np
import pytest

import mxcy as mx
from mxcy.io import LibSVMIter, _libsvm


@pytest.fixture
def put(tmp_path):
    def write(text, name="rows.svm"):
        content = text.encode() if isinstance(text, str) else text
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return tmp_path / name

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(_libsvm, "BLOCK_BYTES", 97)
    monkeypatch.setattr(_libsvm, "SHUFFLED_BLOCK_BYTES", 61)


def table(iterator):
    """Return [label, values...] for each row that is not padding."""
    rows = []
    for batch in iterator:
        rows += np.c_[batch.label[0].asnumpy(), batch.data[0].asnumpy()][: iterator.batch_size - batch.pad].tolist()
    return rows


def numbered(count):
    return "".join(f"{row} {row % 3}:{row + 1}\n" for row in range(count))


def numbers_in(iterator):
    rows = table(iterator)
    assert all(row[1 + int(row[0]) % 3] == sum(row[1:]) == row[0] + 1 for row in rows)
    return [int(row[0]) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        "1 0:1 2:2\n-1 1:3\n",
        "1 0:1 2:2\n-1 1:3",
        "1 0:1 2:2\r\n-1 1:3\r\n",
        "1 0:1 2:2 # a\r-1 1:3\r",
        "\ufeff1 0:1 2:2\n\ufeff-1 1:3\n",
        "# title: é\n\n1 0:1 2:2 # 1:9\n# shard 2\n \t\n-1 1:3#\n\n",
        "  +1\t0:1.   2:+2.0 \n-1.0 01:.3e1\t\n",
        "1 qid:7 0:1 2:2\n-1 qid:8 1:3\n",
        "1 2:2 0:1\n-1 1:1 1:2\n",
    ],
)
def test_spellings_of_the_same_rows(put, text):
    assert table(LibSVMIter(put(text), 3, batch_size=3)) == [[1, 1, 0, 2], [-1, 0, 3, 0]]


def test_columns_come_sorted_and_summed(put):
    matrix = next(LibSVMIter(put("1 5000000000:1 2:2 0:4 2:8\n"), 2**40, batch_size=1)).data[0]
    assert (matrix.indices.asnumpy().tolist(), matrix.data.asnumpy().tolist()) == ([0, 2, 5000000000], [4, 10, 1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_numbers_are_rounded_as_python_rounds_them(put, rng, dtype):
    values = rng.normal(size=6000) * 10.0 ** rng.integers(-12, 12, 6000)
    words = [f"{value:.{rng.integers(22)}{rng.choice(list('ffeg'))}}" for value in values]
    words += ["9007199254740993", "999999999999999", "0." + "0" * 30 + "1", "1" + "0" * 30, "00000000012.5", "1E2"]
    path = put("".join(f"{word} 0:{word}\n" for word in words))
    expected = [[dtype(float(word))] * 2 for word in words]
    assert table(LibSVMIter(path, 1, batch_size=1000, dtype=dtype)) == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 0 2", "'0' is not of the form index:value"),
        ("0 1:", "the value in '1:' is not a finite float32 number"),
        ("0 1:nan", "the value in '1:nan'"),
        ("0 1:1e39", "the value in '1:1e39'"),
        ("0 1:1e400", "the value in '1:1e400'"),
        ("0 1:1,5", "the value in '1:1,5'"),
        ("0 1:--1", "the value in '1:--1'"),
        ("0 1:2:3", "the value in '1:2:3'"),
        ("0 -1:1", "'-1:1' is not of the form"),
        ("1 3:1", "the index in '3:1' is outside [0, 3). Indices count from 0"),
        ("1 2000000000:1", "the index in '2000000000:1' is outside [0, 3)."),
        (f"1 {2**64 + 1}:1", "the index in"),
        ("yes 0:1", "the label 'yes' is not"),
        ("1,2 0:1", "the label '1,2' is not"),
        ("0:1 1:1", "the line starts with '0:1', and not with a label"),
        ("1 qid:x", "'qid:x' is not qid:"),
        ("20000001 0:1", "float32 would change the label 20000001"),
    ],
)
@pytest.mark.parametrize(("name", "part"), [("rows.svm", 1), ("rows.svm.gz", 1)])
def test_an_error_names_the_file_the_line_and_the_cause(put, small_blocks, line, cause, name, part):
    path = put("1 0:1\r\n\n# note\n" * 20 + line, name)
    iterator = LibSVMIter(path, 3, batch_size=2, num_parts=2, part_index=part)
    with pytest.raises(mx.MXNetError, match=re.escape(f"{path}, line 61: {cause}")):
        table(iterator)
    with pytest.raises(mx.MXNetError, match="reset"):
        next(iterator)


def test_damaged_text_gives_canonical_rows_or_an_error(put, rng):
    clean, outcomes = np.frombuffer(b"1 qid:2 0:1.5 7:2e1 # c\n-1 3:.25 1:12345678.875\n", np.uint8), set()
    for _ in range(300):
        text = clean.copy()
        text[rng.integers(len(text), size=2)] = rng.choice(list(b"\0\xff\r\n :#.-e09"), 2)
        try:
            for batch in LibSVMIter(put(text.tobytes()), 8, batch_size=2):
                assert batch.data[0].asscipy().has_canonical_format
            outcomes.add("read")
        except mx.MXNetError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("parts", [1, 3, 150])
@pytest.mark.parametrize("name", ["rows.svm", "rows.svm.gz"])
def test_each_epoch_has_every_row_once_across_the_parts(put, small_blocks, shuffle, parts, name):
    path, options = put(numbered(100), name), {"batch_size": 7, "shuffle": shuffle, "shuffle_buffer": 20}
    readers = [LibSVMIter(path, 3, num_parts=parts, part_index=part, **options) for part in range(parts)]
    for _ in range(2):
        assert sorted(number for reader in readers for number in numbers_in(reader)) == list(range(100))
        for reader in readers:
            reader.reset()


def test_a_file_of_many_pieces_keeps_its_order(put):
    assert numbers_in(LibSVMIter(put(numbered(30000)), 3, batch_size=4096)) == list(range(30000))


def test_lines_longer_than_a_block(put, small_blocks):
    line = " ".join(f"{column}:{column}" for column in range(200))
    assert table(LibSVMIter(put(f"1 {line}\n2 {line}"), 200, batch_size=1)) == [[1, *range(200)], [2, *range(200)]]


def test_the_order_follows_the_seed_and_changes_with_the_epoch(put, small_blocks):
    def reader(**options):
        return LibSVMIter(path, 3, batch_size=8, shuffle=True, shuffle_buffer=16, **options)

    path = put(numbered(200))
    iterator = reader(seed=5)
    first = numbers_in(iterator)
    iterator.reset()
    assert numbers_in(iterator) != first == numbers_in(reader(seed=5))
    assert max(first[:40]) - min(first[:40]) > 100, "a small buffer still mixes distant rows"
    mx.random.seed(3)
    drawn = numbers_in(reader())
    assert numbers_in(reader()) != drawn
    mx.random.seed(3)
    assert numbers_in(reader()) == drawn


@pytest.mark.parametrize(
    ("size", "round_batch", "labels", "pad"),
    [(2, True, [3, 1], 1), (2, False, [3, 0], 1), (8, True, [1, 2, 3, 1, 2, 3, 1, 2], 5)],
)
def test_the_last_batch_is_filled_up(put, size, round_batch, labels, pad):
    last = list(LibSVMIter(put("1 0:1\n2 0:2\n3 0:3\n"), 1, batch_size=size, round_batch=round_batch))[-1]
    assert (last.label[0].asnumpy().tolist(), last.data[0].asnumpy().ravel().tolist()) == (labels, labels)
    assert last.pad == pad


def test_labels_from_a_second_file_stay_with_their_rows(put, small_blocks):
    data = put("".join(f"0 0:{row}\n" for row in range(60)))
    wide = put("".join(f"0 1:{row}.000000\n" for row in range(60)), "wide")
    options = {"batch_size": 7, "shuffle": True, "shuffle_buffer": 10, "num_parts": 2, "part_index": 1}
    rows = table(LibSVMIter(data, 1, wide, (2,), **options))
    assert sorted(rows) == [[0, row, row] for row in range(1, 60, 2)]
    single = put("".join(f"{row}\n" for row in range(60)), "single")
    assert table(LibSVMIter(data, 1, single, batch_size=7)) == [[row, row] for row in range(60)]


@pytest.mark.parametrize(("labels", "message"), [(41, "labels has more rows than the 40"), (9, "more rows than the 9")])
def test_both_files_must_have_as_many_rows(put, small_blocks, labels, message):
    with pytest.raises(mx.MXNetError, match=message):
        table(LibSVMIter(put(numbered(40)), 3, put("1\n" * labels, "labels"), batch_size=4))


def test_lines_need_no_label_when_none_is_asked_for(put):
    batch = next(LibSVMIter(put("0:1\n5 1:2\n"), 2, batch_size=2, label_name=None))
    assert (batch.data[0].asnumpy().tolist(), batch.label) == ([[1, 0], [0, 2]], [])


def test_a_folder_is_read_file_by_file(put, tmp_path):
    for name, text in {"b": "2 0:1", "a": "1 0:1", "empty": "", "_SUCCESS": "done"}.items():
        put(text, name)
    assert table(LibSVMIter(tmp_path, 1, batch_size=3)) == [[1, 1], [2, 1]]


def test_missing_and_cut_off_files_are_named(put, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        LibSVMIter(tmp_path / "absent", 1, batch_size=1)
    path = put(numbered(500), "cut.gz")
    os.truncate(path, 300)
    with pytest.raises(mx.MXNetError, match=r"cut\.gz: the compressed data is damaged"):
        table(LibSVMIter(path, 3, batch_size=1))


def test_the_buffer_does_not_grow_with_the_file(put, small_blocks):
    iterator = LibSVMIter(put(numbered(2000)), 3, batch_size=10, shuffle=True, shuffle_buffer=40)
    assert max(len(iterator._epoch.sources[0].rows) for _ in iterator) < 80


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", ["rows.svm", "rows.svm.gz"])
def test_parent_and_child_both_finish_an_epoch_after_fork(put, small_blocks, name):
    iterator = LibSVMIter(put(numbered(3000), name), 3, batch_size=500)
    next(iterator)
    if not (child := os.fork()):
        try:
            os._exit(numbers_in(iterator) != list(range(500, 3000)))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert numbers_in(iterator) == list(range(500, 3000))


@pytest.mark.parametrize("name", ["heart_scale", "mq2008_fold1_vali.txt"])
def test_public_files_match_a_plain_python_reading(shared_data, name):
    path = shared_data / "libsvm" / name
    lines = [line.partition("#")[0].split() for line in path.read_text().splitlines()]
    expected = np.zeros((len(lines), 51), np.float32)
    for row, (label, *entries) in zip(expected, lines):
        row[0] = float(label)
        for column, value in (entry.split(":") for entry in entries if not entry.startswith("qid")):
            row[1 + int(column)] = float(value)
    np.testing.assert_array_equal(table(LibSVMIter(path, 50, batch_size=256)), expected)


def test_a_number_too_small_for_float64_is_zero(put):
    assert table(LibSVMIter(put("1e-400 0:1e-400 1:-3e-99999 2:2\n"), 3, batch_size=1)) == [[0, 0, 0, 2]]
