"""The one rule that gives columns their roles: the user's word, then names, then types, then position.

Where that leaves two readings, both are named in an error.
"""

from collections.abc import Mapping

import numpy as np

from mxcy.recommend.messages import InputError, listed, log, shown
from mxcy.recommend.readers import names
from mxcy.recommend.readers.cells import filled, numbers_of, truths_of
from mxcy.recommend.readers.columns import TimeColumn
from mxcy.recommend.readers.dates import seconds_of_numbers
from mxcy.recommend.readers.headers import holds_dates, holds_numbers
from mxcy.recommend.readers.tables import Name, Table

# Columns that are closer than this many seconds give the same moments, to the day or in another zone.
SAME_MOMENT = 2 * 86400
# A column's name or number. True demands a column and False leaves it unread.
Choice = Name | bool | None


class Roles(dict[str, int]):
    """The position of each role's column in a table. It starts with those that the user has `given`."""

    def __init__(self, table: Table, given: Mapping[str, Choice]) -> None:
        super().__init__()
        self.table, self.given = table, given
        # What keeps the time from being known matters only to what needs it.
        self._fault_in_times = ""
        for role, name in given.items():
            if self.is_named(role):
                if (position := table.position(str(name))) in self.values():
                    other = next(each for each, at in self.items() if at == position)
                    raise table.fault(f"{table.title(position)} cannot be both the {role} and the {other}")
                self[role] = position

    def is_named(self, role: str) -> bool:
        """Whether the user has said which column has a role."""
        return not isinstance(self.given.get(role), bool | None)

    def is_required(self, role: str) -> bool:
        return self.is_named(role) or self.given.get(role) is True

    @property
    def free(self) -> list[int]:
        """The columns that have no role, without the empty ones that a separator at the end of each line makes."""
        end, named = self.table.width, self.table.names
        while end > 2 and not (named and named[end - 1]) and not any(self.table.sample(end - 1).words()):
            end -= 1
        return [at for at in range(end) if at not in self.values()]

    def ranks(self, role: str) -> dict[int, tuple[int, bool]]:
        """Return how well the name of each free column fits a role, if it does."""
        named = enumerate(self.table.names or ())
        return {at: rank for at, name in named if at not in self.values() and (rank := names.rank_of(name, role))}

    def by_name(self, role: str) -> list[int]:
        """Return the free columns whose names fit a role best."""
        ranks = self.ranks(role)
        if role == "rating":
            # Many things are called a label or a target, so such a column must also hold what the role needs.
            ranks = {at: rank for at, rank in ranks.items() if rank[0] < 2 or holds_numbers(self.table.sample(at))}
            ranks = ranks or {at: rank for at, rank in self.ranks("label").items() if self.holds_labels(at)}
        return best_of(ranks)

    def choose(self, role: str, candidates: list[int]) -> bool:
        """Give a role to its one candidate, unless it has a column. Return whether it has one now."""
        if role not in self and candidates:
            if len(candidates) > 1:
                first, second = map(self.table.title, candidates[:2])
                raise self.table.fault(
                    f"both {first} and {second} may be the {role}. Say which, with --{role} or {role}="
                )
            self[role] = candidates[0]
        return role in self

    def choose_time(self, ids_needed: int = 0) -> None:
        """Find the time by its name, or else as the one column of dates or of numbers that stand for them.

        Without a header, `ids_needed` of the first free columns are ids, which may look like such numbers.
        """
        if "time" in self:
            return
        table, named = self.table, self.by_name("time")
        moments = {at: seconds for at in named if (seconds := self._moments(at)) is not None}
        if moments:
            finest = max(moments, key=lambda at: len(np.unique(moments[at])))
            agree = not any((np.abs(each - moments[finest]) > SAME_MOMENT).any() for each in moments.values())
            found = [finest] if agree else list(moments)
        else:
            free = [at for at in self.free if not (table.names and names.is_like_id(table.names[at]))]
            found = self._without_ids([at for at in free if self._moments(at) is not None], ids_needed)
            found = [at for at in named if not found or holds_numbers(table.sample(at))] + found
        try:
            self.choose("time", found)
        except InputError as error:
            if ids_needed or self.is_required("time"):
                raise
            self._fault_in_times = str(error)

    def require(self, role: str) -> None:
        """Raise an error unless a role has a column."""
        table = self.table
        if role in self:
            return
        if table.width == 1 and table.separator:
            raise table.fault(f"the row has 1 cell, and no {role}. Check the separator: sep= or --sep")
        if not table.names:
            raise table.fault(f"the row has {table.width} cells, and no {role}. Name it with --{role} or {role}=")
        among = listed([*map(shown, table.names[:12]), *["others"] * (table.width > 12)])
        advice = f"Name it with --{role} or {role}=" + ", or say that there is no header" * bool(table.separator)
        raise table.fault(f"the header has no {role} column among {among}. {advice}")

    def times(self) -> TimeColumn:
        """Return what reads the times, if there are any. All ranks call this."""
        fault = "" if self.given.get("time") is False else self._fault_in_times
        return TimeColumn(self.table, self.get("time"), self.is_required("time"), fault)

    def holds_labels(self, position: int) -> bool:
        values = truths_of(filled(self.table.sample(position)))[0]
        return bool(len(values) and np.isin(values, (-1, 0, 1)).all())

    def report(self, rest: str = "") -> None:
        """Say which column was taken for what, with an example of each."""
        parts = []
        for role, at in sorted(self.items(), key=lambda pair: pair[1]):
            example = f" ({shown(sample.word(0))})" if len(sample := filled(self.table.sample(at))) else ""
            parts.append(f"{self.table.title(at)} is the {role}{example}")
        log.info(f"{self.table.name}: {listed(parts)}.{rest}")

    def _moments(self, position: int) -> np.ndarray | None:
        """Return the first rows of a column as seconds since 1970, if it holds times."""
        if holds_dates(sample := self.table.sample(position)):
            seconds = sample.dates()
            return seconds[np.isnan(seconds).sum(axis=1).argmin()]
        seconds, is_filled = seconds_of_numbers(numbers_of(sample)[0]), ~sample.missing()
        return seconds if is_filled.any() and np.isfinite(seconds[is_filled]).all() else None

    def _without_ids(self, found: list[int], ids_needed: int) -> list[int]:
        """Return the columns of times that do not stand where the ids belong."""
        places = (
            [at for at in self.free if not (at in found and holds_dates(self.table.sample(at)))] if ids_needed else []
        )
        ids = [at for at in places[:ids_needed] if at in found]
        if len(found) == len(ids) == 1 and len(places) > ids_needed:
            cause = f"{self.table.title(ids[0])} may be the time, or else the user or the item"
            raise self.table.fault(f"{cause}. Name the columns: user=, item= and time=, or --user, --item and --time")
        return [at for at in found if at not in ids]


def best_of(ranks: Mapping[int, tuple[int, bool]]) -> list[int]:
    return [at for at, rank in ranks.items() if rank == min(ranks.values())]
