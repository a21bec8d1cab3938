"""SyncBatchNorm on two GPUs, whose work does not go through the engine."""

import pytest

import mxcy as mx
from mxcy.gluon.contrib.nn import SyncBatchNorm
from tests.gluon import test_sync_batch_norm as on_cpus

pytestmark = pytest.mark.filterwarnings("error::mxcy.base.HostFallbackWarning")


@pytest.fixture
def contexts():
    if mx.num_gpus() < 2:
        pytest.skip("needs two cards")
    return [mx.gpu(0), mx.gpu(1)]


@pytest.mark.parametrize("hybridize", [False, True])
def test_two_layers_in_a_row_give_what_they_give_on_cpus(contexts, hybridize):
    def results(places, **options):
        net = mx.gluon.nn.HybridSequential()
        net.add(SyncBatchNorm(**options), mx.gluon.nn.Activation("tanh"), SyncBatchNorm(**options))
        net.initialize(ctx=places)
        net.hybridize(hybridize)
        for seed in range(3):  # The third run of a plan is a replay.
            parts = on_cpus.split(on_cpus.batch(seed=seed)[0], places)
            outputs = on_cpus.one_by_one(lambda x: net(x).exp(), list(zip(parts)))
        return [*outputs, *net[0].gamma.list_grad(), *net[2].running_var.list_data()]

    for found, expected in zip(results(contexts), results([mx.cpu(0), mx.cpu(1)], num_devices=2), strict=True):
        mx.test_utils.assert_almost_equal(found.asnumpy(), expected.asnumpy(), 1e-3, 1e-4)


@pytest.mark.parametrize("hybridize", [False, True])
def test_reading_too_early_raises_and_the_next_step_works(contexts, hybridize):
    norm = SyncBatchNorm(prefix="norm_")
    norm.initialize(ctx=contexts)
    on_cpus.test_reading_too_early_raises_and_the_next_step_works(contexts, norm, lambda x, _: x.asnumpy(), hybridize)
