"""Running one operator on arrays. After the first call with the same specs, no Python code is involved."""

import os
from contextvars import ContextVar

cimport cython
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from mxcy._core cimport trace
from mxcy._core.array cimport Array, Spec, describe, overlap, unfilled
from mxcy._core.engine cimport Work, submit
from mxcy._core.kernel cimport Alias, Expansion, Native, PythonKernel
from mxcy._core.platform cimport Index
from mxcy._core.storage cimport DENSE, Call, Scalar, Tensor

from mxcy._core import backlog, logbook
from mxcy._core.kernel import find_kernel
from mxcy.base import MXNetError
from mxcy.context import current_context

cdef extern from *:
    "static thread_local bool recording = false, training = false;"
    bint recording
    bint training

cdef enum:
    MOST_BINDINGS = 8192
    FEW_TENSORS = 8
    MOST_PLANS = 16  # Of one binding, whose operators differ in their scalars.

cdef dict bindings = {}
cdef dict seed_streams = {}
cdef object default_seed = int.from_bytes(os.urandom(8))
# What stands in for the streams of all contexts, inside `mx.random.seeded`.
cdef object local_stream = ContextVar("local_stream", default=None)
cdef object recorder = None
cdef object compiler = None
cdef dict held = backlog.held
cdef dict open_books = logbook.open_books


cdef class Dispatchable:
    """The part of an operator that dispatch reads on every call."""

    def _prepare(self, signature, scalars, bint modal):
        """Operators with the same `signature` object share their bindings, and differ only in `scalars`."""
        self.signature, self.modal = signature, modal
        for value in scalars:
            self.scalars.push_back(Scalar(value, int(value) if -(2 ** 63) <= value < 2 ** 63 else 0))


cdef class Binding:
    """All that follows from an operator and the specs of its inputs."""

    def __init__(self, op, tuple inputs, ctx):
        self.inputs, self.outputs = inputs, op.infer(inputs, ctx)
        self.mutated, self.visible = tuple(op.mutated), op.visible_outputs
        self.kernel = find_kernel(op, inputs, self.outputs)
        self.seeds = seed_stream(self.outputs[0].ctx) if op.random else None
        self.label = op.name.encode()
        self.work = Work(NULL, 0, 0, trace.name_id(op.name), self.label, trace.IMPERATIVE)
        if isinstance(self.kernel, Native):
            self.work.function = (<Native>self.kernel).function
            self.work.cost, self.work.entry_cost = self.kernel.cost, self.kernel.entry_cost
        elif isinstance(self.kernel, Expansion):
            self.plans, self.runs_before_a_plan = {}, runs_before_a_plan(inputs + self.outputs)


def runs_before_a_plan(tuple specs):
    """Return after how many runs eager work on such arrays has lost about the time that it takes to compile it."""
    return 2 + int(500_000 / (5000 + 0.2 * sum([spec.size for spec in specs if spec.stype == "default"])))


def set_compiler(function):
    """Name the `function(op, specs)` that returns a plan for an operator whose kernel is an expansion, or None."""
    global compiler
    compiler = function


cdef object plan_for(Binding binding, Dispatchable op):
    """`plans` holds each operator's count of runs, until that is replaced by the compiler's answer."""
    known = binding.plans.get(op, 0)
    if type(known) is not int:
        return known
    if len(binding.plans) > MOST_PLANS:
        binding.plans.clear()
    binding.plans[op] = known + 1 if known < binding.runs_before_a_plan else unrecorded(compiler, (op, binding.inputs))
    return None


cdef Binding binding_for(Dispatchable op, tuple key):
    """`key` is the operator's signature, and then the inputs' specs or, if there are none, a context."""
    binding = bindings.get(key)
    if binding is None:
        binding = Binding(op, key[1:], None) if isinstance(key[1], Spec) else Binding(op, (), key[1])
        if len(bindings) >= MOST_BINDINGS:
            bindings.clear()
        bindings[key] = binding
    return <Binding>binding


def bind(Dispatchable op not None, tuple specs, ctx=None):
    """Return the binding of `op` to inputs of the given specs. An operator with no inputs works on `ctx`."""
    return binding_for(op, (op.signature, *(specs or (ctx or current_context(),))))


