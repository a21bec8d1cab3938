"""Running a plan's steps on a GPU, and replaying them as CUDA graphs.

A graph has its addresses built in. So steps are recorded when they meet the same addresses for the second time, which
in a training loop they soon do, since the pool hands the same blocks out again.
"""

import functools
import itertools
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from mxcy._core.dispatch import draw_seed
from mxcy._core.plan import DeviceSegment
from mxcy.base import DENSE
from mxcy.context import Context
from mxcy.gpu.arguments import INDEX, Pointer
from mxcy.gpu.device import Device, device_of
from mxcy.gpu.runtime import Command, Stream
from mxcy.gpu.tensors import Dense, Sparse, tensor_of

_MOST_RECORDINGS = 64
_MOST_SIGHTINGS = 1024


@functools.cache
def lane_on(ctx: Context) -> Callable[[list[list[Any]]], DeviceSegment]:
    """Return the function that makes a segment of waves of steps, as `NativeSegment` takes them."""
    return lambda waves: DeviceSegment(waves, _Steps(ctx, waves))


class _Steps:
    def __init__(self, ctx: Context, waves: list[list[Any]]) -> None:
        self._ctx, self._waves = ctx, waves
        steps = [step for wave in waves for step in wave]
        slots = {slot[0]: slot[2] for _, _, inputs, outputs in steps for slot in inputs + outputs}
        made = {slot[0] for step in steps for slot in step[3]}
        written = made | {inputs[at][0] for binding, _, inputs, _ in steps for at in binding.mutated}
        self._buffers = [(buffer, buffer in written) for buffer in slots]
        self._dense = [buffer for buffer, spec in slots.items() if spec.stype == DENSE]
        self._sparse = [buffer for buffer, spec in slots.items() if spec.stype != DENSE]
        self._sparse_inputs = [buffer for buffer in self._sparse if buffer not in made]
        self._sparse_outputs = [buffer for buffer in self._sparse if buffer in made]
        # The random steps read their seeds from memory, which is written before each run.
        self._seed_count = sum(bool(op.random) for _, op, _, _ in steps)
        self._seeds = Pointer(None, 0, INDEX)
        # What the launchers reserved in the sparse outputs, for given bounds of the sparse inputs.
        self._reservations: dict[Hashable, list[tuple[int, bool]]] = {}
        self._sightings: set[Hashable] = set()
        self._recordings: dict[Hashable, list[Command]] = {}

    def __call__(self, arrays: list[Any]) -> None:
        with device_of(self._ctx) as device:
            tensors = {buffer: tensor_of(device, arrays[buffer], written) for buffer, written in self._buffers}
            if self._seed_count:
                self._draw_seeds(device)
            bounds = tuple([(tensors[buffer].bound, tensors[buffer].is_full) for buffer in self._sparse_inputs])
            if (reservations := self._reservations.get(bounds)) is None:
                self._launch(device, tensors)
                self._keep_reservations(bounds, [tensors[buffer] for buffer in self._sparse_outputs])
            else:
                for buffer, reservation in zip(self._sparse_outputs, reservations):
                    tensors[buffer].reserve(*reservation)
                self._replay(device, tensors, bounds)
            device.finish()

    def _draw_seeds(self, device: Device) -> None:
        if not self._seeds.address:
            self._seeds = Pointer(device.allocate(self._seed_count * INDEX.itemsize), 0, INDEX)
        seeds = np.array([draw_seed(self._ctx) for _ in range(self._seed_count)], np.uint64)
        device.upload(self._seeds, seeds.view(INDEX))

    def _keep_reservations(self, bounds: Hashable, outputs: list[Sparse]) -> None:
        if len(self._reservations) >= _MOST_SIGHTINGS:
            self._reservations.clear()
        self._reservations[bounds] = [(output.bound, output.is_full) for output in outputs]

    def _replay(self, device: Device, tensors: dict[int, Any], bounds: Hashable) -> None:
        key = (
            bounds,
            None if device.workspace is None else (device.workspace.ptr, device.workspace_size),
            *[tensors[buffer].address for buffer in self._dense],
            *[(tensors[buffer].count.address, tensors[buffer].capacity) for buffer in self._sparse],
        )
        if (commands := self._recordings.get(key)) is not None:
            for method, arguments in commands:
                method(device.stream, *arguments)
        elif key in self._sightings:
            self._record(device, tensors, key)
        else:
            if len(self._sightings) >= _MOST_SIGHTINGS:
                self._sightings.clear()
            self._sightings.add(key)
            self._launch(device, tensors)

    def _record(self, device: Device, tensors: dict[int, Any], key: Hashable) -> None:
        self._sightings.remove(key)
        device.recording = []
        try:
            self._launch(device, tensors)
            commands = device.recording
        finally:
            device.recording = None
        if commands is not None:
            if len(self._recordings) >= _MOST_RECORDINGS:
                del self._recordings[next(iter(self._recordings))]
            self._recordings[key] = _as_graphs(device.stream, commands)

    def _launch(self, device: Device, tensors: dict[int, Any]) -> None:
        def tensor_at(buffer: int, offset: int, spec: Any) -> Any:
            whole = tensors[buffer]
            return Dense(whole.block, whole.offset + offset, spec) if spec.stype == DENSE else whole

        seeds = (self._seeds + at for at in itertools.count())
        for wave in self._waves:
            shared: dict[Any, list[Any]] = {}
            for binding, op, inputs, outputs in wave:
                step = (op, *itertools.starmap(tensor_at, inputs + outputs))
                if binding.kernel.together:
                    shared.setdefault(binding.kernel.together, []).append(step)
                else:
                    device.begin(op.name, next(seeds) if op.random else 0)
                    binding.kernel.run(device, *step)
            for together, steps in shared.items():
                device.begin(steps[0][0].name)
                together(device, steps)


def _as_graphs(stream: Stream, commands: list[Command]) -> list[Command]:
    """Put a graph in the place of each run of commands. CuPy refuses cuBLAS in a capture, so products stay."""
    result: list[Command] = []
    for is_product, group in itertools.groupby(commands, lambda command: command[0] is Stream.multiply):
        run = list(group)
        result += run if is_product or len(run) == 1 else [(Stream.launch_graph, (stream.capture(run),))]
    return result
