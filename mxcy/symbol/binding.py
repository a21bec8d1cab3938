"""The methods that bind a symbol to arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mxcy._core.array import Spec, spec_of
from mxcy.base import DENSE, STYPES, MXNetError
from mxcy.context import Context, current_context
from mxcy.dense import NDArray
from mxcy.executor import Arrays, Executor, recycled
from mxcy.graph.infer import as_tuple, declared_stype, infer_shapes, infer_types
from mxcy.graph.naming import Variables, name_of
from mxcy.graph.node import Entry
from mxcy.graph.placement import places_of

Bound = Sequence[NDArray] | Mapping[str, NDArray]
Requests = str | Sequence[str] | Mapping[str, str]


class BindingMethods:
    __slots__ = ()
    _heads: tuple[Entry, ...]

    def bind(
        self,
        ctx: Context,
        args: Bound,
        args_grad: Bound | None = None,
        grad_req: Requests = "write",
        aux_states: Bound | None = None,
        group2ctx: Mapping[str, Context] | None = None,
        shared_exec: Executor | None = None,
    ) -> Executor:
        """Return an executor that works on the given arrays, which are lists in the symbol's order or dicts by name.

        `grad_req` says whether `backward` overwrites ("write"), adds to ("add") or skips ("null") each array of
        `args_grad`. All executors draw their working memory from one pool, so `shared_exec` has nothing to add.
        """
        variables = Variables(self._heads)
        arrays = _arrays(variables.arguments, args, "args")
        states = _arrays(variables.auxiliary, {} if aux_states is None else aux_states, "aux_states")
        grads = _arrays(variables.arguments, {} if args_grad is None else args_grad, "args_grad", optional=True)
        asked = _requests(variables.arguments, grad_req)
        requests = ["null" if grad is None else request for grad, request in zip(grads, asked)]
        _check_gradients(variables.arguments, arrays, grads, requests)
        return Executor(Arrays(arrays, grads, states), self, _checked(ctx), requests, group2ctx)

    def simple_bind(
        self,
        ctx: Context,
        grad_req: Requests = "write",
        type_dict: Mapping[str, DTypeLike] | None = None,
        stype_dict: Mapping[str, str] | None = None,
        group2ctx: Mapping[str, Context] | None = None,
        shared_arg_names: Sequence[str] | None = None,
        shared_exec: Executor | None = None,
        shared_buffer: dict[str, NDArray] | None = None,
        **kwargs: Any,
    ) -> Executor:
        """Return an executor on new arrays of zeros. Keywords are the shapes from which the others are inferred.

        A variable is float32 and dense unless it, `type_dict`, `stype_dict` or the operators say otherwise. Each
        gradient gets the storage type in which it is computed. The arguments in `shared_arg_names`, their gradients
        and the auxiliary states are those of `shared_exec`. Other arrays reuse the memory in `shared_buffer`, and are
        added to it.
        """
        variables = Variables(self._heads)
        specs = _specs(self._heads, variables, _checked(ctx), kwargs, type_dict or {}, stype_dict or {})
        places = places_of(self._heads, ctx, group2ctx)
        specs = {entry: spec.replace(ctx=places.get(name_of(entry))) for entry, spec in specs.items()}
        requests = _requests(variables.arguments, grad_req)
        if shared_arg_names and shared_exec is None:
            raise ValueError("shared_arg_names needs a shared_exec to take the arrays from.")
        shared = set(shared_arg_names or ())
        lent_args, lent_grads, lent_states = (
            (shared_exec.arg_dict, shared_exec.grad_dict, shared_exec.aux_dict) if shared_exec else ({}, {}, {})
        )
        buffer = {} if shared_buffer is None else shared_buffer

        def allocate(key: str, spec: Spec) -> NDArray:
            array = recycled(buffer.get(key), spec)
            if shared_buffer is not None and (key not in buffer or array.size >= buffer[key].size):
                buffer[key] = array
            return array

        def argument(entry: Entry) -> NDArray:
            name = name_of(entry)
            return _lent(name, lent_args.get(name), specs[entry]) if name in shared else allocate(name, specs[entry])

        def gradient(entry: Entry, spec: Spec | None) -> NDArray | None:
            name = name_of(entry)
            if spec is not None and name in shared and lent_grads.get(name) is not None:
                return lent_grads[name]
            return None if spec is None else allocate(f"grad of {name}", spec)

        def state(entry: Entry) -> NDArray:
            name = name_of(entry)
            return _lent(name, lent_states[name], specs[entry]) if name in lent_states else recycled(None, specs[entry])

        arrays, states = list(map(argument, variables.arguments)), list(map(state, variables.auxiliary))
        # The gradients come last, because their storage types are known once the executor has compiled.
        executor = Executor(Arrays(arrays, [None] * len(arrays), states), self, ctx, requests, group2ctx)
        grads = list(map(gradient, variables.arguments, executor._gradient_specs()))
        _check_gradients(variables.arguments, arrays, grads, requests)
        executor._bind_gradients(grads)
        return executor

    def eval(self, ctx: Context | None = None, **kwargs: NDArray) -> list[NDArray]:
        """Return the outputs for arrays given by name. To run a symbol more than once, bind it."""
        return self.bind(ctx or current_context(), kwargs, aux_states=kwargs).forward()


def _checked(ctx: Any) -> Context:
    if not isinstance(ctx, Context):
        raise TypeError(f"ctx must be a Context, such as mx.cpu(), not {type(ctx).__name__}.")
    return ctx


def _in_order(entries: Sequence[Entry], values: Any, what: str) -> list[Any]:
    names = list(map(name_of, entries))
    if isinstance(values, Mapping):
        return [values.get(name) for name in names]
    if not isinstance(values, list | tuple):
        raise TypeError(f"{what} must be a list or a dict, not {type(values).__name__}.")
    if len(values) != len(names):
        raise ValueError(f"{what} has {len(values)} items, and the symbol needs {len(names)}: {', '.join(names):.400}.")
    return list(values)


def _arrays(entries: Sequence[Entry], values: Bound, what: str, optional: bool = False) -> list[Any]:
    arrays = _in_order(entries, values, what)
    for entry, array in zip(entries, arrays):
        if array is None and not optional:
            raise ValueError(f"{what} has no array for {name_of(entry)!r}.")
        if not isinstance(array, NDArray | None):
            raise TypeError(f"In {what}, {name_of(entry)!r} must be an NDArray, not {type(array).__name__}.")
    return arrays


def _requests(arguments: Sequence[Entry], grad_req: Requests) -> list[str]:
    given = [grad_req] * len(arguments) if isinstance(grad_req, str) else _in_order(arguments, grad_req, "grad_req")
    for request in given:
        if request not in ("write", "add", "null", None):
            raise ValueError(f"grad_req must be 'write', 'add' or 'null', not {request!r}.")
    return [request or "null" for request in given]


def _check_gradients(arguments: Sequence[Entry], arrays: list[Any], grads: list[Any], requests: list[str]) -> None:
    written = set()
    for entry, array, grad, request in zip(arguments, arrays, grads, requests):
        name = name_of(entry)
        if request != "null" and grad.shape != array.shape:
            raise MXNetError(f"{name!r} has the shape {array.shape}, and its gradient array has {grad.shape}.")
        if request == "write":
            if id(grad) in written:
                raise MXNetError(
                    f"The gradient of {name!r} would overwrite another variable's. To share a weight, use one variable "
                    "in both places, or grad_req='add'."
                )
            written.add(id(grad))


def _specs(
    heads: Sequence[Entry],
    variables: Variables,
    ctx: Context,
    given_shapes: Mapping[str, Any],
    given_types: Mapping[str, DTypeLike],
    given_stypes: Mapping[str, str],
) -> dict[Entry, Spec]:
    shapes = infer_shapes(heads, variables.match(given_shapes))
    if unknown := [name_of(entry) for entry in variables.all if not shapes[entry].complete]:
        raise MXNetError(f"The shape is not known for: {', '.join(unknown[:10])}. Give it as a keyword.")
    types = infer_types(heads, variables.match(given_types), np.float32)
    stypes = variables.match(given_stypes)
    if bad := [stype for stype in stypes.values() if stype not in STYPES]:
        raise MXNetError(f"A storage type is one of {', '.join(STYPES)}, not {bad[0]!r}.")
    return {
        entry: spec_of(
            as_tuple(shapes[entry]), types[entry].dtype, stypes.get(entry) or declared_stype(entry.node) or DENSE, ctx
        )
        for entry in variables.all
    }


def _lent(name: str, array: NDArray | None, spec: Spec) -> NDArray:
    if array is None or (array.shape, array.dtype) != (spec.shape, spec.dtype):
        found = "no such array" if array is None else array._spec
        raise MXNetError(f"{name!r} cannot be shared: it has to be {spec}, and shared_exec has {found}.")
    return array
