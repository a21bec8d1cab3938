"""Optimizer steps on dense and row_sparse arrays alike: which rows are visited, and on which threads."""

from libc.math cimport sqrt
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport sort, unique

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport allocate, release
from mxcy._core.platform cimport Index, atomic_set, ceil_div
from mxcy._core.storage cimport DENSE, Call, Storage, Tensor, fail, scratch
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.update_rules cimport (
    MOST_ARRAYS, MOST_GIVEN, MOST_NORMS, Rows, Rule, Step, prepare_step, rows_from, visit_rows,
)
from mxcy.sparse.kernels.parts cimport clear_bytes, copy_bytes, copy_pattern, first_at_least, scatter, value_count

from mxcy._core.kernel import kernel
from mxcy.base import CSR, MXNetError
from mxcy.ops.attributes import SCALAR
from mxcy.ops.optimizer import Update, UpdateMany

# The parameters.
cdef struct Setup:
    Rule rule
    Index lazy
    Index stochastic
    Index span
    Index weight_count
    Index seed  # Its position among the scalars.
    Index given_count
    Index given[MOST_GIVEN]  # The positions of the first weight's hyperparameters. Those of the others follow.

cdef struct Job:
    Call* call
    Index out_of_memory

cdef struct Table:
    Job* job
    Step step
    Rows rows
    const Storage* sparse_grad  # Set where a row_sparse gradient changes every row.
    Index count
    Index grain
    double* squares  # While the norms are measured, each chunk's part of their squares.


cdef int store_every_row(Call* call, Tensor* tensor) noexcept nogil:
    """A row_sparse weight or state is updated like a dense one, so its missing rows are added, once."""
    cdef Storage* storage = tensor.storage
    cdef Index rows = tensor.layout.shape[0], size = tensor.layout.width * tensor.layout.itemsize, i
    if tensor.layout.stype != DENSE and storage.count != rows:
        data, indices = <char*>scratch(call, rows * size), <Index*>scratch(call, rows * sizeof(Index))
        if not data or not indices:
            release(data)
            release(indices)
            return -1
        clear_bytes(data, rows * size)
        scatter(data, storage.data, tensor)
        for i in range(rows):
            indices[i] = i
        release(storage.data)
        release(storage.indices)
        storage.data, storage.indices, storage.count = data, indices, rows
    tensor.data = storage.data + tensor.offset
    return 0


cdef bint visit_every_row(const Table* table, Index begin, Index end, double* squares) noexcept nogil:
    cdef const Storage* stored = table.sparse_grad
    cdef Index size = table.rows.width * table.rows.grad_itemsize, i
    cdef Index at = first_at_least(stored.indices, 0, stored.count, begin)
    cdef char* grad = <char*>allocate((end - begin) * size)
    if not grad:
        return False
    memset(grad, 0, (end - begin) * size)
    for i in range(at, first_at_least(stored.indices, at, stored.count, end)):
        memcpy(grad + (stored.indices[i] - begin) * size, table.rows.grad + i * size, size)
    cdef Rows rows = rows_from(&table.step, &table.rows, begin)
    rows.grad = grad
    cdef bint succeeded = visit_rows(&table.step, &rows, end - begin, begin, squares)
    release(grad)
    return succeeded


cdef void visit_chunk(void* context, Index begin, Index end) noexcept nogil:
    cdef const Table* table = <Table*>context
    cdef double* squares = table.squares + begin // table.grain * MOST_NORMS if table.squares else NULL
    cdef Rows rows = rows_from(&table.step, &table.rows, begin)
    if not (
        visit_every_row(table, begin, end, squares) if table.sparse_grad
        else visit_rows(&table.step, &rows, end - begin, begin, squares)
    ):
        atomic_set(&table.job.out_of_memory, True)


