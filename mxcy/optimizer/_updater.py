"""An optimizer together with the states of its weights, and the format in which those are saved."""

import copy
import json
from collections.abc import Callable, Iterable
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np

from mxcy import lr_scheduler
from mxcy import ndarray as nd
from mxcy._core.array import Spec
from mxcy.base import DENSE, MXNetError
from mxcy.context import Context
from mxcy.ndarray import NDArray
from mxcy.ndarray.serialization import InPieces, to_bytes
from mxcy.optimizer._base import Optimizer, is_built_in, rebuilt
from mxcy.optimizer._built_in import BuiltInOptimizer
from mxcy.optimizer._rows import carried_over, renew

# Saved states are an `nd.save` file. Its first array is JSON text, which refers to the others by their positions.
_FORMAT = "mxcy optimizer states"
_VERSION = 1
_UNSAVED = ("param_dict", "lr_scheduler", "_index_update_count")
_DAMAGE = (MXNetError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


class Updater:
    """Calls an optimizer, and makes each weight's state when it is first needed."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self.states: dict[Any, Any] = {}
        # Its own, since the updaters of several contexts share one optimizer, and together take one step.
        self._counts: dict[Any, int] = {}
        self._ready: set[Any] = set()
        # For the weights of growing tables: the spec that the state was last fitted to, or None.
        self._growing: dict[Any, Spec | None] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_growing": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._follow(self.states)

    def __call__(self, index: Any, grad: Any, weight: Any) -> None:
        """Update `weight` in place. All three arguments may be lists."""
        if isinstance(weight, NDArray):
            index, grad, weight = [index], [grad], [weight]
        optimizer, states = self.optimizer, self.states
        if not self._ready.issuperset(index):
            for each, array in zip(index, weight):
                if each in states:
                    states[each] = self.sync_state_context(states[each], array.context)
                else:
                    states[each] = optimizer.create_state_multi_precision(each, array)
                self._ready.add(each)
            self._follow(index)
        if self._growing:
            for each, array in zip(index, weight):
                if each in self._growing:
                    self._fit(each, array)
        optimizer._index_update_count = self._counts
        if is_built_in(optimizer.update_multi_precision, BuiltInOptimizer):
            optimizer.update_multi_precision(index, weight, grad, [states[each] for each in index])
            return
        for each, one_weight, one_grad in zip(index, weight, grad):
            optimizer.update_multi_precision(each, one_weight, one_grad, states[each])

    def _follow(self, indices: Iterable[Any]) -> None:
        """Ask the growing tables among these weights to report the rows that start afresh."""
        for index in indices:
            keepers = getattr(self.optimizer.param_dict.get(index), "_row_keepers", None)
            if keepers is not None:
                keepers.add(self)
                self._growing.setdefault(index)

    def _fit(self, index: Any, weight: NDArray) -> None:
        if self._growing[index] is not weight._spec:
            fresh = self.optimizer.create_state_multi_precision(index, weight)
            self.states[index] = carried_over(self.states[index], fresh, len(weight))
            self._growing[index] = weight._spec

    def _renew_rows(self, parameter: Any, rows: np.ndarray, values: NDArray) -> None:
        copies = [copy.as_nd_ndarray() for copy in parameter.list_data()]
        for index, spec in self._growing.items():
            if self.optimizer.param_dict.get(index) is parameter:
                weight = next((copy for copy in copies if spec and copy.context == spec.ctx), copies[0])
                self._fit(index, weight)
                renew(self.states[index], self.optimizer.create_state_multi_precision(index, values), rows, len(weight))

    def sync_state_context(self, state: Any, context: Context) -> Any:
        """Return a state with its arrays on `context`."""
        if isinstance(state, dict):
            return {key: self.sync_state_context(part, context) for key, part in state.items()}
        if isinstance(state, list | tuple):
            return rebuilt(state, (self.sync_state_context(part, context) for part in state))
        return state.as_in_context(context) if isinstance(state, NDArray) else state

    def get_states(self, dump_optimizer: bool = False) -> bytes:
        """Return the states and update counts. `dump_optimizer` adds the optimizer's and scheduler's settings."""
        return to_bytes(self._to_arrays(dump_optimizer))

    def _to_arrays(self, dump_optimizer: bool) -> list[Any]:
        arrays: list[Any] = []
        contents = {"states": self.states, "counts": self._counts, "num_update": self.optimizer.num_update}
        if dump_optimizer:
            contents["optimizer"] = _settings(self.optimizer)
            contents["scheduler"] = self.optimizer.lr_scheduler and _settings(self.optimizer.lr_scheduler)
        text = json.dumps({"format": _FORMAT, "version": _VERSION, "contents": _encode(contents, arrays)})
        return [nd.array(np.frombuffer(text.encode(), np.uint8), dtype=np.uint8), *arrays]

    def set_states(self, states: bytes | bytearray | memoryview) -> None:
        """Take over what `get_states` returned. After an error, nothing has changed."""
        self._restore(lambda: nd.load_frombuffer(states))

    def _restore(self, load: Callable[[], Any], select: Callable[[Any], Any] = lambda contents: contents) -> None:
        """Take over the arrays that `load` returns. `select` may change what they hold, as a rank does."""
        try:
            first, *arrays = load()
            if (first.stype, first.dtype) != (DENSE, np.uint8):
                raise ValueError("their first array is no text")
            header = json.loads(first.asnumpy().tobytes())
            if (header["format"], header["version"]) != (_FORMAT, _VERSION):
                raise ValueError(f"they have the format {header['format']!r}, version {header['version']}")
            contents = select(_decode(header["contents"], arrays))
            loaded, counts, num_update = contents["states"], contents["counts"], contents["num_update"]
            if not isinstance(loaded, dict) or not all(map(_is_count, (num_update, *counts.values()))):
                raise ValueError("their layout or their counts of updates are damaged")
            changes = self._changes(contents) if "optimizer" in contents else [(self.optimizer, {})]
        except _DAMAGE as error:
            raise MXNetError(
                f"These are not optimizer states that this mxcy can read ({error}). MXNet's own are pickles, which "
                "are never loaded."
            ) from None
        if "optimizer" in contents and contents["scheduler"] and changes[0][1]["lr_scheduler"] is None:
            raise MXNetError(f"The states were saved with a {contents['scheduler'][0]}. Give the optimizer one first.")
        for owner, settings in changes:
            vars(owner).update(settings)
        self.optimizer = changes[0][0]
        self.states, self._counts, self.optimizer.num_update = loaded, counts, num_update
        self._ready.clear()
        self._growing.clear()
        self._follow(loaded)

    def _changes(self, contents: dict[str, Any]) -> list[tuple[Any, dict[str, Any]]]:
        """Return the optimizer to go on with, and then its scheduler, each with the saved settings for it."""
        optimizer, scheduler, (name, settings) = self.optimizer, self.optimizer.lr_scheduler, contents["optimizer"]
        if type(optimizer).__name__ != name:
            optimizer = Optimizer.create_optimizer(name, param_dict=optimizer.param_dict)
        _check_settings(optimizer, settings)
        name, schedule = contents["scheduler"] or ("", {})
        if type(scheduler).__name__ != name:
            scheduler = object.__new__(getattr(lr_scheduler, name)) if name in lr_scheduler.__all__ else None
        changes = [(optimizer, settings | {"lr_scheduler": scheduler})]
        if not hasattr(scheduler, "__dict__"):
            return changes
        _check_settings(scheduler, schedule)
        if type(scheduler).__module__ == lr_scheduler.__name__:
            # These keep no state, so a trial shows whether the settings are whole.
            vars(trial := copy.copy(scheduler)).update(schedule)
            float(trial(0) + trial(contents["num_update"] + 1))
        return [*changes, (scheduler, schedule)]


def _is_count(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) < 2**63


def _check_settings(owner: object, settings: dict[str, Any]) -> None:
    """A file may not hide a method or replace the parameters. In our own classes, a number also stays one."""
    is_ours = type(owner).__module__.startswith("mxcy.")
    for name, value in settings.items():
        present = vars(owner).get(name)
        differs = any(
            isinstance(present, kind) != isinstance(value, kind) for kind in ((Real, NDArray, NoneType), dict)
        )
        is_misfit = is_ours and present is not None and differs
        if callable(getattr(type(owner), name, None)) or name in _UNSAVED or is_misfit:
            raise ValueError(f"the setting {name!r:.40} of {type(owner).__name__} cannot be {value!r:.40}")


def _settings(owner: object) -> tuple[str, dict[str, Any]]:
    """Return the name of an object's class, and those of its attributes that are plain data."""
    kept = {}
    for name, value in getattr(owner, "__dict__", {}).items():
        try:
            _encode(value, [])
        except TypeError:
            continue
        if name not in _UNSAVED:
            kept[name] = value
    return type(owner).__name__, kept


def _encode(value: Any, arrays: list[Any]) -> Any:
    """JSON has no arrays, no tuples, and only text as keys, so each of those is tagged."""
    if isinstance(value, NDArray | InPieces):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, dict):
        return {"dict": [_encode(list(item), arrays) for item in value.items()]}
    if isinstance(value, list | tuple):
        parts = [_encode(part, arrays) for part in value]
        return parts if isinstance(value, list) else {"tuple": parts}
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    raise TypeError(f"An optimizer's state can hold NDArrays, numbers and text, but no {type(value).__name__}.")


def _decode(value: Any, arrays: list[NDArray]) -> Any:
    if isinstance(value, list):
        return [_decode(part, arrays) for part in value]
    if not isinstance(value, dict):
        return value
    ((tag, body),) = value.items()
    return arrays[body] if tag == "array" else {"dict": dict, "tuple": tuple}[tag](_decode(body, arrays))


def get_updater(optimizer: Optimizer) -> Updater:
    """Return an `Updater` for `optimizer`."""
    return Updater(optimizer)
