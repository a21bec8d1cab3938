"""Turning the cells of a column into the keys of features."""

import hashlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mxcy.recommend._table import Column, Table, is_number
from mxcy.recommend._text import counted, log, shown

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?")
# Such as (12), 12-, 1 234, $12, 12% and 12 kg.
FORMATTED_NUMBER = re.compile(r"[(\u2212$€£+-]*\d[\d\s.,']*([)%€-]|\s\w{1,3})?")


@dataclass
class Field:
    """How one column becomes features. A column of numbers has `deciles`, which are the edges of its buckets.

    `counts` have buckets on a logarithmic scale instead. With `exact`, each number is also a category of its own.
    """

    position: int
    name: str
    deciles: list[float] | None = None
    counts: bool = False
    exact: bool = False


def feature_key(column: str, token: str) -> int:
    """Return the key of a feature. Saved models depend on this definition, which docs/command-line.md gives."""
    digest = hashlib.blake2b(f"{column}\0{token}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


def features_of(table: Table, field: Field, position: int, column: Column) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each row's key and value, once for each feature that a cell of this column becomes."""
    for tokens, values in _tokens(table, field, position, column):
        keys = np.array([feature_key(field.name, token) for token in tokens], np.int64)
        yield keys[column.codes], values.astype(np.float32)[column.codes]


def _is_missing(column: Column) -> np.ndarray:
    return np.array([word.casefold() in MISSING for word in column.words])


def fit_field(table: Table, position: int, name: str, column: Column, labels: np.ndarray) -> Field:
    """Decide from the training rows whether a column holds categories or numbers."""
    # Leading zeros and more digits than a double keeps are the marks of an id.
    numeric = np.array([is_number(word) and not re.match(r"0\d|\d{16}", word) for word in column.words])
    present = ~_is_missing(column)
    if numeric[column.codes].sum() <= 0.9 * present[column.codes].sum() or 2 * numeric.sum() < present.sum():
        formatted = np.array([not is_number(word) for word in column.words]) & present
        if formatted.any() and all(map(FORMATTED_NUMBER.fullmatch, itertools.compress(column.words, present))):
            _warn_of_text(table, position, column, formatted, "so the whole column counts as categories")
        return Field(position, name)
    values = table.numbers(column)[column.codes]
    values, labels = values[~np.isnan(values)], labels[~np.isnan(values)]
    if not len(values):
        return Field(position, name)
    deciles = np.quantile(values, np.arange(1, 10) / 10, method="lower").tolist()
    # Counts have a long tail, which ages, years and times lack.
    whole = bool((values == values.round()).all())
    counts = whole and bool(values.max() >= 8 * max(1, np.median(values)))
    # An id may matter only together with another, which its own labels cannot show.
    like_id = whole and (name.endswith("id") or not counts) and 2 * len(column.words) <= len(values)
    exact = like_id or _acts_as_id(values, np.searchsorted(deciles, values), labels)
    return Field(position, name, deciles, counts, exact)


def _acts_as_id(values: np.ndarray, buckets: np.ndarray, labels: np.ndarray) -> bool:
    """Whether rows with the same number agree on the label more than their decile explains, by five sigma."""
    residuals = labels - (np.bincount(buckets, labels) / np.maximum(1, np.bincount(buckets)))[buckets]
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    sums, squares, fourths = (np.bincount(groups, residuals**power) for power in (1, 2, 4))
    # Sums over pairs of rows in a group, which have the mean 0 if the number says nothing more.
    agreement, variance = ((sums**2 - squares) / sizes).sum(), 2 * ((squares**2 - fourths) / sizes**2).sum()
    return bool(agreement > 5 * np.sqrt(max(variance, 1e-9)))


def _tokens(table: Table, field: Field, position: int, column: Column) -> Iterator[tuple[list[str], np.ndarray]]:
    """Yield a token and a value for each of a column's words."""
    ones = np.ones(len(column.words))
    if field.deciles is None:
        yield [f"={word}" for word in column.words], ones
        return
    numbers, missing = table.numbers(column), _is_missing(column)
    numeric = ~np.isnan(numbers)
    below, up_to = np.searchsorted(field.deciles, numbers, "left"), np.searchsorted(field.deciles, numbers, "right")
    buckets = _count_buckets(np.nan_to_num(numbers)) if field.counts else below
    if (odd := ~numeric & ~missing).any():
        _warn_of_text(table, position, column, odd, "and counts as a category")
    texts = ["=" if absent else f"={word}" for word, absent in zip(column.words, missing)]
    yield [f"<{bucket}" if known else text for known, bucket, text in zip(numeric, buckets, texts)], ones
    if not field.counts:
        # Buckets know nothing of their order. With this, all rows together teach one trend.
        yield ["rank"] * len(ones), numeric * ((below + up_to) / len(field.deciles) - 1)
    if field.exact:
        yield [f"#{number + 0:.17g}" for number in numbers], numeric


def _count_buckets(counts: np.ndarray) -> np.ndarray:
    sizes = np.abs(counts)
    return (np.sign(counts) * np.where(sizes > 2, np.log(sizes.clip(1)) ** 2 + 2, sizes)).astype(int)


def _warn_of_text(table: Table, position: int, column: Column, marked: np.ndarray, outcome: str) -> None:
    row, count = column.first_row(marked), counted(int(marked[column.codes].sum()), "such cell")
    cell = f"{shown(column.words[column.codes[row]])} in {table.title(position)}"
    log.warning(f"{table.path}, line {table.line_of(row)}: {cell} is not a plain number, {outcome} ({count}).")
