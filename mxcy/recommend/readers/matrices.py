"""Sparse matrices: SciPy's, and MatrixMarket files."""

from typing import cast

from scipy.sparse import coo_array, sparray

from mxcy.recommend.messages import InputError
from mxcy.recommend.readers.sources import Source, is_matrix


def holds_matrix(source: Source) -> bool:
    return is_matrix(source.origin) or source.format == "mtx"


def matrix_in(source: Source) -> sparray:
    if not source.files:
        return cast(sparray, source.origin)
    from scipy.io import mmread

    if len(source.files) > 1:
        raise InputError(f"{source.name}: MatrixMarket files are read one at a time.")
    with source.files[0].opened() as file:
        try:
            return coo_array(mmread(file))
        except (ValueError, OverflowError, MemoryError) as error:
            raise InputError(f"{source.name}: {error}") from None
