"""The names of classes."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mxcy._files import StrPath

Labels = Iterable[Any] | StrPath | None


def read_labels(source: Labels) -> list[Any] | None:
    """A path names a UTF-8 file with one label on each line."""
    if not isinstance(source, str | os.PathLike):
        return None if source is None else list(source)
    try:
        text = Path(source).read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{source} is not UTF-8 text: {error}") from None
    if "\0" in text:
        raise ValueError(f"{source} is not UTF-8 text: it holds zero bytes, as UTF-16 does.")
    labels = [line.strip() for line in text.rstrip().split("\n")]
    if "" in labels:
        raise ValueError(
            f"{source}, line {labels.index('') + 1}: each line has to name a class, and this one is empty."
        )
    return labels
