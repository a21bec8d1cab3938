"""Operators give NDArrays. This makes `mx.np` arrays of them, which differ only in their class."""

cimport cython
from cpython.object cimport Py_TYPE, PyObject, PyTypeObject
from cpython.ref cimport Py_DECREF, Py_INCREF

from mxcy._core.array cimport Array
from mxcy._core.storage cimport DENSE, FLOAT16, FLOAT32, FLOAT64, DataType

from mxcy._core.dispatch import invoke
from mxcy.dense import NDArray

cdef extern from "Python.h":
    void Py_SET_TYPE(PyObject* instance, PyTypeObject* cls)

cdef type nd_class = NDArray
cdef type numpy_class = None
cdef object run = invoke


def set_numpy_class(type cls):
    """Name the class of `mx.np` arrays: a subclass of NDArray with no fields of its own."""
    global numpy_class
    if not issubclass(cls, nd_class) or cls.__basicsize__ != nd_class.__basicsize__ or cls.__dictoffset__:
        raise TypeError(f"{cls} is not laid out like NDArray.")
    numpy_class = cls


cpdef adopt(result):
    """Turn a dense array that nobody else holds, or a list of them, into `mx.np` arrays. Return it."""
    if Py_TYPE(result) == <PyTypeObject*>nd_class:
        Py_INCREF(numpy_class)
        Py_SET_TYPE(<PyObject*>result, <PyTypeObject*>numpy_class)
        Py_DECREF(nd_class)
    elif type(result) is list:
        for each in <list>result:
            adopt(each)
    return result


cdef Array second_handle(Array array):
    cdef Array handle = array._view(array._spec)
    handle._source = array._source
    return handle


cpdef as_numpy(value):
    """Return `value`, with `mx.np` arrays in the place of the dense NDArrays in it and in its lists and tuples."""
    if type(value) is nd_class:
        return adopt(second_handle(value))
    if type(value) is list or type(value) is tuple:
        return type(value)([as_numpy(each) for each in value])
    return value


cpdef as_nd(value):
    """Undo `as_numpy`."""
    if type(value) is numpy_class:
        return second_handle(value)
    if type(value) is list or type(value) is tuple:
        return type(value)([as_nd(each) for each in value])
    return value


def apply(op, *inputs):
    """Run `op`, and return its results as `mx.np` arrays."""
    return adopt(run(op, inputs))


def are_alike(values):
    """Whether a tuple or a list holds nothing but `mx.np` arrays of one data type, which need no conversion."""
    for each in values:
        if type(each) is not numpy_class or (<Array>each)._spec.dtype is not (<Array>values[0])._spec.dtype:
            return False
    return True


def specs_of(tuple values):
    """Return each array's spec, and whether gradients flow through it, or None unless all are `mx.np` arrays."""
    cdef list found = []
    for each in values:
        if type(each) is not numpy_class:
            return None
        source = (<Array>each)._source
        found += (<Array>each)._spec, source is not None and source[0].tracked
    return tuple(found)


cdef inline bint is_real(operand) noexcept:
    if not isinstance(operand, Array) or not (<Array>operand).storage or (<Array>operand)._spec.layout.stype != DENSE:
        return False
    cdef DataType dtype = (<Array>operand)._spec.layout.dtype
    return dtype == FLOAT32 or dtype == FLOAT64 or dtype == FLOAT16


@cython.binding(True)
def shortcut(op, with_scalar, general, bint reflected=False, bint in_place=False):
    """Return a method for floats that need no promotion, with no Python frame. It leaves the rest to `general`."""
    def method(self, other):
        if is_real(self):
            out = self if in_place else None
            if is_real(other):
                if (<Array>self)._spec.layout.dtype == (<Array>other)._spec.layout.dtype:
                    return adopt(run(op, (other, self) if reflected else (self, other), out))
            elif type(other) is float or type(other) is int:
                return adopt(run(with_scalar(other), (self,), out))
        return general(self, other)

    return method
