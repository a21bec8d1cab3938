"""Symbols: graphs of operators that are built first, and compiled and run later. Also known as `mx.sym`."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from mxcy.symbol import _internal as _internal
from mxcy.symbol import contrib as contrib
from mxcy.symbol import image as image
from mxcy.symbol import linalg as linalg
from mxcy.symbol import op as op
from mxcy.symbol import random as random
from mxcy.symbol import sparse as sparse
from mxcy.symbol._generated import *  # noqa: F403
from mxcy.symbol.creation import *  # noqa: F403
from mxcy.symbol.custom import *  # noqa: F403
from mxcy.symbol.finite import *  # noqa: F403
from mxcy.symbol.resizing import *  # noqa: F403
from mxcy.symbol.symbol import NeedsArrays as _NeedsArrays
from mxcy.symbol.symbol import Symbol as Symbol
from mxcy.symbol.symbol import load as load
from mxcy.symbol.symbol import load_json as load_json

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise (
            _NeedsArrays()
            if name in ("np", "npx")
            else AttributeError(f"module {__name__!r} has no attribute {name!r}")
        )
