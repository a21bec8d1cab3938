"""What the emulation cannot show: races between many blocks, threads that share a stream, and the real NCCL."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mxcy as mx
from bench import programs
from bench.problems import Problem
from mxcy import nd
from mxcy.gpu import collectives
from tests.gpu.conftest import on_a_card

pytestmark = [on_a_card, pytest.mark.filterwarnings("error::mxcy.base.HostFallbackWarning")]


def answers(name, ctx, steps=40, scale=1):
    """So many steps go through launches, recording, fixed buffers and replay."""
    problem = Problem(name, scale)
    with ctx:
        step = getattr(programs, problem.model)(mx, problem)
        return [float(step(number)) for number in range(steps)]


@pytest.mark.parametrize(
    "name", ["mf", "mf_eager", "linear", "fm", "bags", "bags_rowwise", "dlrm", "attention", "topk"]
)
def test_a_workload_follows_the_cpu_and_repeats_its_bits(name):
    steps = 8 if name in ("attention", "topk") else 40
    found = answers(name, mx.gpu(), steps)
    assert found == answers(name, mx.gpu(), steps)
    np.testing.assert_allclose(found, answers(name, mx.cpu(), steps), 5e-3)


def test_threads_that_train_at_once_get_what_one_gets_alone():
    names = ["mf", "fm", "dlrm", "bags"]
    with ThreadPoolExecutor(len(names)) as pool:
        found = list(pool.map(lambda name: answers(name, mx.gpu(), scale=0.1), names))
    assert found == [answers(name, mx.gpu(), scale=0.1) for name in names]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_nccl_sums_over_one_rank(gpu, dtype):
    if not collectives.nccl_bus_id(gpu):
        pytest.skip("CuPy finds no NCCL")
    communicator = collectives.join_ranks(gpu, bytes.fromhex(collectives.nccl_token().hex()), 0, 1)
    is_done = collectives.sum_over_ranks(communicator, values := nd.arange(1000, dtype=dtype))
    assert values.asnumpy().tolist() == list(range(1000)) and is_done()
