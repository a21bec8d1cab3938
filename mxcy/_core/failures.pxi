# Part of engine.pyx: a kernel's error marks the arrays that it writes, passes to their readers, and is raised once.

cdef enum:
    MOST_UNRAISED = 64

cdef Failure* unraised[MOST_UNRAISED]
cdef Index unraised_count = 0
cdef Failure no_memory = Failure(1, 0, b"out of memory.")


cdef inline bint stops(Failure* failure, Index serial) noexcept nogil:
    """Work submitted before an error was raised never runs on what the error left. Later work does."""
    if not failure:
        return False
    cdef Index raised_at = atomic_get(&failure.raised_at)
    return raised_at == 0 or serial <= raised_at


cdef Failure* new_failure(const char* label, const char* message) noexcept nogil:
    global unraised_count
    cdef size_t size = (strlen(label) if label else 0) + strlen(message) + 3
    cdef Failure* failure = <Failure*>malloc(sizeof(Failure))
    cdef char* text = <char*>malloc(size)
    if failure and text:
        if label:
            snprintf(text, size, "%s: %s", label, message)
        else:
            snprintf(text, size, "%s", message)
        failure[0] = Failure(1, 0, text)
    else:
        free(failure)
        free(text)
        failure = &no_memory
        atomic_set(&failure.raised_at, 0)
        atomic_add(&failure.references, 1)

    cdef Index i, kept = 0
    spin_lock(&lock)
    for i in range(unraised_count):
        if atomic_get(&unraised[i].raised_at):
            drop_failure(unraised[i])
        else:
            unraised[kept] = unraised[i]
            kept += 1
    unraised_count = kept
    if kept < MOST_UNRAISED:
        atomic_add(&failure.references, 1)
        unraised[kept] = failure
        unraised_count += 1
    spin_unlock(&lock)
    return failure


cdef void mark_written(Call* call, Failure* failure) noexcept nogil:
    cdef Variable* variable
    cdef int i
    for i in range(call.input_count + call.output_count):
        variable = &call.inputs[i].storage.variable
        if call.inputs[i].written and variable.failure != failure:
            if failure:
                atomic_add(&failure.references, 1)
            drop_failure(variable.failure)
            variable.failure = failure


cdef void mark_failed(Call* call, const char* label, const char* message) noexcept nogil:
    cdef Failure* failure = new_failure(label, message)
    mark_written(call, failure)
    drop_failure(failure)


cdef int raise_once(Failure* failure) except -1:
    if failure and not atomic_get(&failure.raised_at):
        atomic_set(&failure.raised_at, last_serial)
        raise MXNetError(failure.message.decode("utf-8", "replace"))
    return 0


cdef inline Failure* inherited_failure(Call* call, Index serial) noexcept nogil:
    cdef int i
    for i in range(call.input_count + call.output_count):
        if stops(call.inputs[i].storage.variable.failure, serial):
            return call.inputs[i].storage.variable.failure
    return NULL


cdef int raise_unraised() except -1:
    global unraised_count
    cdef Failure* failures[MOST_UNRAISED]
    spin_lock(&lock)
    cdef Index count = unraised_count, i
    memcpy(failures, unraised, count * sizeof(Failure*))
    unraised_count = 0
    spin_unlock(&lock)
    messages = []
    for i in range(count):
        try:
            raise_once(failures[i])
        except MXNetError as error:
            messages.append(str(error))
        drop_failure(failures[i])
    if messages:
        raise MXNetError("\n".join(dict.fromkeys(messages)))
    return 0
