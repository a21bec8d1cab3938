"""The switch that keeps tables on disk."""

import contextlib
import operator
import os
import tempfile
from collections.abc import Iterator
from contextvars import ContextVar
from typing import BinaryIO, NamedTuple

from mxcy._files import StrPath


class Disk(NamedTuple):
    """Where the files of tables go, and how much memory the tables of one Trainer may take."""

    folder: str
    cache_bytes: int

    def new_file(self) -> BinaryIO:
        """Return a file with no name, so that not even a kill leaves it behind."""
        return tempfile.TemporaryFile(dir=self.folder)


active_disk: ContextVar[Disk | None] = ContextVar("the disk for tables", default=None)


@contextlib.contextmanager
def tables_on_disk(folder: StrPath, cache_bytes: int = 1 << 30) -> Iterator[None]:
    """Keep in files the Gluon tables that are made, initialized, loaded or given to a Trainer in this block.

    A Trainer's tables and their optimizer states then share `cache_bytes` of memory, also after the block. The files
    in `folder` are temporary: save the model as usual.
    """
    if operator.index(cache_bytes) < 1:
        raise ValueError(f"cache_bytes must be positive, not {cache_bytes}.")
    os.makedirs(folder, exist_ok=True)
    disk = Disk(os.path.abspath(folder), operator.index(cache_bytes))
    disk.new_file().close()
    token = active_disk.set(disk)
    try:
        yield
    finally:
        active_disk.reset(token)
