"""How calls of operators are written down. The tables that use this are `tensors.py` and `layers.py`."""

import zlib
from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True)
class Input:
    """Seeded values, which are differentiated, or given `values`, which are not unless they are `smooth`."""

    shape: tuple
    low: float = -2
    high: float = 2
    stype: str = "default"
    values: object = None
    dtype: str = None
    smooth: bool = True

    def draw(self, rng, dtype):
        dtype = np.dtype(self.dtype or dtype)
        values = rng.uniform(self.low, self.high, self.shape) if self.values is None else np.array(self.values, float)
        if dtype.kind != "f" and self.values is None:
            values = np.ceil(np.abs(values) * 2) * (np.sign(values) if dtype.kind == "i" else 1)
        if self.stype != "default" and self.values is None:
            kept = np.arange(values.size if self.stype == "csr" else len(values)) % 5 % 2 == rng.randint(2)
            values = np.where(
                kept.reshape(self.shape if self.stype == "csr" else (-1, *[1] * (values.ndim - 1))), values, 0
            )
        return values.astype(dtype) if dtype.kind == "f" else values.astype(np.int64).astype(dtype)

    def __str__(self):
        kind = self.dtype or {"default": "", "csr": "csr", "row_sparse": "rsp"}[self.stype]
        digest = "" if self.values is None else f"#{zlib.crc32(np.array(self.values, 'f').tobytes()) % 1000}"
        return kind + "x".join(map(str, self.shape)) + digest


def between(low, high, *shape):
    return Input(shape, low, high)


def positive(*shape):
    return Input(shape, 0.3, 2)


def csr(*shape):
    return Input(shape, stype="csr")


def rsp(*shape):
    return Input(shape, stype="row_sparse")


def given(values, dtype=None, smooth=False, stype="default"):
    return Input(np.shape(values), stype=stype, values=values, dtype=dtype, smooth=smooth)


def _inputs(inputs):
    return tuple(x if isinstance(x, Input) else Input(x) if isinstance(x, tuple) else given(x) for x in inputs)


@dataclass(frozen=True)
class Call:
    """A function under `nd` and `sym`, by its path. The `first` of an operator is also tried with other types.

    A call that is `random` is judged by its mean and deviation. One that `updates` writes to its first input.
    """

    path: str
    inputs: tuple
    attributes: dict = field(default_factory=dict)
    first: bool = True
    gradient: bool = True
    random: bool = False
    updates: bool = False

    @property
    def grad_stype(self):
        """MXNet writes some gradients to row_sparse arrays only."""
        needs_rows = self.attributes.get("sparse_grad") or self.path.endswith(
            ("retain", "square_sum", "SparseEmbedding")
        )
        return "row_sparse" if needs_rows else "default"

    def __str__(self):
        attributes = (f"{key}={value}".replace(" ", "") for key, value in self.attributes.items())
        return f"{self.path}({' '.join([*map(str, self.inputs), *attributes])})"


CALLS = {}


class Family:
    """Adds the calls of operators that take the same arguments. An input is an `Input`, a shape or a list of values."""

    def __init__(self, paths, *inputs, gradient=True, random=False, updates=False, first=True, **attributes):
        self.bases = [
            Call(path, _inputs(inputs), attributes, first, gradient, random, updates) for path in paths.split()
        ]
        CALLS.update({str(call): call for call in self.bases})

    def also(self, *inputs, **attributes):
        """Add a call with other inputs, if any are given, and with all of these attributes."""
        for base in self.bases:
            call = replace(
                base, inputs=_inputs(inputs) or base.inputs, attributes=base.attributes | attributes, first=False
            )
            CALLS.setdefault(str(call), call)
        return self

    def each(self, **attributes):
        """Add a call for each attribute by itself, or for each of its values if it is a list."""
        for name, values in attributes.items():
            for value in values if isinstance(values, list) else [values]:
                self.also(**{name: value})
        return self


op = Family
