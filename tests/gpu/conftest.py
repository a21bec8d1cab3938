"""These tests run on the first card, or on the emulation if there is none or MXCY_EMULATE_GPU is set."""

import collections
import contextlib
import os
import re
from pathlib import Path

import pytest

import mxcy as mx

pytest.importorskip("cupy")

from mxcy.gpu import runtime
from tests.gpu import emulation

IS_EMULATED = bool(os.environ.get("MXCY_EMULATE_GPU")) or not mx.num_gpus()
on_a_card = pytest.mark.skipif(IS_EMULATED, reason="it needs a real GPU")
if os.environ.get("MXCY_UNPOOLED_GPU_TESTS"):
    runtime.cupy.cuda.set_allocator(None)
_PAGE = (Path(__file__).parents[2] / "docs" / "gpu.md").read_text()
HOST_SECTION = _PAGE.partition("## Operators that compute on the host")[2].partition("##")[0]
# The operators that the page says compute on the host.
LISTED = set(re.findall(r"`(_\w+)`", HOST_SECTION))


@pytest.fixture(scope="package", autouse=True)
def cards():
    with emulation.emulated() if IS_EMULATED else contextlib.nullcontext():
        yield


@pytest.fixture
def gpu():
    """The first GPU, as the current context."""
    with mx.gpu() as ctx:
        yield ctx


@pytest.fixture(params=["forwards", "backwards"] if IS_EMULATED else ["card"])
def warp_order(request, monkeypatch):
    monkeypatch.setattr(emulation.machine, "backwards", request.param == "backwards")


_COUNTED = {"synchronize": "waits", "launch": "launches", "launch_graph": "graphs", "capture": "captures"}


@pytest.fixture
def counts(monkeypatch):
    """What is asked of the device, from zero. On a card, that leaves out what CuPy's own functions ask."""
    counter = emulation.machine.counts if IS_EMULATED else collections.Counter()

    def counting(method, name):
        def counted(*arguments, **options):
            counter[name] += 1
            return method(*arguments, **options)

        return counted

    for method, name in () if IS_EMULATED else _COUNTED.items():
        monkeypatch.setattr(runtime.Stream, method, counting(getattr(runtime.Stream, method), name))
    counter.clear()
    return counter
