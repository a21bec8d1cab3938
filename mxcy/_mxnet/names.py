"""The private names of MXNet that GluonNLP, GluonCV, GluonTS and DGL use, put where they look for them."""

import ctypes
import importlib
import os
from collections.abc import Sequence
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np

from mxcy import ndarray as nd
from mxcy._mxnet import model_store
from mxcy._mxnet.gluon import MEMBERS, PoolIterator, flatten, regroup
from mxcy.contrib.amp import _casting
from mxcy.dense.kernels import pixels
from mxcy.gluon.data._public import repository
from mxcy.gluon.data.dataloader import _moved
from mxcy.image._functions import chosen_method
from mxcy.io import DataIter
from mxcy.symbol import Symbol

_ROOT = __name__.partition(".")[0]


def _interpolation(interp: int, sizes: Sequence[int] = ()) -> int:
    """`sizes` are the old height and width, and then the new ones."""
    return chosen_method(interp, tuple(sizes[:2]), tuple(sizes[2:])) if sizes or interp != pixels.SUITABLE else 2


class _AmpIsOn:
    def __bool__(self) -> bool:
        return _casting.is_on()


_NAMES: dict[str, dict[str, Any]] = {
    "": {"__version__": "1.9.1"},
    ".base": {
        "numeric_types": (float, int, np.generic),
        "integer_types": (int, np.int32, np.int64),
        "string_types": (str,),
        "mx_real_t": np.float32,
        "py_str": bytes.decode,
        "data_dir": lambda: os.path.expanduser(os.getenv("MXNET_HOME", "~/.mxnet")),
        # GluonNLP imports the type. No array has such a handle.
        "NDArrayHandle": ctypes.c_void_p,
    },
    ".contrib.amp": {"_amp_initialized": _AmpIsOn()},
    ".gluon": {"tensor_types": (Symbol, nd.NDArray)},
    ".gluon.block": {"_flatten": flatten, "_regroup": regroup},
    ".gluon.parameter": {"tensor_types": (Symbol, nd.NDArray)},
    ".gluon.data.dataloader": {
        "ForkingPickler": ForkingPickler,
        "_as_in_context": _moved,
        "_MultiWorkerIter": PoolIterator,
    },
    ".gluon.model_zoo": {"model_store": model_store},
    ".gluon.utils": {
        "_get_repo_url": repository,
        "_get_repo_file_url": lambda namespace, filename: f"{repository()}{namespace}/{filename}",
        "replace_file": os.replace,
    },
    ".image": {"_get_interp_method": _interpolation},
    ".io": {"MXDataIter": DataIter},
    ".metric": {"ndarray": nd},
}


def install() -> None:
    for path, names in _NAMES.items():
        vars(importlib.import_module(_ROOT + path)).update(names)
    for cls, members in MEMBERS.items():
        for name, member in members.items():
            setattr(cls, name, member)
