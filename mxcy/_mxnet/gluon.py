"""The insides of MXNet's Gluon that libraries reach for, answered from mxcy's."""

import pickle
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

from mxcy._tape import Scope
from mxcy.context import Context, cpu_pinned
from mxcy.gluon import HybridBlock, Parameter, SymbolBlock, _tracing, nn, rnn
from mxcy.gluon._changes import SETUP
from mxcy.gluon.contrib.rnn import LSTMPCell
from mxcy.gluon.data.dataloader import DataLoader, _moved
from mxcy.ndarray import NDArray


def flatten(args: Any, inout_str: str) -> tuple[list[Any], Any]:
    """Return the arrays or symbols in nested lists, and how they were nested."""
    leaves: list[Any] = []
    nesting = _tracing.flatten(args, leaves)
    return leaves, _tracing.as_saved(nesting)


def regroup(args: Sequence[Any], fmt: Any) -> Any:
    """Undo `flatten`."""
    return _tracing.nest(_tracing.from_saved(fmt), iter(args))


def _share_arrays(parameter: Parameter, arrays: list[NDArray] | None) -> None:
    parameter._hold(list(arrays or ()))


def _defer(parameter: Parameter, plan: Any) -> None:
    parameter._deferred = plan or None


def _follows_from_the_arrays(parameter: Parameter, value: Any) -> None:
    """An array carries its own context and gradient, so setting `_data` has set these."""


def _pick(parameter: Parameter, arrays: list[NDArray] | None, ctx: Context | type[list] | None) -> Any:
    """Return the one of `_data` or `_grad` that is on `ctx`, or all of them for `list`."""
    held = parameter._held()
    arrays = arrays or parameter.list_grad()  # Which says why there are none.
    if ctx is list:
        return arrays
    chosen = parameter._held_on(ctx)  # type: ignore[arg-type]
    return next(array for array, beside in zip(arrays, held) if beside is chosen)


_PARAMETER: dict[str, Any] = {
    "_data": property(lambda self: list(self._arrays) or None, _share_arrays),
    "_grad": property(
        lambda self: self.list_grad() if self._arrays and self.grad_req != "null" else None, _follows_from_the_arrays
    ),
    "_ctx_list": property(
        lambda self: self.list_ctx() if self._arrays or self._deferred else None, _follows_from_the_arrays
    ),
    "_deferred_init": property(lambda self: self._deferred or (), _defer),
    "_check_and_get": _pick,
    # Libraries only copy these from one parameter to another.
    "_var": None,
    "_ctx_map": None,
    "_trainer": None,
}


def _clear_cached_op(block: HybridBlock) -> None:
    block._changed()


def _out_format(block: HybridBlock) -> Any:
    with SETUP, Scope(None, False):
        return _tracing.as_saved(_tracing.Trace(block, block._graphs.last_nesting).result_nesting)


def _nest_results(block: SymbolBlock, saved: Any) -> None:
    block._result_nesting = _tracing.from_saved(saved)


class _Derived:
    """An attribute that follows from mxcy's own. Unlike a property, it gives way to one that a subclass sets."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self.read = read

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else self.read(instance)


def _derived(**readers: Callable[[Any], Any]) -> dict[str, Any]:
    return {name: _Derived(read) for name, read in readers.items()}


def _setting(name: str) -> Callable[[Any], Any]:
    return lambda layer: getattr(layer._op, name)


_LEAKY = _derived(_alpha=lambda layer: layer._slope)
_FUSED = _derived(
    _hidden_size=_setting("state_size"),
    _num_layers=_setting("num_layers"),
    _mode=_setting("mode"),
    _dropout=_setting("p"),
    _dir=_setting("directions"),
)
# What is added to each class.
MEMBERS: dict[type, dict[str, Any]] = {
    Parameter: _PARAMETER,
    HybridBlock: {"_clear_cached_op": _clear_cached_op}
    | _derived(_in_format=lambda block: _tracing.as_saved(block._graphs.last_nesting), _out_format=_out_format),
    SymbolBlock: {"_out_format": property(lambda block: _tracing.as_saved(block._result_nesting), _nest_results)},
    DataLoader: _derived(_pin_memory=lambda loader: loader._pinned is not None),
    LSTMPCell: _derived(_projection_size=lambda cell: cell._widths[0]),
    **dict.fromkeys((nn.ELU, nn.LeakyReLU), _LEAKY),
    **dict.fromkeys((rnn.RNN, rnn.LSTM, rnn.GRU), _FUSED),
}


class PoolIterator:
    """Batches from a `multiprocessing.Pool`, in order. GluonCV subclasses it, and so fixes the attributes' names."""

    def __init__(
        self,
        worker_pool: Any,
        batchify_fn: Callable[..., Any],
        batch_sampler: Any,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        *,
        worker_fn: Callable[..., bytes],
        prefetch: int = 0,
        timeout: float = 120,
    ) -> None:
        self._worker_pool, self._worker_fn, self._batchify_fn = worker_pool, worker_fn, batchify_fn
        self._batch_sampler, self._iter = batch_sampler, iter(batch_sampler)
        self._pin_memory, self._pin_device_id, self._timeout = pin_memory, pin_device_id, timeout
        # The pending results, oldest first, by the number of the batch.
        self._data_buffer: dict[int, Any] = {}
        self._sent_idx = 0
        for _ in range(prefetch):
            self._push_next()

    def _push_next(self) -> None:
        indices: Iterable[int] | None = next(self._iter, None)
        if indices is not None:
            pending = self._worker_pool.apply_async(self._worker_fn, (indices, self._batchify_fn))
            self._data_buffer[self._sent_idx], self._sent_idx = pending, self._sent_idx + 1

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        self._push_next()
        if not self._data_buffer:
            raise StopIteration
        batch = pickle.loads(self._data_buffer.pop(min(self._data_buffer)).get(self._timeout))
        return _moved(batch, cpu_pinned(self._pin_device_id)) if self._pin_memory else batch
