import bz2
import gzip
import lzma

import pytest

from mxcy.recommend.data import spool
from mxcy.recommend.readers import files, tables

COMPRESSORS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


@pytest.fixture
def put(tmp_path):
    """Give a function that writes text or bytes to a file, compressed as its name says, and returns the path."""

    def write(text, name="rows.csv"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        content = text.encode(errors="surrogateescape") if isinstance(text, str) else text
        path.write_bytes(COMPRESSORS.get(path.suffix, bytes)(content))
        return str(path)

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a short input take many blocks, most of which go to the temporary file."""
    monkeypatch.setattr(files, "BLOCK_BYTES", 200)
    monkeypatch.setattr(tables, "BLOCK_CELLS", 1)
    monkeypatch.setattr(spool, "MOST_IN_MEMORY", 1000)
