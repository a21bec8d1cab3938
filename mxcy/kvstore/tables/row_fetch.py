"""Finding in a graph which rows it reads of its tables, and fetching those before it runs."""

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mxcy._core.array import from_numpy
from mxcy._tape import Scope
from mxcy.base import CSR, DENSE, ROW_SPARSE
from mxcy.context import cpu
from mxcy.dense import NDArray
from mxcy.dense.array import zeros_of
from mxcy.graph.gradient import derivative_of
from mxcy.graph.lower import is_pure
from mxcy.graph.node import Entry, Node, in_order
from mxcy.graph.recipe import Recipe
from mxcy.kvstore.tables.remote import Table, fetch_rows, whole_of
from mxcy.ops.binary import WithScalar
from mxcy.ops.elementwise import BlockGrad, Copy
from mxcy.ops.indexing import Pick
from mxcy.ops.matrix import Dot
from mxcy.ops.operator import Operator
from mxcy.ops.reduce import SquareSum
from mxcy.ops.slicing import Concat
from mxcy.ops.sparse import Retain
from mxcy.ops.unary import Unary

# Where ids come from, and whether that has to be a CSR matrix, of which they are the columns.
_Source = tuple[Entry, bool]


def looks_up(node: Node, position: int) -> bool:
    """Whether an input of `node` is a table of which it reads only the rows that its first input names."""
    return "input_dim" in node.op.fields and node.op.input_names(len(node.inputs))[position] == "weight"


def _through(op: Operator, unfetched: float) -> float | None:
    """Return what a row-wise function makes of the value in the rows that are not fetched. None is for any other.

    That includes one such as `log` or `sqrt` at zero, which would give those rows a gradient of NaN.
    """
    if isinstance(op, SquareSum):
        return unfetched * unfetched if op.axis in (1, (1,)) and not op.exclude else None
    if not isinstance(op, Unary | WithScalar | Copy | BlockGrad):
        return None
    with Scope(False, None):
        data = from_numpy(np.full(1, unfetched, np.float32), cpu())
        out, rule = op(data), derivative_of(op, (data._spec,), (True,))
        arrays = [zeros_of(out._spec) for _ in rule.needed_grads] + [(data, out)[at] for at in rule.kept]
        is_spared = all(grad.asscalar() == 0 for grad in rule.run(arrays, None, False))
    return float(out.asscalar()) if is_spared else None


def _sources(
    table: Entry, readers: Mapping[Entry, list[tuple[Node, int]]], heads: Collection[Entry], unfetched: float = 0.0
) -> Any:
    """Return where all the ids for `table` come from, or None if the graph may read any row of it."""
    if table in heads:
        return None
    found: list[_Source] = []
    for node, position in readers[table]:
        op = node.op
        if looks_up(node, position):
            found.append((node.inputs[0], False))
        elif isinstance(op, Retain) and position == 0:
            found.append((node.inputs[1], False))
        elif type(op) is Dot and position == 1 and not (op.transpose_a or op.transpose_b):
            found.append((node.inputs[0], True))
        else:
            value = _through(op, unfetched)
            if value is None or (further := _sources(node.outputs[0], readers, heads, value)) is None:
                return None
            found += further
    return found


def _can_run_first(entry: Entry, tables: Collection[Entry]) -> bool:
    """Whether computing `entry` needs no table, and gives the same values again."""
    return all(is_pure(node.op) if node.op else node.outputs[0] not in tables for node in in_order([entry]))


def _chosen_from(ids: Entry, tables: Collection[Entry]) -> list[Entry]:
    """Return `ids`, or where a table's values choose them, as they do hard negatives, all the candidates."""
    op, inputs = ids.node.op, ids.node.inputs
    if not isinstance(op, Concat | Pick) or _can_run_first(ids, tables):
        return [ids]
    return [each for part in (inputs if isinstance(op, Concat) else inputs[:1]) for each in _chosen_from(part, tables)]


