"""Sparse matrices: SciPy's, and MatrixMarket files. SciPy's reader of those ends the process on some bad ones."""

import re
from typing import cast

import numpy as np
from scipy.sparse import coo_array, sparray

from mxcy.recommend.messages import InputError, counted, shown
from mxcy.recommend.readers.cells import numbers_of
from mxcy.recommend.readers.files import WHOLE, File
from mxcy.recommend.readers.sources import Source, is_matrix
from mxcy.recommend.readers.words import word_blocks

_BANNER = re.compile(r"%%matrixmarket\s+matrix\s+coordinate\s+(real|double|integer|pattern)\s+(general|symmetric)\s*")


def holds_matrix(source: Source) -> bool:
    return is_matrix(source.origin) or source.format == "mtx"


def matrix_in(source: Source) -> sparray:
    if not source.files:
        return cast(sparray, source.origin)
    if len(source.files) > 1:
        raise InputError(f"{source.name}: MatrixMarket files are read one at a time.")
    (file,) = source.files
    if not (banner := _BANNER.fullmatch("".join(file.top()[:1]).lower())):
        raise file.fault(1, "MatrixMarket is read as coordinates, real, integer or pattern, and general or symmetric")
    numbers, lines, lengths = map(np.concatenate, zip(*_numbers(file)))
    width = 2 if banner[1] == "pattern" else 3
    if (wrong := lengths != np.append(3, np.full(len(lines) - 1, width))).any():
        raise file.fault(lines[row := wrong.argmax()], f"the line has {counted(lengths[row], 'number')}")
    (*shape, count), entries = numbers[:3], numbers[3:].reshape(-1, width)
    if count != len(entries) or not all(0 <= length < 2**53 and length % 1 == 0 for length in shape):
        raise file.fault(lines[0], f"these are not the sizes of a matrix with {len(entries):,} entries")
    places = entries[:, :2] - 1
    if (wrong := ((places < 0) | (places >= shape) | (places != np.floor(places))).any(axis=1)).any():
        raise file.fault(lines[1 + wrong.argmax()], "the entry is outside the matrix")
    values = entries[:, 2] if width == 3 else np.ones(len(entries))
    if banner[2] == "symmetric":
        mirrored, shape = places[:, 0] != places[:, 1], [max(shape)] * 2
        places, values = np.concatenate([places, places[mirrored, ::-1]]), np.append(values, values[mirrored])
    return coo_array((values, tuple(places.T.astype(np.int64))), tuple(map(int, shape)))


def _numbers(file: File) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Return for each block the numbers outside comments, their lines, and how many each line has."""
    parts = []
    for block, firsts in word_blocks([(file, WHOLE)]):
        words, lengths = block.columns[0].as_text(), np.diff(firsts)
        is_data = words.text[words.begins[firsts[:-1]]] != ord("%")
        lines, data = block.take(firsts[:-1][is_data]).lines, block.take(np.repeat(is_data, lengths))
        if (wrong := np.isnan(numbers := numbers_of(data.columns[0])[0])).any():
            raise data.fault(at := int(wrong.argmax()), f"{shown(data.columns[0].word(at))} is not a number")
        if len(numbers):
            parts.append((numbers, np.asarray(lines), lengths[is_data]))
    if not parts:
        raise InputError(f"{file.name} is empty.")
    return parts
