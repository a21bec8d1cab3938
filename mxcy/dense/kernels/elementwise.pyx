"""The one kernel behind all elementwise operators and their chains.

A formula becomes a program over registers: the inputs, then constants, then one for each instruction. It runs on a
block of values at a time, so whatever lies between the inputs and the outputs stays in the first-level cache.
"""

import math

import numpy as np

from libc.stdint cimport int64_t
from libc.string cimport memmove, memset

from mxcy._core.kernel cimport native
from mxcy._core.platform cimport Index, atomic_set, ceil_div
from mxcy._core.storage cimport FLOAT32, FLOAT64, Call, DataType, Scalar, fail
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.convert cimport Walk, convert, gather, walk_of
from mxcy.dense.kernels.primitives cimport Primitive, apply_primitive, find_primitive, has_integer_form

from mxcy._core.kernel import Expansion, expansion, kernel
from mxcy.base import DTYPES
from mxcy.dense.kernels.adapters import as_type, computing_type
from mxcy.ops.binary import ADD
from mxcy.ops.elementwise import AddN, CastStorage, Copy, Elementwise, Stretch, Where, renumbered
from mxcy.ops.unary import normal_cdf, normal_density, sigmoid, softrelu

SINGLE_LOOPS = {each.name.strip("_"): each.formula for each in (sigmoid, softrelu, normal_cdf, normal_density)}

cdef enum:
    MOST_INPUTS = 16
    MOST_OUTPUTS = 8
    MOST_REGISTERS = 64
    BLOCK_BYTES = 2048
    CYCLE_BYTES = 8 * BLOCK_BYTES

cdef struct Input:
    DataType dtype
    Index itemsize
    bint contiguous
    Walk walk
    # An input that repeats after `period` values is gathered once for many blocks, at the byte `cycle`. Else it is 0.
    Index period
    Index cycle

cdef struct Constant:
    Index scalar  # The position among the call's scalars, or -1 for `value`.
    Scalar value

cdef struct Instruction:
    Primitive primitive
    Index operands[3]
    Index output  # The output that it writes straight into, or -1.

cdef struct Output:
    DataType dtype
    Index itemsize
    Index source

# The parameters are this header, and then as many of each of the structures above as it counts.
cdef struct Program:
    DataType dtype
    Index itemsize
    Index input_count
    Index constant_count
    Index instruction_count
    Index output_count
    Index grain
    Index weight  # Roughly the time for one value, counted in additions.

cdef struct Job:
    const Program* program
    const Scalar* scalars
    char** inputs
    char** outputs
    Index divided_by_zero


cdef void fill_block(char* block, DataType dtype, const Scalar* value, Index count) noexcept nogil:
    cdef Index i
    cdef float single = <float>value.real
    cdef Scalar wide = value[0]
    if dtype == FLOAT32:
        for i in range(count):
            (<float*>block)[i] = single
    elif dtype == FLOAT64:
        for i in range(count):
            (<double*>block)[i] = wide.real
    else:
        for i in range(count):
            (<int64_t*>block)[i] = wide.whole


cdef inline bint is_walked_copy(const Program* program, const Input* inputs, const Output* outputs) noexcept nogil:
    if program.instruction_count or program.input_count != 1 or program.output_count != 1:
        return False
    return outputs[0].source == 0 and outputs[0].dtype == inputs[0].dtype and not inputs[0].contiguous


