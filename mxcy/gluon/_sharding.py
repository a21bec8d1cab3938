"""Handing a Trainer's parameters to a dist store, and describing them for checkpoints."""

from collections.abc import Mapping, Sequence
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


def enter(
    store: DistKVStore,
    parameters: Sequence[Parameter],
    depths: Mapping[Parameter, int],
    entered: set[int],
    updater: Any,
) -> None:
    """Start the store with those parameters that have values and are not yet `entered`. Keys are their positions."""
    refuse_growing(parameters)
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
    for parameter in parameters:
        parameter._take_whole()
    held = [(key, each.name, each._held()) for key, each in enumerate(parameters)]
    return checkpoint.Holdings([checkpoint.Item(name, key, each[0]._spec, each) for key, name, each in held], updater)
