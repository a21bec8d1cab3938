"""Running chosen operators in float16.

Each casts its inputs down and its results back up, so no other operator meets a type that it did not meet before.
"""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy import ndarray as nd
from mxcy import symbol
from mxcy._checkpoints import Params
from mxcy.base import MXNetError, as_list
from mxcy.gluon import HybridBlock, SymbolBlock
from mxcy.gluon._changes import SETUP
from mxcy.gluon._tracing import Trace, nest
from mxcy.gluon.parameter import Contexts
from mxcy.graph.naming import attrs_of, visible_outputs
from mxcy.graph.node import Entry, Node, in_order, transform
from mxcy.module import BucketingModule
from mxcy.ops.operator import OPERATORS, Operator
from mxcy.ops.precision import AmpCast, AmpMulticast
from mxcy.symbol import Symbol

__all__ = [
    "convert_bucketing_module",
    "convert_hybrid_block",
    "convert_model",
    "convert_symbol",
    "init",
    "list_lp16_ops",
]

Names = Collection[str] | None
# An operator's name, one of its attributes, and the values of that which keep it in float32.
Conditions = Sequence[tuple[str, str, Sequence[str]]] | None

_PRODUCTS = ("Convolution", "Deconvolution", "FullyConnected", "RNN")
_DOWN, _UP = AmpCast(dtype=np.float16), AmpMulticast(2)
# The choice of `init`, once it has been called.
_everywhere: list["_Choice"] = []


class _Choice(NamedTuple):
    classes: frozenset[type[Operator]]
    exceptions: Sequence[tuple[str, str, Sequence[str]]]

    def takes(self, cls: type[Operator], attributes: Mapping[str, Any]) -> bool:
        return cls in self.classes and not any(
            OPERATORS[name] is cls and str(attributes.get(key)) in values for name, key, values in self.exceptions
        )


def _choice(target_dtype: Any, chosen: Names, kept: Names, exceptions: Conditions) -> _Choice:
    defaults, exceptions = list_lp16_ops(target_dtype), exceptions or ()
    if unknown := {*(chosen or ()), *(kept or ()), *(each[0] for each in exceptions)} - OPERATORS.keys():
        raise ValueError(f"There is no operator {min(unknown)!r}.")
    if both := set(chosen or ()) & set(kept or ()):
        raise ValueError(f"{min(both)} cannot be both in float16 and in float32.")
    classes = {OPERATORS[name] for name in (defaults if chosen is None else chosen)}
    return _Choice(frozenset(classes - {OPERATORS[name] for name in kept or ()}), exceptions)


def list_lp16_ops(target_dtype: Any) -> list[str]:
    """Return the names of the operators that run in `target_dtype` by default."""
    if target_dtype not in ("float16", np.float16):
        raise ValueError(f"The only target_dtype is 'float16', not {target_dtype!r}.")
    return list(_PRODUCTS)


def _in_float16(node: Node, inputs: Sequence[Entry]) -> list[Entry]:
    def cast(op: Operator, name: str, *operands: Entry) -> Entry:
        return Node(op, operands, f"{node.name}_{name}", attrs_of(op, len(operands))).outputs[0]

    assert node.op
    # What an operator changes in place, it must get itself.
    states = {*node.op.mutated, *node.op.auxiliary}
    lengths = {at for at, role in enumerate(node.op.input_names(len(inputs))) if role == "sequence_length"}
    halves = [x if at in states | lengths else cast(_DOWN, f"amp_cast{at}", x) for at, x in enumerate(inputs)]
    low = Node(node.op, halves, node.name, node.attrs)
    shown = visible_outputs(low)
    # Widening beside the first input gives its type back, whichever that turns out to be.
    return [cast(_UP, f"amp_multicast{at}", x, inputs[0]) for at, x in enumerate(shown)] + [*low.outputs[len(shown) :]]


def _casting_symbols(function: Callable[..., Any], choice: _Choice) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        node = result._heads[0].node
        if not choice.takes(type(node.op), node.op.attributes):
            return result
        return Symbol(_in_float16(node, node.inputs)[: len(result)])

    return call


def _casting_arrays(function: Callable[..., Any], cls: type[Operator], choice: _Choice) -> Callable[..., Any]:
    def lowered(role: str, value: Any) -> Any:
        is_real = isinstance(value, nd.NDArray) and np.dtype(value.dtype).kind == "f"
        return value.astype(np.float16, copy=False) if is_real and role != "sequence_length" else value

    @functools.wraps(function)
    def call(*args: Any, out: Any = None, **kwargs: Any) -> Any:
        names = [cls.inputs[0]] * len(args) if cls.variadic else [*cls.inputs, *cls.fields]
        given = {name: field.default for name, field in cls.fields.items()} | dict(zip(names, args)) | kwargs
        if out is not None or not choice.takes(cls, given):
            return function(*args, out=out, **kwargs)
        dtype = given[cls.inputs[0]].dtype
        result = function(*map(lowered, names, args), **{key: lowered(key, value) for key, value in kwargs.items()})
        raised = [x.astype(dtype, copy=False) if x.dtype == np.float16 else x for x in as_list(result)]
        return raised if isinstance(result, list) else raised[0]

    return call


def is_on() -> bool:
    return bool(_everywhere)


