"""The event buffer behind the profiler. While it is off, a trace point costs one load and one branch."""

from libcpp.vector cimport vector

from mxcy._core.platform cimport Index, now_ns, pthread_atfork, spin_lock, spin_unlock

cdef extern from "pythread.h" nogil:
    unsigned long PyThread_get_thread_ident()

# Cython's own `push_back` takes the GIL when memory has run out, and would leave `record` with the lock held.
cdef extern from * nogil:
    """
    template <class T> static bool try_append(std::vector<T> *items, const T &item) {
        try { items->push_back(item); } catch (const std::bad_alloc &) { return false; }
        return true;
    }
    """
    bint try_append[T](vector[T]* items, const T& item)

cdef struct Event:
    Category category
    Index subject  # A name's id, or for MEMORY the bytes in use.
    Index start
    Index end
    unsigned long thread

cdef size_t MOST_EVENTS = 1 << 24

CATEGORIES = {"imperative": IMPERATIVE, "symbolic": SYMBOLIC, "memory": MEMORY, "api": API}

cdef int active = 0
cdef Index lock = 0
cdef Index dropped = 0
cdef vector[Event]* events = new vector[Event]()
cdef list names = []
cdef dict ids = {}


cdef void record(Category category, Index subject, Index start) noexcept nogil:
    """Note an event that began at `start` and ends now."""
    global dropped
    cdef Event event = Event(category, subject, start, now_ns(), PyThread_get_thread_ident())
    spin_lock(&lock)
    if events.size() >= MOST_EVENTS or not try_append(events, event):
        dropped += 1
    spin_unlock(&lock)


cpdef Index name_id(str name) except -1:
    """Return the number that stands for `name` in events."""
    if name not in ids:
        ids[name] = len(names)
        names.append(name)
    return ids[name]


def set_active(int categories):
    """Record the given categories from now on, and no others."""
    global active
    active = categories


def clock():
    """Return the time on the events' clock, in nanoseconds."""
    return now_ns()


def take_events():
    """Empty the buffer. Return (category, name or bytes, start, end, thread) rows, and how many did not fit."""
    global dropped
    cdef vector[Event] taken
    spin_lock(&lock)
    taken.swap(events[0])
    cdef Index lost = dropped
    dropped = 0
    spin_unlock(&lock)
    return [
        (<int>e.category, e.subject if e.category == MEMORY else names[e.subject], e.start, e.end, e.thread)
        for e in taken
    ], lost


cdef void before_fork() noexcept nogil:
    spin_lock(&lock)


cdef void after_fork() noexcept nogil:
    spin_unlock(&lock)


pthread_atfork(before_fork, after_fork, after_fork)
