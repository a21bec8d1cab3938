"""Operators written in Python, which `nd.Custom` and `sym.Custom` run like any other."""

import contextlib
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mxcy._core.array import Spec, attach, attached, borrow
from mxcy._core.kernel import PythonKernel, kernel
from mxcy._tape import Scope
from mxcy.base import DENSE, DTYPES, MXNetError
from mxcy.context import Context
from mxcy.dense.array import NDArray, zeros_of
from mxcy.ndarray import array
from mxcy.ops.custom import PROP_CLASSES, Custom, CustomBackward

__all__ = ["CustomOp", "CustomOpProp", "register"]


class CustomOp:
    """The computation of a custom operator. The instance that ran `forward` runs the `backward` of that call."""

    def forward(self, is_train: bool, req: list[str], in_data: list[Any], out_data: list[Any], aux: list[Any]) -> None:
        """Fill `out_data`, which starts as zeros, from `in_data`. The arrays in `aux` may be changed in place."""
        raise TypeError(f"{type(self).__name__} must define forward.")

    def backward(
        self,
        req: list[str],
        out_grad: list[Any],
        in_data: list[Any],
        out_data: list[Any],
        in_grad: list[Any],
        aux: list[Any],
    ) -> None:
        """Fill `in_grad`, which starts as zeros. What `declare_backward_dependency` left out is None."""

    def assign(self, dst: NDArray, req: str, src: Any) -> None:
        """Write `src`, an NDArray, a NumPy array or a number, to `dst`, or add it, as the request `req` says."""
        if req in ("write", "inplace"):
            dst[:] = src
        elif req == "add":
            dst[:] = dst + (array(src, dst.context, dst.dtype) if isinstance(src, np.ndarray | list) else src)
        elif req != "null":
            raise ValueError(f"req must be 'write', 'inplace', 'add' or 'null', not {req!r}.")


class CustomOpProp:
    """The description of a custom operator. A subclass gets the keyword arguments of `Custom` as strings.

    A loss, whose `backward` reads no gradient of its outputs, passes `need_top_grad=False`. The inference methods
    return three lists: for the arguments, for the outputs and for the auxiliary states.
    """

    need_top_grad_ = True

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> Sequence[str]:
        """Return the names of the inputs."""
        return ["data"]

    def list_outputs(self) -> Sequence[str]:
        """Return the names of the outputs."""
        return ["output"]

    def list_auxiliary_states(self) -> Sequence[str]:
        """Return the names of the arrays that follow the arguments, may be changed, and get no gradient."""
        return []

    def _alike(self, arguments: list[Any], value: Any) -> tuple[Any, ...]:
        return arguments, [value] * len(self.list_outputs()), [value] * len(self.list_auxiliary_states())

    def infer_shape(self, in_shape: list[list[int]]) -> tuple[Any, ...]:
        """Return all shapes, given the arguments', of which an unknown one is []. By default, the first's."""
        return in_shape, [in_shape[0]] * len(self.list_outputs()), []

    def infer_type(self, in_type: list[Any]) -> tuple[Any, ...]:
        """Return all data types, given the arguments', of which an unknown one is None. By default, the first's."""
        return self._alike(in_type, in_type[0] if in_type else np.float32)

    def infer_storage_type(self, in_stype: list[str]) -> tuple[Any, ...]:
        """Return all storage types, given the arguments'. By default everything must be dense."""
        return self._alike([DENSE] * len(in_stype), DENSE)

    def infer_storage_type_backward(
        self,
        ograd_stype: list[str],
        in_stype: list[str],
        out_stype: list[str],
        igrad_stype: list[str],
        aux_stype: list[str],
    ) -> tuple[Any, ...]:
        """Return these five lists, with the storage types that `backward` wants for the gradients: by default, dense.

        The first three hold only the arrays that `declare_backward_dependency` chose.
        """
        return [DENSE] * len(ograd_stype), in_stype, out_stype, [DENSE] * len(igrad_stype), aux_stype

    def declare_backward_dependency(self, out_grad: list[int], in_data: list[int], out_data: list[int]) -> list[int]:
        """Return those of the given numbers whose arrays `backward` reads. The others need not be kept for it."""
        return [*(out_grad if self.need_top_grad_ else ()), *in_data, *out_data]

    def create_operator(self, ctx: Context, in_shapes: list[list[int]], in_dtypes: list[int]) -> CustomOp:
        """Return a `CustomOp` for arguments and states of these shapes and data types. The types are MXNet's codes."""
        return CustomOp()


_Class = TypeVar("_Class", bound=type[CustomOpProp])


