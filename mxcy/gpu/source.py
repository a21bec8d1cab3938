"""CUDA sources, and the variants in which they are compiled."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

FOLDER = Path(__file__).parent / "kernels"
# A fused multiply-add rounds only one product of `a * a - b * b`, which could then be negative where a equals b.
OPTIONS = ("--std=c++17", "--fmad=false")
C_TYPES = {
    "float32": "float",
    "float64": "double",
    "float16": "Half",
    "uint8": "unsigned char",
    "uint32": "unsigned",
    "uint64": "Word",
    "int32": "int",
    "int8": "signed char",
    "int64": "Index",
    "bool": "bool",
}
REALS = ("float32", "float64")
FLOATS = (*REALS, "float16")
NUMBERS = (*REALS, "int64")
SOURCES: list["Source"] = []


class Function(NamedTuple):
    """A kernel in a complete source text. Each device compiles that at the first launch."""

    text: str
    name: str


class Source:
    """A file in `kernels/`, with the values that each of its parameters can take.

    A parameter that is a data type becomes a type of that name, and a number becomes a constant.
    """

    def __init__(self, filename: str, **choices: Sequence[str | int]) -> None:
        self.filename, self.choices = filename, choices
        self._functions: dict[tuple[Any, ...], Function] = {}
        SOURCES.append(self)

    def __call__(self, name: str, **parameters: Any) -> Function:
        """Return the kernel `name` in one of the declared variants."""
        key = (name, *parameters.items())
        if (function := self._functions.get(key)) is None:
            function = self._functions[key] = self._function(name, parameters)
        return function

    def _function(self, name: str, parameters: dict[str, Any]) -> Function:
        chosen = {key: value if isinstance(value, int) else np.dtype(value).name for key, value in parameters.items()}
        assert chosen.keys() == self.choices.keys() and all(chosen[key] in self.choices[key] for key in chosen), chosen
        return Function(text_of(self.filename, tuple(sorted(chosen.items()))), name)

    def variants(self) -> Iterator[str]:
        """Yield the text of every variant."""
        for values in itertools.product(*self.choices.values()):
            yield text_of(self.filename, tuple(sorted(zip(self.choices, values))))


@functools.lru_cache(maxsize=1024)
def text_of(filename: str, parameters: tuple[tuple[str, str | int], ...]) -> str:
    """Return a file with its parameters defined and its headers put in, since CuPy's cache looks at this text alone."""
    included: set[str] = set()

    def expanded(name: str) -> str:
        if name in included:
            return ""
        included.add(name)
        return re.sub(r'(?m)^#include "(.+)"$', lambda match: expanded(str(Path(name).parent / match[1])), read(name))

    definitions = [
        f"constexpr int {key} = {int(value)};" if isinstance(value, int) else f"typedef {C_TYPES[value]} {key};"
        for key, value in parameters
    ]
    return "\n".join([expanded("common.cuh"), *definitions, expanded(filename)])


@functools.cache
def read(filename: str) -> str:
    return (FOLDER / filename).read_text(encoding="utf-8")
