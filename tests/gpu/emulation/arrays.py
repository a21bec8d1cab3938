"""Arrays in emulated device memory. They take only those functions and arguments that the installed CuPy has."""

import ctypes
import functools
import inspect
import re
import types

import cupy
import numpy as np

from tests.gpu.emulation import machine

# The sizes of their results depend on the values.
_WAITING = {"nonzero", "flatnonzero", "argwhere", "unique", "bincount", "item", "tolist", "get"}
_FOLDING = {"reduce": ("add", "multiply", "maximum", "minimum"), "accumulate": ("add", "multiply")}
_FOLDING |= {"reduceat": ("add",), "at": ("add", "subtract", "maximum", "minimum")}
_AT_TYPES = tuple(map(np.dtype, ("int32", "uint32", "int64", "uint64", "float32", "float64")))


def signature_of(function):
    """Return the signature of a function of CuPy's, which for a compiled one is the first line of its docstring."""
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        text = re.match(r"\s*[\w.]+\((.*)\)", function.__doc__)[1]
    parameters = []
    for part in filter(None, re.sub(r"\([^()]*\)", "", text).split(", ")):
        name, has_default, _ = part.partition("=")
        name = name.partition(":")[0].split()[-1]
        parameters.append(name + "=None" * bool(has_default))
    return inspect.signature(eval(f"lambda {', '.join(parameters)}: None"))


_signature_of = functools.cache(signature_of)


def _unwrapped(value, takes_host=False):
    if isinstance(value, list | tuple):
        return type(value)(_unwrapped(each, takes_host) for each in value)
    if isinstance(value, dict):
        return {key: _unwrapped(each, takes_host) for key, each in value.items()}
    if isinstance(value, np.ndarray) and not takes_host:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if isinstance(value, ndarray):
        machine.require(value._card == machine.current.card, "an array is used on another card")
        return value._values
    return value


def _wrapped(value, *sources):
    if isinstance(value, list | tuple):
        parts = [_wrapped(each, *sources) for each in value]
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)
    if not isinstance(value, np.ndarray | np.generic):
        return value
    for source in sources:
        if isinstance(source, ndarray) and isinstance(value, np.ndarray) and np.may_share_memory(value, source._values):
            view = object.__new__(ndarray)
            view._values, view._memory, view._card = value, source._memory, source._card
            return view
    return asarray(value)


def asarray(a, dtype=None):
    if isinstance(a, ndarray):
        return a if dtype is None else a.astype(dtype, copy=False)
    if hasattr(a, "__cuda_array_interface__"):
        return _on_memory(np.asarray(types.SimpleNamespace(__array_interface__=a.__cuda_array_interface__, owner=a)))
    values = np.asarray(a, dtype)
    result = ndarray(values.shape, values.dtype)
    result._values[...] = values
    return result


def _device_in(capsule):
    opener = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = opener(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    return (ctypes.c_int32 * 2).from_address(address + 8)


def from_dlpack(array):
    capsule = array.__dlpack__(stream=machine.current.streams[-1].ptr) if hasattr(array, "__dlpack__") else array
    device = _device_in(capsule)
    machine.require(device[:] == [2, machine.current.card], "a capsule is not of the current card")
    device[:] = 1, 0
    holder = types.SimpleNamespace(__dlpack__=lambda **options: capsule, __dlpack_device__=lambda: (1, 0))
    return _on_memory(np.from_dlpack(holder))


def _on_memory(values):
    """Return a writable array on device memory that `values` looks at, and keeps alive."""
    result = object.__new__(ndarray)
    result._card, result._memory = machine.current.card, machine.MemoryPointer(values, values.ctypes.data)
    result._values = _lasting(values, values)
    return result


def _lasting(values, owner):
    interface = values.__array_interface__ | {"data": (values.ctypes.data, False)}
    return np.asarray(types.SimpleNamespace(__array_interface__=interface, owner=owner))


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, shape, dtype=float, memptr=None):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        self._memory, self._card = machine.alloc(size) if memptr is None else memptr, machine.current.card
        self._values = machine.bytes_at(self._memory.ptr, size).view(dtype).reshape(shape)

    @property
    def data(self):
        return self._memory + (self._values.ctypes.data - self._memory.ptr if self._values.size else 0)

    @property
    def device(self):
        return type("Device", (), {"id": self._card})

    @property
    def __cuda_array_interface__(self):
        stream = machine.current.streams[-1].ptr if machine.current.streams else 1
        return self._values.__array_interface__ | {"stream": stream}

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        capsule = _lasting(self._values, self).__dlpack__()
        _device_in(capsule)[:] = self.__dlpack_device__()
        return capsule

    def __dlpack_device__(self):
        return 2, self._card

    def __array__(self, *arguments, **keywords):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def get(self):
        machine.wait()
        return self._values.copy()

    def __getattr__(self, name):
        if name.startswith("_") or name == "flat":
            raise AttributeError(name)
        real, member = getattr(cupy.ndarray, name), getattr(self._values, name)
        if not callable(member):
            return _wrapped(member, self)

        def method(*arguments, **keywords):
            _signature_of(real).bind(self, *arguments, **keywords)
            if name in _WAITING:
                machine.wait()
            return _wrapped(member(*_unwrapped(arguments), **_unwrapped(keywords)), self)

        return method

    def _key(self, key):
        key = _unwrapped(key, takes_host=True)
        if any(getattr(part, "dtype", None) == np.bool_ for part in (key if isinstance(key, tuple) else (key,))):
            machine.wait()
        return key

    def __getitem__(self, key):
        return _wrapped(self._values[self._key(key)], self)

    def __setitem__(self, key, value):
        self._values[self._key(key)] = _unwrapped(value)

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[at] for at in range(len(self)))

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __format__(self, specification):
        return format(self.get(), specification)

    def __str__(self):
        return str(self.get())

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        import cupyx.scipy.special

        name = ufunc.__name__
        exists = hasattr(cupy, name) or hasattr(cupyx.scipy.special, name)
        if not exists or name not in _FOLDING.get(method, (name,)) or keywords.keys() & {"where", "initial", "order"}:
            return NotImplemented
        if method == "at" and inputs[0].dtype not in _AT_TYPES:
            raise TypeError(f"cupy.{name}.at does not support {inputs[0].dtype}")
        result = getattr(ufunc, method)(*_unwrapped(inputs), **_unwrapped(keywords))
        return _wrapped(result, *keywords.get("out", ()))

    def __array_function__(self, function, classes, arguments, keywords):
        real = functools.reduce(
            lambda holder, name: getattr(holder, name, None),
            [*function.__module__.split(".")[1:], function.__name__],
            cupy,
        )
        if real is None:
            return NotImplemented
        if real is not function and not isinstance(real, cupy.ufunc):
            _signature_of(real).bind(*arguments, **keywords)
        if function.__name__ in _WAITING:
            machine.wait()
        given = _unwrapped(arguments, takes_host=function in (np.array, np.asarray))
        return _wrapped(function(*given, **_unwrapped(keywords)), *arguments)
