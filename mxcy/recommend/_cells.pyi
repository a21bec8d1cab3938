import enum

import numpy as np

class Spelling(enum.IntFlag):
    COMMA = 1
    POINT = 2
    GROUPED = 4
    LIKE_ID = 8

def split(
    text: bytes, separator: bytes, line: int, keeps_blank_rows: bool
) -> tuple[bytes, np.ndarray, np.ndarray, np.ndarray, np.ndarray, int, int]: ...
def numbers(text: bytes, begins: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...
def mixed(keys: np.ndarray) -> np.ndarray: ...
def digests(text: bytes, begins: np.ndarray, ends: np.ndarray) -> np.ndarray: ...

class Words:
    words: list[str]
    def codes(self, text: bytes, begins: np.ndarray, ends: np.ndarray) -> np.ndarray: ...

class KeyIndex:
    def __init__(self, keys: np.ndarray) -> None: ...
    def find(self, keys: np.ndarray) -> np.ndarray: ...