cdef tuple key_of(Dispatchable op, tuple inputs):
    if not inputs:
        return op.signature, current_context()
    cdef tuple key = PyTuple_New(len(inputs) + 1)
    Py_INCREF(op.signature)
    PyTuple_SET_ITEM(key, 0, op.signature)
    cdef Py_ssize_t i
    for i in range(len(inputs)):
        if not isinstance(inputs[i], Array) or (<Array>inputs[i])._spec is None:
            raise TypeError(f"{op.name}: input {i} must be an NDArray, not {type(inputs[i]).__name__}.")
        Py_INCREF((<Array>inputs[i])._spec)
        PyTuple_SET_ITEM(key, i + 1, (<Array>inputs[i])._spec)
    return key


cdef inline Binding binding_of(Dispatchable op, tuple inputs):
    """An operator mostly meets the specs that it met last, and then no key has to be made."""
    cdef Binding binding = op.latest
    cdef Py_ssize_t i
    if binding is not None and inputs and len(binding.inputs) == len(inputs):
        for i in range(len(inputs)):
            if not isinstance(inputs[i], Array) or (<Array>inputs[i])._spec is not binding.inputs[i]:
                break
        else:
            return binding
    op.latest = binding = binding_for(op, key_of(op, inputs))
    return binding


# Seeds are drawn when work is submitted, so random results do not depend on when or where it runs.

cdef class SeedStream:
    """The SplitMix64 sequence that seeds one context's random operators."""


cdef class ContextStream(SeedStream):
    """One that all threads share."""


cdef uint64_t GOLDEN_STEP = 0x9E3779B97F4A7C15ULL


cdef uint64_t take_seeds(SeedStream stream, Index count) noexcept:
    """Advance the stream, and return the state from which `seed_at` gives the seeds that were passed."""
    if type(stream) is ContextStream:
        stream = local_stream.get() or stream
    stream.state += count * GOLDEN_STEP
    return stream.state - count * GOLDEN_STEP


cdef inline uint64_t next_seed(SeedStream stream) noexcept:
    return seed_at(take_seeds(stream, 1), 0)


cdef uint64_t seed_at(uint64_t state, Index position) noexcept nogil:
    cdef uint64_t mixed = state + (position + 1) * GOLDEN_STEP
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9ULL
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBULL
    return mixed ^ mixed >> 31


cdef SeedStream seed_stream(ctx):
    if ctx not in seed_streams:
        seed_streams[ctx] = ContextStream()
        restart(seed_streams[ctx], default_seed, ctx)
    return seed_streams[ctx]


cdef restart(SeedStream stream, seed, distinguishing_ctx):
    stream.state = seed_at(seed % 2 ** 64, 0)
    if distinguishing_ctx is not None:
        stream.state ^= <uint64_t>distinguishing_ctx.device_id << 32 | <uint64_t>distinguishing_ctx.device_typeid


def set_seed(seed, ctx=None):
    """Restart one context's stream, alike on any device, or else all of them, each differently."""
    global default_seed
    if ctx is not None:
        restart(seed_stream(ctx), seed, None)
        return
    default_seed = seed
    for ctx, stream in list(seed_streams.items()):
        restart(stream, seed, ctx)


def set_local_seed(seed):
    """Give this thread a stream of its own, and return the token with which `token.var.reset` ends that."""
    stream = SeedStream()
    restart(stream, seed, None)
    return local_stream.set(stream)


def draw_seed(ctx):
    """Return the next 64-bit seed of a context's stream."""
    return next_seed(seed_stream(ctx))


# Running