def init(
    target_dtype: Any = "float16",
    target_precision_ops: Names = None,
    conditional_fp32_ops: Conditions = None,
    fp32_ops: Names = None,
) -> None:
    """From now on, have the functions of `nd` and `sym` for `list_lp16_ops` compute in float16.

    `target_precision_ops` names more operators. Those in `fp32_ops` stay as they are, and so does one that meets an
    item (operator, attribute, values) of `conditional_fp32_ops`. Weights and results keep their types. Call it before
    a network is built. Calling it again does nothing.
    """
    chosen = {*list_lp16_ops(target_dtype)} - {*(fp32_ops or ())} | {*(target_precision_ops or ())}
    choice = _choice(target_dtype, chosen, fp32_ops, conditional_fp32_ops)
    if stateful := [cls.name for cls in choice.classes if cls.mutated is not Operator.mutated]:
        raise ValueError(f"{min(stateful)} changes arrays in place, so it cannot work on float16 copies of them.")
    if is_on():
        return
    _everywhere.append(choice)
    for full_name, cls in OPERATORS.items():
        if cls in choice.classes:
            spaces = [("contrib", full_name.removeprefix("_contrib_"))] if full_name.startswith("_contrib_") else []
            for space, name in spaces or [("", full_name), ("op", full_name), ("_internal", full_name)]:
                arrays, symbols = (vars(getattr(each, space, each)) for each in (nd, symbol))
                if name in arrays and name in symbols:
                    arrays[name] = _casting_arrays(arrays[name], cls, choice)
                    symbols[name] = _casting_symbols(symbols[name], choice)


def convert_symbol(
    sym: Symbol,
    target_dtype: Any = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Conditions = None,
    excluded_sym_names: Names = None,
    data_names: Names = None,
    cast_optional_params: bool = False,
) -> Symbol:
    """Return a symbol in which `target_dtype_ops`, by default `list_lp16_ops`, compute in float16.

    `fp32_ops` and `conditional_fp32_ops` are as for `init`, and the nodes in `excluded_sym_names` stay as they are.
    With `cast_optional_params`, a variable that only those operators read is declared as float16, unless it is their
    first input or among `data_names`. To save the result, pass `remove_amp_cast=False`.
    """
    choice = _choice(target_dtype, target_dtype_ops, fp32_ops, conditional_fp32_ops)

    def is_chosen(node: Node) -> bool:
        op = node.op
        return op is not None and node.name not in (excluded_sym_names or ()) and choice.takes(type(op), op.attributes)

    nodes = in_order(sym._heads)
    stay = {entry.node.name for entry in sym._heads} | set(data_names or ()) | set(sym.list_auxiliary_states())
    stay |= {entry.node.name for node in nodes for entry in node.inputs[: 1 if is_chosen(node) else None]}

    def convert(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
        if is_chosen(node):
            return _in_float16(node, inputs)
        is_halved = node.op is None and cast_optional_params and node.name not in stay
        declared = symbol.var(node.name, dtype=np.float16).list_attr() if is_halved else {}
        return Node(node.op, inputs, node.name, node.attrs | declared).outputs

    return Symbol(transform(sym._heads, convert))


def _as_declared(sym: Symbol, params: Mapping[str, nd.NDArray]) -> Params:
    dtypes = dict(zip(sym.list_arguments(), sym.infer_type_partial()[0]))
    return {
        name: array.astype(np.float16, copy=False) if dtypes.get(name) == np.float16 else array
        for name, array in params.items()
    }


def convert_model(
    sym: Symbol,
    arg_params: Mapping[str, nd.NDArray],
    aux_params: Mapping[str, nd.NDArray],
    target_dtype: Any = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Conditions = None,
    excluded_sym_names: Names = None,
    cast_optional_params: bool = False,
) -> tuple[Symbol, Params, Params]:
    """`convert_symbol` for a checkpoint. Return the symbol, and the weights and states in the types that it needs."""
    rules = target_dtype, target_dtype_ops, fp32_ops, conditional_fp32_ops, excluded_sym_names
    converted = convert_symbol(sym, *rules, set(sym.list_inputs()) - set(arg_params), cast_optional_params)
    return converted, _as_declared(converted, arg_params), dict(aux_params)


def convert_hybrid_block(
    block: HybridBlock,
    target_dtype: Any = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Conditions = None,
    excluded_sym_names: Names = None,
    ctx: Contexts = None,
    cast_optional_params: bool = False,
) -> SymbolBlock:
    """`convert_symbol` for a block that has run hybridized. The result has a copy of its weights, on `ctx`.

    By default that is where the block's weights are.
    """
    if block._last_nesting is None:
        raise MXNetError("Call hybridize() and then the block itself, so that its inputs are known.")
    with SETUP:
        trace = Trace(block, block._last_nesting)
    rules = target_dtype, target_dtype_ops, fp32_ops, conditional_fp32_ops, excluded_sym_names
    converted = convert_symbol(trace.symbol, *rules, trace.input_names, cast_optional_params)
    result = SymbolBlock([nest(trace.result_nesting, iter(converted))], list(map(symbol.var, trace.input_names)))
    for name, parameter in trace.parameters.items():
        result.params[name]._load_init(parameter._reduce(), ctx or parameter.list_ctx())
    return result


def convert_bucketing_module(
    bucketing_mod: BucketingModule,
    target_dtype: Any = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Conditions = None,
    excluded_sym_names: Names = None,
    cast_optional_params: bool = False,
) -> BucketingModule:
    """`convert_model` for every bucket. Return a new module on the same contexts, which has yet to be bound."""
    rules = target_dtype, target_dtype_ops, fp32_ops, conditional_fp32_ops, excluded_sym_names, cast_optional_params
    weights, states = bucketing_mod.get_params()

    def generate(key: Any) -> tuple[Any, ...]:
        plain, *names = bucketing_mod._sym_gen(key)
        return convert_model(bucketing_mod._saved_symbols.get(key, plain), weights, states, *rules)[0], *names

    _, *params = convert_model(bucketing_mod._default.symbol, weights, states, *rules)
    key, context = bucketing_mod._default_bucket_key, bucketing_mod._context
    return BucketingModule.load_dict(None, generate, key, *params, context=context)