cdef void run_blocks(void* context, Index begin, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const Program* program = job.program
    cdef const Input* inputs = <const Input*>(program + 1)
    cdef const Constant* constants = <const Constant*>(inputs + program.input_count)
    cdef const Instruction* instructions = <const Instruction*>(constants + program.constant_count)
    cdef const Output* outputs = <const Output*>(instructions + program.instruction_count)

    # One block more for gathering before a conversion, where values can be twice as wide, and one for alignment.
    cdef char memory[(MOST_REGISTERS + 3) * BLOCK_BYTES + CYCLE_BYTES]
    cdef char* blocks = <char*>((<size_t>memory + 63) & ~<size_t>63)
    cdef char* spare = blocks + MOST_REGISTERS * BLOCK_BYTES
    cdef char* cycles = spare + 2 * BLOCK_BYTES
    cdef char* registers[MOST_REGISTERS]
    cdef char* operands[3]
    cdef char* values
    cdef Index block_length = BLOCK_BYTES // program.itemsize, count, at, i, k

    if is_walked_copy(program, inputs, outputs):
        values = job.outputs[0] + begin * outputs[0].itemsize
        gather(values, job.inputs[0], inputs[0].itemsize, &inputs[0].walk, begin, end - begin)
        return

    for i in range(program.constant_count):
        at = program.input_count + i
        registers[at] = blocks + at * BLOCK_BYTES
        fill_block(
            registers[at], program.dtype,
            &constants[i].value if constants[i].scalar < 0 else &job.scalars[constants[i].scalar],
            min(block_length, end - begin),
        )

    for i in range(program.input_count):
        if inputs[i].period:
            count = inputs[i].period + min(block_length, end - begin)
            gather(cycles + inputs[i].cycle, job.inputs[i], inputs[i].itemsize, &inputs[i].walk, 0, count)

    while begin < end:
        count = min(block_length, end - begin)
        for i in range(program.input_count):
            if inputs[i].contiguous:
                values = job.inputs[i] + (inputs[i].walk.start + begin) * inputs[i].itemsize
            elif inputs[i].period:
                values = cycles + inputs[i].cycle + begin % inputs[i].period * inputs[i].itemsize
            else:
                values = blocks + i * BLOCK_BYTES if inputs[i].dtype == program.dtype else spare
                gather(values, job.inputs[i], inputs[i].itemsize, &inputs[i].walk, begin, count)
            registers[i] = values
            if inputs[i].dtype != program.dtype:
                registers[i] = blocks + i * BLOCK_BYTES
                convert(registers[i], program.dtype, values, inputs[i].dtype, count)

        for i in range(program.instruction_count):
            at = program.input_count + program.constant_count + i
            registers[at] = blocks + at * BLOCK_BYTES
            if instructions[i].output >= 0:
                registers[at] = job.outputs[instructions[i].output] + begin * program.itemsize
            for k in range(3):
                operands[k] = registers[instructions[i].operands[k]]
            if not apply_primitive(&instructions[i].primitive, program.dtype, registers[at], operands, count):
                atomic_set(&job.divided_by_zero, True)

        for i in range(program.output_count):
            values = job.outputs[i] + begin * outputs[i].itemsize
            if outputs[i].dtype != program.dtype:
                convert(values, outputs[i].dtype, registers[outputs[i].source], program.dtype, count)
            elif values != registers[outputs[i].source]:
                memmove(values, registers[outputs[i].source], count * program.itemsize)
        begin += count


cdef int run_program(Call* call, const Index* program, char** inputs, char** outputs, Index count) noexcept nogil:
    cdef Job job = Job(<const Program*>program, call.scalars, inputs, outputs, False)
    parallel_for(count, job.program.grain, run_blocks, &job)
    return fail(call, "an integer was divided by zero.") if job.divided_by_zero else 0


cdef int run_dense(Call* call) noexcept nogil:
    cdef char* inputs[MOST_INPUTS]
    cdef char* outputs[MOST_OUTPUTS]
    cdef int i
    for i in range(call.input_count):
        inputs[i] = call.inputs[i].data
    for i in range(call.output_count):
        outputs[i] = call.outputs[i].data
    return run_program(call, call.params, inputs, outputs, call.outputs[0].layout.size)


# Encoding

cdef list words(const void* structure, size_t size):
    return [(<const Index*>structure)[i] for i in range(size // sizeof(Index))]


def flatten(formula, operands, constants, instructions):
    """Append what `formula` needs, and return its register as (kind, position): 0 input, 1 constant, 2 instruction."""
    if isinstance(formula, int):
        return operands[formula]
    if isinstance(formula, float):
        constants.append(formula)
        return 1, len(constants) - 1
    instructions.append((formula[0], [flatten(part, operands, constants, instructions) for part in formula[1:]]))
    return 2, len(instructions) - 1


def first_operand(formula):
    if not isinstance(formula, tuple):
        return formula if isinstance(formula, int) else None
    return next((found for part in formula[1:] if (found := first_operand(part)) is not None), None)


def with_single_loops(formula):
    """Name the parts of a formula that are one loop in float32."""
    if not isinstance(formula, tuple):
        return formula
    operand = first_operand(formula)
    for name, whole in SINGLE_LOOPS.items():
        # As text, since the operand 1 and the constant 1.0 are equal.
        if repr(formula) == repr(renumbered(whole, [operand])):
            return name, operand
    return formula[0], *map(with_single_loops, formula[1:])


def working_type(op, dtypes, constants, instructions):
    """Integers stay exact unless the formula needs fractions."""
    if floats := [dtype for dtype in dtypes if dtype.kind == "f"]:
        return computing_type(max(floats))
    whole = Elementwise.scalar_traits(op) and all([value is None or value.is_integer() for value in constants])
    return np.dtype(np.int64 if whole and all([has_integer_form(name) for name, _ in instructions]) else np.float64)


cdef list encode(op, list input_dtypes, list walks, list output_dtypes):
    """`walks` holds (shape, strides, start) for each input, or None for one that is flat."""
    constants = [None] * len(op.scalars)
    operands = [(0, i) for i in range(len(input_dtypes))] + [(1, i) for i in range(len(constants))]
    instructions = []
    first_step = len(operands)
    is_single = max([each for each in input_dtypes if each.kind == "f"], default=np.dtype(np.float64)).itemsize <= 4
    for formula in map(with_single_loops, op.steps) if is_single else op.steps:
        operands.append(flatten(formula, operands, constants, instructions))
    starts = (0, len(input_dtypes), len(input_dtypes) + len(constants))
    results = [operands[first_step + step] for step in op.results]
    if starts[2] + len(instructions) > MOST_REGISTERS or starts[1] > MOST_INPUTS or len(results) > MOST_OUTPUTS:
        raise ValueError(f"{op} does not fit into the elementwise kernel.")

    dtype = working_type(op, input_dtypes or output_dtypes, constants, instructions)
    cdef DataType code = <DataType><int>DTYPES.index(dtype)
    weight = max(1, sum([1 if has_integer_form(name) else 4 for name, _ in instructions]))
    # Whole blocks, since NumPy's loops may round differently in their last few values.
    grain = (grain_for(weight) // 256 + 1) * 512
    cdef Program program = Program(
        code, dtype.itemsize, starts[1], len(constants), len(instructions), len(results), grain, weight
    )
    params = words(&program, sizeof(Program))

    cdef Input source
    cdef Index cycle = 0
    for source_dtype, walk in zip(input_dtypes, walks):
        memset(&source, 0, sizeof(Input))
        source.dtype, source.itemsize = <DataType><int>DTYPES.index(source_dtype), source_dtype.itemsize
        if walk is not None:
            source.walk = walk_of(walk[0], walk[1], walk[2])
        source.contiguous = walk is None or (source.walk.ndim == 1 and source.walk.strides[0] == 1)
        if not source.contiguous and source.walk.strides[0] == 0:
            period = math.prod([source.walk.shape[axis] for axis in range(1, source.walk.ndim)])
            size = ceil_div((period + BLOCK_BYTES // dtype.itemsize) * source.itemsize, 64) * 64
            if cycle + size <= CYCLE_BYTES:
                source.period, source.cycle, cycle = period, cycle, cycle + size
        params += words(&source, sizeof(Input))

    cdef Constant constant
    for position, value in enumerate(constants):
        constant = Constant(position, Scalar(0, 0)) if value is None else Constant(-1, Scalar(value, int(value)))
        params += words(&constant, sizeof(Constant))

    cdef Instruction instruction
    for position, (name, arguments) in enumerate(instructions):
        instruction.primitive = find_primitive(name, code)
        instruction.operands = [starts[kind] + at for kind, at in (arguments * 3)[:3]]
        instruction.output = results.index((2, position)) if (2, position) in results else -1
        if instruction.output >= 0 and output_dtypes[instruction.output] != dtype:
            instruction.output = -1
        params += words(&instruction, sizeof(Instruction))

    cdef Output output
    for output_dtype, (kind, at) in zip(output_dtypes, results):
        output = Output(<DataType><int>DTYPES.index(output_dtype), output_dtype.itemsize, starts[kind] + at)
        params += words(&output, sizeof(Output))
    return params


cdef list encode_flat(op, input_dtypes, output_dtypes):
    return encode(op, list(input_dtypes), [None] * len(input_dtypes), list(output_dtypes))


cdef object build(op, tuple inputs, list walks, tuple outputs, bint in_place):
    params = encode(op, [spec.dtype for spec in inputs], walks, [spec.dtype for spec in outputs])
    weight = params[sizeof(Program) // sizeof(Index) - 1]
    return native(run_dense, params, outputs[0].size * 0.15 * (weight + len(inputs) + len(outputs)), 0, in_place)


def contiguous_strides(shape):
    """Return the strides of a dense array, in values."""
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return strides


def strided_copy(data, out, shape, strides, start=0):
    """Return the kernel that fills the spec `out` by walking through `data` in `shape`, with `strides` in values."""
    return build(Copy(), (data,), [(shape, strides, start)], (out,), False)


@kernel(Elementwise)
def elementwise(op, inputs, outputs):
    shape = outputs[0].shape
    walks = []
    for spec in inputs:
        strides = [0 if length == 1 else stride for length, stride in zip(spec.shape, contiguous_strides(spec.shape))]
        walks.append(None if spec.size == outputs[0].size else (shape, [0] * (len(shape) - spec.ndim) + strides, 0))
    # With one output, only the last instruction writes to memory, and so every input has been read by then.
    return build(op, inputs, walks, outputs, len(outputs) == 1)


@kernel(Where)
def where(op, inputs, outputs):
    """Bring the condition into the shape and data type of the values, so that the general kernel serves."""
    def expand(op, condition, x, y):
        if condition.dtype != x.dtype:
            condition = as_type(as_type(condition, np.bool_), x.dtype)
        if condition.shape != x.shape:
            condition = Stretch(x.shape)(condition.reshape(x.shape[:1] + (1,) * (x.ndim - 1)))
        return op(condition, x, y)

    condition, x, _ = inputs
    return Expansion(expand) if (condition.dtype, condition.shape) != (x.dtype, x.shape) else None


@expansion(AddN)
def add_n(op, total, *others):
    for other in others:
        total = ADD.same_shape(total, other)
    return total


@expansion(CastStorage)
def cast_storage(op, data):
    return data
