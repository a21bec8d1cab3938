"""What this installation can use."""

import importlib.util
from typing import NamedTuple

from mxcy.context import num_gpus
from mxcy.dense.kernels import int8
from mxcy.dense.onednn import library

__all__ = ["Feature", "Features", "feature_list"]


class Feature(NamedTuple):
    """A name, and whether it is in use."""

    name: str
    enabled: bool

    def __repr__(self) -> str:
        return f"{'✔' if self.enabled else '✖'} {self.name}"


# MXNet's programs may ask for these.
_NEVER = "CUDNN TENSORRT OPENMP JEMALLOC BLAS_ATLAS OPENCV CAFFE CXX14 SIGNAL_HANDLER DEBUG TVM_OP CPU_SSE4A"


def feature_list() -> list[Feature]:
    """Return every feature, under MXNet's name where it has one."""
    import platform

    import scipy

    has_gpu, has_onednn, bits = num_gpus() > 0, library.load() is not None, int8.VECTOR_BITS
    blas = scipy.show_config(mode="dicts")["Build Dependencies"]["blas"]["name"].lower()
    groups = [
        ("CUDA CUDA_RTC", has_gpu),
        ("NCCL", has_gpu and _has("nvidia", "nvidia.nccl")),
        ("MKLDNN ONEDNN", has_onednn),
        ("SSE CPU_SSE CPU_SSE2", platform.machine() == "x86_64"),
        ("CPU_SSE3 CPU_SSE4_1 CPU_SSE4_2 CPU_AVX CPU_AVX2 F16C", bits >= 256),
        ("CPU_AVX512", bits >= 512),
        ("CPU_NEON", platform.machine() in ("aarch64", "arm64")),
        ("BLAS_OPEN", "openblas" in blas),
        ("BLAS_MKL", "mkl" in blas),
        ("BLAS_APPLE", "accelerate" in blas),
        ("DIST_KVSTORE", _has("mpi4py")),
        ("ONNX", _has("onnx")),
        ("PILLOW", _has("PIL")),
        ("LAPACK PROFILER INT64_TENSOR_SIZE", True),
        (_NEVER, False),
    ]
    return [Feature(name, enabled) for names, enabled in groups for name in names.split()]


def _has(*modules: str) -> bool:
    return all(importlib.util.find_spec(module) for module in modules)


class Features(dict[str, Feature]):
    """The features by name."""

    def __init__(self) -> None:
        super().__init__((feature.name, feature) for feature in feature_list())

    def is_enabled(self, feature_name: str) -> bool:
        """Whether the feature of that name, in any letter case, is in use."""
        if feature_name.upper() not in self:
            raise RuntimeError(f"There is no feature {feature_name!r}. The features are {', '.join(self)}.")
        return self[feature_name.upper()].enabled

    def __repr__(self) -> str:
        return repr(list(self.values()))
