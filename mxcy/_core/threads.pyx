"""The one thread pool. It runs the engine's tasks and the chunks of `parallel_for`.

A count of n threads means n - 1 workers: a thread that waits for a result works as the last one.
"""

import math
import os
from pathlib import Path

from posix.time cimport CLOCK_REALTIME, clock_gettime, timespec

from mxcy._core.platform cimport (
    Index, atomic_add, atomic_get, atomic_set, ceil_div, cpu_relax, now_ns, pthread_atfork, sched_yield, spin_lock,
    spin_unlock,
)

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_detach(pthread_t)
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, void*)
    int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*)
    int pthread_cond_timedwait(pthread_cond_t*, pthread_mutex_t*, const timespec*)
    int pthread_cond_signal(pthread_cond_t*)
    int pthread_cond_broadcast(pthread_cond_t*)

cdef extern from *:
    "static thread_local int64_t worker_number = 0;"
    Index worker_number  # 0 on threads that are not workers.

cdef enum:
    MOST_THREADS = 1024
    MOST_SHARES = 32
    # Longer than the Python between two training steps, because waking a parked thread takes about 50 µs.
    SPIN_NS = 300_000

# A run of chunks that one thread starts on. The same thread meets the same rows in the next loop, in its own cache.
cdef struct Share:
    Index next
    Index end
    char padding[48]

cdef struct Loop:
    Body body
    void* context
    Index count
    Index grain
    Index helpers
    Index share_count
    Loop* next
    Share shares[MOST_SHARES]

cdef struct Parking:
    pthread_cond_t signal
    Index sleepers

# `lock` guards both lists. `offered` counts their entries, so that idle threads can poll without the lock.
cdef Index lock = 0
cdef Loop* open_loops = NULL
cdef Runnable* first_ready = NULL
cdef Runnable* last_ready = NULL
cdef Index offered = 0
cdef Index unfinished = 0

cdef pthread_mutex_t parking_lock
cdef Parking parked_workers, parked_waiters
cdef Index wanted = 1
cdef Index started = 0
cdef bint alive[MOST_THREADS]


cdef void wake(Parking* parking, bint everyone) noexcept nogil:
    if atomic_get(&parking.sleepers):
        pthread_mutex_lock(&parking_lock)
        if everyone:
            pthread_cond_broadcast(&parking.signal)
        else:
            pthread_cond_signal(&parking.signal)
        pthread_mutex_unlock(&parking_lock)


cdef void wake_waiters() noexcept nogil:
    """Make the threads in `help_until` look at their conditions again."""
    wake(&parked_waiters, True)


cdef void announce(bint to_everyone) noexcept nogil:
    if not atomic_get(&started):
        start_workers()
    wake(&parked_workers, to_everyone)
    wake_waiters()


cdef void post(Runnable* runnable) noexcept nogil:
    """Run `runnable` on the next thread that is free."""
    global first_ready, last_ready
    runnable.next = NULL
    atomic_add(&unfinished, 1)
    spin_lock(&lock)
    if first_ready:
        last_ready.next = runnable
    else:
        first_ready = runnable
    last_ready = runnable
    atomic_add(&offered, 1)
    spin_unlock(&lock)
    announce(False)


cdef bint run_posted() noexcept nogil:
    global first_ready
    if not atomic_get(&offered):
        return False
    spin_lock(&lock)
    cdef Runnable* runnable = first_ready
    if runnable:
        first_ready = runnable.next
        atomic_add(&offered, -1)
    spin_unlock(&lock)
    if not runnable:
        return False
    runnable.run(runnable)
    atomic_add(&unfinished, -1)
    wake_waiters()
    return True


cdef bint is_idle(void* unused) noexcept nogil:
    return atomic_get(&unfinished) == 0


cdef void run_chunks(Loop* loop) noexcept nogil:
    """Run chunks until all are taken, and then close the loop to newcomers."""
    cdef Index turn, chunk
    cdef Share* share
    for turn in range(loop.share_count):
        share = &loop.shares[(worker_number + turn) % loop.share_count]
        while True:
            chunk = atomic_add(&share.next, 1) - 1
            if chunk >= share.end:
                break
            loop.body(loop.context, chunk * loop.grain, min(loop.count, (chunk + 1) * loop.grain))
    spin_lock(&lock)
    cdef Loop** link = &open_loops
    while link[0] and link[0] != loop:
        link = &link[0].next
    if link[0]:
        link[0] = loop.next
        atomic_add(&offered, -1)
    spin_unlock(&lock)


cdef bint help_loop() noexcept nogil:
    if not atomic_get(&offered):
        return False
    spin_lock(&lock)
    cdef Loop* loop = open_loops
    if loop:
        atomic_add(&loop.helpers, 1)
    spin_unlock(&lock)
    if not loop:
        return False
    run_chunks(loop)
    atomic_add(&loop.helpers, -1)
    return True


