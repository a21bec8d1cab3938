"""Growing and quantized tables, and the optimizers that are formulas, against the CPU."""

import numpy as np
import pytest

import mxcy as mx
from mxcy import autograd, gluon, nd
from mxcy.contrib.quantization import QuantizedEmbeddingBag
from tests.gluon.test_tables_on_disk import assert_alike, start, train, weights_of


def trained(ctx, name, dtype, **options):
    table = gluon.nn.GrowingEmbedding(4, max_rows=3, dtype=dtype, weight_initializer="ones")
    table.initialize(ctx=ctx)
    trainer = gluon.Trainer(table.collect_params(), name, {"learning_rate": 0.1, **options})
    for ids in ([1, 2, 1], [2, 3], [4, 2, 5, 6]):
        with autograd.record():
            loss = table(np.array(ids)).square()
        loss.backward()
        trainer.step(1)
    return table(np.arange(7)).asnumpy()


@pytest.mark.parametrize(
    ("name", "dtype", "options"),
    [("lamb", "float32", {}), ("adagrad", "float16", {}), ("adam", "float16", {"multi_precision": True})],
)
def test_a_growing_table_trains_as_on_the_cpu(gpu, name, dtype, options):
    tolerance = 1e-5 if dtype == "float32" else 4e-3
    np.testing.assert_allclose(*(trained(ctx, name, dtype, **options) for ctx in (gpu, mx.cpu())), tolerance)


def test_a_table_on_disk_trains_a_model_on_the_gpu(tmp_path):
    def run(folder):
        model = start(folder, ctx=[mx.gpu()])
        for parameter, values in zip(model[0].collect_params().values(), weights_of(start(None)[0]).values()):
            parameter.set_data(values)
        train(*model, range(2))
        for step in (2, 3):
            train(*model, [step])[1].save_sharded(tmp_path / "checkpoint", incremental=True)
        return model

    on_disk = run(tmp_path)
    assert on_disk[0].users.weight.is_sharded
    assert_alike(on_disk, in_memory := run(None), 1e-5)
    saved = mx.kv.read_sharded(tmp_path / "checkpoint")
    np.testing.assert_equal({name: array.asnumpy() for name, array in saved.items()}, weights_of(in_memory[0]))


@pytest.mark.parametrize("bits", [8, 4])
def test_a_table_is_quantized_and_pooled_as_on_the_cpu(gpu, rng, bits):
    values, results = rng.normal(size=(5, 7)), []
    for ctx in (gpu, mx.cpu()):
        bag = gluon.nn.EmbeddingBag(5, 7, "mean")
        bag.initialize(ctx=ctx)
        bag.weight.set_data(values)
        inputs = (nd.array(each, ctx) for each in ([4, 0, 1], [0, 0, 2], [1, -2, 3]))
        results.append(QuantizedEmbeddingBag.from_block(bag, bits)(*inputs).asnumpy())
    np.testing.assert_allclose(*results, atol=1e-5)
