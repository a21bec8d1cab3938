"""The base of all operators, and the registry of their public names."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias, TypeVar, get_origin

from mxcy._core.array import Spec, spec_of
from mxcy._core.dispatch import Dispatchable
from mxcy.base import DENSE, MXNetError
from mxcy.context import Context, current_context
from mxcy.ops.attributes import SCALAR, SCALARS, Kind, kind_of
from mxcy.ops.inference import Pending, Shape, Type, same_shape, same_type

# An NDArray, or an entry of a graph. Both have shape, dtype, stype, reshape, sum and arithmetic. Operators take both.
Value: TypeAlias = Any
# One value for each input, or None where the gradient is zero. An operator with one input may return it bare.
# A rule may also return a function of the inputs that computes the outputs, which is then differentiated in its place.
Gradients: TypeAlias = Any

REQUIRED: Any = inspect.Parameter.empty
OPERATORS: dict[str, "type[Operator]"] = {}


class Field(NamedTuple):
    kind: Kind
    default: Any


@functools.lru_cache(maxsize=4096)
def _shared(cls: type, /, *values: Any, **attributes: Any) -> Any:
    return type.__call__(cls, *values, **attributes)


@functools.lru_cache(maxsize=4096)
def _signature(key: Hashable) -> object:
    return object()


class _Interning(type):
    """Operators are immutable, so making the same one again is only a look-up."""

    def __call__(cls, /, *values: Any, **attributes: Any) -> Any:
        try:
            return _shared(cls, *values, **attributes)
        except TypeError:  # An attribute came as a list.
            return type.__call__(cls, *values, **attributes)


class Operator(Dispatchable, metaclass=_Interning):
    """An operation with its attributes, which are the annotated fields of a subclass.

    The rules `shapes`, `dtypes` and `storage` say what its outputs are, and `gradient` differentiates it with other
    operators. Calling it on values applies it. Fields that start with `_` are not for users, and are never saved.
    """

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    fields: ClassVar[dict[str, Field]] = {}
    inputs: ClassVar[tuple[str, ...]] = ("data",)
    # With `variadic`, any number of inputs is taken, and `inputs` holds the name of the `*` parameter.
    variadic: ClassVar[bool] = False
    # With `counts_inputs`, the JSON of a variadic operator has the attribute `num_args`.
    counts_inputs: ClassVar[bool] = True
    # Without `generated`, its functions in `nd` and `sym` are written by hand.
    generated: ClassVar[bool] = True
    # The fields that those functions take last, because MXNet's signatures leave them out.
    keywords: ClassVar[tuple[str, ...]] = ()
    random: ClassVar[bool] = False
    # With `stateful`, equal inputs do not make two applications the same, so graphs neither merge nor precompute them.
    stateful: ClassVar[bool] = False
    # With `meets`, the kernel joins a meeting of contexts, and so is called even if its inputs are held.
    meets: ClassVar[bool] = False
    # With `modal`, dispatch and graphs replace the operator by `in_mode(training)`.
    modal: ClassVar[bool] = False
    # With `reshapes`, the output holds the first input's bytes unchanged, so a graph need not copy them.
    reshapes: ClassVar[bool] = False
    # With `dynamic`, the result's shape depends on values. It cannot be compiled, and runs as what `resolved` returns.
    dynamic: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        sources = (cls,) if "fields" in vars(cls) else cls.__bases__[::-1]
        cls.fields = {name: field for each in sources for name, field in getattr(each, "fields", {}).items()}
        for name, annotation in inspect.get_annotations(cls).items():
            if get_origin(annotation) is not ClassVar:
                cls.fields[name] = Field(kind_of(annotation), vars(cls).get(name, REQUIRED))

    def __init__(self, /, *values: Any, **attributes: Any) -> None:
        attributes.update(zip(self.fields, values))
        if unknown := attributes.keys() - self.fields.keys():
            raise MXNetError(f"{self.name}: there is no attribute {min(unknown)!r}.")
        static: list[Any] = []
        scalars: list[float] = []
        for name, (kind, default) in self.fields.items():
            value = attributes.get(name)
            # None asks for the default, unless it is a value of its own, as in `sort(axis=None)`.
            given = value is not None or (name in attributes and kind.annotation.endswith("| None"))
            if not given and (value := default) is REQUIRED:
                raise MXNetError(f"{self.name}: the attribute {name!r} is required.")
            try:
                vars(self)[name] = value = kind.convert(value)
            except (TypeError, ValueError, SyntaxError) as error:
                raise MXNetError(f"{self.name}: {name} cannot be {value!r} ({error}).") from None
            if kind is SCALAR:
                scalars.append(value)
            elif kind is SCALARS:
                scalars.extend(value)
            else:
                static.append(value)
        vars(self)["scalars"] = tuple(scalars)
        with self._naming_errors():
            self.check()
        self._prepare(_signature((type(self), *static, self.scalar_traits())), scalars, self.modal)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("Operators are immutable. Use replace.")

    @property
    def scalars(self) -> tuple[float, ...]:
        """The values of the `Scalar` and `Scalars` attributes, in the order in which kernels get them."""
        return vars(self)["scalars"]

    def __call__(self, *inputs: Value) -> Value:
        return inputs[0]._apply(self, inputs)

    def all_outputs(self, *inputs: Value) -> tuple[Value, ...]:
        """Apply the operator, and return a tuple that holds the hidden outputs too."""
        return inputs[0]._apply_all(self, inputs)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self.name if OPERATORS.get(self.name) is type(self) else type(self), self.attributes)

    def __repr__(self) -> str:
        changed = (
            f"{name}={value}"
            for name, value in self.attributes.items()
            if (default := self.fields[name].default) is REQUIRED or value != self.fields[name].kind.convert(default)
        )
        return f"{self.name}({', '.join(changed)})"

    @property
    def attributes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.fields}

    def replace(self, **attributes: Any) -> Self:
        return type(self)(**self.attributes | attributes)

    # What subclasses define

    @classmethod
    def from_attributes(cls, attributes: Mapping[str, Any]) -> Self:
        """Return the operator that the attributes of a saved node describe."""
        return cls(**attributes)

    @property
    def free_attributes(self) -> Mapping[str, str]:
        """What `from_attributes` took besides the fields, to be saved with them."""
        return {}

    def check(self) -> None:
        """Raise `MXNetError` for attributes that can never work."""

    def scalar_traits(self) -> Hashable:
        """Return whatever the rules or the choice of kernel take from the values of `Scalar` attributes."""
        return None

    @property
    def used_inputs(self) -> tuple[str, ...]:
        """Those of `inputs` that these attributes call for."""
        return self.inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("output",)

    @property
    def visible_outputs(self) -> int:
        """How many outputs users get. The others are only for the gradient."""
        return len(self.outputs)

    @property
    def mutated(self) -> Sequence[int]:
        """The positions of the inputs that running it changes."""
        return ()

    @property
    def auxiliary(self) -> Sequence[int]:
        """The positions of the inputs that a symbol lists as auxiliary states."""
        return ()

    def in_mode(self, training: bool) -> "Operator":
        return self

    def without_mode(self) -> "Operator":
        """Undo `in_mode`."""
        return self

    def kept_by(self, owner: object) -> "Operator":
        """Return the operator for one node of an executor, where it may keep state for as long as `owner` lives."""
        return self

    def resolved(self, *inputs: Any, **unused: Any) -> tuple["Operator", tuple[Value, ...]]:
        """Return an operator that is not `dynamic`, and its inputs, which give the same result for these arrays."""
        return self, inputs

    def densified(self) -> "Operator":
        """Return the operator that gives dense results for dense inputs."""
        return self

    def shapes(self, *shapes: Any, **unused: Any) -> None:
        """Relate the `Shape`s of the inputs and then the outputs. By default they are all the same."""
        same_shape(*shapes)

    def dtypes(self, *types: Any, **unused: Any) -> None:
        """Relate the `Type`s of the inputs and then the outputs. By default they are all the same."""
        same_type(*types)

    def storage(self, *inputs: Any, **unused: Any) -> str | tuple[str, ...]:
        """Return the outputs' storage types, given the inputs' `Spec`s."""
        return DENSE

    def gradient(self, *values: Any, **unused: Any) -> Gradients:
        """Return the inputs' gradients, given the outputs' gradients, then the inputs, then the outputs."""
        raise MXNetError(f"{self.name} cannot be differentiated.")

    # Applying the rules

    def input_names(self, count: int) -> tuple[str, ...]:
        """Return the names of `count` inputs, or raise if that is the wrong number."""
        if self.variadic and count:
            return tuple(f"arg{position}" for position in range(count))
        if self.variadic or count != len(self.used_inputs):
            raise MXNetError(f"{self.name}: needs the inputs ({', '.join(self.used_inputs)}), and got {count}.")
        return self.used_inputs

    def unify(self, rule: Callable[..., None], facts: Sequence[Shape] | Sequence[Type]) -> None:
        """Apply `self.shapes` or `self.dtypes` as far as the known facts allow."""
        with self._naming_errors(), contextlib.suppress(Pending):
            rule(*facts)

    def infer(self, inputs: tuple[Spec, ...], ctx: Context | None = None) -> tuple[Spec, ...]:
        """Return the outputs' specs. An operator with no inputs and no `ctx` attribute works on `ctx`."""
        known = list(zip(self.input_names(len(inputs)), inputs))
        shapes = [Shape(name, spec.shape) for name, spec in known] + [Shape(name) for name in self.outputs]
        types = [Type(name, spec.dtype) for name, spec in known] + [Type(name) for name in self.outputs]
        self.unify(self.shapes, shapes)
        self.unify(self.dtypes, types)
        ctx = getattr(self, "ctx", None) or (inputs[0].ctx if inputs else ctx or current_context())
        with self._naming_errors():
            if not all(shape.complete for shape in shapes):
                raise MXNetError("the shape of the result does not follow from the inputs and attributes.")
            stypes = self.storage(*inputs)
            stypes = (stypes,) * len(self.outputs) if isinstance(stypes, str) else stypes
            results = zip(shapes[len(inputs) :], types[len(inputs) :], stypes, strict=True)
            return tuple(spec_of(shape, known_type.dtype, stype, ctx) for shape, known_type, stype in results)

    def _naming_errors(self) -> "_NamingErrors":
        return _NamingErrors(self.name)


class _NamingErrors:
    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, MXNetError):
            error.args = (f"{self.name}: {error}",)


class Stepwise(Operator):
    """An operator whose outputs do not vary with small changes of its inputs."""

    def gradient(self, *values: Value) -> Gradients:
        return (None,) * (len(values) - 2 * len(self.outputs))


def _rebuild(cls: str | type[Operator], attributes: dict[str, Any]) -> Operator:
    return (OPERATORS[cls] if isinstance(cls, str) else cls)(**attributes)


def subclass(base: type[Operator], name: str, members: dict[str, Any]) -> Any:
    """Make an operator class from one row of a table."""
    return _Interning(name, (base,), members)


_Class = TypeVar("_Class", bound=type[Operator])


def register(name: str, *aliases: str) -> Callable[[_Class], _Class]:
    """Give an operator its name in JSON, and a function under each name. Private operators only set `name`."""

    def add(cls: _Class) -> _Class:
        cls.name, cls.aliases = name, aliases
        for each in (name, *aliases):
            assert each not in OPERATORS, each
            OPERATORS[each] = cls
        return cls

    return add
