import gzip

import pytest


@pytest.fixture
def put(tmp_path):
    def write(text, name="rows.csv"):
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return str(tmp_path / name)

    return write
