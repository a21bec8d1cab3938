"""Sentences of words, or each user's items in order."""

import numpy as np

from mxcy.recommend.data.ids import Ids
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import counted


class Sequences:
    """Sequences of ids. `ids` are the distinct ones, `codes` all tokens in a row, and `lengths` cuts that row up."""

    def __init__(self, ids: Ids, codes: np.ndarray, lengths: np.ndarray) -> None:
        self.ids, self.codes, self.lengths = ids, codes, lengths
        # The options that the source was read with, so that a model can read more like it.
        self.columns: State = {}

    def __len__(self) -> int:
        return len(self.lengths)

    def __repr__(self) -> str:
        return f"{counted(len(self), 'sequence')} of {counted(len(self.codes), 'token')}, {len(self.ids):,} distinct"
