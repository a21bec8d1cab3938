from collections.abc import Callable
from typing import Any, TypeVar

from mxcy._core.array import Spec

_Function = TypeVar("_Function", bound=Callable[..., Any])

class Kernel:
    in_place: bool

class Native(Kernel):
    cost: float
    entry_cost: float

class PythonKernel(Kernel):
    function: Callable[..., None]
    def __init__(self, function: Callable[..., None]) -> None: ...

class Expansion(Kernel):
    function: Callable[..., Any]
    def __init__(self, function: Callable[..., Any]) -> None: ...

class Alias(Kernel):
    offset: int
    def __init__(self, offset: int = 0) -> None: ...

def kernel(
    operator_class: type, *stypes: Any, device: str = "cpu", first: bool = False
) -> Callable[[_Function], _Function]: ...
def expansion(operator_class: type, *stypes: Any) -> Callable[[_Function], _Function]: ...
def registrations() -> list[tuple[type, str, Callable[..., Any]]]: ...
def set_fallback(builder: Callable[..., Kernel]) -> None: ...
def find_kernel(op: Any, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Kernel: ...
def kernel_of(
    operator_class: type, device: str, op: Any, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]
) -> Kernel | None: ...
