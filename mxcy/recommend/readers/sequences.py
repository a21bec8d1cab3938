"""Reading sentences of words, or each user's items in order."""

import glob
import io
import os
from collections.abc import Iterable, Mapping
from typing import Unpack

import numpy as np

from mxcy.recommend.data.feedback import Polarity
from mxcy.recommend.data.ids import Ids, encode, occurring, several
from mxcy.recommend.data.interactions import Interactions
from mxcy.recommend.data.sequences import Sequences
from mxcy.recommend.data.timeline import Timeline
from mxcy.recommend.messages import InputError, OptionError, refuse
from mxcy.recommend.readers import _cells
from mxcy.recommend.readers.columns import united
from mxcy.recommend.readers.division import own_parts
from mxcy.recommend.readers.files import suffix_of
from mxcy.recommend.readers.interactions import Columns, read_like_training
from mxcy.recommend.readers.sources import Source, is_matrix, names_in, paths_of
from mxcy.recommend.readers.words import word_blocks

TABLE_SUFFIXES = (".csv", ".tsv", ".dat", ".parquet", ".pq", ".jsonl", ".ndjson", ".json")


def read_sequences(source: object, *, kvstore: str | None = None, **columns: Unpack[Columns]) -> Sequences:
    """Return the lines of a text file, split at white space, or lists of ids, or each user's positives by time.

    A DataFrame, a file whose name ends like a table's, and one whose `columns` are named are read as interactions.
    The options are those of `read_interactions`.
    """
    rows = read_text_or_rows(source, {}, columns, kvstore)
    return sequences_of(rows) if isinstance(rows, Interactions) else rows


def read_text_or_rows(
    origin: object, remembered: dict[str, object], columns: Columns, kvstore: str | None
) -> Sequences | Interactions:
    """Like `read_sequences`, but interactions stay so. A table is read with the `remembered` options too."""
    given = {name for name, value in columns.items() if value is not None}
    if isinstance(origin, Sequences | Interactions):
        refuse("rows that are read already", **columns)
        return origin
    names = names_in(origin)
    # A list of texts that names no file is a mistake for a list of sequences, which `several` points out.
    if names and (isinstance(origin, str | os.PathLike) or os.path.lexists(names[0]) or glob.glob(names[0])):
        if given <= {"encoding"} and suffix_of(paths_of(names[0])[0]) not in TABLE_SUFFIXES:
            return _read_text(Source(origin, kvstore, encoding=columns.get("encoding")))
        return read_like_training(origin, remembered, columns, kvstore)
    if isinstance(origin, Source | io.IOBase) and given <= {"encoding"}:
        origin = Source.of(origin, kvstore, encoding=columns.get("encoding"))
        if origin.files and origin.files[0].suffix not in TABLE_SUFFIXES and origin.dialect.keys() <= {"encoding"}:
            return _read_text(origin)
    if given or _is_table(origin):
        return read_like_training(origin, remembered, columns, kvstore)
    if is_matrix(origin) or not isinstance(origin, Iterable):
        raise TypeError(f"A {type(origin).__name__} holds no sequences.")
    sequences = [list(several(sequence)) for sequence in origin]
    lengths = np.array(list(map(len, sequences)), np.int64)
    return Sequences(*encode([token for sequence in sequences for token in sequence]), lengths)


def sequences_of(rows: Interactions) -> Sequences:
    """Return each user's positives, by time or else in their order."""
    if rows.weights is not None:
        raise OptionError("weight", "sequences, in which each token counts once")
    strengths = Polarity.of(rows.ratings, rows.min_rating).strengths(rows.ratings, None, len(rows))
    kept, times = strengths > 0, rows.checked_times()
    times = np.empty(0) if times is None else times[kept]
    timeline = Timeline.of(rows.user_codes[kept], rows.item_codes[kept], strengths[kept], times, len(rows.user_ids))
    coded = (rows.item_ids, timeline.items) if kept.all() else occurring(rows.item_ids, timeline.items)
    sequences = Sequences(*coded, np.diff(timeline.indptr))
    sequences.columns = rows.columns
    return sequences


def _is_table(origin: object) -> bool:
    if isinstance(origin, list | tuple):
        return bool(origin) and isinstance(origin[0], Mapping)
    return isinstance(origin, Source | Mapping) or hasattr(origin, "collect_schema") or hasattr(origin, "columns")


def _read_text(source: Source) -> Sequences:
    words, parts = _cells.Words(), own_parts(source)
    codes, lengths = [np.empty(0, np.int32)], [np.empty(0, np.int64)]

    def parse() -> None:
        for block, firsts in word_blocks(parts):
            cells = block.columns[0].as_text()
            codes.append(words.codes(cells.text, cells.begins, cells.ends))
            lengths.append(np.diff(firsts))

    source.team.together(parse)
    ids, tokens = united(Ids(words.words), np.concatenate(codes), source.team)
    if not len(ids):
        raise InputError(f"{source.name} is empty.")
    return Sequences(ids, tokens, source.team.joined(np.concatenate(lengths)))
