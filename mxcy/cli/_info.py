"""Show the versions, the threads and the back ends in use."""

import argparse
import platform
from importlib import metadata

from mxcy import runtime
from mxcy._core.blas import integer_bits
from mxcy._core.threads import thread_count
from mxcy.base import __version__
from mxcy.context import num_gpus
from mxcy.dense.kernels.primitives import vector_code
from mxcy.dense.onednn import library


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has no options."""


def run(options: argparse.Namespace) -> None:
    import scipy

    onednn, blas = library.load(), scipy.show_config(mode="dicts")["Build Dependencies"]["blas"]
    lines = {
        "mxcy": __version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        **{name: metadata.version(name) for name in ("NumPy", "SciPy")},
        "vectors": vector_code(),
        "BLAS": f"{blas['name']}, with {integer_bits()}-bit integers",
        "threads": thread_count(),
        "GPUs": num_gpus(),
        "oneDNN": f"{'.'.join(map(str, onednn.version))} from {onednn.path}" if onednn else "not in use",
        "features": " ".join(feature.name for feature in runtime.feature_list() if feature.enabled),
    }
    for name, value in lines.items():
        print(f"{name:10}{value}")
