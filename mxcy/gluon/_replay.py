"""Hybridized blocks on `mx.np` arrays: the first call with each kind of input is logged, and later ones replay it."""

import collections
import random
from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from mxcy import ndarray as nd
from mxcy._core import logbook
from mxcy._core.dispatch import invoke, is_recording, is_training
from mxcy._tape import Scope, is_tracked
from mxcy.context import Context
from mxcy.gluon._changes import SETUP
from mxcy.gluon._log import Log
from mxcy.graph.node import Entry, in_order
from mxcy.ndarray import NDArray
from mxcy.numpy._handles import adopt, specs_of
from mxcy.ops.elementwise import Copy
from mxcy.symbol import Symbol

# Logging and compiling take as long as many calls. After the first few kinds of input, a kind has to come twice.
_LOGGED_AT_ONCE = 4
_MOST_REPLAYS = 64
# The first call may do things once, such as filling a cache, so a block gets a second chance.
_MOST_REFUSALS = 2
_MOST_SIGHTINGS = 1024
Replay = Callable[[Sequence[NDArray]], Any]
_CONTAINERS = (list, tuple, collections.deque)
_PLAIN = (type(None), Real, str, Context)


class _NotPlain(Exception):
    pass


def outline_of(value: Any, arrays: list[NDArray]) -> tuple[Any, ...]:
    """Append the arrays in `value` to `arrays`, and describe all else of it in a form that can be hashed."""
    kind = type(value)
    if isinstance(value, NDArray):
        arrays.append(value)
        return NDArray, value._is_numpy, value._spec, is_tracked(value)
    if kind is tuple or kind is list:
        return kind, *[outline_of(each, arrays) for each in value]
    if kind is dict:
        return kind, *[(key, outline_of(each, arrays)) for key, each in value.items()]
    if not isinstance(value, _PLAIN):
        raise _NotPlain(f"it takes or returns a {kind.__name__}")
    return None, kind, value


def filled_in(outline: tuple[Any, ...], arrays: Iterator[NDArray]) -> Any:
    """Undo `outline_of`, with new arrays that nobody else holds."""
    kind, *parts = outline
    if kind is NDArray:
        return adopt(next(arrays)) if parts[0] else next(arrays)
    if kind is dict:
        return {key: filled_in(part, arrays) for key, part in parts}
    return parts[1] if kind is None else kind([filled_in(part, arrays) for part in parts])


class Logged(NamedTuple):
    """A call's `result`, and unless the log has a `refusal`, the `outline` of that and the entries of its arrays."""

    result: Any
    log: Log
    outline: tuple[Any, ...]
    heads: list[Entry]


def _host_generators() -> tuple[Any, ...]:
    state: Any = np.random.get_state(legacy=False)
    return random.getstate(), {key: np.asarray(each).tobytes() for key, each in state["state"].items()}


def _keeps_results(value: Any, log: Log, depth: int = 4) -> bool:
    """Whether the call has left one of its arrays in `value`, or in the lists and dicts in it."""
    if isinstance(value, NDArray):
        return log.has_made(value)
    members = value.values() if isinstance(value, dict) else value if isinstance(value, _CONTAINERS) else ()
    return depth > 0 and any(_keeps_results(each, log, depth - 1) for each in members)


def logged_call(
    block: Any, function: Callable[..., Any], outline: tuple[Any, ...], arrays: Sequence[NDArray]
) -> Logged:
    # On copies, so that an input is never taken for another one, or for an array that the block holds.
    copies = [invoke(Copy(), (array,)) for array in arrays]
    versions = [copy._version for copy in copies]
    log, outputs = Log(copies, arrays[0].context), []  # type: ignore[var-annotated]
    generators = _host_generators()
    with logbook.kept_in(log):
        result = function(*filled_in(outline, iter(copies)))
    if _host_generators() != generators:
        log.spoil("it draws from Python's or NumPy's generator")
    if any(_keeps_results(vars(each), log) for _, each in block._walk()):
        log.spoil("it keeps an array in a block")
    for array, copy, version in zip(arrays, copies, versions):
        if copy._version != version:
            with Scope(False, None):
                array._assign(copy)
    try:
        outline = outline_of(result, outputs)
    except _NotPlain as reason:
        log.spoil(str(reason))
    if not outputs:
        log.spoil("it returns no array")
    return Logged(result, log, outline, log.entries_of(outputs))


