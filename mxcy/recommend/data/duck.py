"""DuckDB, set up to touch nothing but the files that it is given."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import mxcy as mx

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def connect() -> "DuckDBPyConnection":
    """Return a database in memory that downloads no extension, and leaves no temporary file behind."""
    import duckdb

    extensions = dict.fromkeys(("autoinstall_known_extensions", "autoload_known_extensions"), False)
    database = duckdb.connect(config={**extensions, "temp_directory": "", "threads": mx.engine.num_threads()})
    database.execute("SET enable_progress_bar = false")
    return database


class ArrowStream:
    """Offers Arrow's C stream and nothing else, so that DuckDB does not look for pyarrow."""

    def __init__(self, capsule: Callable[[], object]) -> None:
        self._capsule = capsule

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._capsule()
