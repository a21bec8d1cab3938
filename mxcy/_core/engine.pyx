"""The dependency engine.

A task asks to read or to write each of its variables. A variable grants requests in the order of their submission: to
any number of readers, or to one writer. The task runs when all of its requests are granted.

Only a thread that holds the GIL submits. So a variable that such a thread finds free stays free until it lets go of
the GIL, and cheap work runs on the spot, with no task and no lock. Workers never take the GIL.

This file is the callers' side: submitting and waiting. `tasks.pxi` is what workers run.
"""

import atexit
import os

from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cpython.pythread cimport PyThread_get_thread_ident
from cpython.ref cimport Py_XDECREF, Py_XINCREF
from libc.stdio cimport snprintf
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset, strlen

from mxcy._core cimport trace
from mxcy._core.platform cimport (
    MESSAGE_BYTES, Index, atomic_add, atomic_get, atomic_set, pthread_atfork, spin_lock, spin_unlock,
)
from mxcy._core.storage cimport (
    DENSE, Call, Failure, Storage, Tensor, Variable, drop, drop_failure, fail, materialize, release_orphans,
)
from mxcy._core.threads cimport Condition, Runnable, help_until, is_idle, post, thread_count, wake_waiters

from mxcy.base import MXNetError

cdef extern from *:
    "static thread_local int64_t bulk_size = 0;"
    Index bulk_size

cdef enum:
    MOST_PENDING = 1024
    SIGNAL_CHECK_NS = 20_000_000

cdef struct Drain:
    Index serial
    unsigned long thread

# It guards the variables' queues, the list of pending tasks, `retired` and `unraised`.
cdef Index lock = 0

# These belong to whoever holds the GIL.
cdef Index last_serial = 0
cdef Task* bulk_first = NULL
cdef Task* bulk_last = NULL
cdef Index bulk_length = 0
cdef double inline_limit = 10_000
cdef bint synchronous = os.environ.get("MXNET_ENGINE_TYPE") == "NaiveEngine"

cdef list device_waits = []
cdef Index WAIT_TO_READ = trace.name_id("wait_to_read"), WAITALL = trace.name_id("waitall")

# Included, and no modules of their own, so that the compiler can inline them into `submit`.
include "failures.pxi"
include "tasks.pxi"


# Submitting

cdef Task* new_task(Call* call, Runner runner) except NULL:
    global last_serial
    cdef int count = call.input_count + call.output_count, i
    cdef Task* task = <Task*>malloc(sizeof(Task) + count * (sizeof(Tensor) + sizeof(Request)))
    if not task:
        raise MemoryError()
    memset(task, 0, sizeof(Task))
    last_serial += 1
    task.runnable.run, task.serial, task.runner, task.call = run_task, last_serial, runner, call[0]
    task.call.inputs = <Tensor*>memcpy(task + 1, call.inputs, count * sizeof(Tensor))
    task.call.outputs = task.call.inputs + call.input_count
    task.requests = <Request*>(task.call.inputs + count)

    # One request for each storage, however many tensors share it: a task must not wait for itself.
    cdef Storage* storage
    for i in range(count):
        storage = call.inputs[i].storage
        if storage.variable.latest_serial != task.serial:
            task.requests[task.request_count] = Request(storage, False, task, NULL)
            storage.variable.latest_serial = task.serial
            storage.variable.latest_request = &task.requests[task.request_count]
            task.request_count += 1
        (<Request*>storage.variable.latest_request).writes |= call.inputs[i].written
    for i in range(task.request_count):
        storage = task.requests[i].storage
        atomic_add(&storage.references, 1)
        atomic_add(&storage.variable.pending_writes if task.requests[i].writes else &storage.variable.pending_reads, 1)
    task.blockers = task.request_count + 1
    atomic_add(&pending, 1)
    return task


cdef void add_to_bulk(Task* task) noexcept:
    global bulk_first, bulk_last, bulk_length
    if bulk_first:
        bulk_last.next = task
    else:
        bulk_first = task
    bulk_last = task
    bulk_length += 1


