from enum import IntEnum

import numpy as np

class Fault(IntEnum):
    NONE = 0
    UNCLOSED = 1
    MALFORMED = 2
    SWALLOWED = 3
    WRONG_WIDTH = 4
    TOO_WIDE = 5

def strip_cells(text: np.ndarray, begins: np.ndarray, ends: np.ndarray) -> None: ...
def count_lines(lines: bytes) -> int: ...
def split_plain(lines: bytes, separator: int, width: int) -> tuple[np.ndarray, np.ndarray] | None: ...
def split(
    lines: bytes, separator: bytes, quote: bytes | None, line: int, width: int, most_columns: int, longest_quote: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, int, int, Fault, int]: ...
