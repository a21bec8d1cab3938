"""Turning oneDNN off within one process."""

import contextlib
from unittest import mock

from mxcy.dense.onednn import convolution, library
from mxcy.ops import operator


def forget_kernels():
    for cache in (operator._shared, operator._signature, convolution._layer):
        cache.cache_clear()


@contextlib.contextmanager
def without_onednn():
    forget_kernels()
    try:
        with mock.patch.object(library, "load", lambda: None):
            yield
    finally:
        forget_kernels()
