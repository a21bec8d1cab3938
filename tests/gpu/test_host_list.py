"""The list in docs/gpu.md, for operators whether or not they have cases. `test_operators` holds the cases to it."""

import inspect

from mxcy._core.kernel import registrations
from mxcy.gpu import back_end as back_end
from tests.gpu.conftest import LISTED

# Their builders are written in Cython and only expand, or only the CPU's own expansions lead to them.
EXPANDED_OR_FOR_THE_CPU = {"gather_nd", "_view", "_contrib_als_solve", "_partial_dots"}
EXPANDED_OR_FOR_THE_CPU |= {"_convolution_weight_gradients"}


def _without_gpu_kernel():
    served = {cls for cls, device, _ in registrations() if device == "gpu"}
    return [(cls, builder) for cls, _, builder in registrations() if cls not in served]


def test_what_only_the_host_can_compute_is_listed():
    """Those are typed loops, and NumPy kernels that draw from NumPy's generator or have no array to start from."""
    names = {
        getattr(cls, "name", cls.__name__)
        for cls, builder in _without_gpu_kernel()
        if (
            "numpy_kernel" in builder.__qualname__ and (cls.random or not cls.inputs)
            if inspect.isfunction(builder)
            else not builder.__qualname__.endswith("<lambda>")
        )
    }
    assert names - EXPANDED_OR_FOR_THE_CPU - LISTED == set()


def test_what_has_a_gpu_kernel_is_not_listed():
    assert LISTED - {getattr(cls, "name", "") for base, _ in _without_gpu_kernel() for cls in _family(base)} == set()


def _family(cls):
    return [cls, *(member for child in cls.__subclasses__() for member in _family(child))]
