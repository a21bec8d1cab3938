"""Running a compiled graph. Every decision was made in Python, and what is left is a loop over steps."""

from libc.stdint cimport uint64_t
from libc.stdio cimport snprintf
from libcpp.vector cimport vector

from mxcy._core cimport trace
from mxcy._core.array cimport Array, Spec, describe, overlap, unfilled
from mxcy._core.dispatch cimport Binding, Dispatchable, SeedStream, run_kernel, seed_at, take_seeds
from mxcy._core.engine cimport Work, submit
from mxcy._core.kernel cimport Native
from mxcy._core.memory cimport release
from mxcy._core.platform cimport MESSAGE_BYTES, Index, atomic_add, atomic_get
from mxcy._core.storage cimport Call, Layout, Scalar, Tensor, scratch
from mxcy._core.threads cimport parallel_for

from mxcy._core import backlog, logbook
from mxcy.base import MXNetError

cdef dict held = backlog.held
cdef dict open_books = logbook.open_books

cdef enum:
    FEW_TENSORS = 32

cdef struct Slot:
    Index buffer  # A position among the tensors of the segment's own call.
    Index offset
    const Layout* layout
    bint written

cdef struct Step:
    const Work* work
    const Index* params
    const Scalar* scalars
    Index first_slot
    int input_count
    int output_count
    Index seed_position

cdef struct Schedule:
    const Step* steps
    const Slot* slots
    const Index* wave_lengths
    Index wave_count

cdef struct Wave:
    Call* call
    const Step* steps
    Index failures


cdef int run_step(Call* outer, const Step* step, char* message) noexcept nogil:
    cdef const Slot* slots = (<const Schedule*>outer.params).slots + step.first_slot
    cdef int count = step.input_count + step.output_count, i
    cdef Tensor few[FEW_TENSORS]
    cdef Call call = Call(
        &few[0], NULL, step.input_count, step.output_count, step.params, step.scalars,
        seed_at(outer.seed, step.seed_position), message,
    )
    if count > FEW_TENSORS:
        call.inputs = <Tensor*>scratch(&call, count * sizeof(Tensor))
        if not call.inputs:
            return -1
    call.outputs = call.inputs + step.input_count
    cdef Tensor* buffer
    cdef Index offset
    for i in range(count):
        buffer = &outer.inputs[slots[i].buffer]
        offset = buffer.offset + slots[i].offset
        call.inputs[i] = Tensor(buffer.storage.data + offset, slots[i].layout, buffer.storage, offset, slots[i].written)
    cdef Index start = trace.start_of(trace.SYMBOLIC)
    cdef int status = step.work.function(&call)
    if start:
        trace.record(trace.SYMBOLIC, step.work.name, start)
    if count > FEW_TENSORS:
        release(call.inputs)
    return status


cdef void run_steps(void* context, Index begin, Index end) noexcept nogil:
    cdef Wave* wave = <Wave*>context
    cdef char message[MESSAGE_BYTES]
    cdef Index i
    for i in range(begin, end):
        if run_step(wave.call, &wave.steps[i], message) and atomic_add(&wave.failures, 1) == 1:
            snprintf(wave.call.message, MESSAGE_BYTES, "%.40s: %.210s", wave.steps[i].work.label, message)


cdef int run_schedule(Call* call) noexcept nogil:
    cdef const Schedule* schedule = <const Schedule*>call.params
    cdef Wave wave = Wave(call, schedule.steps, 0)
    cdef Index i
    for i in range(schedule.wave_count):
        parallel_for(schedule.wave_lengths[i], 1, run_steps, &wave)
        if wave.failures:
            return -1
        wave.steps += schedule.wave_lengths[i]
    return 0


cdef class Segment:
    cdef list waves

    cdef int run(self, list buffers, plan) except -1:
        """`plan` holds the specs of the buffers, and so has to live until the work is done."""
        return 0

    cdef bint is_put_off(self, list buffers, plan) except -1:
        uses = {
            (slot[0], at in binding.mutated or at >= len(inputs)): None
            for wave in self.waves for binding, _, inputs, outputs in wave for at, slot in enumerate(inputs + outputs)
        }
        return backlog.put_off([(buffers[at], written) for at, written in uses], lambda: self.run(buffers, plan))