cdef void flush_bulk() noexcept:
    """Hand the collected tasks to the pool together."""
    global bulk_first, bulk_length
    cdef Task* ready = NULL
    cdef Task* task
    if not bulk_first:
        return
    spin_lock(&lock)
    while bulk_first:
        task, bulk_first = bulk_first, bulk_first.next
        enqueue(task, &ready)
    spin_unlock(&lock)
    bulk_length = 0
    post_all(ready)


cdef void release_retired() noexcept:
    global retired
    spin_lock(&lock)
    cdef Task* tasks = retired
    cdef Task* task
    retired = NULL
    spin_unlock(&lock)
    while tasks:
        task, tasks = tasks, tasks.next
        Py_XDECREF(task.owners[0])
        Py_XDECREF(task.owners[1])
        free(task)
    release_orphans()


cdef inline void count_writes(Call* call) noexcept:
    cdef int i
    for i in range(call.input_count + call.output_count):
        call.inputs[i].storage.variable.version += call.inputs[i].written


cdef inline bint can_run_inline(const Work* work, Call* call) noexcept:
    cdef double cost = work.cost
    cdef Tensor* tensor
    cdef int i
    for i in range(call.input_count + call.output_count):
        tensor = &call.inputs[i]
        if atomic_get(&tensor.storage.variable.pending_writes):
            return False
        if tensor.written and atomic_get(&tensor.storage.variable.pending_reads):
            return False
        if tensor.layout.stype != DENSE and not tensor.written:
            cost += work.entry_cost * tensor.storage.count
    return cost < inline_limit


cdef int submit(const Work* work, Call* call, object owner, object other_owner) except -1:
    global last_serial
    cdef Task* task
    count_writes(call)
    if can_run_inline(work, call):
        last_serial += 1
        execute(work, call, last_serial)
    else:
        task = new_task(call, POOL)
        task.work = work[0]
        task.owners[0], task.owners[1] = <PyObject*>owner, <PyObject*>other_owner
        Py_XINCREF(task.owners[0])
        Py_XINCREF(task.owners[1])
        add_to_bulk(task)
        if bulk_length >= bulk_size:
            flush_bulk()
            release_retired()
        if thread_count() == 1:
            drain()
        elif atomic_get(&pending) > MOST_PENDING:
            wait_until(has_room, NULL)
    if synchronous:
        wait_for_all()
    return 0


# Waiting

cdef int wait_until(Condition done, void* context) except -1:
    cdef bint finished = False
    flush_bulk()
    while not done(context):
        with nogil:
            finished = help_until(done, context, SIGNAL_CHECK_NS)
        if not finished:
            PyErr_CheckSignals()
    return 0


cdef bint has_room(void* unused) noexcept nogil:
    return atomic_get(&pending) <= MOST_PENDING // 2


cdef bint is_granted(void* task) noexcept nogil:
    return atomic_get(&(<Task*>task).blockers) == 0


cdef bint is_past(void* context) noexcept nogil:
    """Whether all tasks up to a serial number are done. Other threads may keep submitting later ones."""
    cdef const Drain* waiter = <const Drain*>context
    if not atomic_get(&pending):
        return True
    spin_lock(&lock)
    cdef Task* task = oldest
    # A signal handler can wait in the middle of its own thread's task, which ends only after the handler does.
    while task and task.runner == CALLER and task.caller == waiter.thread:
        task = task.newer
    cdef bint past = not task or task.serial > waiter.serial
    spin_unlock(&lock)
    return past


cdef int drain() except -1:
    cdef Drain waiter = Drain(last_serial, PyThread_get_thread_ident())
    wait_until(is_past, &waiter)
    release_retired()
    return 0


cdef void abandon(Task* task) noexcept nogil:
    spin_lock(&lock)
    task.runner = NOBODY
    cdef bint granted = is_granted(task)
    spin_unlock(&lock)
    if granted:
        finish(task)