cdef int run_kernel(Binding binding, Dispatchable op, tuple inputs, tuple outputs) except -1:
    """Fill `outputs` with a native or Python kernel."""
    if held and is_put_off(binding, op, inputs, outputs):
        return 0
    cdef uint64_t seed = 0 if binding.seeds is None else next_seed(binding.seeds)
    cdef Index start
    if not binding.work.function:
        start = trace.start_of(trace.IMPERATIVE)
        unrecorded((<PythonKernel?>binding.kernel).function, (op, as_nd_arrays(inputs), outputs, seed))
        if start:
            trace.record(trace.IMPERATIVE, binding.work.name, start)
        return 0

    cdef int input_count = len(inputs), output_count = len(outputs), i
    cdef Tensor few[FEW_TENSORS]
    cdef vector[Tensor] many
    cdef Tensor* tensors = few
    if input_count + output_count > FEW_TENSORS:
        many.resize(input_count + output_count)
        tensors = many.data()
    for i in range(input_count):
        describe(&tensors[i], <Array>inputs[i], False)
    for i in range(output_count):
        describe(&tensors[input_count + i], <Array>outputs[i], True)
    for i in binding.mutated:
        tensors[i].written = True
    cdef Call call = Call(
        tensors, tensors + input_count, input_count, output_count, (<Native>binding.kernel).params.data(),
        op.scalars.data(), seed, NULL,
    )
    return submit(&binding.work, &call, binding, op)


cdef bint is_put_off(Binding binding, Dispatchable op, tuple inputs, tuple outputs) except -1:
    uses = [(array, at in binding.mutated or at >= len(inputs)) for at, array in enumerate(inputs + outputs)]
    return not op.meets and backlog.put_off(uses, lambda: run_kernel(binding, op, inputs, outputs))


cdef tuple as_nd_arrays(tuple inputs):
    """Kernels in Python count on what methods and comparisons mean for `nd`'s arrays, and not for `mx.np`'s."""
    for each in inputs:
        if each._is_numpy:
            return tuple([array.as_nd_ndarray() for array in inputs])
    return inputs


cdef object unrecorded(function, tuple arguments):
    global recording
    cdef bint previous = recording
    recording = False
    try:
        return function(*arguments)
    finally:
        recording = previous


cdef tuple compute(Binding binding, Dispatchable op, tuple inputs):
    cdef tuple outputs
    if not binding.work.function:
        if isinstance(binding.kernel, Alias):
            return ((<Array>inputs[0])._view(binding.outputs[0], (<Alias>binding.kernel).offset),)
        if isinstance(binding.kernel, Expansion):
            # A profile of eager operators names them one by one.
            if not trace.start_of(trace.IMPERATIVE) and (plan := plan_for(binding, op)) is not None:
                return tuple(plan.run(inputs))
            result = unrecorded((<Expansion>binding.kernel).function, (op, *as_nd_arrays(inputs)))
            results = result if isinstance(result, (tuple, list)) else (result,)
            return tuple([own(array, spec, inputs) for array, spec in zip(results, binding.outputs, strict=True)])
    outputs = PyTuple_New(len(binding.outputs))
    cdef Py_ssize_t i
    for i in range(len(outputs)):
        output = unfilled(<Spec>binding.outputs[i])
        Py_INCREF(output)
        PyTuple_SET_ITEM(outputs, i, output)
    run_kernel(binding, op, inputs, outputs)
    return outputs


cdef Array own(Array result, Spec spec, tuple inputs):
    """Return what an expansion made as an array of the promised spec, which shares no memory with an input."""
    cdef Array array
    if result._spec is spec and not any([array.storage == result.storage for array in inputs]):
        return result
    array = unfilled(spec)
    unrecorded(array._assign, (result,))
    return array


cdef bint can_write_directly(Binding binding, tuple inputs, tuple targets) except -1:
    if not (binding.work.function or isinstance(binding.kernel, PythonKernel)) or len(targets) != len(binding.outputs):
        return False
    cdef Array target, other
    cdef Py_ssize_t i, j
    for i in range(len(targets)):
        target = <Array>targets[i]
        if target._spec is not binding.outputs[i]:
            return False
        for other in inputs:
            if overlap(target, other) and not (
                binding.kernel.in_place and target._spec is other._spec and target.offset == other.offset
            ):
                return False
        for j in range(i):
            if overlap(target, <Array>targets[j]):
                return False
    return True


