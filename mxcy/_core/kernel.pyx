"""The kinds of kernel, and the table that finds one for an operator, its storage types and a device."""

from mxcy._core.storage cimport KernelFunction

from mxcy.base import DENSE
from mxcy.context import gpu_back_end

cdef dict builders = {}
cdef object fallback = None


cdef class Kernel:
    """How one operator is computed on inputs of given specs."""


cdef class Native(Kernel):
    """A C function that runs without the GIL, with the integers that it was configured with."""

    def __init__(self):
        raise TypeError("Native kernels are made in Cython.")


cdef class PythonKernel(Kernel):
    """`function(op, inputs, outputs, seed)` fills the output arrays, on the calling thread."""

    def __init__(self, function):
        self.function = function


cdef class Expansion(Kernel):
    """`function(op, *inputs)` returns the outputs, made with other operators. Graphs inline it."""

    def __init__(self, function):
        self.function = function


cdef class Alias(Kernel):
    """The output is the first input's memory, from `offset` bytes on."""

    def __init__(self, offset=0):
        self.offset = offset


cdef Native native(KernelFunction function, params, double cost, double entry_cost=0, bint in_place=False):
    cdef Native kernel = Native.__new__(Native)
    kernel.function, kernel.params = function, params
    kernel.cost, kernel.entry_cost, kernel.in_place = cost, entry_cost, in_place
    return kernel


def kernel(operator_class, *stypes, device="cpu", first=False):
    """Register `builder(op, input_specs, output_specs)`, which returns a kernel, or None to decline.

    It serves `operator_class` and its subclasses. With no `stypes`, it is asked when all inputs and outputs are
    dense. Otherwise they are the inputs' storage types: None matches any, and a closing `...` repeats the last one.
    Builders are asked in the order of their registration, but for one that comes `first`.
    """
    def register(builder):
        known = builders.setdefault((operator_class, device), [])
        known.insert(0 if first else len(known), (stypes, builder))
        return builder

    return register


def expansion(operator_class, *stypes):
    """Register `function(op, *inputs)`, which computes an operator with other operators."""
    def register(function):
        kernel(operator_class, *stypes)(lambda op, inputs, outputs: Expansion(function))
        return function

    return register


def registrations():
    """Return (operator class, device, builder) for all that is registered."""
    return [(*key, builder) for key, entries in builders.items() for _, builder in entries]


def set_fallback(builder):
    """Ask `builder` when no registered kernel accepts."""
    global fallback
    fallback = builder


cdef bint matches(tuple pattern, tuple inputs, tuple outputs) except -1:
    if not pattern:
        return all([spec.stype == DENSE for spec in inputs + outputs])
    cdef Py_ssize_t last = len(pattern) - 1
    if pattern[last] is Ellipsis:
        pattern = pattern[:last] + pattern[last - 1:last] * (len(inputs) - last)
    return len(pattern) == len(inputs) and all([want in (None, spec.stype) for want, spec in zip(pattern, inputs)])


def kernel_of(operator_class, str device, op, tuple inputs, tuple outputs):
    """Return the first kernel that is registered for exactly this class and device and accepts, or None."""
    for pattern, builder in builders.get((operator_class, device), ()):
        if matches(pattern, inputs, outputs) and (found := builder(op, inputs, outputs)) is not None:
            return found
    return None


def find_kernel(op, tuple inputs, tuple outputs):
    """Return the kernel of the most specific class that accepts these specs."""
    if any([spec.ctx.device_type == "gpu" for spec in inputs + outputs]):
        return gpu_back_end().find_kernel(op, inputs, outputs) or fallback(op, inputs, outputs)
    for operator_class in type(op).__mro__:
        if (found := kernel_of(operator_class, "cpu", op, inputs, outputs)) is not None:
            return found
    return fallback(op, inputs, outputs)
