"""Reading a whole column, a block at a time, as ids, numbers or times."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from mxcy.recommend.data._keys import KeyTable
from mxcy.recommend.data.ids import Ids, are_exact
from mxcy.recommend.data.interactions import Coded
from mxcy.recommend.messages import InputError, log, shown
from mxcy.recommend.ranks import Team
from mxcy.recommend.readers import _cells
from mxcy.recommend.readers.cells import Cells, Census, NumberCells, TextCells, filled, numbers_of, truths_of
from mxcy.recommend.readers.tables import Block, Table

COMMA, POINT = int(_cells.Spelling.COMMA), int(_cells.Spelling.POINT)
_WHOLE = re.compile(r"-?\d+(\.0)?")


class IdColumn:
    """Codes ids in order of first appearance: as integers while all are, and from then on as text.

    With `numbers_in_text`, text that is written like an integer counts as one, as it does for other readers of CSV.
    """

    def __init__(self, role: str, numbers_in_text: bool, header: str | None = None) -> None:
        self.role, self._numbers_in_text, self._header = role, numbers_in_text, header
        self._table: KeyTable | None = KeyTable()
        self._words = _cells.Words()

    def codes(self, block: Block, cells: Cells) -> np.ndarray:
        """Return each row's code. A null is the empty text."""
        if isinstance(cells, TextCells) and self._table is not None and self._numbers_in_text:
            numbers = _cells.integers(cells.text, cells.begins, cells.ends)
            cells = cells if numbers is None else NumberCells(numbers)
        if isinstance(cells, NumberCells) and not cells.are_dates:
            cells = self._integers(block, cells)
            fits = cells.values.dtype != np.uint64 or cells.values.max(initial=0) < 2**63
            if self._table is not None and fits and (cells.nulls is None or not cells.nulls.any()):
                return self._table.add(np.ascontiguousarray(cells.values, np.int64).view(np.uint64))
        if self._table is not None:
            self._add(NumberCells(self._table.keys().view(np.int64)).as_text())
            self._table = None
        refuse_rounded(block, cells, f"the {self.role}")
        known, codes = len(self._words.words), self._add(cells.as_text())
        if self._header and self._header in (new := self._words.words[known:]):
            raise block.fault(int((codes == known + new.index(self._header)).argmax()), "the header appears again")
        return codes

    def finish(self, codes: np.ndarray, team: Team) -> Coded:
        """Return the ids of all ranks and the codes of all their rows."""
        own = Ids(self._words.words if self._table is None else self._table.keys().view(np.int64))
        ids, codes = united(own, codes, team)
        if ids.numbers is not None:
            return ids, codes
        # A spreadsheet, or a DataFrame with a gap, writes whole numbers with a point.
        if all(map(_WHOLE.fullmatch, filter(None, ids))) and any(word.endswith(".0") for word in ids):
            places: dict[str, int] = {}
            positions = np.array([places.setdefault(word.removesuffix(".0"), len(places)) for word in ids], np.int32)
            ids, codes = Ids(places), positions[codes]
        return ids.as_integers() if self._numbers_in_text else ids, codes

    def _add(self, cells: TextCells) -> np.ndarray:
        return self._words.codes(cells.text, cells.begins, cells.ends)

    def _integers(self, block: Block, cells: NumberCells) -> NumberCells:
        if cells.values.dtype.kind != "f":
            return cells
        refuse_rounded(block, cells, f"the {self.role}")
        if not (exact := are_exact(cells.values) | (nulls := cells.missing())).all():
            word = shown(cells.word(row := int(exact.argmin())))
            raise block.fault(row, f"the {self.role} {word} is not an id. Ids are text, UUIDs or whole numbers")
        return NumberCells(np.where(nulls, 0, cells.values).astype(np.int64), nulls)


def refuse_rounded(block: Block, cells: Cells, what: str) -> None:
    """Raise an error if ids have been through floats that cannot tell neighbours apart."""
    if (row := cells.first_rounded()) >= 0:
        cause = f"{what} {shown(cells.word(row))} is a float, so ids may have been rounded"
        raise block.fault(row, f"{cause}. Export the column as text or as integers")