cdef object invoke_into(Binding binding, Dispatchable op, tuple inputs, out):
    cdef tuple targets = tuple(out) if isinstance(out, (tuple, list)) else (out,)
    if len(targets) != binding.visible:
        raise MXNetError(f"{op.name}: there are {binding.visible} outputs, and out has {len(targets)} arrays.")
    for target, spec in zip(targets, binding.outputs):
        if not isinstance(target, Array):
            raise TypeError(f"{op.name}: out must be an NDArray, not {type(target).__name__}.")
        if target._spec.shape != spec.shape:
            raise MXNetError(f"{op.name}: the result has the shape {spec.shape}, and out has {target._spec.shape}.")
        if recording:
            recorder.check_overwrite(op, inputs, target)

    if not recording and can_write_directly(binding, inputs, targets):
        run_kernel(binding, op, inputs, targets)
        return out
    cdef tuple outputs = compute(binding, op, inputs)
    if recording:
        recorder.record(op, inputs, outputs)
    for target, output in zip(targets, outputs):
        unrecorded(target._assign, (output,))
        if recording:
            recorder.hand_over(output, target)
    return out


cpdef invoke(Dispatchable op, tuple inputs, out=None):
    """Run `op`. Return its one visible output, or a list of them; with `out`, write them there."""
    if op is None or inputs is None:
        raise TypeError("invoke takes an operator and a tuple of arrays.")
    if open_books and (book := logbook.current()) is not None:
        logged = book.run(op, inputs, out)
        return out if out is not None else logged[0] if op.visible_outputs == 1 else list(logged[:op.visible_outputs])
    if op.modal:
        op = op.in_mode(training)
    cdef Binding binding = binding_of(op, inputs)
    if out is not None:
        return invoke_into(binding, op, inputs, out)
    cdef tuple outputs = compute(binding, op, inputs)
    if recording:
        recorder.record(op, inputs, outputs)
    return outputs[0] if binding.visible == 1 else list(outputs[:binding.visible])


@cython.binding(True)
def shortcut(Dispatchable op not None, general):
    """Return a method that runs `op` on two dense arrays with no Python frame, and leaves the rest to `general`."""
    def method(self, other):
        if is_dense(self) and is_dense(other):
            return invoke(op, (self, other))
        return general(self, other)

    return method


cdef inline bint is_dense(operand) noexcept:
    return isinstance(operand, Array) and (<Array>operand).storage and (<Array>operand)._spec.layout.stype == DENSE


def invoke_all(Dispatchable op not None, tuple inputs not None):
    """Run `op`, and return all of its outputs as a tuple, the hidden ones too."""
    if open_books and (book := logbook.current()) is not None:
        return book.run(op, inputs, None)
    if op.modal:
        op = op.in_mode(training)
    cdef tuple outputs = compute(binding_of(op, inputs), op, inputs)
    if recording:
        recorder.record(op, inputs, outputs)
    return outputs


def invoke_seeded(Dispatchable op not None, tuple inputs not None, uint64_t seed):
    """Return all outputs of a random operator, which draws from `seed` and not from its context's stream."""
    cdef Binding binding = Binding(op, tuple([array._spec for array in inputs]), None)
    binding.seeds = SeedStream()
    binding.seeds.state = seed
    return compute(binding, op, inputs)


# Autograd's switches. They are per thread.

def set_recorder(value):
    """Name the object whose `record`, `check_overwrite` and `hand_over` are called while recording."""
    global recorder
    recorder = value


def is_recording():
    """Whether this thread records operators for differentiation."""
    return recording


def is_training():
    """Whether operators such as Dropout behave as in training, on this thread."""
    return training


@cython.binding(True)
def set_recording(bint is_recording):
    """Turn recording on or off for this thread. Return the previous state."""
    global recording
    previous, recording = recording, is_recording
    return previous


@cython.binding(True)
def set_training(bint train_mode):
    """Turn training mode on or off for this thread. Return the previous state."""
    global training
    previous, training = training, train_mode
    return previous


cdef class Scope:
    """Sets recording and training mode for a `with` block. None leaves a mode as it is."""

    cdef object wanted_recording
    cdef object wanted_training
    cdef list previous

    def __init__(self, recording, training):
        self.wanted_recording, self.wanted_training, self.previous = recording, training, []

    def __enter__(self):
        global recording, training
        self.previous.append((recording, training))
        recording = recording if self.wanted_recording is None else bool(self.wanted_recording)
        training = training if self.wanted_training is None else bool(self.wanted_training)

    def __exit__(self, *exception):
        global recording, training
        was_recording, was_training = self.previous.pop()
        recording = recording if self.wanted_recording is None else was_recording
        training = training if self.wanted_training is None else was_training
