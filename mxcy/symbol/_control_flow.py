"""Loops and choices on symbols. Each function is called once, and what it builds is cut out as a subgraph."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from mxcy.attribute import AttrScope
from mxcy.graph.control_flow import Cond, ForEach, Subgraph, WhileLoop
from mxcy.graph.naming import name_of
from mxcy.graph.node import Entry, Node, in_order, transform, variable
from mxcy.ndarray._control_flow import as_arguments, leaves_of, nested_like
from mxcy.ops.elementwise import Copy
from mxcy.ops.operator import Operator
from mxcy.symbol.symbol import Symbol

_MARK = "__subgraph_name__"
_serials = itertools.count()


def _unpacked(nested: Any) -> Any:
    """Return nested lists in which a symbol with several outputs has become a list of them."""
    is_group = isinstance(nested, list | tuple) or (isinstance(nested, Symbol) and len(nested) > 1)
    return [_unpacked(each) for each in nested] if is_group else nested


def _entries(nested: Any, what: str) -> list[Entry]:
    return [symbol._heads[0] for symbol in leaves_of(nested, Symbol, what)]


class _Traced:
    """What `function` builds from stand-ins for `arguments`, which are nested lists of symbols.

    `sources` holds, for each variable of `graph`, the position of an argument or an entry of the outer graph.
    """

    def __init__(self, name: str, function: Callable[..., Any], *arguments: Any) -> None:
        given = _entries(arguments, "The data and the states")
        stand_ins = [variable(name=f"{name_of(entry)}-{at}") for at, entry in enumerate(given)]
        mark = f"{name}{next(_serials)}"
        with AttrScope(**{_MARK: mark}):
            self.result = _unpacked(function(*nested_like(arguments, (Symbol((entry,)) for entry in stand_ins))))
        heads = _entries(self.result, "The results")
        if not heads:
            raise ValueError(f"The function of {name} must return at least one symbol.")

        inner = {entry.node for entry in stand_ins}
        for node in in_order(heads):
            if node.op and (node.attrs.get(_MARK) == mark or any(entry.node in inner for entry in node.inputs)):
                inner.add(node)
        read = [*heads, *(entry for node in inner for entry in node.inputs)]
        images = {entry: variable(name=name_of(entry)) for entry in read if entry.node not in inner}

        def copy(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
            return (Node(node.op, inputs, node.name, node.attrs) if node.op else node).outputs

        heads = transform(heads, copy, images)
        # In MXNet, each result of a subgraph has to be an operator's output of its own.
        for at, head in enumerate(heads):
            if head.node.op is None or head in heads[:at]:
                heads[at] = Node(Copy(), (head,), f"{mark}_copy{at}").outputs[0]
        self.graph = Subgraph(heads)
        origins: dict[Entry, int | Entry] = {image: entry for entry, image in images.items()}
        origins |= {entry: at for at, entry in enumerate(stand_ins)}
        self.sources = [origins[entry] for entry in self.graph.variables]

    def positions(self, count: int) -> list[int]:
        """Return where the first `count` arguments are among the graph's variables."""
        if unused := [at for at in range(count) if at not in self.sources]:
            raise ValueError(f"The body of a loop must use all of its data and states, and ignores number {unused[0]}.")
        return [self.sources.index(at) for at in range(count)]

    def outputs_and_states(self, states: Any) -> tuple[Any, int]:
        """Return a loop's outputs, and their number."""
        outputs, following = self.result
        taken, returned = (len(_entries(each, "The states")) for each in (states, following))
        if taken != returned:
            raise ValueError(f"The body of the loop takes {taken} states, and returns {returned}.")
        return outputs, len(self.graph._heads) - taken


def _wire(arguments: list[Entry], *parts: _Traced) -> tuple[list[Entry], list[tuple[int, ...]]]:
    """Return the operator's inputs in the order of their first use, and where each subgraph finds its variables."""
    places = {source: at for at, source in enumerate(dict.fromkeys(each for part in parts for each in part.sources))}
    inputs = [arguments[source] if isinstance(source, int) else source for source in places]
    return inputs, [tuple(places[source] for source in part.sources) for part in parts]


def _applied(
    op: type[Operator], parts: Sequence[_Traced], inputs: Sequence[Entry], pattern: Any, **attributes: Any
) -> Any:
    graphs = tuple(part.graph for part in parts)
    made = op(len(graphs) + len(inputs), len(graphs[-1]._heads), graphs, **attributes)
    return nested_like(pattern, iter(Symbol._create(made, [Symbol((entry,)) for entry in inputs])))


def foreach(body: Callable[[Any, Any], Any], data: Any, init_states: Any, name: str = "foreach") -> tuple[Any, Any]:
    """Run `body(item, states)` for each item along the first axis of `data`. It returns (outputs, new states).

    Return the outputs, stacked along a new first axis, and the last states. Data, states and outputs are each a symbol
    or nested lists of symbols. The body must use all data and states, and may use other symbols too.
    """
    data, states = _unpacked(data), _unpacked(init_states)
    traced = _Traced(name, body, data, states)
    outputs, stacked = traced.outputs_and_states(states)
    given, count = _entries((data, states), "data"), len(_entries(data, "data"))
    positions = traced.positions(len(given))
    others = {at: source for at, source in enumerate(traced.sources) if isinstance(source, Entry)}
    places = {"in_data_locs": positions[:count], "in_state_locs": positions[count:], "remain_locs": tuple(others)}
    pattern = (outputs, traced.result[1])
    return tuple(_applied(ForEach, [traced], [*given, *others.values()], pattern, num_out_data=stacked, **places))


def while_loop(
    cond: Callable[..., Symbol],
    func: Callable[..., Any],
    loop_vars: Any,
    max_iterations: int | None = None,
    name: str = "while_loop",
) -> tuple[Any, Any]:
    """Run `func(*loop_vars)` while `cond(*loop_vars)` is true. It returns (outputs, new loop variables).

    Return the outputs, stacked along a first axis of the length `max_iterations` with zeros after the last turn, and
    the last loop variables. `func` must use all of these, and keep their shapes.
    """
    states = _unpacked(loop_vars)
    given = _entries(states, "loop_vars")
    if max_iterations is None or not given:
        raise ValueError("while_loop needs max_iterations, and at least one loop variable.")
    test, body = _Traced(f"{name}_cond", cond, *as_arguments(states)), _Traced(name, func, *as_arguments(states))
    outputs, stacked = body.outputs_and_states(states)
    inputs, places = _wire(given, test, body)
    attributes: dict[str, Any] = dict(zip(("cond_input_locs", "func_input_locs"), places))
    attributes |= {"func_var_locs": body.positions(len(given)), "max_iterations": max_iterations}
    return tuple(_applied(WhileLoop, [test, body], inputs, (outputs, states), num_out_data=stacked, **attributes))


def cond(pred: Symbol, then_func: Callable[[], Any], else_func: Callable[[], Any], name: str = "cond") -> Any:
    """Run only `then_func()` if the one value of `pred` is not zero, and else only `else_func()`.

    Both return symbols that agree in number, shapes and data types.
    """
    functions = {"pred": lambda: pred, "then": then_func, "else": else_func}
    parts = [_Traced(f"{name}_{role}", function) for role, function in functions.items()]
    inputs, places = _wire([], *parts)
    attributes = dict(zip(("cond_input_locs", "then_input_locs", "else_input_locs"), places))
    return _applied(Cond, parts, inputs, parts[1].result, **attributes)
