"""Reading a table of clicks, a block at a time, and learning what its columns hold."""

import dataclasses
import re
from typing import NamedTuple

import numpy as np

from mxcy.recommend.data._keys import text_tokens
from mxcy.recommend.data.clicks import ClickLog
from mxcy.recommend.data.interactions import LARGEST_RATING
from mxcy.recommend.data.layout import BAGS, CATEGORIES, DATES, NUMBERS, Field, Layout
from mxcy.recommend.data.rows import Entries, Rows
from mxcy.recommend.data.spool import Spool
from mxcy.recommend.messages import counted, log, shown
from mxcy.recommend.readers.cells import Cells, Census, TextCells, filled, numbers_of, read_columns, truths_of
from mxcy.recommend.readers.columns import Marks, NumberColumn, date_order, refuse_rounded
from mxcy.recommend.readers.headers import MOST, holds_dates
from mxcy.recommend.readers.labels import Labels
from mxcy.recommend.readers.names import is_like_id
from mxcy.recommend.readers.roles import Roles
from mxcy.recommend.readers.tables import Block, Table

# Such as (12), 12-, 1 234, $12, 12% and 12 kg.
FORMATTED_NUMBER = re.compile(r"[(\u2212$€£+-]*\d[\d\s.,']*([)%€-]|\s\w{1,3})?")


class _Parsed(NamedTuple):
    block: Block
    cells: np.ndarray
    entries: Entries
    censuses: list[Census]
    bags: list[int]


class ClickTable:
    """Reads the columns of a `layout`. If it is `known`, the kinds of its fields are given.

    `roles` may have a time and a user for splits.
    """

    def __init__(self, roles: Roles, layout: Layout, known: bool, labelled: bool) -> None:
        self.roles, self.table, self.layout, self.known, self.labelled = roles, roles.table, layout, known, labelled
        self._times = roles.times()
        self._columns = [_Column(self.table, field, known) for field in layout.fields]
        self._weights = NumberColumn("weight", 0, LARGEST_RATING)

    def read(self, advice: str = "", part: tuple[int, int] = (0, 1)) -> ClickLog:
        """Return the rows. `advice` ends a message about a label."""
        table, labels, layout = self.table, Labels(advice), self.layout
        fields = *layout.fields, *filter(None, (layout.label, layout.weight))
        parsed = table.map(self._parse, list({*(field.position for field in fields), *self.roles.values()}))

        blocks = labels.reading(table.team, lambda: Spool((self._rows(each, labels, advice) for each in parsed), part))
        if not any(table.team.gather(labels.rows)) and (table.source.files or self.labelled):
            raise table.fault("there are no data rows")
        for column, facts in zip(self._columns, zip(*table.team.gather([each.facts for each in self._columns]))):
            column.join(facts)
        used = [at for at, column in enumerate(self._columns) if self.known or column.facts.filled]
        if not used:
            raise table.fault("there is no column of features beside the label")
        if layout.weight:
            self._weights.marks.check(table)
        layout = dataclasses.replace(layout, fields=[self._columns[at].conclude() for at in used])
        clicks = ClickLog(blocks, layout, table.name, self.labelled, table.team)
        clicks.has_times, clicks.has_users = self._times.finish(), "user" in self.roles
        clicks.fault_in_times = self._times.fault
        if clicks.fault_in_times:
            clicks = clicks.view(lambda rows: rows._replace(times=None))
        return clicks if len(used) == len(self._columns) else clicks.view(lambda rows: rows.with_columns(used))

    def _parse(self, block: Block) -> _Parsed:
        """The part of the work that needs no order, and holds no lock."""
        owns, parts = [block.columns[column.field.position] for column in self._columns], []
        censuses = read_columns(owns, cells := np.empty((len(block.lines), len(owns))))
        for at, (column, own) in enumerate(zip(self._columns, owns)):
            if column.holds_ids:
                refuse_rounded(block, own, f"in {self.table.title(column.field.position)}, the id")
            if column.field.kind == DATES:
                censuses[at] = column.read_dates(own, cells[:, at], censuses[at])
            if own.has_bars and censuses[at].texts:
                rows, pieces = own.bag_parts()
                pieces.read(tokens := np.empty(len(rows)), ids_are_text=True)
                parts.append((rows, np.full(len(rows), at), tokens))
        bags = [0] * len(censuses)
        for rows, columns, _ in parts:
            if len(rows):
                bags[columns[0]] = 1 + int(np.count_nonzero(np.diff(rows)))
        if not parts:
            return _Parsed(block, cells, Entries.none(len(cells)), censuses, bags)
        rows, columns, tokens = map(np.concatenate, zip(*parts))
        return _Parsed(block, cells, Entries.of(rows, columns, tokens, len(cells)), censuses, bags)

    def _rows(self, parsed: _Parsed, labels: Labels, advice: str) -> Rows:
        block, roles, weight = parsed.block, self.roles, self.layout.weight
        for column, census, bags in zip(self._columns, parsed.censuses, parsed.bags):
            column.count(block, census, bags)
        rows = Rows(self._labels(block, labels, advice), parsed.cells, parsed.entries)
        if weight:
            rows = rows._replace(weights=self._weights.read(block, block.columns[weight.position]).astype(np.float32))
        if "user" in roles:
            refuse_rounded(block, block.columns[roles["user"]], "the user")
            block.columns[roles["user"]].read(users := np.empty(len(block.lines)), ids_are_text=True)
            rows = rows._replace(users=users.view(np.uint64))
        return rows._replace(times=self._times.read(block))

    def _labels(self, block: Block, labels: Labels, advice: str) -> np.ndarray:
        if self.layout.label is None:
            labels.rows += len(block.lines)
            return np.zeros(len(block.lines), np.float32)
        values = truths_of(cells := block.columns[self.layout.label.position])[0]
        if not self.labelled:
            values[cells.missing()] = 1
        if np.isnan(values).any():
            word = cells.word(row := int(np.isnan(values).argmax()))
            cause = f"the label {shown(word)} is not a number" if word else "the label is empty"
            raise block.fault(row, cause + advice)
        # The block itself would be kept for as long as the fault is.
        return labels.binary(values, block._replace(columns={}).fault)


