"""The features of tables as model folders of format 1 define them, so that those models predict what they did."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from mxcy.recommend._clicks.encoder import EntryEncoder
from mxcy.recommend._clicks.header import match_columns
from mxcy.recommend._clicks.labels import Labels
from mxcy.recommend._clicks.layout import (
    CATEGORIES,
    LIBSVM,
    MISSING_WORDS,
    NUMBERS,
    TABLE,
    Field,
    Layout,
    are_quantiles,
)
from mxcy.recommend._clicks.log import ClickLog
from mxcy.recommend._clicks.reading import table_like
from mxcy.recommend._clicks.spool import Rows, Spool, csr
from mxcy.recommend._table import Column, Table
from mxcy.recommend._text import InputError

HASHED = "a table that a model of format 1 has read"


class Format1Encoder(EntryEncoder):
    """Its keys are digests of text, which a log does not keep, so it reads tables itself, and whole."""

    def __init__(self, schema: dict[str, Any]) -> None:
        super().__init__(Layout(LIBSVM))
        self.schema = schema
        kinds = [CATEGORIES if each["deciles"] is None else NUMBERS for each in schema["fields"]]
        fields = [Field(each["name"], each["position"], kind) for each, kind in zip(schema["fields"], kinds)]
        label = Field(schema["label_name"], schema["label_position"])
        self._columns = Layout(TABLE, fields, schema["width"], schema["named"], label).checked()
        for each, kind in zip(schema["fields"], kinds):
            each["name"].encode()  # JSON can spell half a character, which has no digest.
            if kind == NUMBERS and not (are_quantiles(each["deciles"], 9) and {"counts", "exact"} <= each.keys()):
                raise ValueError("a column does not have nine deciles")

    def state(self) -> dict[str, Any]:
        return super().state() | {"format_1": self.schema}

    def aligned(self, clicks: ClickLog) -> ClickLog:
        if clicks.layout.format != HASHED:
            raise InputError(f"A model of format 1 reads tables itself. Give it the path of {clicks.name}.")
        return clicks

    def read(self, source: Any, labelled: bool, sep: str | None) -> ClickLog:
        table = table_like(source, sep)
        layout = match_columns(table, self._columns, labelled)
        columns = table.read([field.position for field in (*layout.fields, layout.label) if field])
        labels = np.zeros(len(columns[0].codes), np.float32)
        if layout.label:
            words, codes = columns.pop()
            words = [word if labelled or word.casefold() not in MISSING_WORDS else "1" for word in words]
            labels = Labels.of_all(table.required_numbers(Column(words, codes), "label"), table.fault)
        keys, values = [], []
        for field, column in zip(self.schema["fields"], columns):
            for tokens, weights in _tokens(table, field, column):
                keys.append(np.array([feature_key(field["name"], token) for token in tokens], np.int64)[column.codes])
                values.append(weights.astype(np.float32)[column.codes])
        stored = np.column_stack(values) != 0
        indptr = np.append(0, stored.sum(axis=1).cumsum())
        rows = Rows(labels, (csr(np.column_stack(values)[stored], np.column_stack(keys)[stored], indptr),))
        return ClickLog(Spool([rows]), Layout(HASHED), table.path, labelled)


def feature_key(column: str, token: str) -> int:
    digest = hashlib.blake2b(f"{column}\0{token}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


def _tokens(table: Table, field: dict[str, Any], column: Column) -> Iterator[tuple[list[str], np.ndarray]]:
    """Yield a token and a value for each of a column's words, once for each feature that a cell becomes."""
    ones, deciles = np.ones(len(column.words)), field["deciles"]
    if deciles is None:
        yield [f"={word}" for word in column.words], ones
        return
    numbers = table.numbers(column)
    numeric, sizes = ~np.isnan(numbers), np.abs(np.nan_to_num(numbers))
    buckets = below = np.searchsorted(deciles, numbers, "left")
    if field["counts"]:
        buckets = (np.sign(np.nan_to_num(numbers)) * np.where(sizes > 2, np.log(sizes.clip(1)) ** 2 + 2, sizes)).astype(
            int
        )
    texts = ["=" if word.casefold() in MISSING_WORDS else f"={word}" for word in column.words]
    yield [f"<{bucket}" if known else text for known, bucket, text in zip(numeric, buckets, texts)], ones
    if not field["counts"]:
        yield ["rank"] * len(ones), numeric * ((below + np.searchsorted(deciles, numbers, "right")) / len(deciles) - 1)
    if field["exact"]:
        yield [f"#{number + 0:.17g}" for number in numbers], numeric
