"""Operators that users write in Python. Their rules ask the user's `CustomOpProp`; the kernels are in `operator`."""

import contextlib
import functools
import weakref
from collections.abc import Iterator, Mapping, Sequence
from operator import index
from typing import Any, Self

from mxcy._core.array import Spec
from mxcy.base import DENSE, MXNetError, as_dtype
from mxcy.ops.inference import UNKNOWN, Pending, Shape, Type
from mxcy.ops.operator import Gradients, Operator, Value, register

PROP_CLASSES: dict[str, type] = {}


@contextlib.contextmanager
def user_code(where: str) -> Iterator[None]:
    """Turn what a user's method raises into an `MXNetError` with the same text."""
    try:
        yield
    except Pending:
        raise
    except Exception as error:
        raise MXNetError(f"{where} failed with {type(error).__name__}: {error}") from error


class Definition:
    """A `CustomOpProp` class with its keyword arguments, and what they say without knowing any array."""

    def __init__(self, prop_class: type, options: tuple[tuple[str, str], ...]) -> None:
        self.prop_class, self.options, self.title = prop_class, dict(options), prop_class.__name__
        with user_code(self.title):
            self.prop = prop = prop_class(**self.options)
            self.arguments, self.outputs = tuple(prop.list_arguments()), tuple(prop.list_outputs())
            self.states = tuple(prop.list_auxiliary_states())
            numbers = iter(range(len(self.arguments) + 2 * len(self.outputs)))
            groups = [[next(numbers) for _ in names] for names in (self.outputs, self.arguments, self.outputs)]
            # Counted through the outputs' gradients, the arguments and the outputs.
            self.needed = sorted(set(prop.declare_backward_dependency(*map(list, groups))))
        if not self.outputs:
            raise MXNetError(f"{self.title} lists no outputs.")
        if len({*self.arguments, *self.states}) != len(self.arguments + self.states):
            raise MXNetError(f"{self.title} gives two of its inputs the same name.")
        if not set(self.needed) <= set(range(sum(map(len, groups)))):
            raise MXNetError(f"{self.title}.declare_backward_dependency must choose from the numbers that it is given.")

    def ask(self, method: str, known: list[Any], partly_known: bool = False) -> tuple[list[Any], list[Any]]:
        """Return an inference method's answers for the arguments and states together, and for the outputs."""
        with user_code(f"{self.title}.{method}"):
            try:
                arguments, outputs, *rest = map(list, getattr(self.prop, method)(known))
            except (LookupError, ValueError, TypeError, AssertionError):
                # Such as `in_shape[1][0]`, while that shape is still unknown. It is asked again with more facts.
                if partly_known:
                    raise Pending from None
                raise
        states = rest[0] if rest else []
        expected, found = (
            tuple(map(len, lists))
            for lists in ((self.arguments, self.outputs, self.states), (arguments, outputs, states))
        )
        if found != expected:
            raise MXNetError(
                f"{self.title}.{method} must return lists for the arguments, the outputs and the auxiliary states, "
                f"of the lengths {expected}, and not {found}."
            )
        return arguments + states, outputs


_define = functools.lru_cache(maxsize=1024)(Definition)


class Residence:
    """Where one node of an executor keeps its `CustomOp` from run to run, for as long as the executor lives."""

    def __init__(self, owner: object) -> None:
        self.instances: dict[tuple[Spec, ...], Any] = {}
        # Operators outlive their users in caches, and an instance may hold large arrays.
        weakref.finalize(owner, self.instances.clear)


