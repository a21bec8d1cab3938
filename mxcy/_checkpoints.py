"""Checkpoints in MXNet's layout, and what callbacks are told after a batch."""

import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from mxcy._files import StrPath, together
from mxcy.base import MXNetError
from mxcy.dense import NDArray
from mxcy.kvstore.tables.remote import Unfetched
from mxcy.ndarray import serialization
from mxcy.symbol import Symbol
from mxcy.symbol import load as load_symbol

Params = dict[str, NDArray]


class BatchEndParam(NamedTuple):
    """The epoch, the batch's number in it, the running metric, and the local variables of the loop."""

    epoch: int
    nbatch: int
    eval_metric: Any
    locals: Any


class _LazyParams(dict[str, Any]):
    """Weights by name, whose sharded tables are fetched when they are read, and not if they are only saved."""

    def __getitem__(self, name: str) -> Any:
        if isinstance(weight := super().__getitem__(name), Unfetched):
            self[name] = weight = weight.copy()
        return weight

    def __iter__(self) -> Iterator[str]:
        # A dict that has an iterator of its own is also copied through `__getitem__`.
        return super().__iter__()

    def get(self, name: str, default: Any = None) -> Any:
        if name not in self:
            return default
        return self[name]

    def pop(self, name: str, *default: Any) -> Any:
        self.get(name)
        return super().pop(name, *default)

    def popitem(self) -> tuple[str, Any]:
        self.fetch()
        return super().popitem()

    def setdefault(self, name: str, default: Any = None) -> Any:
        self.get(name)
        return super().setdefault(name, default)

    def items(self) -> Any:
        self.fetch()
        return super().items()

    def values(self) -> Any:
        self.fetch()
        return super().values()

    def fetch(self) -> None:
        for name in self:
            self.get(name)

    def savable(self) -> dict[str, Any]:
        return dict(super().items())


def save_checkpoint(
    prefix: StrPath,
    epoch: int,
    symbol: Symbol | None,
    arg_params: Mapping[str, NDArray],
    aux_params: Mapping[str, NDArray],
    remove_amp_cast: bool = True,
) -> None:
    """Write `PREFIX-symbol.json`, unless `symbol` is None, and `PREFIX-0007.params` for epoch 7, at one stroke."""
    path = _epoch_file(prefix, epoch, "params")
    with together():
        if symbol is not None:
            symbol.save(f"{prefix}-symbol.json", remove_amp_cast)
        _write_params(path, arg_params, aux_params)
    logging.info('Saved checkpoint to "%s"', path)


def load_params(prefix: StrPath, epoch: int) -> tuple[Params, Params]:
    """Return the weights and the auxiliary states of a checkpoint, by name."""
    return _read_params(_epoch_file(prefix, epoch, "params"))


def load_checkpoint(prefix: StrPath, epoch: int) -> tuple[Symbol, Params, Params]:
    """Return the symbol, the weights and the auxiliary states of a checkpoint."""
    return load_symbol(f"{prefix}-symbol.json"), *load_params(prefix, epoch)


def _epoch_file(prefix: StrPath, epoch: int, extension: str) -> str:
    return f"{prefix}-{epoch:04d}.{extension}"


def _write_params(path: StrPath, arg_params: Mapping[str, NDArray], aux_params: Mapping[str, NDArray]) -> None:
    weights = arg_params.savable() if isinstance(arg_params, _LazyParams) else arg_params
    groups = {"arg": weights, "aux": aux_params}
    serialization.save(path, {f"{kind}:{name}": array for kind in groups for name, array in groups[kind].items()})


def _read_params(path: StrPath, load: Callable[[StrPath], Any] = serialization.load) -> tuple[Params, Params]:
    saved = load(path)
    if saved and not isinstance(saved, dict):
        raise MXNetError(f"{path} is not a checkpoint: its arrays have no names.")
    groups: dict[str, Params] = {"arg": {}, "aux": {}}
    for key, array in dict(saved).items():
        kind, colon, name = key.partition(":")
        if not colon or kind not in groups:
            raise MXNetError(f"{path} is not a checkpoint: the name {key!r} does not start with 'arg:' or 'aux:'.")
        groups[kind][name] = array
    return groups["arg"], groups["aux"]