class Growing:
    """An array that blocks are added to. It grows in place, so that it never needs twice its size."""

    def __init__(self, dtype: DTypeLike, expected: int = 0) -> None:
        self._array, self._length = np.empty(expected, dtype), 0

    def add(self, values: np.ndarray) -> None:
        start, self._length = self._length, self._length + len(values)
        if self._length > len(self._array):
            self._array.resize(self._length + self._length // 8, refcheck=False)
        self._array[start : self._length] = values

    def finish(self) -> np.ndarray:
        self._array.resize(self._length, refcheck=False)
        return self._array


class Marks:
    """Watches the points and commas in a column's numbers, which may be decimal marks or separate thousands."""

    def __init__(self) -> None:
        self._first: dict[int, list[str]] = {}  # The place and the text where each mark was first seen.
        self._decimal, self._largest_whole = 0, -1.0

    def add(self, block: Block, cells: Cells, census: Census) -> None:
        for mark, row in (COMMA, census.first_comma), (POINT, census.first_point):
            if row >= 0 and mark not in self._first:
                self._first[mark] = [block.place(row), cells.word(row)]
        self._decimal |= census.decimal
        self._largest_whole = max(self._largest_whole, census.largest_whole)

    def check(self, table: Table) -> None:
        """Refuse or report a doubtful mark. All ranks call this."""
        if table.separator is None and table.team.size == 1 and COMMA not in self._first:
            return
        own = list(self._first.items()), self._decimal, self._largest_whole
        firsts, decimals, wholes = zip(*table.team.gather(own))
        first = {mark: where for each in reversed(firsts) for mark, where in each}
        for mark, (place, word) in sorted(first.items()):
            if any(decimal & mark for decimal in decimals):
                continue
            # A mark is suspect if it goes against the separator's convention, or against the other mark.
            if mark != (COMMA if table.separator == ";" else POINT) or len(first) > 1:
                advice = "Write thousands without one, and decimals with one more digit"
                raise InputError(f"{place}: {shown(word)} may have a decimal mark or a thousands separator. {advice}.")
            if 0 <= max(wholes) < 1000 and table.separator:
                advice = "If its mark separates thousands, as it may among whole numbers, remove the marks"
                log.warning(f"{place}: {shown(word)} is read as a decimal. {advice}.")


class NumberColumn:
    """Reads numbers from `lowest` to `highest`. Yes and no, or true and false, are 1 and 0."""

    def __init__(self, role: str, lowest: float = -np.inf, highest: float = np.inf) -> None:
        self.role, self.range, self.marks = role, (lowest, highest), Marks()

    def read(self, block: Block, cells: Cells) -> np.ndarray:
        if cells.are_dates:
            raise block.fault(0, _lacking(self.role, cells.word(0), "a number"))
        values, census = truths_of(cells)
        self.marks.add(block, cells, census)
        if not self.range[0] <= values.min() <= values.max() <= self.range[1]:
            word = cells.word(row := int(((values >= self.range[0]) & (values <= self.range[1])).argmin()))
            problem = "a number" if np.isnan(values[row]) else "between {:g} and {:g}".format(*self.range)
            raise block.fault(row, _lacking(self.role, word, problem))
        return values


class TimeColumn:
    """Reads numbers as they are, or dates as seconds since 1970, in UTC unless they say. All ranks make it together.

    Unless times are `required`, a `fault` in them is only noted, since it matters only to what needs them.
    """

    def __init__(self, table: Table, position: int | None, required: bool, fault: str = "") -> None:
        self._table, self._position, self._required, self.fault = table, position, required, fault
        self._numbers, self._are_dates, self._month_first = NumberColumn("time"), False, False
        if position is not None:
            top = filled(table.sample(position)).take(slice(1))
            self._are_dates = bool(len(top)) and (top.are_dates or not numbers_of(top)[1].numbers)
            self._month_first, doubt = date_order(table, position) if self._are_dates else (False, "")
            if doubt:
                self._note(InputError(f"{doubt}."))

    def read(self, block: Block) -> np.ndarray | None:
        if self._position is None or self.fault:
            return None
        cells = block.columns[self._position]
        try:
            return self._dates(block, cells) if self._are_dates else self._numbers.read(block, cells)
        except InputError as error:
            self._note(error)
            return None

    def finish(self) -> bool:
        """Return whether the rows of all ranks have times."""
        self.fault = next(filter(None, self._table.team.gather(self.fault)), "")
        try:
            self._numbers.marks.check(self._table)
        except InputError as error:
            self._note(error)
        return self._position is not None and not self.fault

    def _dates(self, block: Block, cells: Cells) -> np.ndarray:
        seconds = cells.dates()[int(self._month_first)]
        if (wrong := np.isnan(seconds)).any():
            cause = _lacking("time", cells.word(row := int(wrong.argmax())), "a date like those above it")
            raise block.fault(row, f"{cause}. Write dates like 2024-01-31 18:30")
        return seconds

    def _note(self, error: InputError) -> None:
        if self._required:
            raise error
        self.fault = self.fault or str(error)


def date_order(table: Table, position: int, known: bool = False) -> tuple[bool, str]:
    """Return whether a column's dates have the month first, and if no row shows that, a message that says so.

    It looks ahead only as far as the first date that shows it. `known` is the order where none does.
    """

    def look(block: Block) -> tuple[bool | None, str]:
        day_first, month_first = (cells := block.columns[position]).dates()
        if (telling := np.isnan(day_first) != np.isnan(month_first)).any():
            return bool(np.isnan(day_first[telling.argmax()])), ""
        if not (differ := np.abs(day_first - month_first) > 0).any():
            return None, ""
        cause = f"{shown(cells.word(row := int(differ.argmax())))} may have the day or the month first"
        return None, f"{block.place(row)}: {cause}. Write dates like 2024-01-31"

    def first_telling(findings: Iterable[tuple[bool | None, str]]) -> tuple[bool | None, str]:
        doubt = ""
        for month_first, cause in findings:
            if month_first is not None:
                return month_first, ""
            doubt = doubt or cause
        return None, doubt

    sample = table.sample(position)
    if sample.are_dates or not any(re.match(r"(\w+,? )?\d\d?[-/]\d", word) for word in sample.words()):
        return known, ""
    findings = table.map(look, [position])
    month_first, doubt = first_telling(table.team.gather(table.team.together(lambda: first_telling(findings))))
    return known if month_first is None else month_first, doubt


def united(own: Ids, codes: np.ndarray, team: Team) -> tuple[Ids, np.ndarray]:
    """Return the ids and the codes that one process would have, from those of each rank's run of the rows."""
    if team.size == 1:
        return own, codes
    ids = Ids()
    for theirs in team.gather(list(own) if own.numbers is None else own.numbers.tolist()):
        ids = ids.extended(Ids(np.array(theirs) if theirs and isinstance(theirs[0], int) else theirs))
    return ids, team.joined(ids.find(own)[codes])


def _lacking(role: str, word: str, kind: str) -> str:
    return f"the {role} {shown(word)} is not {kind}" if word else f"the {role} is empty"
