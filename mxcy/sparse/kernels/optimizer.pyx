"""Optimizer steps on dense and row_sparse arrays alike: which rows are visited, and on which threads."""

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport sort, unique

from mxcy._core.kernel cimport native
from mxcy._core.memory cimport allocate, release
from mxcy._core.platform cimport Index, atomic_set
from mxcy._core.storage cimport DENSE, FLOAT16, Call, Storage, Tensor, fail, scratch
from mxcy._core.threads cimport grain_for, parallel_for
from mxcy.dense.kernels.update_rules cimport GROUP_ADAGRAD, Rows, Rule, Step, update_half_rows, update_rows
from mxcy.sparse.kernels.parts cimport clear_bytes, copy_bytes, copy_pattern, first_at_least, scatter, value_count

from mxcy._core.kernel import kernel
from mxcy.base import CSR, MXNetError
from mxcy.ops.attributes import SCALAR
from mxcy.ops.optimizer import STATE_COUNTS, Update, UpdateMany

# The parameters. From `rescale` on they are positions among the scalars. Each weight has its own rate and decay.
cdef struct Setup:
    Index rule
    Index lazy
    Index span
    Index weight_count
    Index rescale
    Index clip
    Index constants[3]
    Index rate
    Index decay
    Index seed  # Or -1, to round to the nearest.

cdef struct Job:
    Call* call
    Index out_of_memory

cdef struct Table:
    Job* job
    Step step
    Rows rows
    Index state_count
    Index itemsize
    const Storage* sparse_grad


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


cdef Rows from_row(const Table* table, Index row, Index width, const char* grad) noexcept nogil:
    """Return the values from the start of `row` on, as rows of `width`."""
    cdef Rows rows = table.rows
    cdef Index skipped = row * rows.width * table.itemsize, i
    rows.weight += skipped
    for i in range(table.state_count):
        rows.states[i] += row * table.itemsize if table.step.rule == GROUP_ADAGRAD else skipped
    rows.ids = NULL
    rows.grad, rows.width = grad, width
    return rows


cdef void update_singly(void* context, Index begin, Index end) noexcept nogil:
    """Apply a row_sparse gradient to every row."""
    cdef Table* table = <Table*>context
    cdef const Storage* stored = table.sparse_grad
    cdef Index width = table.rows.width, size = width * table.itemsize, i
    cdef Index at = first_at_least(stored.indices, 0, stored.count, begin)
    cdef char* zeros = <char*>allocate(size)
    if not zeros:
        atomic_set(&table.job.out_of_memory, True)
        return
    memset(zeros, 0, size)
    cdef Rows rows
    for i in range(begin, end):
        rows = from_row(table, i, width, zeros)
        if at < stored.count and stored.indices[at] == i:
            rows.grad = table.rows.grad + at * size
            at += 1
        if rows.dtype != FLOAT16:
            update_rows(&table.step, &rows, 0, 1)
        elif not update_half_rows(&table.step, &rows, 0, 1, i):
            atomic_set(&table.job.out_of_memory, True)
    release(zeros)


cdef void update_together(void* context, Index begin, Index end) noexcept nogil:
    cdef Table* table = <Table*>context
    cdef Rows rows = table.rows
    if rows.dtype == FLOAT16:
        if not update_half_rows(&table.step, &rows, begin, end, 0):
            atomic_set(&table.job.out_of_memory, True)
    elif rows.ids or table.step.rule == GROUP_ADAGRAD:
        update_rows(&table.step, &rows, begin, end)
    else:
        # Where a rule treats every value alike, neighbouring rows are one long row.
        rows = from_row(table, begin, (end - begin) * rows.width, rows.grad + begin * rows.width * table.itemsize)
        update_rows(&table.step, &rows, 0, 1)


cdef void update_table(Job* job, const Tensor* weight, const Tensor* inputs, Index number) noexcept nogil:
    cdef const Setup* setup = <const Setup*>job.call.params
    cdef const Tensor* grad = &inputs[1]
    cdef Table table
    cdef Index i, count = weight.layout.shape[0] if weight.layout.ndim else 1
    memset(&table, 0, sizeof(Table))
    table.job, table.state_count, table.itemsize = job, setup.span - 2, weight.layout.itemsize
    table.step.rule, table.step.rescale = <Rule>setup.rule, job.call.scalars[setup.rescale].real
    table.step.clip = job.call.scalars[setup.clip].real if job.call.scalars[setup.clip].real >= 0 else INFINITY
    table.step.rate = job.call.scalars[setup.rate + 2 * number].real
    table.step.decay = job.call.scalars[setup.decay + 2 * number].real
    if setup.seed >= 0:
        table.step.stochastic, table.step.seed = True, job.call.scalars[setup.seed].whole + 4 * number
    for i in range(3):
        table.step.constants[i] = job.call.scalars[setup.constants[i]].real
    table.rows.dtype, table.rows.width = weight.layout.dtype, weight.layout.width
    table.rows.grad, table.rows.weight = grad.data, weight.data
    for i in range(table.state_count):
        table.rows.states[i] = inputs[2 + i].data
    if grad.layout.stype != DENSE and setup.lazy:
        table.rows.ids, count = grad.storage.indices, grad.storage.count
    elif grad.layout.stype != DENSE:
        table.sparse_grad = grad.storage
    if weight.layout.size:
        parallel_for(
            count, grain_for(table.rows.width + 8 * (table.rows.ids != NULL)),
            update_singly if table.sparse_grad else update_together, &table,
        )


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
    cdef Tensor inputs[4]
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
        if spec.dtype.kind != "f":
            raise MXNetError(f"{op.name}: only floating-point arrays can be trained, not {spec.dtype}.")
    grads = inputs[1::span]
    lazy = [spec for spec in grads if spec.stype != "default" and op.attributes.get("lazy_update", True)]
    widest = max([spec.size / max(1, spec.shape[0]) for spec in lazy], default=0)
    return sum([spec.size for spec in grads if spec not in lazy]), 10 + 1.5 * widest


@kernel(Update, None, ...)
def update(op, inputs, outputs):
    if any([spec.stype == CSR for spec in inputs]):
        return None
    position = [name for name, field in op.fields.items() if field.kind is SCALAR].index
    names = ["rescale_grad", "clip_gradient", *(op.constants + ("lr",) * 3)[:3], "lr", "wd"]
    params = [list(STATE_COUNTS).index(op.rule), op.attributes.get("lazy_update", True), len(inputs), 1]
    cost, entry_cost = costs(op, inputs, len(inputs))
    return native(update_into, params + [position(name) for name in names] + [-1], cost, entry_cost, True)


@kernel(UpdateMany, None, ...)
def update_all(op, inputs, outputs):
    if any([spec.stype == CSR for spec in inputs]):
        raise MXNetError("An optimizer takes dense and row_sparse arrays. Convert a CSR one with tostype.")
    cost, entry_cost = costs(op, inputs, op.span)
    params = [list(STATE_COUNTS).index(op.rule), op.lazy_update, op.span, op.count, *range(7)]
    params.append(len(op.numbers) - 1 if op.stochastic else -1)
    return native(update_many, params, cost, entry_cost)
