"""What one process has to save or to load."""

from collections.abc import Callable
from typing import Any, NamedTuple

from mxcy._core.array import Spec
from mxcy.base import MXNetError
from mxcy.dense import NDArray


class Item(NamedTuple):
    """A weight as one rank holds it. `arrays` are equal: its shard if it `is_sharded`, and else whole copies."""

    name: str
    slot: Any  # What the optimizer knows it by.
    spec: Spec
    arrays: list[NDArray]
    is_sharded: bool = False
    owner: int = 0
    keeps_state: bool = True
    # In the place of `arrays`: a table outside memory, and what takes the `InFile` of a saved one.
    table: Any = None
    take: Callable[[Any], None] | None = None

    @property
    def source(self) -> Any:
        """What its values are read from."""
        return self.arrays[0] if self.table is None else self.table


class Holdings(NamedTuple):
    """What one rank saves or loads. Without a job there is one process."""

    items: list[Item]
    updater: Any
    job: Any = None

    @property
    def place(self) -> tuple[int, int]:
        return (self.job.rank, self.job.size) if self.job else (0, 1)

    @property
    def written(self) -> list[Item]:
        """The items that this rank saves."""
        return [item for item in self.items if item.is_sharded or item.owner == self.place[0]]

    def together(self, purpose: str, action: Callable[[], Any]) -> list[Any]:
        """Return what `action` gives on each rank. If it fails on one, all raise."""
        if self.job is None:
            return [action()]
        try:
            outcome = [None, action()]
        except (OSError, MXNetError) as error:
            outcome = [str(error), None]
        outcomes = self.job.agree(purpose, outcome)
        for rank, (problem, _) in enumerate(outcomes):
            if problem is not None:
                raise MXNetError(f"Rank {rank} could not {purpose}: {problem}")
        return [result for _, result in outcomes]
