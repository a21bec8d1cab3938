"""Every table of operator cases, on the GPU."""

import contextlib
import importlib
import os
import pkgutil
import re
import warnings
import zlib

import pytest

import mxcy as mx
import tests.operators
from tests import cases
from tests.gpu import emulation
from tests.gpu.conftest import IS_EMULATED, LISTED

for module in pkgutil.iter_modules(tests.operators.__path__):
    # A module that lacks an optional package takes only its own cases with it.
    with contextlib.suppress(pytest.skip.Exception):
        importlib.import_module(f"tests.operators.{module.name}")

RUNNERS = [cases.eager, cases.hybridized, cases.symbolic]
IS_THOROUGH = bool(os.environ.get("MXCY_EVERY_GPU_CASE"))


def name_of(case):
    """Leave out the addresses of functions, so that the names are the same in every process."""
    return re.sub(r" at 0x\w+", "", str(case))


def runs_of(case):
    """Return the pairs of a runner and a data type, and the runners of the gradient.

    Each formula is compiled for each type, so by default a case takes its turn with one of the rarer ones.
    """
    if IS_THOROUGH:
        return [(run, dtype) for run in RUNNERS for dtype in case.dtypes], RUNNERS
    turn = zlib.crc32(name_of(case).encode())
    pairs = [(cases.eager, case.dtypes[0]), (RUNNERS[1 + turn % 2], case.dtypes[turn // 2 % len(case.dtypes)])]
    return pairs, [cases.hybridized if turn % 4 == 0 else cases.eager]


@pytest.mark.parametrize("case", cases.CASES, ids=name_of)
def test_case(gpu, case, monkeypatch):
    pairs, differentiated = runs_of(case)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for at, (run, dtype) in enumerate(pairs):
            monkeypatch.setattr(emulation.machine, "backwards", IS_EMULATED and at % 2)
            cases.check_values(case, run, dtype)
        assert any(each.category is mx.StorageFallbackWarning for each in caught) == case.falls_back
        for run in differentiated if case.gradient else ():
            cases.check_gradient(case, run)
    on_host = {str(each.message).split()[0] for each in caught if each.category is mx.HostFallbackWarning}
    assert on_host <= LISTED, "docs/gpu.md does not list all that computes on the host"