class RowFetcher:
    """Fetches the rows that a run of a graph reads of the tables in `names`, which are some or all of `tables`."""

    def __init__(
        self, heads: Sequence[Entry], variables: Sequence[Entry], tables: Collection[str], names: Collection[str]
    ) -> None:
        readers = defaultdict(list)
        for node in in_order(heads):
            for position, entry in enumerate(node.inputs):
                readers[entry].append((node, position))
        places = {entry: at for at, entry in enumerate(variables) if entry.node.name in tables}
        computed: dict[Entry, int] = {}
        # For each table: its place, its name, and the positions of its ids among those that are computed.
        self._tables: list[tuple[int, str, list[tuple[int, bool]] | None]] = []
        for entry, at in ((entry, at) for entry, at in places.items() if entry.node.name in names):
            sources = _sources(entry, readers, heads)
            sources = sources and [(x, is_csr) for ids, is_csr in sources for x in _chosen_from(ids, places)]
            if sources and all(_can_run_first(source, places) for source, _ in sources):
                sources = [(computed.setdefault(x, len(computed)), is_csr) for x, is_csr in dict.fromkeys(sources)]
            else:
                sources = None
            self._tables.append((at, entry.node.name, sources))
        self._recipe = Recipe(variables, list(computed))

    def _ids(self, arrays: Sequence[Any]) -> Iterator[tuple[int, str, list[NDArray] | None]]:
        """Yield each table's place and name, and the arrays with its ids if the graph tells them."""
        with Scope(False, None):
            computed = self._recipe.run(arrays)
        for at, name, sources in self._tables:
            is_told = sources and all((computed[each]._spec.stype == CSR) == is_csr for each, is_csr in sources)
            yield at, name, [computed[each] for each, _ in sources] if sources and is_told else None

    def foreseen(self, arrays: Sequence[Any], tables: Mapping[str, Table]) -> dict[str, NDArray]:
        """Return the rows of those tables for which the graph tells them."""
        wanted = {name: (tables[name], arrays[at]._spec, ids) for at, name, ids in self._ids(arrays) if ids}
        return dict(zip(wanted, fetch_rows(list(wanted.values()))))

    def fill(
        self,
        arrays: list[Any],
        tables: Mapping[str, Table],
        named: Mapping[str, Any],
        dense: Collection[str] = (),
        at_hand: Mapping[str, NDArray] | None = None,
    ) -> None:
        """Replace the tables' stand-ins in `arrays`, and hand their gradients on to those.

        Rows that are `at_hand` serve if they suffice. Where the graph does not tell the rows, they are those that are
        `named`, or else all: as a dense array for a table in `dense`.
        """
        wanted = {}
        found: dict[int, Any] = {}
        for at, name, told in self._ids(arrays):
            spec, ids = arrays[at]._spec, told or named.get(name)
            if ids is None:
                warn_of_whole(name)
                found[at] = whole_of(tables[name], spec.replace(stype=DENSE if name in dense else None))
            elif at_hand and name in at_hand and at_hand[name]._spec is spec and _has_all(at_hand[name], ids):
                found[at] = at_hand[name].detach()
            else:
                wanted[at] = tables[name], spec if spec.stype == ROW_SPARSE else spec.replace(stype=ROW_SPARSE), ids
        found.update(zip(wanted, fetch_rows(list(wanted.values()))))
        for at, rows in found.items():
            if at not in wanted or arrays[at]._spec is rows._spec:
                rows._source, arrays[at] = arrays[at]._source, rows
            elif len(rows.indices):
                # The graph was bound to a dense array. It reads no other rows, so those may be out of date.
                with Scope(False, None):
                    arrays[at][rows.indices] = rows.data


def _has_all(rows: Any, ids: Sequence[Any]) -> bool:
    stored = rows.indices.asnumpy()
    return all(np.isin((each.indices if each.stype == CSR else each).asnumpy(), stored).all() for each in ids)


def warn_of_whole(name: str) -> None:
    warnings.warn(
        f"All of the table {name!r} is fetched for each batch, because the rows that are read cannot be told "
        "beforehand. Look them up with an Embedding or a product with a CSR batch, or name them with row_sparse_data "
        "or sparse_row_id_fn.",
        stacklevel=3,
    )