class _Facts(NamedTuple):
    """How many cells of a column were of each kind, and the place and the text of the first that is no number."""

    numbers: int = 0
    texts: int = 0
    bags: int = 0
    filled: int = 0
    first_text: tuple[str, str] | None = None


class _Column:
    """Reads one column's cells, and counts what it takes to say in the end what they are."""

    def __init__(self, table: Table, field: Field, known: bool) -> None:
        self.table, self.field, self.known, self.marks, self.facts = table, field, known, Marks(), _Facts()
        self.holds_ids = bool(table.names and is_like_id(table.names[field.position]))
        if field.kind == DATES if known else holds_dates(table.sample(field.position)):
            month_first, doubt = date_order(table, field.position, field.month_first)
            if doubt and not known:
                log.warning(f"{doubt}. The column counts as categories.")
            else:
                self.field = dataclasses.replace(field, kind=DATES, month_first=month_first)

    def read_dates(self, cells: Cells, out: np.ndarray, census: Census) -> Census:
        """Put seconds in the place of the tokens that dates were read as."""
        seconds = cells.dates()[int(self.field.month_first)]
        is_date = ~np.isnan(seconds)
        # A number among dates is text.
        odd = np.flatnonzero(~is_date & ~cells.missing())
        out.view(np.uint64)[odd] = text_tokens(cells.take(odd).words())
        np.copyto(out, seconds, where=is_date)
        return Census(int(is_date.sum()), len(odd), census.empty, int(odd[0]) if len(odd) else -1)

    def count(self, block: Block, census: Census, bags: int) -> None:
        cells, (numbers, texts, all_bags, full, first) = block.columns[self.field.position], self.facts
        if census.numbers:
            self.marks.add(block, cells, census)
        if not first and census.texts and not (self.known and self.field.kind in (CATEGORIES, BAGS)):
            first = block.place(census.first_text), cells.word(census.first_text)
        full += len(cells) - census.empty
        self.facts = _Facts(numbers + census.numbers, texts + census.texts, all_bags + bags, full, first)

    def join(self, parts: tuple[_Facts, ...]) -> None:
        """Take over the `facts` of all ranks."""
        if len(parts) > 1:
            numbers, texts, bags, full, firsts = zip(*parts)
            self.facts = _Facts(sum(numbers), sum(texts), sum(bags), sum(full), next(filter(None, firsts), None))

    def conclude(self) -> Field:
        """Return the field, now that all rows are read, and report what may have been misread."""
        table, field, (numbers, texts, bags, _, first) = self.table, self.field, self.facts
        if not self.known:
            if not field.name:
                title = table.title(field.position)
                raise table.fault(f"{title} has no name. Name it, or ignore {title}")
            if table.names:
                table.position(field.name)
            if field.kind != DATES:
                kind = NUMBERS if numbers > MOST * (numbers + texts) else CATEGORIES
                field = dataclasses.replace(field, kind=BAGS if bags and (kind != NUMBERS or bags == texts) else kind)
        if field.kind == NUMBERS:
            self.marks.check(table)
        if first and field.kind in (NUMBERS, DATES):
            self._warn(*first, f"is not a plain {field.kind[:-1]}, and counts as a category")
        elif first and field.kind == CATEGORIES and self._has_formatted_numbers(first[1]):
            self._warn(*first, "is not a plain number, so the whole column counts as categories")
        return field

    def _has_formatted_numbers(self, text: str) -> bool:
        """Whether a column of categories, whose first text is this, seems meant to hold numbers."""
        is_mostly_numbers = self.facts.numbers > 2 * self.facts.texts and not self.holds_ids
        if not (is_mostly_numbers or FORMATTED_NUMBER.fullmatch(text)) or numbers_of(TextCells.of([text]))[1].numbers:
            return False
        words = filled(self.table.sample(self.field.position)).words()
        return is_mostly_numbers or all(map(FORMATTED_NUMBER.fullmatch, words))

    def _warn(self, place: str, word: str, problem: str) -> None:
        title = self.table.title(self.field.position)
        log.warning(f"{place}: {shown(word)} in {title} {problem} ({counted(self.facts.texts, 'such cell')}).")