cdef class NativeSegment(Segment):
    """Native steps as one task of the engine.

    It takes a list of waves. A wave is a list of steps that may run at the same time, a step is (binding, operator,
    input slots, output slots), and a slot is (buffer, byte offset, spec).
    """

    cdef vector[Step] steps
    cdef vector[Slot] slots
    cdef vector[Index] wave_lengths
    cdef vector[Index] buffers
    cdef vector[Index] is_written
    cdef Schedule schedule
    cdef int input_count
    cdef Work work
    cdef SeedStream seeds
    cdef Index seed_count

    def __init__(self, list waves):
        self.waves = waves
        steps = [step for wave in waves for step in wave]
        made = {slot[0]: None for step in steps for slot in step[3]}
        read = {slot[0]: None for step in steps for slot in step[2] if slot[0] not in made}
        mutated = {step[2][at][0] for step in steps for at in step[0].mutated}
        positions = {buffer: position for position, buffer in enumerate([*read, *made])}
        self.buffers, self.input_count = list(positions), len(read)
        self.is_written = [buffer in made or buffer in mutated for buffer in positions]
        self.wave_lengths = [len(wave) for wave in waves]
        self.work = Work(run_schedule, 0, 0, 0, NULL, 0)

        cdef Binding binding
        cdef Dispatchable op
        cdef Spec spec
        for binding, op, inputs, outputs in steps:
            self.steps.push_back(Step(
                &binding.work, (<Native?>binding.kernel).params.data(), op.scalars.data(), self.slots.size(),
                len(inputs), len(outputs), self.seed_count,
            ))
            for at, (buffer, offset, spec) in enumerate([*inputs, *outputs]):
                written = at >= len(inputs) or at in binding.mutated
                self.slots.push_back(Slot(positions[buffer], offset, &spec.layout, written))
            if binding.seeds is not None:
                self.seeds = binding.seeds
                self.seed_count += 1
            self.work.cost += binding.work.cost
            self.work.entry_cost += binding.work.entry_cost
        self.schedule = Schedule(self.steps.data(), self.slots.data(), self.wave_lengths.data(), len(waves))

    cdef int run(self, list buffers, plan) except -1:
        cdef vector[Tensor] tensors = vector[Tensor](self.buffers.size())
        cdef size_t i
        for i in range(tensors.size()):
            describe(&tensors[i], <Array>buffers[self.buffers[i]], self.is_written[i])
        cdef uint64_t seed = 0 if self.seeds is None else take_seeds(self.seeds, self.seed_count)
        cdef Call call = Call(
            tensors.data(), tensors.data() + self.input_count, self.input_count, tensors.size() - self.input_count,
            <const Index*>&self.schedule, NULL, seed, NULL,
        )
        return submit(&self.work, &call, self, plan)


cdef class PythonSegment(Segment):
    """One step with a Python kernel, which gets views of its slots as ordinary arrays."""

    cdef tuple step

    def __init__(self, step):
        self.step = tuple(step)

    cdef int run(self, list buffers, plan) except -1:
        binding, op, inputs, outputs = self.step
        return run_kernel(binding, op, views(buffers, inputs), views(buffers, outputs))

    cdef bint is_put_off(self, list buffers, plan) except -1:
        return False  # `run_kernel` sees to that.


cdef class DeviceSegment(Segment):
    """Steps that a device's back end runs together, as `function(buffers)`."""

    cdef object function

    def __init__(self, list waves, function):
        self.waves, self.function = waves, function

    cdef int run(self, list buffers, plan) except -1:
        self.function(buffers)
        return 0


cdef tuple views(list buffers, slots):
    return tuple([(<Array>buffers[buffer])._view(spec, offset) for buffer, offset, spec in slots])


cdef class Plan:
    """Segments over numbered buffers: the inputs, then the outputs, the constants and the temporaries."""

    cdef tuple inputs
    cdef tuple outputs
    cdef list constants
    cdef tuple temporaries
    cdef list segments
    cdef bint keeps_temporaries
    cdef list kept

    def __init__(self, inputs, outputs, constants, temporaries, segments, bint keeps_temporaries):
        """`constants` are arrays, and the other buffers are given by their specs."""
        self.inputs, self.outputs, self.temporaries = tuple(inputs), tuple(outputs), tuple(temporaries)
        self.constants, self.segments, self.keeps_temporaries = list(constants), list(segments), keeps_temporaries

    def run(self, inputs, targets=None):
        """Return the outputs. Each is its entry of `targets`, if that can be written directly, and else a new array."""
        cdef list buffers = list(inputs)
        cdef Py_ssize_t count = len(self.inputs), i
        if open_books:
            logbook.spoil("it runs a compiled graph")
        if len(buffers) != count:
            raise MXNetError(f"The plan takes {count} arrays, not {len(buffers)}.")
        for i in range(count):
            if not isinstance(buffers[i], Array) or (<Array>buffers[i])._spec is not self.inputs[i]:
                raise MXNetError(f"Input {i} of the plan must be an array of {self.inputs[i]}.")
        for i in range(len(self.outputs)):
            target = None if targets is None else targets[i]
            buffers.append(target if is_usable(target, self.outputs[i], buffers) else unfilled(self.outputs[i]))
        cdef list outputs = buffers[count:]

        # Taken out while in use, because another thread may run this plan in between two segments.
        temporaries, self.kept = self.kept, None
        if temporaries is None or not are_free(temporaries):
            temporaries = [unfilled(spec) for spec in self.temporaries]
        buffers += self.constants
        buffers += temporaries
        for segment in self.segments:
            if not (held and (<Segment?>segment).is_put_off(buffers, self)):
                (<Segment?>segment).run(buffers, self)
        if self.keeps_temporaries:
            self.kept = temporaries
        return outputs


cdef bint is_usable(Array target, spec, list others) except -1:
    if target is None or target._spec is not spec:
        return False
    for other in others:
        if overlap(target, <Array>other):
            return False
    return True


cdef bint are_free(list arrays) except -1:
    """Sharing buffers with an unfinished or failed run would make this one wait for it, or fail with it."""
    for array in arrays:
        if atomic_get(&(<Array>array).storage.variable.pending_writes) or (<Array>array).storage.variable.failure:
            return False
    return True
