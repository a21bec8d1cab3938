from enum import IntEnum

import numpy as np

class Feature(IntEnum):
    CATEGORY = 0
    EXACT = 1
    DECILE = 2
    OCTAVE = 3
    DAY = 4
    WEEKDAY = 5
    HOUR = 6

class Synonyms:
    def __init__(self, tokens: np.ndarray, replacements: np.ndarray) -> None: ...
    def replaced(self, tokens: np.ndarray) -> np.ndarray: ...

def feature_keys(
    cells: np.ndarray,
    fields: np.ndarray,
    percentiles: np.ndarray,
    salts: np.ndarray,
    in_categories: Synonyms,
    in_numbers: Synonyms,
) -> np.ndarray: ...
def ranks(cells: np.ndarray, columns: np.ndarray, percentiles: np.ndarray) -> np.ndarray: ...
