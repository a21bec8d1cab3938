"""Checkpoints that hold each gate by itself, so that fused and plain cells read each other's."""

from collections.abc import Callable, Mapping
from typing import Any

from mxcy._checkpoints import Params, load_checkpoint, save_checkpoint
from mxcy._files import StrPath
from mxcy.base import as_list
from mxcy.ndarray import NDArray
from mxcy.symbol import Symbol

__all__ = ["do_rnn_checkpoint", "load_rnn_checkpoint", "save_rnn_checkpoint"]

Weights = Mapping[str, NDArray]


def save_rnn_checkpoint(
    cells: Any, prefix: StrPath, epoch: int, symbol: Symbol | None, arg_params: Weights, aux_params: Weights
) -> None:
    """`model.save_checkpoint`, after `unpack_weights` of a cell or of each in a list."""
    for cell in as_list(cells):
        arg_params = cell.unpack_weights(arg_params)
    save_checkpoint(prefix, epoch, symbol, arg_params, aux_params)


def load_rnn_checkpoint(cells: Any, prefix: StrPath, epoch: int) -> tuple[Symbol, Params, Params]:
    """`model.load_checkpoint`, and then `pack_weights` of a cell or of each in a list."""
    symbol, weights, states = load_checkpoint(prefix, epoch)
    for cell in as_list(cells):
        weights = cell.pack_weights(weights)
    return symbol, weights, states


def do_rnn_checkpoint(cells: Any, prefix: StrPath, period: int = 1) -> Callable[..., None]:
    """Return an `epoch_end_callback` that calls `save_rnn_checkpoint` after every `period` epochs."""

    def save(epoch: int, symbol: Symbol | None, arg_params: Weights, aux_params: Weights) -> None:
        if (epoch + 1) % max(1, int(period)) == 0:
            save_rnn_checkpoint(cells, prefix, epoch + 1, symbol, arg_params, aux_params)

    return save
