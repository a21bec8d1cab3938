"""Sentences of words, or each user's items in order."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from mxcy.recommend._division import own_part
from mxcy.recommend._ids import Ids, encode, several
from mxcy.recommend._interaction_files import read_interactions
from mxcy.recommend._interactions import Interactions
from mxcy.recommend._source import BLOCK_LETTERS, Source
from mxcy.recommend._team import Team
from mxcy.recommend._text import InputError, counted

TABLE_SUFFIXES = (".csv", ".tsv", ".dat", ".parquet", ".pq")


class Sequences:
    """Sequences of ids. `ids` are the distinct ones, `codes` all tokens in a row, and `lengths` cuts that row up."""

    def __init__(self, ids: Ids, codes: np.ndarray, lengths: np.ndarray) -> None:
        self.ids, self.codes, self.lengths = ids, codes, lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def __repr__(self) -> str:
        return f"{counted(len(self), 'sequence')} of {counted(len(self.codes), 'token')}, {len(self.ids):,} distinct"


def read_sequences(source: Any, *, kvstore: str | None = None) -> Sequences:
    """Return the lines of a text file, split at white space, or lists of ids, or each user's `Interactions` by time.

    A file whose name ends like a table's is read as interactions. `kvstore` is as in `read_interactions`.
    """
    if is_named_like_a_table(source):
        source = read_interactions(source, kvstore=kvstore)
    if isinstance(source, Sequences):
        return source
    if isinstance(source, Interactions):
        return Sequences(source.item_ids, source.item_codes[source.by_user_and_time()], np.bincount(source.user_codes))
    if isinstance(source, str | os.PathLike):
        return _read_text(Source(source, Team(kvstore)))
    if hasattr(source, "columns") or hasattr(source, "tocoo") or not isinstance(source, Iterable):
        raise TypeError(f"A {type(source).__name__} holds no sequences. For a table, use read_interactions first.")
    sequences = [list(several(sequence)) for sequence in source]
    lengths = np.array(list(map(len, sequences)), np.int64)
    return Sequences(*encode(token for sequence in sequences for token in sequence), lengths)


def is_named_like_a_table(source: Any) -> bool:
    is_path = isinstance(source, str | os.PathLike)
    return is_path and os.fspath(source).lower().removesuffix(".gz").endswith(TABLE_SUFFIXES)


def _read_text(source: Source) -> Sequences:
    known: dict[str, int] = {}
    codes, lengths, part = [np.empty(0, np.int32)], [np.empty(0, np.int64)], own_part(source)

    def parse() -> None:
        line = part.line
        for text in source.blocks(BLOCK_LETTERS, part):
            source.encoded(text, line)
            line += text.count("\n")
            sentences = list(filter(None, map(str.split, text.split("\n"))))
            numbered = [known.setdefault(word, len(known)) for words in sentences for word in words]
            codes.append(np.array(numbered, np.int32))
            lengths.append(np.array(list(map(len, sentences)), np.int64))

    source.team.together(parse)
    words, tokens = source.team.united(list(known), np.concatenate(codes))
    if not words:
        raise InputError(f"{source.name} is empty.")
    return Sequences(Ids(words), tokens, source.team.joined(np.concatenate(lengths)))
