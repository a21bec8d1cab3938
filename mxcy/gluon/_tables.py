"""Running blocks whose tables are sharded over ranks, or on disk: each call first fetches the rows that it reads."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from mxcy._core.dispatch import is_training
from mxcy.base import DENSE, MXNetError
from mxcy.context import Context
from mxcy.gluon._changes import SETUP
from mxcy.gluon._tracing import Trace, flatten
from mxcy.gluon.parameter import Parameter
from mxcy.graph.node import in_order
from mxcy.kvstore.launcher import has_other_ranks
from mxcy.kvstore.tables.row_fetch import RowFetcher
from mxcy.ndarray import NDArray

IN_JOB = has_other_ranks()
# The rows that the outermost block of an eager call has fetched for all below it, by the name of the table.
ahead: ContextVar[dict[str, NDArray] | None] = ContextVar("rows fetched ahead", default=None)


class _Filler:
    """Fetches what a trace reads of some tables. Its methods take the trace's inputs, and then its parameters."""

    def __init__(self, trace: Trace, served: Collection[Parameter]) -> None:
        heads, self.parameters = trace.symbol._heads, list(trace.parameters.values())
        variables = {node.name: node.outputs[0] for node in in_order(heads) if node.op is None}
        order = [*trace.input_names, *trace.parameters]
        self._places = [at for at, name in enumerate(order) if name in variables]
        self._tables = {each.name: each._table for each in self.parameters if each._table is not None}
        self._dense = {each.name for each in served if each._stype == DENSE}
        used = [variables[order[at]] for at in self._places]
        self._fetcher = RowFetcher(heads, used, self._tables, {each.name for each in served})

    def filled(self, arrays: Sequence[NDArray]) -> list[NDArray]:
        used, filled = [arrays[at] for at in self._places], list(arrays)
        self._fetcher.fill(used, self._tables, {}, self._dense, ahead.get())
        for at, array in zip(self._places, used):
            filled[at] = array
        return filled

    def foreseen(self, arrays: Sequence[NDArray]) -> dict[str, NDArray]:
        return self._fetcher.foreseen([arrays[at] for at in self._places], self._tables)

    def values_on(self, ctx: Context) -> list[NDArray]:
        return [each._held_on(ctx if len(each._arrays) > 1 else None) for each in self.parameters]


def with_rows(trace: Trace, run: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Make what `Trace.caller` returned fetch the rows of all tables in one exchange."""
    if not (tables := [parameter for parameter in trace.parameters.values() if parameter._table is not None]):
        return run
    filled = _Filler(trace, tables).filled
    return lambda arrays: run(filled(arrays))


def _eager_filler(block: Any, args: tuple[Any, ...], arrays: list[Any], is_outermost: bool) -> _Filler | None:
    """Trace a block that is not hybridized, and put its inputs into `arrays`. Some only work on arrays: None."""
    fillers = block._graphs.fillers
    try:
        key = is_outermost, is_training(), flatten(args, arrays)
    except ValueError:
        return None
    with SETUP:
        if key not in fillers:
            blocks = [each for _, each in block._walk()]
            parameters = [parameter for each in blocks for parameter in each._own_parameters()]
            tables = [each for each in (parameters if is_outermost else block._reg_params.values()) if each._table]
            filler = None
            # The program's hooks would be surprised by symbols.
            if tables and not any(each._forward_hooks or each._forward_pre_hooks for each in blocks[1:]):
                with contextlib.suppress(AttributeError, TypeError, ValueError, MXNetError):
                    traced = _Filler(Trace(block, key[2]), tables)
                    block._finish_deferred(traced.parameters, args)
                    filler = traced
            fillers[key] = filler
            for source in (*blocks, *parameters):
                source._watchers.add(block._graphs)
        return fillers[key]


@contextlib.contextmanager
def fetched_ahead(block: Any, args: tuple[Any, ...]) -> Iterator[None]:
    """Fetch in one exchange what a trace foresees of an eager call. Each layer still checks that it has its rows."""
    arrays: list[Any] = []
    filler = _eager_filler(block, args, arrays, True)
    token = ahead.set(filler.foreseen([*arrays, *filler.values_on(args[0].context)]) if filler else {})
    try:
        yield
    finally:
        ahead.reset(token)


def own_rows(block: Any, first: NDArray, args: tuple[Any, ...]) -> dict[str, NDArray]:
    """Return, by attribute, the rows that an eager call reads of a block's own sharded tables."""
    arrays: list[Any] = []
    found = {}
    if filler := _eager_filler(block, args, arrays, False):
        found = dict(zip(filler.parameters, filler.filled([*arrays, *filler.values_on(first.context)])[len(arrays) :]))
    own = {name: each for name, each in block._reg_params.items() if each._table is not None}
    return {
        name: found[each] if each in found else each.data(first.context).as_nd_ndarray() for name, each in own.items()
    }
