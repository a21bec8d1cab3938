"""Reading a table of users and items, a block at a time."""

from collections.abc import Mapping
from numbers import Real

import numpy as np

from mxcy.recommend.data.ids import id_text
from mxcy.recommend.data.interactions import LARGEST_RATING, Interactions
from mxcy.recommend.messages import InputError, counted, listed, log, shown
from mxcy.recommend.ranks import ALONE
from mxcy.recommend.readers.columns import Growing, IdColumn, NumberColumn
from mxcy.recommend.readers.roles import Roles
from mxcy.recommend.readers.tables import Block


class InteractionTable:
    """Reads the columns that have `roles`. Rows that lack a user or an item are left out, unless it `keeps_all`."""

    def __init__(self, roles: Roles, event_weights: Mapping[str, float] | None, keeps_all: bool) -> None:
        self._roles, self._table, self._keeps_all = roles, roles.table, keeps_all
        self._event_weights = {id_text(kind): weight for kind, weight in (event_weights or {}).items()}
        if not all(
            isinstance(each, Real) and 0 <= float(each) <= LARGEST_RATING for each in self._event_weights.values()
        ):
            raise InputError(f"The weights of events must be numbers from 0 on, not {self._event_weights}.")
        is_text = self._table.separator is not None
        header = self._table.names if is_text else None
        self._ids = {
            role: IdColumn(role, is_text, header[roles[role]] if header else None) for role in ("user", "item")
        }
        lowest = {"rating": -LARGEST_RATING, "weight": 0}
        self._numbers = {role: NumberColumn(role, low, LARGEST_RATING) for role, low in lowest.items() if role in roles}
        self._times = roles.times()
        self._lacking = dict.fromkeys(self._ids, 0)

    def read(self) -> Interactions:
        table, team = self._table, self._table.team
        filled = {"weight" if role == "event" else role for role in self._roles}
        arrays = {role: Growing(np.int32 if role in self._ids else np.float64, table.expected_rows) for role in filled}
        blocks = table.map(lambda block: block, list(self._roles.values()))

        def parse() -> None:
            for block in blocks if self._keeps_all else map(self._complete, blocks):
                for role, values in self._values(block).items() if len(block.lines) else ():
                    arrays[role].add(values)

        team.together(parse)
        rows = Interactions.from_codes(
            *(column.finish(arrays.pop(role).finish(), team) for role, column in self._ids.items())
        )
        self._report_lacking(len(rows))
        for column in self._numbers.values():
            column.marks.check(table)
        if not self._times.finish():
            arrays.pop("time", None)
        numbers = {role: team.joined(arrays[role].finish()) for role in sorted(arrays)}
        rows.ratings, rows.times, rows.weights = map(numbers.get, ("rating", "time", "weight"))
        rows.fault_in_times = self._times.fault
        return rows

    def _complete(self, block: Block) -> Block:
        """Return the rows that have a user and an item."""
        missing = {role: block.columns[self._roles[role]].missing() for role in self._ids}
        if not (lacking := missing["user"] | missing["item"]).any():
            return block
        self._lacking["user"] += int(missing["user"].sum())
        self._lacking["item"] += int((lacking & ~missing["user"]).sum())
        return block.take(~lacking)

    def _values(self, block: Block) -> dict[str, np.ndarray]:
        cells = {role: block.columns[at] for role, at in self._roles.items()}
        values = {role: column.codes(block, cells[role]) for role, column in self._ids.items()}
        values |= {role: column.read(block, cells[role]) for role, column in self._numbers.items()}
        if "event" in cells:
            values["weight"] = self._weights_of_events(block) * values.get("weight", 1)
        return values if (times := self._times.read(block)) is None else values | {"time": times}

    def _weights_of_events(self, block: Block) -> np.ndarray:
        column, cells = IdColumn("event", False), block.columns[self._roles["event"]]
        kinds, codes = column.finish(column.codes(block, cells), ALONE)
        weights = np.array([self._event_weights.get(kind, np.nan) for kind in kinds], np.float64)[codes]
        if (unknown := np.isnan(weights)).any():
            word = cells.word(row := int(unknown.argmax()))
            raise block.fault(row, f"the event {shown(word)} has no weight. Give it one, or 0 if it is no positive")
        return weights

    def _report_lacking(self, kept: int) -> None:
        counts = map(sum, zip(*self._table.team.gather(list(self._lacking.values()))))
        parts = [
            f"{counted(count, 'row')} without {what}" for count, what in zip(counts, ("a user", "an item")) if count
        ]
        if not kept:
            raise self._table.fault(f"there are only {listed(parts)}" if parts else "there are no data rows")
        if parts:
            log.warning(f"{self._table.name}: left out {listed(parts)}.")
