"""Running a plan's steps on a GPU, and replaying them as CUDA graphs.

A graph has its addresses built in. Weights keep theirs, and the pool soon hands a training loop the same few blocks for
its results. An array that keeps moving, such as a batch that lies ready on the GPU, is copied through a fixed buffer.
What is left to tell graphs apart is the shapes, and those few addresses.
"""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from mxcy._core.dispatch import draw_seed
from mxcy._core.plan import DeviceSegment
from mxcy.base import DENSE
from mxcy.context import Context
from mxcy.gpu.arguments import BYTE, INDEX, Pointer, batches, blocks_for, ceil_div, jobs
from mxcy.gpu.device import Device, device_of
from mxcy.gpu.runtime import Command, Stream
from mxcy.gpu.source import Source
from mxcy.gpu.tensors import Dense, Sparse, tensor_of

COPIES = Source("copies.cu")
_BYTES_OF_A_THREAD = 64
_MOST_RECORDINGS = 64
_MOST_SIGHTINGS = 1024
# An array that has been met at more addresses than this gets a fixed buffer, unless its copy would outweigh the gain.
_MOST_ADDRESSES, _MOST_COPIED_BYTES = 4, 16 << 20
# Many arrays with a few addresses each make endless combinations. After so many runs with no graph, one move is enough.
_MOST_MISSES = 8


@functools.cache
def lane_on(ctx: Context) -> Callable[[list[list[Any]]], DeviceSegment]:
    """Return the function that makes a segment of waves of steps, as `NativeSegment` takes them."""
    return lambda waves: DeviceSegment(waves, _Steps(ctx, waves))


def _bytes_of(tensor: Any) -> tuple[Pointer, int]:
    if isinstance(tensor, Sparse):
        return tensor.count, tensor.nbytes
    return tensor, tensor.spec.nbytes


class _FixedBuffers:
    """Finds the arrays that keep moving, and lends each of them an address that stays."""

    def __init__(self, movable: Iterable[int]) -> None:
        self._addresses: dict[int, set[int]] = {buffer: set() for buffer in movable}
        self._blocks: dict[int, tuple[Any, int]] = {}
        self._lent: dict[int, Any] = {}
        self._unplaced: list[int] = []
        self._misses = 0

    def note(self, tensors: dict[int, Any]) -> bool:
        """Count the addresses of a run that has no graph. Return whether that gives an array a fixed buffer."""
        before, self._misses = len(self._blocks), self._misses + 1
        for buffer, addresses in list(self._addresses.items()):
            first, size = _bytes_of(tensors[buffer])
            if size <= _MOST_COPIED_BYTES:
                addresses.add(first.address)
            if len(addresses) > (_MOST_ADDRESSES if self._misses <= _MOST_MISSES else 1):
                del self._addresses[buffer]
                self._blocks[buffer] = None, 0
                self._unplaced.append(buffer)
        if has_grown := len(self._blocks) > before:
            self._misses = 0
        return has_grown

    def lent(self, device: Device, tensors: dict[int, Any]) -> dict[int, Any]:
        """Return the tensors on the fixed buffers. Their values are not copied."""
        for buffer in self._unplaced:
            tensor = tensors[buffer]
            if (size := _bytes_of(tensor)[1]) > self._blocks[buffer][1]:
                self._blocks[buffer] = device.allocate(size), size
            block, is_sparse = self._blocks[buffer][0], isinstance(tensor, Sparse)
            self._lent[buffer] = tensor.at(Pointer(block, 0, BYTE)) if is_sparse else Dense(block, 0, tensor.spec)
        # The layout of a sparse array changes from run to run.
        self._unplaced = [buffer for buffer in self._unplaced if isinstance(tensors[buffer], Sparse)]
        return self._lent


def _copy_all(device: Device, pairs: list[tuple[Any, Any]]) -> None:
    """Copy the second tensor of each pair into the first. A launch costs the host what two single copies do."""
    for batch in batches([(_bytes_of(target)[0], *_bytes_of(source)) for target, source in pairs]):
        blocks = blocks_for(ceil_div(max([size for _, _, size in batch]), _BYTES_OF_A_THREAD))
        device.launch(COPIES("copy_all"), (blocks, len(batch)), jobs(batch))


class _Steps:
    def __init__(self, ctx: Context, waves: list[list[Any]]) -> None:
        self._ctx, self._waves = ctx, waves
        steps = [step for wave in waves for step in wave]
        slots = {slot[0]: slot[2] for _, _, inputs, outputs in steps for slot in inputs + outputs}
        made = {slot[0] for step in steps for slot in step[3]}
        mutated = {inputs[at][0] for binding, _, inputs, _ in steps for at in binding.mutated}
        self._buffers = [(buffer, buffer in made or buffer in mutated) for buffer in slots]
        self._made, self._fixed = made, _FixedBuffers(slots.keys() - mutated)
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
        # How many runs there have been, and the last one of each recording.
        self._runs = 0
        self._last_runs: dict[Hashable, int] = {}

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
                self._run_on_fixed_buffers(device, tensors, bounds)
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

    def _run_on_fixed_buffers(self, device: Device, tensors: dict[int, Any], bounds: Hashable) -> None:
        lent = self._fixed.lent(device, tensors)
        # Other steps may have written a part of a dense output.
        _copy_all(device, [(lent[buffer], tensors[buffer]) for buffer in lent if buffer not in self._sparse_outputs])
        self._replay(device, tensors | lent if lent else tensors, bounds)
        _copy_all(device, [(tensors[buffer], lent[buffer]) for buffer in lent if buffer in self._made])

    def _replay(self, device: Device, tensors: dict[int, Any], bounds: Hashable) -> None:
        key = (
            bounds,
            None if device.workspace is None else (device.workspace.ptr, device.workspace_size),
            *[tensors[buffer].address for buffer in self._dense],
            *[(tensors[buffer].count.address, tensors[buffer].capacity) for buffer in self._sparse],
        )
        self._runs += 1
        if (commands := self._recordings.get(key)) is not None:
            self._last_runs[key] = self._runs
            for method, arguments in commands:
                method(device.stream, *arguments)
        elif key in self._sightings and self._has_room():
            self._record(device, tensors, key)
        elif self._fixed.note(tensors):
            self._recordings, self._last_runs = {}, {}
            self._launch(device, tensors)
        else:
            if len(self._sightings) >= _MOST_SIGHTINGS:
                self._sightings.clear()
            self._sightings.add(key)
            self._launch(device, tensors)

    def _has_room(self) -> bool:
        """Only a graph that has long been idle makes room. A loop over too many would otherwise capture each step."""
        if len(self._recordings) >= _MOST_RECORDINGS:
            oldest = min(self._last_runs, key=self._last_runs.__getitem__)
            if self._runs - self._last_runs[oldest] > _MOST_SIGHTINGS:
                del self._recordings[oldest], self._last_runs[oldest]
        return len(self._recordings) < _MOST_RECORDINGS

    def _record(self, device: Device, tensors: dict[int, Any], key: Hashable) -> None:
        self._sightings.remove(key)
        device.recording = []
        try:
            self._launch(device, tensors)
            commands = device.recording
        finally:
            device.recording = None
        if commands is not None:
            self._recordings[key], self._last_runs[key] = _as_graphs(device.stream, commands), self._runs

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