cdef Task* acquire(Call* call) except NULL:
    """Return a task that holds the call's tensors until it is given to `finish`."""
    cdef Task* task = new_task(call, CALLER)
    task.caller = PyThread_get_thread_ident()
    add_to_bulk(task)
    try:
        wait_until(is_granted, task)
    except BaseException:
        abandon(task)
        raise
    return task


cdef object run_here(Call* call, object action, str deferring_as):
    """With `deferring_as`, errors mark the outputs under that name, as a native kernel's do. Without, they raise."""
    cdef char message[MESSAGE_BYTES]
    count_writes(call)
    cdef Task* task = acquire(call)
    cdef Failure* failure = inherited_failure(call, task.serial)
    call.message = message
    try:
        if failure and deferring_as is not None:
            mark_written(call, failure)
            return None
        raise_once(failure)
        if open_tensors(call):
            raise MXNetError(message.decode().capitalize())
        result = action()
        mark_filled(call)
        return result
    except Exception as error:
        if deferring_as is None or synchronous:
            raise
        mark_failed(call, deferring_as.encode(), str(error).encode("utf-8", "replace"))
    finally:
        finish(task)
        release_retired()


cdef bint is_readable(Storage* storage) noexcept:
    """Whether the holder of the GIL may read `storage` at once."""
    return not atomic_get(&storage.variable.pending_writes) and storage.filled and not storage.variable.failure


cdef int wait_for(Storage* storage) except -1:
    """Wait for the writes submitted so far, and raise the error that they left."""
    cdef Index start = trace.start_of(trace.API)
    cdef Tensor tensor = Tensor(NULL, NULL, storage, 0, False)
    cdef Call call = Call(&tensor, NULL, 1, 0, NULL, NULL, 0, NULL)
    cdef Task* task = acquire(&call) if atomic_get(&storage.variable.pending_writes) else NULL
    try:
        raise_once(storage.variable.failure)
    finally:
        if task:
            finish(task)
            release_retired()
        if start:
            trace.record(trace.API, WAIT_TO_READ, start)
    return 0


cdef int wait_for_all() except -1:
    drain()
    return raise_unraised()


def waitall():
    """Wait for all work submitted so far, and raise the errors that no wait has raised yet."""
    cdef Index start = trace.start_of(trace.API)
    try:
        wait_for_all()
    finally:
        for wait in device_waits:
            wait()
    if start:
        trace.record(trace.API, WAITALL, start)


def add_device_wait(wait):
    """Make `waitall` call `wait()` too, for work that is queued outside of the engine."""
    device_waits.append(wait)


def finish_pending():
    """Wait for all work submitted so far. Its errors stay on the arrays."""
    drain()


def set_bulk_size(Index size):
    """Collect up to `size` tasks of this thread before handing them over. Return the previous size."""
    global bulk_size
    previous, bulk_size = bulk_size, size
    flush_bulk()
    return previous


def set_inline_limit(double nanoseconds):
    """Run work that is cheaper than this on the caller; 0 queues everything. Return the previous limit."""
    global inline_limit
    previous, inline_limit = inline_limit, nanoseconds
    return previous


def pending_count():
    """Return how many tasks are submitted and not finished."""
    return atomic_get(&pending)


# Forking. The thread that forks holds the GIL, so nothing new is submitted while the pool runs dry.

cdef void before_fork() noexcept nogil:
    while not help_until(is_idle, NULL, SIGNAL_CHECK_NS):
        pass
    spin_lock(&lock)


cdef void after_fork() noexcept nogil:
    spin_unlock(&lock)


def release_other_threads():
    """In a forked child, let go of what the parent's other threads held or waited for."""
    cdef Task* task
    while True:
        spin_lock(&lock)
        task = oldest
        while task and (task.runner != CALLER or task.caller == PyThread_get_thread_ident()):
            task = task.newer
        spin_unlock(&lock)
        if not task:
            return
        abandon(task)


pthread_atfork(before_fork, after_fork, after_fork)
os.register_at_fork(after_in_child=release_other_threads)
atexit.register(finish_pending)
