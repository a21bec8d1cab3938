"""Handing a Trainer's parameters to a dist store, and describing them for checkpoints."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mxcy._core.memory import release_cached
from mxcy._files import StrPath
from mxcy.base import ROW_SPARSE, MXNetError
from mxcy.gluon.parameter import Parameter
from mxcy.kvstore import DistKVStore, checkpoint
from mxcy.kvstore.tables.remote import Sharded


def refuse_growing(parameters: Sequence[Parameter]) -> None:
    if growing := [each.name for each in parameters if hasattr(each, "_row_keepers")]:
        raise MXNetError(
            f"{growing[0]!r} belongs to a GrowingEmbedding, whose rows only its own process knows, so it cannot be "
            "sharded. Hash the ids into an Embedding."
        )


def refuse_disk(parameters: Iterable[Parameter], reason: str) -> None:
    if on_disk := [each.name for each in parameters if each._disk]:
        raise MXNetError(f"This Trainer cannot keep {on_disk[0]!r} on disk, as tables_on_disk asks. {reason}")


def enter(
    store: DistKVStore,
    parameters: Sequence[Parameter],
    depths: Mapping[Parameter, int],
    entered: set[int],
    updater: Any,
) -> None:
    """Start the store with those parameters that have values and are not yet `entered`. Keys are their positions."""
    refuse_growing(parameters)
    refuse_disk(parameters, "A dist store keeps its tables in memory.")
    values = []
    for key, each in sorted(enumerate(parameters), key=lambda item: depths[item[1]]):
        is_learnt = each.grad_req != "null"
        if key in entered and not each._is_table:
            store._follow(key, each._arrays, is_learnt)
        elif each._arrays and key not in entered:
            spec = each._arrays[0]._spec.replace(stype=ROW_SPARSE if each._is_table else None)
            values.append(store._described(key, each.name, spec, key, each._arrays, is_learnt))
    if values:
        store._declare(values)
        entered.update(value.index for value in values)
    # One by one, so that a whole table that the program has made is let go before the next shard is filled.
    for value in values:
        parameter = parameters[value.index]
        store._set(value.key, parameter._table or parameter._arrays[0])
        parameter._home = None
        if value.is_table:
            parameter._give_away(Sharded(store, value), parameter.list_ctx())
            release_cached()
        if value.is_table or store._is_async:
            parameter._home = store, value.index
    store._set_updater(updater)


def finish_deferred(parameters: Sequence[Parameter], folder: StrPath) -> None:
    """Give the parameters that wait for a first batch the shapes that they have in a checkpoint."""
    if waiting := [each for each in parameters if each._deferred]:
        shapes = checkpoint.shapes_in(folder)
        for parameter in waiting:
            parameter.shape = shapes.get(parameter.name)
            parameter._finish_deferred_init()


def holdings(parameters: Sequence[Parameter], updater: Any) -> checkpoint.Holdings:
    """Describe the parameters of a single process."""
    refuse_growing(parameters)
    return checkpoint.Holdings([_item(key, parameter) for key, parameter in enumerate(parameters)], updater)


def _item(key: int, parameter: Parameter) -> checkpoint.Item:
    if parameter._disk and parameter.is_sharded:
        take = functools.partial(parameter._give_away, contexts=parameter.list_ctx())
        return checkpoint.Item(parameter.name, key, parameter._held()[0]._spec, [], table=parameter._table, take=take)
    parameter._take_whole()
    return checkpoint.Item(parameter.name, key, parameter._held()[0]._spec, parameter._held())
