"""Files whose lines are words between blanks: sentences, or a user and their items."""

import re
import sys
from collections.abc import Iterator

import numpy as np

from mxcy.recommend.readers._split import split
from mxcy.recommend.readers.cells import TextCells
from mxcy.recommend.readers.files import File, Part
from mxcy.recommend.readers.tables import Block

_TO_SPACES = bytes.maketrans(b"\x0b\x0c\x1c\x1d\x1e\x1f", b"      ")


def word_blocks(parts: list[tuple[File, Part]], before: bytes = b"") -> Iterator[tuple[Block, np.ndarray]]:
    """Yield blocks whose one column has all words, with the position of each line's first word and then their number.

    The mark `before` starts a word wherever it stands.
    """
    for file, part in parts:
        for line, lines in file.blocks(part):
            lines = lines.translate(_TO_SPACES) if lines.isascii() else re.sub(r"[^\S\n]", " ", lines.decode()).encode()
            lines = lines.replace(before, b" " + before) if before else lines
            text, begins, ends, firsts, numbers, *_ = split(lines, b"", b"", line, 0, sys.maxsize, 0)
            if len(numbers):
                cells = TextCells(text, begins, ends)
                yield Block({0: cells}, np.repeat(numbers, np.diff(firsts)), f"{file.name}, line"), firsts
