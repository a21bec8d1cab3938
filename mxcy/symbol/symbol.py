"""The symbol class."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from numpy.typing import DTypeLike

from mxcy._files import StrPath, atomic_write, open_saved
from mxcy.base import MXNetError, NotImplementedForSymbol
from mxcy.graph.infer import as_tuple, infer_shapes, infer_types
from mxcy.graph.json import from_json, to_json
from mxcy.graph.naming import SHORTHANDS, Variables, full_key, is_annotation, name_of, visible_outputs
from mxcy.graph.node import Entry, Node, in_order, transform
from mxcy.ops import binary
from mxcy.ops.arithmetic import Arithmetic
from mxcy.ops.binary import Function
from mxcy.ops.elementwise import Cast, CastStorage
from mxcy.ops.operator import Operator
from mxcy.ops.precision import AmpCast, AmpMulticast
from mxcy.ops.rearranging import split_v2
from mxcy.ops.shape import ExpandDims, Flatten, Reshape, Squeeze, Transpose
from mxcy.symbol._generated_methods import OperatorMethods
from mxcy.symbol.binding import BindingMethods
from mxcy.symbol.compose import default_hint, make_node, scoped_attrs, substitute

# One list for the arguments, one for the outputs and one for the auxiliary states, or three times None.
Inferred = tuple[Any, ...]


class NeedsArrays(AttributeError):
    """Code for `mx.np` has met a symbol."""

    def __init__(self) -> None:
        super().__init__("mx.np and mx.npx work on arrays, and not on symbols. Hybridize a block to compile them.")


class Symbol(Arithmetic, OperatorMethods, BindingMethods):
    """The outputs of a graph of operators on named variables. Nothing is computed until it is bound to arrays."""

    __slots__ = ("__weakref__", "_heads")
    # NumPy's scalars leave mixed arithmetic to this class.
    __array_priority__ = 1000.0
    __array_ufunc__ = None

    def __init__(self, handle: Iterable[Entry]) -> None:
        self._heads = tuple(handle)
        if not self._heads:
            raise ValueError("A symbol needs at least one output.")

    # Applying operators

    @staticmethod
    def _create(
        op: Operator,
        inputs: Sequence[Any],
        hint: str | None = None,
        name: str | None = None,
        attr: Mapping[str, Any] | None = None,
        out: None = None,
        keywords: Mapping[str, Any] | None = None,
    ) -> "Symbol":
        """Return `op` on `inputs`, which follow `op.inputs`. One that is None becomes a new variable."""
        if out is not None:
            raise TypeError(f"{op.name}: a symbol cannot be written to out.")
        entries = [None if each is None and not op.variadic else _only_head(each, op.name) for each in inputs]
        node = make_node(op, entries, hint or default_hint(op), name, scoped_attrs(attr, keywords or {}))
        return Symbol(visible_outputs(node))

    def _apply(self, op: Operator, inputs: tuple[Any, ...]) -> "Symbol":
        given = dict(zip(op.input_names(len(inputs)), inputs))
        return self._create(op, inputs if op.variadic else [given.get(role) for role in op.inputs])

    def _form(self, function: Function, rhs: Any) -> Operator:
        return function.same_shape

    def _combine(self, function: Function, other: Any, reflected: bool = False) -> Any:
        if isinstance(other, Arithmetic):
            _only_head(other, function.same_shape.name)
        return super()._combine(function, other, reflected)

    def __neg__(self) -> "Symbol":
        # As MXNet does it, so that the automatic names of later symbols agree.
        return self * -1.0

    def __eq__(self, other: object) -> Any:
        return self._combine(binary.EQUAL, other)

    def __ne__(self, other: object) -> Any:
        return self._combine(binary.NOT_EQUAL, other)

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise NotImplementedForSymbol("A symbol has no values, so it is neither true nor false. Use `is None`.")

    def asnumpy(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raise `NotImplementedForSymbol`, since only an array can do this."""
        raise NotImplementedForSymbol("A symbol has no values, so this method works only on an NDArray.")

    asscalar = wait_to_read = as_in_context = backward = asnumpy

    def __call__(self, *args: "Symbol", name: str | None = None, **kwargs: "Symbol") -> "Symbol":
        """Return a copy in which arguments, given in order or by name, are replaced by other symbols."""
        given = self._by_variable(args, kwargs)
        heads = substitute(self._heads, {entry: _only_head(each, entry.node.name) for entry, each in given.items()})
        if name is not None:
            if self.name is None or self._heads[0].node.op is None:
                raise MXNetError("Only the result of one operator can be given a new name.")
            heads[0].node.name = name
        return Symbol(heads)

    def reshape(self, *shape: Any, reverse: bool = False, name: str | None = None, **kwargs: Any) -> "Symbol":
        """Return the values in another shape, given as a tuple or as separate lengths. See `sym.reshape`."""
        lengths = shape[0] if len(shape) == 1 else shape or kwargs.pop("shape", None)
        return self._create(Reshape(shape=lengths, reverse=reverse), (self,), name=name, keywords=kwargs)

    def flatten(self, inplace: bool = False, name: str | None = None) -> "Symbol":
        """Return the values as a matrix that keeps the first axis. The compiler avoids the copy, whatever `inplace`."""
        return self._create(Flatten(), (self,), name=name)

    def expand_dims(self, axis: int, inplace: bool = False, name: str | None = None) -> "Symbol":
        """Return the values with a new axis of length 1. The compiler avoids the copy, whatever `inplace`."""
        return self._create(ExpandDims(axis=axis), (self,), name=name)

    def squeeze(self, axis: Any = None, inplace: bool = False, name: str | None = None) -> "Symbol":
        """Return the values without axes of length 1. The compiler avoids the copy, whatever `inplace`."""
        return self._create(Squeeze(axis=axis), (self,), name=name)

    def transpose(self, *axes: Any, name: str | None = None, **kwargs: Any) -> "Symbol":
        """Return the values with their axes in the given order, or by default reversed."""
        order = axes[0] if len(axes) == 1 else axes or kwargs.pop("axes", None)
        return self._create(Transpose(axes=order), (self,), name=name, keywords=kwargs)

    @property
    def T(self) -> "Symbol":
        """The values with their axes reversed."""
        return self.transpose()

    def astype(self, dtype: DTypeLike, copy: bool = True, name: str | None = None) -> "Symbol":
        """Return the values as `dtype`. Symbols never change, so `copy` makes no difference."""
        return self._create(Cast(dtype=dtype), (self,), name=name)

    def tostype(self, stype: str) -> "Symbol":
        """Return the values in the storage type `stype`."""
        return self._create(CastStorage(stype=stype), (self,))

    split_v2 = split_v2

    def as_np_ndarray(self) -> Any:
        """There are no `mx.np` symbols, so this raises. A hybridized block is then compiled from a call on arrays."""
        raise NeedsArrays

    def as_nd_ndarray(self) -> "Symbol":
        """Return this symbol."""
        return self

    # Looking at the graph

    @property
    def name(self) -> str | None:
        """The name of the variable or operator, or None for a group of several."""
        nodes = {head.node for head in self._heads}
        return nodes.pop().name if len(nodes) == 1 else None

    def __repr__(self) -> str:
        return f"<Symbol {self.name or 'group [' + ', '.join(head.node.name for head in self._heads) + ']'}>"

    def __len__(self) -> int:
        return len(self._heads)

    def __iter__(self) -> Iterator["Symbol"]:
        return (Symbol((head,)) for head in self._heads)

    def __getitem__(self, index: int | str | slice) -> "Symbol":
        """Return outputs, by position or by a name from `list_outputs`. For a part of the values, use `slice`."""
        if isinstance(index, slice):
            return Symbol(self._heads[index])
        if isinstance(index, str):
            found = [head for head in self._heads if name_of(head) == index]
            if len(found) != 1:
                raise ValueError(f"There are {len(found)} outputs named {index!r}. See list_outputs().")
            return Symbol(found)
        if isinstance(index, tuple | list | Arithmetic):
            raise TypeError("An index picks among a symbol's outputs. For a part of the values, use slice or take.")
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no output {index} in a symbol with {len(self)}.")
        return Symbol((self._heads[index],))

    def list_inputs(self) -> list[str]:
        """Return the names of all variables: the arguments and the auxiliary states."""
        return list(map(name_of, Variables(self._heads).all))

    def list_arguments(self) -> list[str]:
        """Return the names of the variables that are not auxiliary states."""
        return list(map(name_of, Variables(self._heads).arguments))

    def list_auxiliary_states(self) -> list[str]:
        """Return the names of the variables that operators update themselves, such as BatchNorm's moving mean."""
        return list(map(name_of, Variables(self._heads).auxiliary))

    def list_outputs(self) -> list[str]:
        """Return the names of the outputs, such as "fc1_output"."""
        return list(map(name_of, self._heads))

    def get_internals(self) -> "Symbol":
        """Return a group of every variable and every operator's outputs."""
        return Symbol(entry for node in in_order(self._heads) for entry in visible_outputs(node))

    def get_children(self) -> "Symbol | None":
        """Return a group of the inputs of the last operators, or None if there are none."""
        children = [entry for node in dict.fromkeys(head.node for head in self._heads) for entry in node.inputs]
        return Symbol(children) if children else None

    def attr(self, key: str) -> str | None:
        """Return one attribute of the variable or operator, or None if it lacks that."""
        if self.name is None or key == "name":
            return self.name
        return self._heads[0].node.attrs.get(full_key(key))

    def _set_attr(self, **kwargs: str) -> None:
        """Annotate the variable or operator in place, as model definitions written for MXNet do."""
        notes = {full_key(key): str(value) for key, value in kwargs.items()}
        if self.name is None or not all(map(is_annotation, notes)):
            raise MXNetError("Only one variable or operator can be changed, and only in attributes like '__key__'.")
        self._heads[0].node.attrs.update(notes)

    def list_attr(self, recursive: bool = False) -> dict[str, str]:
        """Return the attributes of the variable or operator."""
        if recursive:
            raise ValueError("Use attr_dict() for the attributes of the whole graph.")
        return {} if self.name is None else _with_shorthands(self._heads[0].node)

    def attr_dict(self) -> dict[str, dict[str, str]]:
        """Return the attributes of every variable and operator that has any, by its name."""
        found: dict[str, dict[str, str]] = {}
        for node in in_order(self._heads):
            if node.attrs:
                found.setdefault(node.name, {}).update(_with_shorthands(node))
        return found

    def debug_str(self) -> str:
        """Return the graph as text, one variable or operator on each line."""
        lines = [
            f"{node.name} = {node.op} of ({', '.join(map(name_of, node.inputs))})" if node.op else f"var {node.name}"
            for node in in_order(self._heads)
        ]
        return "\n".join([*lines, f"outputs: {', '.join(self.list_outputs())}"])

    # Inference

    def infer_shape(self, /, *args: Any, **kwargs: Any) -> Inferred:
        """Return the shapes of the arguments, outputs and auxiliary states, given some in order or by name.

        A length of 0 is unknown. If a shape stays unknown, this warns and returns `(None, None, None)`.
        """
        shapes = infer_shapes(self._heads, self._by_variable(args, kwargs))
        known = {entry: as_tuple(shape) for entry, shape in shapes.items() if shape.complete}
        return self._if_complete(known, "shape")

    def infer_shape_partial(self, /, *args: Any, **kwargs: Any) -> Inferred:
        """Like `infer_shape`, but an unknown length is returned as 0, and a wholly unknown shape as ()."""
        shapes = infer_shapes(self._heads, self._by_variable(args, kwargs))
        return tuple([as_tuple(shapes[entry]) for entry in group] for group in self._interface())

    def infer_type(self, /, *args: Any, **kwargs: Any) -> Inferred:
        """Return the data types of the arguments, outputs and auxiliary states, given some in order or by name.

        If a type stays unknown, this warns and returns `(None, None, None)`.
        """
        return self._if_complete(self._known_types(args, kwargs), "data type")

    def infer_type_partial(self, /, *args: Any, **kwargs: Any) -> Inferred:
        """Like `infer_type`, but an unknown type is returned as None."""
        known = self._known_types(args, kwargs)
        return tuple([known.get(entry) for entry in group] for group in self._interface())

    def _known_types(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[Entry, Any]:
        types = infer_types(self._heads, self._by_variable(args, kwargs))
        return {entry: each.dtype.type for entry, each in types.items() if each.dtype is not None}

    def _interface(self) -> Inferred:
        variables = Variables(self._heads)
        return variables.arguments, self._heads, variables.auxiliary

    def _if_complete(self, known: Mapping[Entry, Any], what: str) -> Inferred:
        groups = self._interface()
        if unknown := [name_of(entry) for group in groups for entry in group if entry not in known]:
            warnings.warn(f"The {what} is not known for: {', '.join(unknown[:10])}.", stacklevel=3)
            return None, None, None
        return tuple([known[entry] for entry in group] for group in groups)

    def _by_variable(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[Entry, Any]:
        """Match values to the arguments in order, or to any variables by name."""
        variables = Variables(self._heads)
        if args and kwargs:
            raise ValueError("Give the arguments in order or by name, not both.")
        if len(args) > len(variables.arguments):
            raise MXNetError(f"The symbol has {len(variables.arguments)} arguments, and {len(args)} were given.")
        return dict(zip(variables.arguments, args)) or variables.match(kwargs)

    # Saving

    def tojson(self, remove_amp_cast: bool = True) -> str:
        """Return the graph in MXNet's JSON. `remove_amp_cast` leaves out `amp_cast` and `amp_multicast`."""
        return to_json(_without_amp_casts(self._heads) if remove_amp_cast else self._heads)

    def save(self, fname: StrPath, remove_amp_cast: bool = True) -> None:
        """Write `tojson` to a file, atomically."""
        with atomic_write(fname) as file:
            file.write(self.tojson(remove_amp_cast).encode())

    def __reduce__(self) -> tuple[Any, ...]:
        return load_json, (self.tojson(False),)

    def __copy__(self) -> "Symbol":
        return load_json(self.tojson(False))


def _only_head(symbol: Any, user: str) -> Entry:
    if not isinstance(symbol, Symbol):
        raise TypeError(f"{user}: a symbol's inputs are symbols, not {type(symbol).__name__}. Make one with sym.var.")
    if len(symbol) != 1:
        raise MXNetError(f"{user}: {symbol} has {len(symbol)} outputs. Pick one with an index.")
    return symbol._heads[0]


def _with_shorthands(node: Node) -> dict[str, str]:
    return node.attrs | {key: node.attrs[full_key(key)] for key in SHORTHANDS if full_key(key) in node.attrs}


def _without_amp_casts(heads: Sequence[Entry]) -> list[Entry]:
    def bypass(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
        # A cast that gives an output stays, or the output would change its name and type.
        if isinstance(node.op, AmpCast | AmpMulticast) and all(head.node is not node for head in heads):
            return inputs
        return node.outputs if inputs == node.inputs else Node(node.op, inputs, node.name, node.attrs).outputs

    return transform(heads, bypass)


def load_json(json_str: str) -> Symbol:
    """Return the symbol that a string of MXNet's JSON describes."""
    return Symbol(from_json(json_str))


def load(fname: StrPath) -> Symbol:
    """Return the symbol in a JSON file that `Symbol.save` or MXNet wrote."""
    with open_saved(fname) as file:
        try:
            return Symbol(from_json(file.read()))
        except MXNetError as error:
            raise MXNetError(f"{os.fspath(fname)}: {error}") from None
