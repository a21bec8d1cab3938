"""The arrays in an optimizer's state, which nests them in lists, tuples and dicts."""

from collections.abc import Callable, Iterable
from typing import Any

from mxcy.dense import NDArray
from mxcy.kvstore.tables.in_file import InFile
from mxcy.ndarray.serialization import InPieces
from mxcy.optimizer._base import rebuilt


def mapped_state(change: Callable[[Any], Any], state: Any, rows: int | None = None) -> Any:
    """Return a state with `change` of those of its arrays that have `rows` rows, or else of all."""
    if isinstance(state, list | tuple):
        return rebuilt(state, [mapped_state(change, part, rows) for part in state])
    if isinstance(state, dict):
        return {key: mapped_state(change, part, rows) for key, part in state.items()}
    if rows is None:
        return change(state) if isinstance(state, NDArray | InFile | InPieces) else state
    return change(state) if isinstance(state, NDArray | InFile) and state.shape[:1] == (rows,) else state


def leaves_of(state: Any, rows: int | None = None) -> list[Any]:
    """Return the arrays that `mapped_state` would change."""
    leaves: list[Any] = []
    mapped_state(leaves.append, state, rows)
    return leaves


def with_leaves(state: Any, leaves: Iterable[Any]) -> Any:
    """Return a state that is nested like `state`, with other arrays."""
    remaining = iter(leaves)
    return mapped_state(lambda _: next(remaining), state)
