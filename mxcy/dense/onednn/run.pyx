"""The kernel that executes oneDNN primitives: each on one thread, and side by side on our own pool.

So OpenMP never starts a thread that would spin beside ours or be lost in a fork.
"""

from mxcy._core.kernel cimport Native
from mxcy._core.memory cimport allocate, release
from mxcy._core.platform cimport Index, atomic_set
from mxcy._core.storage cimport Call, fail
from mxcy._core.threads cimport parallel_for
from mxcy.dense.kernels.elementwise cimport encode_flat, run_program

from mxcy.base import as_dtype
from mxcy.dense.onednn.library import SCRATCHPAD
from mxcy.ops.operator import OPERATORS

cdef enum:
    MOST_ARGUMENTS = 10
    IN_ORDER = 1
    OUT_OF_MEMORY = 1

FUNCTIONS = (
    "omp_get_max_threads", "omp_set_num_threads", "dnnl_stream_create", "dnnl_stream_destroy", "dnnl_memory_create",
    "dnnl_memory_destroy", "dnnl_primitive_execute",
)

cdef struct Bound:
    int role
    void* memory

# The parameters are this header, the parts, and the program of the activation if there is one.
cdef struct Header:
    int (*get_threads)() noexcept nogil
    void (*set_threads)(int) noexcept nogil
    int (*create_stream)(void**, void*, unsigned) noexcept nogil
    int (*destroy_stream)(void*) noexcept nogil
    int (*create_memory)(void**, void*, void*, void*) noexcept nogil
    int (*destroy_memory)(void*) noexcept nogil
    int (*execute)(void*, void*, int, const Bound*) noexcept nogil
    void* engine
    Index part_count

cdef struct Argument:
    Index role
    void* description
    Index tensor  # Among the call's inputs and outputs, or -1 for the scratch memory.
    Index offset

cdef struct Part:
    void* primitive
    Index scratch_bytes
    Index activated  # How many values, from the start of the first argument.
    Index argument_count
    Argument arguments[MOST_ARGUMENTS]

cdef struct Job:
    Call* call
    Index status


cdef int execute(Call* call, const Part* part, char* scratch) noexcept nogil:
    cdef const Header* api = <const Header*>call.params
    cdef Bound bound[MOST_ARGUMENTS]
    cdef const Argument* argument
    cdef void* stream = NULL
    cdef int status = api.create_stream(&stream, api.engine, IN_ORDER), count = 0, i
    while not status and count < part.argument_count:
        argument = &part.arguments[count]
        bound[count].role = argument.role
        status = api.create_memory(
            &bound[count].memory, argument.description, api.engine,
            scratch if argument.tensor < 0 else call.inputs[argument.tensor].data + argument.offset,
        )
        count += not status
    status = status or api.execute(part.primitive, stream, count, bound)
    for i in range(count):
        api.destroy_memory(bound[i].memory)
    if stream:
        api.destroy_stream(stream)
    return status


cdef void run_part(void* context, Index number, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const Header* api = <const Header*>job.call.params
    cdef const Part* parts = <const Part*>(api + 1)
    cdef const Part* part = parts + number
    cdef char* scratch = <char*>allocate(max(64, part.scratch_bytes))
    cdef int usual = api.get_threads()
    api.set_threads(1)
    cdef int status = execute(job.call, part, scratch) if scratch else OUT_OF_MEMORY
    api.set_threads(usual)
    release(scratch)
    # Our own loop, while the part is in the cache, because oneDNN's ReLU turns NaN into 0.
    cdef char* values = job.call.inputs[part.arguments[0].tensor].data + part.arguments[0].offset
    if status:
        atomic_set(&job.status, status)
    elif part.activated:
        run_program(job.call, <const Index*>(parts + api.part_count), &values, &values, part.activated)


cdef int run_parts(Call* call) noexcept nogil:
    cdef Job job = Job(call, 0)
    parallel_for((<const Header*>call.params).part_count, 1, run_part, &job)
    if job.status == OUT_OF_MEMORY:
        return fail(call, "out of memory.")
    return fail(call, "oneDNN failed with the status %d.", <int>job.status) if job.status else 0


cdef class Primitives(Native):
    """Each part is a primitive and its arguments, {role: (position among inputs and outputs, offset in values)}.

    The first argument is the part's result, to which the operator named `activation` is then applied.
    """

    cdef object parts

    def __init__(self, parts, double cost, activation=None):
        library = parts[0][0].library
        params = [*map(library.address, FUNCTIONS), library.engine.value, len(parts)]
        for primitive, arguments in parts:
            scratch_bytes = primitive.bytes(SCRATCHPAD)
            activated = primitive.bytes(next(iter(arguments))) // 4 if activation else 0
            arguments = arguments | ({SCRATCHPAD: (-1, 0)} if scratch_bytes else {})
            params += [primitive.handle.value, scratch_bytes, activated, len(arguments)]
            for role, (tensor, offset) in arguments.items():
                params += [role, primitive.memory(role).value, tensor, 4 * offset]
            params += [0] * (4 * (MOST_ARGUMENTS - len(arguments)))
        if activation:
            params += encode_flat(OPERATORS[activation](), [as_dtype("float32")], [as_dtype("float32")])
        self.function, self.params, self.cost, self.parts = run_parts, params, cost, parts
