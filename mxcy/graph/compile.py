"""The compiler behind Executor, Module, hybridize and SymbolBlock."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mxcy._core.array import Spec
from mxcy._core.dispatch import invoke
from mxcy.base import CSR, DENSE, MXNetError
from mxcy.context import Context, current_context
from mxcy.graph.assemble import Assembly, constant_nodes
from mxcy.graph.gradient import differentiate
from mxcy.graph.lower import depends_on_order, is_view, lower, root_of
from mxcy.graph.node import Entry, in_order, specialize, variable
from mxcy.graph.prepare import Preparation, prepared_entries
from mxcy.graph.rewrites import EARLY, LATE, LAYOUT, rewrite
from mxcy.ops.elementwise import Ones

# A task of a backward pass ends once it has made this many bytes of gradients, so that a dist store can send those, or
# an optimizer use them, while the others are computed.
_GRADIENT_BYTES_IN_A_TASK = 4 << 20


@dataclass(frozen=True)
class Options:
    """`static_alloc` keeps temporaries between runs. A bulk size is the most steps in one task of the engine."""

    static_alloc: bool = False
    reuse: bool = True
    fuse: bool = True
    forward_bulk_size: int | None = None
    backward_bulk_size: int | None = None


def _setting(name: str) -> int | None:
    text = os.environ.get(f"MXNET_EXEC_BULK_EXEC_{name}")
    if text is not None and not text.strip().isdecimal():
        raise MXNetError(f"MXNET_EXEC_BULK_EXEC_{name} must be a whole number, not {text!r}.")
    return None if text is None else int(text)


def _bulk_size(given: int | None, training: bool, direction: str) -> int | None:
    """Return the most steps in one task, or None for no limit."""
    if _setting("TRAIN" if training else "INFERENCE") == 0:
        return 1
    limits = [given, *map(_setting, (f"MAX_NODE_TRAIN_{direction}", "MAX_NODE_TRAIN") if training else ())]
    return next((max(1, limit) for limit in limits if limit is not None), None)


class Program:
    """A graph compiled for inputs of given specs, and differentiated for the variables that are `wanted`.

    It keeps nothing of a run: `forward` hands out what `backward` needs. So calls may overlap, on any threads.
    """

    def __init__(
        self,
        variables: Sequence[Entry],
        heads: Sequence[Entry],
        specs: Sequence[Spec],
        *,
        training: bool,
        wanted: Sequence[bool] = (),
        options: Options = Options(),
        ctx: Context | None = None,
        places: Mapping[str, Context] | None = None,
    ) -> None:
        ctx = ctx or (specs[0].ctx if specs else current_context())
        inputs = [variable(spec, entry.node.name) for entry, spec in zip(variables, specs, strict=True)]
        outputs = specialize(heads, dict(zip(variables, inputs)), training, ctx, places)
        asked = [at for at, want in enumerate(wanted) if want]
        reorder = not depends_on_order(outputs)
        fuse = options.fuse and reorder
        if fuse:
            outputs = rewrite(rewrite(outputs, EARLY, {inputs[at] for at in asked}), LAYOUT)
        self.output_specs = tuple(entry._spec for entry in outputs)

        seeds = [variable(spec.replace(stype=DENSE), f"head_grad{at}") for at, spec in enumerate(self.output_specs)]
        found = differentiate(outputs, seeds, [inputs[at] for at in asked]) if asked else []
        gradients = {at: grad for at, grad in zip(asked, found) if grad is not None}
        self._receivers = tuple(gradients)
        self.gradient_specs = tuple(gradients[at]._spec if at in gradients else None for at in range(len(inputs)))

        # Lowered together, so that the backward pass finds what the forward pass has already computed.
        both = [*outputs, *gradients.values()]
        lowered = lower(rewrite(both, LATE) if fuse else both, merge=reorder)
        outputs, grads = lowered[: len(outputs)], lowered[len(outputs) :]
        # In training the weights change with every step, and a CSR matrix may not.
        lasting = {entry for at, entry in enumerate(inputs) if not asked or (entry.stype == CSR and at not in asked)}
        prepared = prepared_entries(lowered, lasting) if reorder else []
        self._preparation = Preparation(inputs, prepared, ctx) if prepared else None
        inputs += prepared

        read = _read_from_forward(inputs, outputs, seeds, grads)
        self._seeded = tuple(at for at, seed in enumerate(seeds) if seed in read)
        saved = [entry for entry in read if entry not in seeds]
        holders = {
            root_of(entry): at for at, entry in enumerate(outputs, len(inputs)) if root_of(entry).size == entry.size
        }
        holders |= {entry: at for at, entry in enumerate(inputs)}
        extra = [entry for entry in saved if entry not in holders]
        holders |= {entry: at for at, entry in enumerate(extra, len(inputs) + len(outputs))}
        self._saved = tuple((holders[entry], entry._spec) for entry in saved)
        self._no_targets = [None] * len(extra)
        self._saved_bytes = sum(entry._spec.nbytes for entry in extra)
        self._ones: dict[int, Any] = {}

        bulk_size = _bulk_size(options.forward_bulk_size, training, "FWD")
        passes = {"forward": (inputs, outputs + extra, bulk_size)}
        if asked:
            arriving = [seeds[at] for at in self._seeded] + saved
            bulk_size = _bulk_size(options.backward_bulk_size, True, "BWD")
            passes["backward"] = (arriving, grads, bulk_size)
        self._assemblies = {
            name: (Assembly(given, results, ctx, fuse=fuse, reuse=options.reuse, reorder=reorder), bulk_size)
            for name, (given, results, bulk_size) in passes.items()
        }
        if asked:
            self._assemblies["backward"][0].result_bytes_in_a_task = _GRADIENT_BYTES_IN_A_TASK
        self._plans = [assembly.plan(size, options.static_alloc) for assembly, size in self._assemblies.values()]

    def forward(self, arrays: Sequence[Any], targets: Sequence[Any] | None = None) -> tuple[list[Any], list[Any]]:
        """Return the outputs, and the arrays for `backward`. A target of the right spec becomes the output."""
        given = [*arrays, *self._preparation(arrays)] if self._preparation else arrays
        results = self._plans[0].run(given, targets and [*targets, *self._no_targets])
        values, saved = [*given, *results], []
        for at, spec in self._saved:
            saved.append(values[at] if values[at]._spec is spec else values[at]._view(spec))
        return results[: len(self.output_specs)], saved

    def backward(
        self, saved: Sequence[Any], head_grads: Sequence[Any], targets: Sequence[Any] | None = None
    ) -> list[Any]:
        """Return each variable's gradient, or None where it is zero. A head gradient of None means ones."""
        results: list[Any] = [None] * len(self.gradient_specs)
        if self._receivers:
            seeds = [self._seed(at, head_grads[at]) for at in self._seeded]
            grads = self._plans[1].run([*seeds, *saved], targets and [targets[at] for at in self._receivers])
            for at, grad in zip(self._receivers, grads):
                results[at] = grad
        return results

    def _seed(self, position: int, grad: Any) -> Any:
        spec = self.output_specs[position]
        if grad is None:
            if position not in self._ones:
                self._ones[position] = invoke(Ones(spec.shape, spec.ctx, spec.dtype), ())
            return self._ones[position]
        if grad._spec is spec and spec.stype == DENSE:
            return grad
        if grad.shape != spec.shape:
            raise MXNetError(f"Output {position} has the shape {spec.shape}, and its gradient has {grad.shape}.")
        dense = grad if grad.stype == DENSE else grad.tostype(DENSE)
        return dense.astype(spec.dtype, copy=False).as_in_context(spec.ctx)

    @property
    def activation_bytes(self) -> int:
        """The dense memory of one run, besides its inputs, outputs and gradients."""
        return self._saved_bytes + sum(assembly.arena_bytes for assembly, _ in self._assemblies.values())

    def describe(self) -> str:
        """Return the steps, where each value lives, and the memory that a run needs."""
        lines = ["when a weight has changed:", *self._preparation.assembly.describe(None)] if self._preparation else []
        for name, (assembly, bulk_size) in self._assemblies.items():
            lines += [f"{name}: arena of {assembly.arena_bytes} bytes", *assembly.describe(bulk_size)]
        lines.append(f"Saved for backward: {self._saved_bytes} bytes")
        lines.append(f"Total {self.activation_bytes / 2**20:.3f} MB allocated ({self.activation_bytes} bytes)")
        return "\n".join(lines) + "\n"


def _read_from_forward(
    inputs: Sequence[Entry], outputs: Sequence[Entry], seeds: Sequence[Entry], grads: Sequence[Entry]
) -> dict[Entry, None]:
    """Return what the backward pass takes from outside. It makes views and constants again for itself."""
    order = in_order(outputs)
    constant = constant_nodes(order)
    available = {entry for node in order if node not in constant for entry in node.outputs if not is_view(entry)}
    available.update(inputs, seeds)
    operands = [*grads, *(entry for node in in_order(grads, available) for entry in node.inputs)]
    return dict.fromkeys(entry for entry in operands if entry in available)
