"""Until MPI is started, MPICH's launcher overlooks a rank that exits, and the others wait for it for ever.

It does notice a rank that a signal ends. Only C can see the status with which a process exits, and only with glibc.
"""

from libc.signal cimport SIG_DFL, SIGTERM, signal
from libc.stdio cimport fflush, fprintf, stderr
from posix.signal cimport kill
from posix.types cimport pid_t
from posix.unistd cimport getpid, usleep

cdef extern from *:
    """
    #include <stdlib.h>
    #ifndef __GLIBC__
    #define on_exit(handler, argument) ((void)(handler))
    #endif
    """
    void on_exit(void (*handler)(int, void*) noexcept nogil, void* argument)

# The process that is watched. A forked child is no rank.
cdef pid_t watched = 0


cdef void at_exit(int status, void* unused) noexcept nogil:
    if status and watched == getpid():
        fprintf(stderr, "mxcy: a rank exited with the status %d before it joined the job, which ends it.\n", status)
        fflush(NULL)
        usleep(200000)  # The launcher drops the output that it has not passed on by the time that it ends the ranks.
        signal(SIGTERM, SIG_DFL)
        kill(watched, SIGTERM)


def signal_a_failed_exit(bint enabled):
    """Choose whether an exit with a status other than 0 ends the process by a signal."""
    global watched
    if enabled and not watched:
        on_exit(at_exit, NULL)
    watched = getpid() if enabled else 0
