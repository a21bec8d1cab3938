"""Reading the columns that describe the moment of each interaction."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np

from mxcy.recommend.readers.headers import open_table
from mxcy.recommend.readers.sources import Dialect, Source


def read_context(source: object, names: Sequence[str], **dialect: Unpack[Dialect]) -> dict[str, np.ndarray]:
    """Return some columns of a table as text, for `Interactions.with_context`."""
    table = open_table(Source.of(source, None, **dialect), names)
    positions = list(map(table.position, names))
    blocks = list(table.map(lambda block: [block.columns[at].words() for at in positions], sorted(set(positions))))
    return {name: np.array([word for block in blocks for word in block[at]], object) for at, name in enumerate(names)}
