"""Running blocks whose tables are sharded over the ranks of a job: each call first fetches the rows that it reads."""

from collections.abc import Callable, Sequence
from typing import Any

from mxcy.base import DENSE
from mxcy.gluon._tracing import Trace
from mxcy.graph.node import in_order
from mxcy.kvstore.supply import RowSupply
from mxcy.ndarray import NDArray

Filler = Callable[[Sequence[NDArray]], list[NDArray]]


def row_filler(trace: Trace, names: Sequence[str]) -> Filler:
    """Return a function of a trace's inputs and parameters that puts rows in the place of the tables in `names`."""
    heads, parameters = trace.symbol._heads, [trace.parameters[name] for name in names]
    variables = {node.name: node.outputs[0] for node in in_order(heads) if node.op is None}
    order = [*trace.input_names, *trace.parameters]
    places = [at for at, name in enumerate(order) if name in variables]
    tables = {name: each._table for name, each in trace.parameters.items() if each._table is not None}
    supply = RowSupply(heads, [variables[order[at]] for at in places], tables, names)
    dense = {each.name for each in parameters if each._stype == DENSE}

    def fill(arrays: Sequence[NDArray]) -> list[NDArray]:
        used, filled = [arrays[at] for at in places], list(arrays)
        supply.fill(used, tables, {}, dense)
        for at, array in zip(places, used):
            filled[at] = array
        return filled

    return fill


def with_rows(trace: Trace, run: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Make what `Trace.caller` returned fetch the rows of all tables in one exchange."""
    names = [name for name, parameter in trace.parameters.items() if parameter._table is not None]
    if not names:
        return run
    fill = row_filler(trace, names)
    return lambda arrays: run(fill(arrays))