def register(reg_name: str) -> Callable[[_Class], _Class]:
    """Return a decorator that makes a `CustomOpProp` class the meaning of `op_type=reg_name` from now on."""
    if not isinstance(reg_name, str):
        raise TypeError('register takes the name of the operator, as in @mx.operator.register("softsign").')

    def add(prop_class: _Class) -> _Class:
        if not (isinstance(prop_class, type) and issubclass(prop_class, CustomOpProp)):
            raise TypeError(f"Only a subclass of CustomOpProp can be registered, and {prop_class!r} is none.")
        PROP_CLASSES[reg_name] = prop_class
        return prop_class

    return add


# The kernels


class _Call(NamedTuple):
    """What a forward pass leaves for its backward pass."""

    instance: CustomOp
    states: list[NDArray]
    training: bool


def _create(op: Custom, specs: tuple[Spec, ...], ctx: Context) -> CustomOp:
    # A description of its own, which has seen these inputs: some note them while inferring, and use them here.
    definition = op._definition
    prop, arguments = definition.prop_class(**definition.options), specs[: len(definition.arguments)]
    prop.infer_shape([list(spec.shape) for spec in arguments])
    prop.infer_type([spec.dtype.type for spec in arguments])
    return prop.create_operator(ctx, [list(spec.shape) for spec in specs], [DTYPES.index(s.dtype) for s in specs])


@contextlib.contextmanager
def _running(where: str, outputs: tuple[NDArray, ...], training: bool) -> Iterator[None]:
    """A scope for the user's code. An error in it marks the outputs, as any kernel's does."""
    try:
        with Scope(False, training), outputs[0].context:
            yield
    except Exception as error:
        frames = "".join(traceback.format_tb(error.__traceback__)[2:])
        failure = MXNetError(f"{where} failed with {type(error).__name__}: {error}\n{frames}".rstrip())

        def fail(*views: Any) -> None:
            raise failure

        borrow(fail, (), outputs=outputs, deferring_as="Custom")


@contextlib.contextmanager
def _filling(targets: tuple[NDArray, ...]) -> Iterator[list[NDArray]]:
    """Yield zeros to write results into. Unlike the targets they may be kept, or written only in part."""
    results = [zeros_of(target._spec) for target in targets]
    yield results
    for target, result in zip(targets, results, strict=True):
        target._assign(result)


def _forward(op: Custom, inputs: tuple[NDArray, ...], outputs: tuple[NDArray, ...], seed: int) -> None:
    # Off the tape, so that autograd inside the user's code stays apart from the caller's.
    arrays, count = [each.detach() for each in inputs], len(op._definition.arguments)
    specs, training = tuple(each._spec for each in inputs), op._training
    instances = op._residence.instances if op._residence else {}
    with _running(f"The forward pass of {op.op_type!r}", outputs, training):
        if specs not in instances:
            instances[specs] = _create(op, specs, outputs[0].context)
        with _filling(outputs[:-1]) as out_data:
            req = ["write"] * len(out_data)
            instances[specs].forward(
                is_train=training, req=req, in_data=arrays[:count], out_data=out_data, aux=arrays[count:]
            )
        attach(outputs[-1], _Call(instances[specs], arrays[count:], training))


def _backward(op: CustomBackward, inputs: tuple[NDArray, ...], outputs: tuple[NDArray, ...], seed: int) -> None:
    call, needed = attached(inputs[0]), [each.detach() for each in inputs[1:]]
    if call is None:
        # The forward pass failed, and reading its hidden output passes that error on.
        borrow(lambda *views: None, inputs[:1], outputs=outputs, deferring_as="Custom")
        return
    with _running(f"The backward pass of {op.definition.title}", outputs, call.training), _filling(outputs) as in_grad:
        out_grad, in_data, out_data = op.spread(needed)
        stypes, _ = op.storage_types([each._spec for each in needed])
        for position, stype in zip([at for at, grad in enumerate(out_grad) if grad is not None], stypes):
            # A copy even of a dense one, since users scale it in place, and other steps may share it.
            out_grad[position] = out_grad[position].tostype(stype)
        req, aux = ["write"] * len(in_grad), list(call.states)
        call.instance.backward(req=req, out_grad=out_grad, in_data=in_data, out_data=out_data, in_grad=in_grad, aux=aux)


# One pattern takes one or more inputs of any storage types, and the other takes none.
for _pattern in ((None, ...), (...,)):
    kernel(Custom, *_pattern)(lambda op, inputs, outputs: PythonKernel(_forward))
kernel(CustomBackward, None, ...)(lambda op, inputs, outputs: PythonKernel(_backward))
