"""Reading a table of clicks, a block at a time, and learning what its columns hold."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mxcy.recommend import _cells
from mxcy.recommend._clicks.labels import Labels
from mxcy.recommend._clicks.layout import (
    CATEGORIES,
    DATES,
    EMPTY,
    MISSING,
    MISSING_WORDS,
    NUMBERS,
    Field,
    Layout,
    as_text,
    is_missing,
    spellings_of,
)
from mxcy.recommend._clicks.log import ClickLog
from mxcy.recommend._clicks.spool import Rows, Spool
from mxcy.recommend._dates import read_dates
from mxcy.recommend._table import LIKE_ID, TRUTHS, Block, Cells, Marks, Table, either_order, is_number
from mxcy.recommend._text import InputError, counted, log, shown

# A column holds numbers or dates if more than this share of its filled cells do.
MOST = 0.9
# Such as (12), 12-, 1 234, $12, 12% and 12 kg.
FORMATTED_NUMBER = re.compile(r"[(\u2212$€£+-]*\d[\d\s.,']*([)%€-]|\s\w{1,3})?")
YES, NO = (spellings_of(word for word, truth in TRUTHS.items() if truth == wanted) for wanted in (1, 0))


def read_table(
    table: Table,
    layout: Layout,
    known: bool,
    labelled: bool,
    advice: str = "",
    part: tuple[int, int] = (0, 1),
    **roles: str | int | None,
) -> ClickLog:
    """Return the rows of a table. If `known`, the kinds of its fields are given. `roles` are `time` and `user`."""
    places = {role: table.position(name) for role, name in roles.items() if name is not None}
    columns = [_Column(table, field, known, field.position == places.get("time")) for field in layout.fields]
    labels, team, broken = Labels(advice), table.team, list[int]()

    def blocks() -> Iterator[Rows]:
        for block in table.blocks():
            if not (broken or table.source.typed):
                broken.extend(_broken_row(block))
            cells = np.empty((len(block.lines), len(columns)), np.uint64)
            for at, column in enumerate(columns):
                cells[:, at] = column.read(block)
            yield Rows(_labels(table, block, layout.label, labels, labelled, advice), (cells.view(np.float64),))

    spool = labels.reading(team, lambda: Spool(blocks(), part))
    # Two stray quotes make one valid cell of all the rows between them.
    if lines := next(filter(None, team.gather(broken)), None):
        place = table.source.place(lines[0])
        log.warning(f"{place}: the row goes on over several lines. If it should not, check its quotes.")
    for column, parts in zip(columns, zip(*team.gather([column.facts() for column in columns]))):
        column.join(parts)
    used = [at for at, column in enumerate(columns) if known or not column.is_empty]
    if not used:
        raise table.source.fault(table.top.line, "there is no column of features beside the label")
    fields = [columns[at].conclude() for at in used]
    positions = [field.position for field in fields]
    for role, position in places.items():
        if position not in positions:
            raise InputError(f"{table.path}: {table.title(position)} is not among the features, so is not the {role}.")
    places = {role: positions.index(position) for role, position in places.items()}
    clicks = ClickLog(spool, dataclasses.replace(layout, fields=fields), table.path, labelled, **places)._divided(team)
    if len(used) == len(columns):
        return clicks
    return clicks.view(lambda _, rows: Rows(rows.labels, (rows.features[0].take(used, axis=1),)))


def _broken_row(block: Block) -> list[int]:
    """Return the line of the first row that goes on over several, if there is one."""
    starts = block.bounds[block.firsts]
    offset = block.text.find(b"\n", starts[0], starts[-1])
    return [] if offset < 0 else [int(block.lines[np.searchsorted(starts, offset, "right") - 1])]


def _labels(table: Table, block: Block, field: Field | None, labels: Labels, required: bool, advice: str) -> np.ndarray:
    if field is None:
        return np.zeros(len(block.lines), np.float32)

    def fault(row: int, cause: str) -> InputError:
        return table.source.fault(block.lines[row], cause)

    cells = block.column(field.position)
    values = _cells.numbers(*cells)[0]
    if np.isnan(values).any():
        words = as_text(cells)
        values[np.isin(words, YES if required else np.concatenate([YES, MISSING]))] = 1
        values[np.isin(words, NO)] = 0
        if np.isnan(values).any():
            word = cells.word(row := int(np.isnan(values).argmax()))
            raise fault(row, (f"the label {shown(word)} is not a number" if word else "the label is empty") + advice)
    return labels.binary(values, fault)


class _Column:
    """Reads one column's cells, and counts what it takes to say in the end what they are."""

    def __init__(self, table: Table, field: Field, known: bool, is_time: bool) -> None:
        self.table, self.field, self.known, self.is_time = table, dataclasses.replace(field), known, is_time
        self.marks, self.is_empty = Marks(table), True
        self.numbers = self.texts = 0
        self.first_text: tuple[int, str] | None = None
        self.top = [
            row.cells[field.position] for row in table.head[self._top_rows()] if len(row.cells) > field.position
        ]
        self.top = [word for word in self.top if word.casefold() not in MISSING_WORDS]
        if field.kind == DATES if known else self._starts_with_dates():
            self._settle_dates()

    def read(self, block: Block) -> np.ndarray:
        """Return the bits of the column's cells in a block."""
        cells = block.column(self.field.position)
        if self.field.kind == DATES:
            values = read_dates(*cells)[int(self.field.month_first)]
            is_text = np.isnan(values)
        else:
            values, spellings = _cells.numbers(*cells)
            self.marks.add(values, spellings)
            is_text = np.isnan(values) | (spellings & LIKE_ID > 0)
        if self.is_time and (wrong := np.isnan(values)).any():
            cause = f"the time {shown(cells.word(row := int(wrong.argmax())))} is not like the times above it"
            raise self.table.source.fault(block.lines[row], f"{cause}. Write numbers, or dates like 2024-01-31 18:30")
        is_text &= not self.is_time
        bits = np.where(is_text, as_text(cells), values.view(np.uint64))
        odd = np.flatnonzero(is_text & ~is_missing(bits))
        self.numbers, self.texts = self.numbers + len(bits) - int(is_text.sum()), self.texts + len(odd)
        self.is_empty &= bool((bits == EMPTY).all())
        if len(odd) and not self.first_text:
            self.first_text = int(block.lines[odd[0]]), cells.word(odd[0])
        return bits

    def facts(self) -> list[Any]:
        """Return what `read` has counted, as plain data."""
        return [self.numbers, self.texts, self.is_empty, self.first_text, self.marks.facts()]

    def join(self, parts: Sequence[list[Any]]) -> None:
        """Take over the `facts` of all ranks."""
        numbers, texts, are_empty, first_texts, marks = zip(*parts)
        self.numbers, self.texts, self.is_empty = sum(numbers), sum(texts), all(are_empty)
        self.first_text = next(filter(None, first_texts), None)
        self.marks.join(marks)

    def conclude(self) -> Field:
        """Return the field, now that all rows are read, and report what may have been misread."""
        table, field = self.table, self.field
        if not self.known:
            if not field.name:
                cause = f"column {field.position + 1} has no name. Name it, or ignore column {field.position + 1}"
                raise table.source.fault(table.top.line, cause)
            table.position(field.name)
            if field.kind != DATES:
                field.kind = NUMBERS if self.numbers > MOST * (self.numbers + self.texts) else CATEGORIES
        if field.kind == NUMBERS:
            self.marks.check(self._cell_of)
        if self.first_text and field.kind != CATEGORIES:
            self._warn(f"is not a plain {field.kind[:-1]}, and counts as a category")
        elif self.first_text and not self.known and self._has_formatted_numbers(self.first_text[1]):
            self._warn("is not a plain number, so the whole column counts as categories")
        return field

    def _has_formatted_numbers(self, text: str) -> bool:
        return not is_number(text) and all(map(FORMATTED_NUMBER.fullmatch, [*self.top, text]))

    def _warn(self, problem: str) -> None:
        assert self.first_text
        (line, word), title = self.first_text, self.table.title(self.field.position)
        log.warning(
            f"{self.table.source.place(line)}: {shown(word)} in {title} {problem} ({counted(self.texts, 'such cell')})."
        )

    def _top_rows(self) -> slice:
        return slice(self.table.head.index(self.table.header) + 1 if self.table.header else 0, None)

    def _starts_with_dates(self) -> bool:
        # Reading dates costs a step for each shape of cell, so one cell is tried before all.
        samples = self.top[len(self.top) // 2 :][:1], self.top
        dated = (np.isfinite(read_dates(*Cells.of(words))).sum(axis=1).max() > MOST * len(words) for words in samples)
        return all(dated)

    def _settle_dates(self) -> None:
        """Look ahead for a date that shows whether the day or the month comes first."""
        team, doubtful = self.table.team, None
        for month_first, doubt, is_enough in team.gather(team.together(self._look_ahead)):
            if month_first is not None:
                self.field.kind, self.field.month_first = DATES, month_first
                return
            if not (doubtful := doubtful or doubt) and is_enough:
                break
        if not doubtful or self.known:
            self.field.kind = DATES
        elif self.is_time:
            raise self.table.source.fault(*doubtful)
        else:
            log.warning(f"{self.table.source.place(doubtful[0])}: {doubtful[1]}. The column counts as categories.")

    def _look_ahead(self) -> tuple[bool | None, tuple[int, str] | None, bool]:
        """Return whether the month is first, a date that may be either, and whether later rows need no look."""
        doubtful = None
        for block in self.table.blocks():
            day_first, month_first = read_dates(*(cells := block.column(self.field.position)))
            if (telling := np.isnan(day_first) != np.isnan(month_first)).any():
                return bool(np.isnan(day_first[telling.argmax()])), None, True
            if not doubtful and (differ := np.abs(day_first - month_first) > 0).any():
                doubtful = int(block.lines[differ.argmax()]), either_order(cells.word(int(differ.argmax())))
            if not doubtful and not re.match(r"\d\d?[-/]\d", self.top[0] if self.top else ""):
                return None, None, True
        return None, doubtful, False

    def _cell_of(self, row: int) -> tuple[int, str]:
        line, cells = self.table.record_of(row)
        return line, cells[self.field.position]