def _compiled(logged: Logged, flags: dict[str, Any]) -> Replay:
    log, outline = logged.log, logged.outline
    op, captured = nd.CachedOp(Symbol(logged.heads), flags), list(log.captured.values())
    places = {entry: place for place, entry in enumerate([*log.inputs, *log.captured])}
    order = [places[node.outputs[0]] for node in in_order(logged.heads) if node.op is None]
    ctx, is_one = None if order else log.ctx, outline[:2] == (NDArray, True)

    def replay(arrays: Sequence[NDArray]) -> Any:
        given = [*arrays, *captured]
        if ctx is None:
            outputs = op(*[given[place] for place in order])
        else:
            with ctx:
                outputs = op()
        return adopt(outputs) if is_one else filled_in(outline, iter(outputs if type(outputs) is list else (outputs,)))

    return replay


class Replays:
    """A block's compiled calls. They are dropped when a block or parameter that they used changes."""

    def __init__(self) -> None:
        self._by_kind: dict[tuple[Any, ...], Replay] = {}
        # The latest kind, if its arguments are all arrays. Its key is quicker to make.
        self._latest: tuple[Any, Replay | None] = None, None
        self._sightings: set[tuple[Any, ...]] = set()
        # By `is_training` and `is_recording`, how often in a row the block has done what no graph can.
        self._refusals: collections.Counter[tuple[bool, bool]] = collections.Counter()
        # The outline and the arrays of a call of the latest kind, for `export`.
        self.example: tuple[tuple[Any, ...], list[NDArray]] | None = None

    def ready_for(self, args: tuple[Any, ...]) -> Replay | None:
        """Return the replay for `args` if they are like those of the latest call."""
        key, replay = self._latest
        return replay if key == (is_training(), is_recording(), specs_of(args)) else None

    def call(self, block: Any, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        """Return `function(*args)`, which is what `block` computes."""
        arrays: list[NDArray] = []
        try:
            outline = outline_of(args, arrays)
        except _NotPlain:
            return function(*args)
        self.example = outline, [array._view(array._spec) for array in arrays]
        mode = is_training(), is_recording()
        kind, specs = (mode, outline), specs_of(args)
        with SETUP:
            replay = self._by_kind.get(kind)
            self._latest = (*mode, specs), replay if specs else None
        if replay:
            return replay(arrays)
        if self._refusals[mode] >= _MOST_REFUSALS or not self._is_worth_it(block, kind):
            return function(*args)
        logged = logged_call(block, function, outline, arrays)
        with SETUP:
            if logged.log.refusal:
                self._refusals[mode] += 1
            else:
                self._refusals[mode] = 0
                self._keep(kind, _compiled(logged, block._flags), [block, *logged.log.sources])
        return logged.result

    def _is_worth_it(self, block: Any, kind: tuple[Any, ...]) -> bool:
        if len(self._by_kind) < _LOGGED_AT_ONCE or block._flags.get("static_shape") or kind in self._sightings:
            return True
        if len(self._sightings) >= _MOST_SIGHTINGS:
            self._sightings.clear()
        self._sightings.add(kind)
        return False

    def _keep(self, kind: tuple[Any, ...], replay: Replay, used: list[Any]) -> None:
        if len(self._by_kind) >= _MOST_REPLAYS:
            self._sightings.discard(oldest := next(iter(self._by_kind)))
            del self._by_kind[oldest]
        self._by_kind[kind] = replay
        blocks = [each for _, each in used[0]._walk()]
        for source in (*used, *blocks, *(parameter for each in blocks for parameter in each._own_parameters())):
            source._watchers.add(self)

    def _forget(self) -> None:
        self._by_kind.clear()
        self._latest = None, None

    def __reduce__(self) -> tuple[Any, ...]:
        return Replays, ()