cdef bint measure(Table* table, double* norms) noexcept nogil:
    cdef Index parts = ceil_div(table.count, table.grain) * MOST_NORMS, i
    table.squares = <double*>allocate(parts * sizeof(double))
    if not table.squares:
        return False
    memset(table.squares, 0, parts * sizeof(double))
    parallel_for(table.count, table.grain, visit_chunk, table)
    for i in range(parts):
        norms[i % MOST_NORMS] += table.squares[i]
    for i in range(MOST_NORMS):
        norms[i] = sqrt(norms[i])
    release(table.squares)
    table.squares = NULL
    return True


cdef void update_table(Job* job, const Tensor* weight, const Tensor* inputs, Index number) noexcept nogil:
    cdef const Setup* setup = <const Setup*>job.call.params
    cdef const Tensor* grad = &inputs[1]
    cdef Table table
    cdef double given[MOST_GIVEN]
    cdef double norms[MOST_NORMS]
    cdef Index i
    memset(&table, 0, sizeof(Table))
    memset(norms, 0, sizeof(norms))
    table.job, table.step.rule, table.step.stochastic = job, setup.rule, setup.stochastic
    table.step.seed = job.call.scalars[setup.seed].whole * 0x9E3779B97F4A7C15ULL + (number << 44)
    table.rows.dtype, table.rows.itemsize = weight.layout.dtype, weight.layout.itemsize
    table.rows.width, table.rows.grad, table.rows.grad_itemsize = weight.layout.width, grad.data, grad.layout.itemsize
    for i in range(setup.rule.array_count):
        table.rows.arrays[i] = inputs[1 + i].data if i else weight.data
    if setup.span > setup.rule.array_count + 1:
        table.rows.copy = inputs[setup.span - 1].data
    table.count = weight.layout.shape[0] if weight.layout.ndim else 1
    if grad.layout.stype != DENSE and setup.lazy:
        table.rows.ids, table.count = grad.storage.indices, grad.storage.count
    elif grad.layout.stype != DENSE:
        table.sparse_grad = grad.storage
    if not (table.count and weight.layout.size):
        return
    table.grain = grain_for(table.rows.width + 8 * (table.rows.ids != NULL))
    for i in range(setup.given_count):
        given[i] = job.call.scalars[setup.given[i] + number * setup.given_count].real
    prepare_step(&table.step, given, norms)
    if setup.rule.has_norms:
        if not measure(&table, norms):
            atomic_set(&job.out_of_memory, True)
            return
        prepare_step(&table.step, given, norms)
    parallel_for(table.count, table.grain, visit_chunk, &table)


cdef void update_tables(void* context, Index begin, Index end) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Index span = (<const Setup*>job.call.params).span, number
    for number in range(begin, end):
        update_table(job, &job.call.inputs[number * span], &job.call.inputs[number * span], number)


cdef int prepare_written(Call* call) noexcept nogil:
    cdef int i
    for i in range(call.input_count + call.output_count):
        if call.inputs[i].written and store_every_row(call, &call.inputs[i]):
            return -1
    for i in range(call.input_count):
        # The same array may also be given as an input that is only read.
        call.inputs[i].data = call.inputs[i].storage.data + call.inputs[i].offset
    return 0


cdef Index tables_per_thread(Call* call, const Setup* setup) noexcept nogil:
    """Return 1, or all of them if a weight or state occurs twice, since its steps must follow each other. Or -1."""
    cdef Storage** written = <Storage**>scratch(call, call.input_count * sizeof(Storage*))
    cdef Index count = 0, i
    if not written:
        return -1
    for i in range(call.input_count):
        written[count] = call.inputs[i].storage
        count += call.inputs[i].written
    sort(written, written + count)
    cdef bint distinct = unique(written, written + count) == written + count
    release(written)
    return 1 if distinct else setup.weight_count


cdef int update_many(Call* call) noexcept nogil:
    cdef const Setup* setup = <const Setup*>call.params
    cdef Job job = Job(call, False)
    cdef Index grain = tables_per_thread(call, setup)
    if grain < 0 or prepare_written(call):
        return -1
    parallel_for(setup.weight_count, grain, update_tables, &job)
    return fail(call, "out of memory.") if job.out_of_memory else 0


cdef inline Index stored_bytes(const Tensor* tensor) noexcept nogil:
    return (tensor.layout.size if tensor.layout.stype == DENSE else value_count(tensor)) * tensor.layout.itemsize