cdef void parallel_for(Index count, Index grain, Body body, void* context) noexcept nogil:
    if 0 < count <= grain:
        body(context, 0, count)
        return
    cdef Index chunks = ceil_div(count, grain), threads = thread_count(), i
    if chunks <= 1 or threads == 1:
        for i in range(chunks):
            body(context, i * grain, min(count, (i + 1) * grain))
        return

    cdef Loop loop
    loop.body, loop.context, loop.count, loop.grain = body, context, count, grain
    loop.helpers = 0
    loop.next = NULL
    loop.share_count = min(chunks, threads, MOST_SHARES)
    for i in range(loop.share_count):
        loop.shares[i].next = chunks * i // loop.share_count
        loop.shares[i].end = chunks * (i + 1) // loop.share_count
    spin_lock(&lock)
    # Outer loops stay in front, since their chunks are larger and need less coordination.
    cdef Loop** link = &open_loops
    while link[0]:
        link = &link[0].next
    link[0] = &loop
    atomic_add(&offered, 1)
    spin_unlock(&lock)
    announce(True)

    run_chunks(&loop)
    cdef Index spins = 0
    while atomic_get(&loop.helpers):
        if not help_loop():
            back_off(&spins)


cdef inline void back_off(Index* spins) noexcept nogil:
    # Yielding lets two processes share the same cores without spinning away each other's time.
    spins[0] += 1
    if spins[0] % 128:
        cpu_relax()
    else:
        sched_yield()


cdef void idle(Parking* parking, Condition done, void* context, Index patience) noexcept nogil:
    """Return when there is work, when `done` holds, or after about `patience` nanoseconds if that is not 0."""
    cdef Index spins = 0, deadline = now_ns() + SPIN_NS
    while spins % 64 or now_ns() < deadline:
        if atomic_get(&offered) or done(context):
            return
        back_off(&spins)

    cdef timespec until
    pthread_mutex_lock(&parking_lock)
    atomic_add(&parking.sleepers, 1)
    if not (atomic_get(&offered) or done(context)):
        if patience:
            clock_gettime(CLOCK_REALTIME, &until)
            until.tv_sec += (until.tv_nsec + patience) // 1_000_000_000
            until.tv_nsec = (until.tv_nsec + patience) % 1_000_000_000
            pthread_cond_timedwait(&parking.signal, &parking_lock, &until)
        else:
            pthread_cond_wait(&parking.signal, &parking_lock)
    atomic_add(&parking.sleepers, -1)
    pthread_mutex_unlock(&parking_lock)


cdef bint help_until(Condition done, void* context, Index patience) noexcept nogil:
    """Work for the pool until `done` holds. Give up, and return False, after `patience` nanoseconds."""
    cdef Index deadline = now_ns() + patience
    while not done(context):
        if now_ns() > deadline:
            return False
        if not (help_loop() or run_posted()):
            idle(&parked_waiters, done, context, patience)
    return True


cdef bint is_dismissed(void* number) noexcept nogil:
    return <Index>number >= thread_count()


cdef void* work(void* number) noexcept nogil:
    global worker_number
    worker_number = <Index>number
    while True:
        while not is_dismissed(number):
            if not (help_loop() or run_posted()):
                idle(&parked_workers, is_dismissed, number, 0)
        pthread_mutex_lock(&parking_lock)
        if is_dismissed(number):
            alive[worker_number] = False
            pthread_mutex_unlock(&parking_lock)
            return NULL
        pthread_mutex_unlock(&parking_lock)


cdef void start_workers() noexcept nogil:
    # If the system refuses a thread, those that wait still get all of the work done.
    cdef pthread_t thread
    cdef Index number
    pthread_mutex_lock(&parking_lock)
    atomic_set(&started, True)
    for number in range(1, thread_count()):
        if not alive[number] and pthread_create(&thread, NULL, work, <void*>number) == 0:
            alive[number] = True
            pthread_detach(thread)
    pthread_mutex_unlock(&parking_lock)


cdef void start_afresh() noexcept nogil:
    """Set up an empty pool: at import, and in a forked child, which has none of the parent's threads."""
    global lock, open_loops, first_ready, offered, unfinished, started
    lock = offered = unfinished = started = parked_workers.sleepers = parked_waiters.sleepers = 0
    open_loops = NULL
    first_ready = NULL
    cdef Index number
    for number in range(MOST_THREADS):
        alive[number] = False
    pthread_mutex_init(&parking_lock, NULL)
    pthread_cond_init(&parked_workers.signal, NULL)
    pthread_cond_init(&parked_waiters.signal, NULL)


cpdef int thread_count() noexcept nogil:
    """Return how many threads compute."""
    return atomic_get(&wanted)


def set_thread_count(Index count):
    """Compute on `count` threads from now on."""
    if not 1 <= count <= MOST_THREADS:
        raise ValueError(f"The number of threads must be between 1 and {MOST_THREADS}, not {count}.")
    atomic_set(&wanted, count)
    atomic_set(&started, False)
    wake(&parked_workers, True)


def default_thread_count():
    """Return the count that the environment asks for, or else the cores that this process may use."""
    if setting := os.environ.get("MXCY_NUM_THREADS"):
        if not setting.strip().isdecimal():
            raise ValueError(f"MXCY_NUM_THREADS must be a whole number, not {setting!r}.")
        return int(setting)
    if (setting := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(setting):
        return min(int(setting), MOST_THREADS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join([Path("/sys/fs/cgroup", name).read_text() for name in files]).split())
        except (OSError, ValueError):
            continue
        if quota > 0:
            cores = min(cores, math.ceil(quota / period))
    return min(cores, MOST_THREADS)


start_afresh()
set_thread_count(default_thread_count())
pthread_atfork(NULL, NULL, start_afresh)
