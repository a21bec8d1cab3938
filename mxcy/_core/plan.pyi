from collections.abc import Callable, Iterable, Sequence
from typing import Any

from mxcy._core.array import Array, Spec

class Segment: ...

class NativeSegment(Segment):
    def __init__(self, waves: list[list[Any]]) -> None: ...

class PythonSegment(Segment):
    def __init__(self, step: Any) -> None: ...

class DeviceSegment(Segment):
    def __init__(self, waves: list[list[Any]], function: Callable[[list[Any]], None]) -> None: ...

class Plan:
    def __init__(
        self,
        inputs: Iterable[Spec],
        outputs: Iterable[Spec],
        constants: Iterable[Array],
        temporaries: Iterable[Spec],
        segments: Iterable[Segment],
        keeps_temporaries: bool,
    ) -> None: ...
    def run(self, inputs: Iterable[Array], targets: Sequence[Array | None] | None = None) -> list[Any]: ...