@register("Custom")
class Custom(Operator):
    """Run the operator that `operator.register` has named `op_type`.

    Its last output has no values. It ties the `CustomOp` that ran forward to the backward pass of the same call.
    """

    inputs = ()
    generated = False
    modal = stateful = True
    op_type: str
    _definition: Definition
    _training: bool = False
    _residence: Residence | None = None

    @classmethod
    def from_attributes(cls, attributes: Mapping[str, Any]) -> Self:
        options = {key: str(value) for key, value in attributes.items()}
        if (op_type := options.pop("op_type", "")) not in PROP_CLASSES:
            raise MXNetError(
                f"Custom: no operator is registered as op_type={op_type!r}. Run the code that defines it with "
                "mx.operator.register first."
            )
        return cls(op_type, _define(PROP_CLASSES[op_type], tuple(sorted(options.items()))))

    @property
    def free_attributes(self) -> Mapping[str, str]:
        return self._definition.options

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self._definition.arguments + self._definition.states

    @property
    def outputs(self) -> tuple[str, ...]:
        return (*self._definition.outputs, "instance")

    @property
    def visible_outputs(self) -> int:
        return len(self._definition.outputs)

    @property
    def auxiliary(self) -> Sequence[int]:
        return range(len(self._definition.arguments), len(self.used_inputs))

    mutated = auxiliary

    def in_mode(self, training: bool) -> Operator:
        return self.replace(_training=training)

    def without_mode(self) -> Operator:
        return self.in_mode(False)

    def kept_by(self, owner: object) -> Operator:
        return self.replace(_residence=Residence(owner))

    def arrange(self, given: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        """Return inputs that came by position and by name in their order, with None for those that are missing."""
        roles = self.used_inputs
        if len(given) > len(roles) or named.keys() - set(roles[len(given) :]):
            also = "".join(f", and {name}" for name in named)
            raise MXNetError(f"Custom: {self.op_type} takes ({', '.join(roles)}), and got {len(given)} inputs{also}.")
        return [*given, *map(named.get, roles[len(given) :])]

    def shapes(self, *shapes: Shape) -> None:
        shapes[-1].require(0)
        arguments = shapes[: len(self._definition.arguments)]
        partly_known = not all(shape.complete for shape in arguments)
        if partly_known and not any(shape.complete for shape in arguments):
            return
        known = [list(shape) if shape.complete else [] for shape in arguments]
        inputs, outputs = self._definition.ask("infer_shape", known, partly_known)
        for shape, answer in zip(shapes, inputs + outputs):
            with user_code(f"Reading the shape {answer!r} from {self._definition.title}.infer_shape"):
                lengths = list(map(index, answer))
            if not partly_known:
                shape.require(*lengths)
            elif lengths:
                shape.require(*(length if length > 0 else UNKNOWN for length in lengths))

    def dtypes(self, *types: Type) -> None:
        types[-1].require("float32")
        known = [each.dtype and each.dtype.type for each in types[: len(self._definition.arguments)]]
        if known and not any(known):
            return
        inputs, outputs = self._definition.ask("infer_type", known, None in known)
        for each, answer in zip(types, inputs + outputs):
            each.require(None if answer is None else as_dtype(answer))

    def storage(self, *inputs: Spec) -> tuple[str, ...]:
        definition = self._definition
        stypes, outputs = definition.ask("infer_storage_type", [s.stype for s in inputs[: len(definition.arguments)]])
        for role, spec, stype in zip(self.used_inputs, inputs, stypes):
            if spec.stype != stype:
                raise MXNetError(
                    f"{definition.title} takes {role} in the storage type {stype!r}, not {spec.stype!r}. Convert it "
                    "with tostype, or allow that in infer_storage_type."
                )
        return (*outputs, DENSE)

    def gradient(self, *values: Value) -> Gradients:
        definition, count = self._definition, len(self.outputs)
        grads, inputs, outputs = values[: count - 1], values[count:-count], values[-count:]
        arguments = inputs[: len(definition.arguments)]
        offered = (*grads, *arguments, *outputs[:-1])
        backward = CustomBackward(definition, *(tuple(x._spec for x in group) for group in (inputs, outputs[:-1])))
        results = backward.all_outputs(outputs[-1], *(offered[number] for number in definition.needed))
        return (*results, *(None for _ in definition.states))


class CustomBackward(Operator):
    """The gradients of a `Custom` operator's arguments, from its hidden output and the values that it asked for.

    The auxiliary states come with the hidden output. As inputs they would count as overwritten by the next call.
    """

    name = "_backward_Custom"
    variadic = True
    stateful = True
    definition: Definition
    forward_inputs: tuple[Spec, ...]
    forward_outputs: tuple[Spec, ...]

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.definition.arguments

    def shapes(self, *shapes: Shape) -> None:
        for out, spec in zip(shapes[-len(self.outputs) :], self.forward_inputs):
            out.require(*spec.shape)

    def dtypes(self, *types: Type) -> None:
        for out, spec in zip(types[-len(self.outputs) :], self.forward_inputs):
            out.require(spec.dtype)

    def spread(self, values: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
        """Sort values that follow `definition.needed` into (out_grad, in_data, out_data), with None for the rest."""
        slots = dict(zip(self.definition.needed, values))
        outputs, arguments = len(self.forward_outputs), len(self.outputs)
        row = list(map(slots.get, range(2 * outputs + arguments)))
        return row[:outputs], row[outputs : outputs + arguments], row[outputs + arguments :]

    def storage_types(self, needed: Sequence[Spec]) -> tuple[list[str], list[str]]:
        """Return the storage types in which the user takes the outputs' gradients, and gives the arguments'."""
        known = [[spec.stype for spec in group if spec is not None] for group in self.spread(needed)]
        count, states = len(self.outputs), [spec.stype for spec in self.forward_inputs[len(self.outputs) :]]
        with user_code(f"{self.definition.title}.infer_storage_type_backward"):
            taken, _, _, given, *_ = self.definition.prop.infer_storage_type_backward(*known, [DENSE] * count, states)
            if len(given) != count:
                raise ValueError(f"its fourth list needs one storage type for each of the {count} arguments.")
        return list(taken), list(given)

    def storage(self, instance: Spec, *needed: Spec) -> tuple[str, ...]:
        return tuple(self.storage_types(needed)[1])

    def __repr__(self) -> str:
        return f"{self.name}({self.definition.title})"
