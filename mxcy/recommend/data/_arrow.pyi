from collections.abc import Iterable, Iterator

import numpy as np

_Column = np.ndarray | tuple[np.ndarray, np.ndarray]

def batches(capsule: object) -> Iterator[list[tuple[_Column, np.ndarray | None]]]: ...
def stream_of(formats: dict[str, str], batches: Iterable[tuple[int, list[_Column]]]) -> object: ...