cdef int copy_weight(Call* call, const Tensor* weight, Tensor* out) noexcept nogil:
    if weight.layout.stype != DENSE and copy_pattern(call, out, weight):
        return -1
    copy_bytes(out.data, weight.data, stored_bytes(weight))
    return 0


cdef inline bint is_same(const Tensor* one, const Tensor* other) noexcept nogil:
    return one.storage == other.storage and one.offset == other.offset


cdef int update_output(Call* call, const Tensor* grad) noexcept nogil:
    cdef Job job = Job(call, False)
    cdef Tensor inputs[MOST_ARRAYS + 1]
    if not is_same(&call.inputs[0], call.outputs) and copy_weight(call, &call.inputs[0], call.outputs):
        return -1
    if prepare_written(call):
        return -1
    memcpy(inputs, call.inputs, call.input_count * sizeof(Tensor))
    inputs[1] = grad[0]
    update_table(&job, call.outputs, inputs, 0)
    return fail(call, "out of memory.") if job.out_of_memory else 0


cdef int update_over_gradient(Call* call) noexcept nogil:
    """The weight is about to be copied over the gradient, so that is set aside."""
    cdef Tensor grad = call.inputs[1]
    cdef Storage aside
    aside.count = 0 if grad.layout.stype == DENSE else grad.storage.count
    aside.indices = <Index*>scratch(call, aside.count * sizeof(Index) + stored_bytes(&grad))
    if not aside.indices:
        return -1
    aside.data = <char*>(aside.indices + aside.count)
    copy_bytes(aside.indices, grad.storage.indices, aside.count * sizeof(Index))
    copy_bytes(aside.data, grad.data, stored_bytes(&grad))
    grad.storage, grad.data = &aside, aside.data
    cdef int status = update_output(call, &grad)
    release(aside.indices)
    return status


cdef int update_into(Call* call) noexcept nogil:
    cdef int i
    if not is_same(&call.inputs[0], call.outputs):
        for i in range(2, call.input_count):
            if is_same(&call.inputs[i], call.outputs):
                return fail(call, "out cannot be one of the states.")
        if is_same(&call.inputs[1], call.outputs):
            return update_over_gradient(call)
    return update_output(call, &call.inputs[1])


cdef tuple costs(op, inputs, Index span):
    for spec in inputs:
        if spec.stype == CSR:
            raise MXNetError("An optimizer takes dense and row_sparse arrays. Convert a CSR one with tostype.")
        if spec.dtype.kind != "f":
            raise MXNetError(f"{op.name}: only floating-point arrays can be trained, not {spec.dtype}.")
    grads = inputs[1::span]
    lazy = [spec for spec in grads if spec.stype != "default" and op.attributes.get("lazy_update", True)]
    widest = max([spec.size / max(1, spec.shape[0]) for spec in lazy], default=0)
    return sum([spec.size for spec in grads if spec not in lazy]), 10 + 1.5 * widest


cdef list described(rule):
    return [rule.number, 1 + len(rule.states), rule.square_bits, rule.per_row, rule.has_noise, rule.has_norms]


@kernel(Update, None, ...)
def update(op, inputs, outputs):
    if inputs[1].stype == CSR:
        return None
    position = [name for name, field in op.fields.items() if field.kind is SCALAR].index
    params = [*described(op.rule), op.attributes.get("lazy_update", True), False, len(inputs), 1, 0]
    params += [len(op.rule.hyperparameters), *map(position, op.rule.hyperparameters)]
    cost, entry_cost = costs(op, inputs, len(inputs))
    return native(update_into, params, cost, entry_cost, True)


@kernel(UpdateMany, None, ...)
def update_all(op, inputs, outputs):
    cost, entry_cost = costs(op, inputs, op.span)
    count = len(op.rule.hyperparameters)
    params = [*described(op.rule), op.lazy_update, op.stochastic, op.span, op.count, op.count * count, count]
    return native(update_many, [*params, *range(count)], cost, entry_cost)
