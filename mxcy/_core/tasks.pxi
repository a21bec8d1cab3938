# Part of engine.pyx: the variables' queues, and running the tasks that they grant. Nothing here needs the GIL.

# Who runs a task: the pool, the thread that submitted it, or nobody, because that thread was interrupted.
cdef enum Runner:
    POOL, CALLER, NOBODY

cdef struct Task:
    Runnable runnable
    Work work
    Call call
    Index serial
    Index blockers
    Runner runner
    unsigned long caller
    Request* requests
    int request_count
    Task* older
    Task* newer
    Task* next
    PyObject* owners[2]

cdef struct Request:
    Storage* storage
    bint writes
    Task* task
    Request* next

cdef Task* oldest = NULL
cdef Task* newest = NULL
cdef Index pending = 0
cdef Task* retired = NULL


cdef inline int open_tensors(Call* call) noexcept nogil:
    cdef Tensor* tensor
    cdef int i
    for i in range(call.input_count + call.output_count):
        tensor = &call.inputs[i]
        if not tensor.storage.filled:
            if i < call.input_count:
                return fail(call, "the array has no values, because the operator that was to compute them failed.")
            if materialize(call, tensor):
                return -1
        tensor.data = tensor.storage.data + tensor.offset
    return 0


cdef inline void mark_filled(Call* call) noexcept nogil:
    cdef int i
    for i in range(call.output_count):
        call.outputs[i].storage.filled = True
    mark_written(call, NULL)


cdef void execute(const Work* work, Call* call, Index serial) noexcept nogil:
    cdef char message[MESSAGE_BYTES]
    cdef Failure* failure = inherited_failure(call, serial)
    if failure:
        mark_written(call, failure)
        return
    cdef Index start = trace.start_of(<trace.Category>work.category)
    call.message = message
    if open_tensors(call) or work.function(call):
        mark_failed(call, work.label, message)
    else:
        mark_filled(call)
    call.message = NULL
    if start:
        trace.record(<trace.Category>work.category, work.name, start)


cdef void run_task(Runnable* runnable) noexcept nogil:
    cdef Task* task = <Task*>runnable
    if task.runner == POOL:
        execute(&task.work, &task.call, task.serial)
    finish(task)


# The variable protocol. `grant_waiting` and `unblock` need the lock.

cdef inline void unblock(Task* task, Task** ready) noexcept nogil:
    if atomic_add(&task.blockers, -1) == 0 and task.runner != CALLER:
        task.next = ready[0]
        ready[0] = task


cdef void grant_waiting(Variable* variable, Task** ready) noexcept nogil:
    cdef Request* request = <Request*>variable.first_waiting
    while request and not variable.writing and not (request.writes and variable.readers):
        if request.writes:
            variable.writing = True
        else:
            variable.readers += 1
        variable.first_waiting = request.next
        unblock(request.task, ready)
        request = <Request*>variable.first_waiting


cdef void post_all(Task* ready) noexcept nogil:
    """Post a list that `unblock` built, oldest first."""
    cdef Task* ordered = NULL
    cdef Task* task
    while ready:
        task, ready = ready, ready.next
        task.next = ordered
        ordered = task
    while ordered:
        task, ordered = ordered, ordered.next
        post(&task.runnable)


cdef void enqueue(Task* task, Task** ready) noexcept nogil:
    global oldest, newest
    task.older = newest
    task.newer = NULL
    if newest:
        newest.newer = task
    else:
        oldest = task
    newest = task
    cdef Variable* variable
    cdef int i
    for i in range(task.request_count):
        variable = &task.requests[i].storage.variable
        if variable.first_waiting:
            (<Request*>variable.last_waiting).next = &task.requests[i]
        else:
            variable.first_waiting = &task.requests[i]
        variable.last_waiting = &task.requests[i]
        grant_waiting(variable, ready)
    unblock(task, ready)


cdef void finish(Task* task) noexcept nogil:
    global oldest, newest, retired
    cdef Task* ready = NULL
    cdef Variable* variable
    cdef int i
    spin_lock(&lock)
    for i in range(task.request_count):
        variable = &task.requests[i].storage.variable
        if task.requests[i].writes:
            variable.writing = False
            atomic_add(&variable.pending_writes, -1)
        else:
            variable.readers -= 1
            atomic_add(&variable.pending_reads, -1)
        grant_waiting(variable, &ready)
    spin_unlock(&lock)

    # Freed before the next tasks start, so that they find these blocks in the pool, still in the cache.
    for i in range(task.request_count):
        drop(task.requests[i].storage)
    post_all(ready)

    spin_lock(&lock)
    if task.older:
        task.older.newer = task.newer
    else:
        oldest = task.newer
    if task.newer:
        task.newer.older = task.older
    else:
        newest = task.older
    task.next = retired
    retired = task
    atomic_add(&pending, -1)
    spin_unlock(&lock)
    wake_waiters()
