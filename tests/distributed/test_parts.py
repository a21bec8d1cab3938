"""The parts of the dist stores that need no job."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from mxcy.kvstore.mpi import _routing
from mxcy.kvstore.tables import in_file, lazy_init
from tests.distributed.models import start, train, weights_of

SAVED = Path(__file__).parent / "format_1"


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("init", [mx.init.Uniform(), mx.init.Normal(), mx.init.MSRAPrelu(), mx.init.Constant(3)])
def test_rows_made_alone_are_those_of_the_whole_table(init, dtype):
    whole, ids = nd.zeros((701, 7), dtype=dtype), np.r_[700, 2:700:3]
    mx.random.seed(4)
    init("weight", whole)
    mx.random.seed(4)
    np.testing.assert_array_equal(lazy_init.lazy_init_for(init, "weight", whole._spec).rows(ids), whole.asnumpy()[ids])


@pytest.mark.parametrize("ranks", [1, 2, 3, 5, 8])
def test_routed_gradients_add_up_at_their_owners(rng, ranks):
    kinds = [((40, 3), "float16"), ((7,), "float64"), ((90, 2, 2), "float32")]
    grads = [
        [(rng.integers(-3, 4, s).T * (rng.random(s[0]) < 0.4)).T.astype(t) for s, t in kinds] for _ in range(ranks)
    ]
    parcels = [_routing.split([nd.array(x, dtype=x.dtype).tostype("row_sparse") for x in own], ranks) for own in grads]
    shards = [nd.zeros((-(-shape[0] // ranks), *shape[1:]), dtype=dtype) for shape, dtype in kinds]
    specs = [shard._spec.replace(stype="row_sparse") for shard in shards]
    for rank, arrived in enumerate(zip(*parcels)):
        for total, terms in zip(_routing.summed(list(arrived), shards, specs), zip(*grads)):
            expected = sum(terms)[rank::ranks]
            np.testing.assert_array_equal(total.asnumpy()[: len(expected)], expected)
            total.check_format()


@pytest.mark.parametrize("words", [[], [2, 0], [-1], [1, 4], [1, -1], [2, 1, 1], [1, 0, 0], [2**62, 0]])
def test_a_request_that_does_not_fit_is_refused(words):
    with pytest.raises(mx.MXNetError, match="does not fit"):
        _routing.rows_for(np.array(words, np.int64).view(np.uint8), [nd.zeros((4, 2))])


def test_lookups_in_row_sparse_tables_write_straight_into_their_stack(rng):
    values = rng.random((9, 4), np.float32) * (np.arange(9) % 3 > 0)[:, None]
    ids, extra = rng.integers(0, 9, (5, 2)), rng.random((5, 4), np.float32)
    bags = mx.sym.Embedding(mx.sym.var("ids"), mx.sym.var("table"), 9, 4).sum(axis=1)
    arrays = {"ids": nd.array(ids), "table": nd.array(values).tostype("row_sparse"), "extra": nd.array(extra)}
    executor = mx.sym.stack(mx.sym.var("extra"), bags, axis=1).bind(mx.cpu(), arrays)
    np.testing.assert_allclose(executor.forward()[0].asnumpy(), np.stack([extra, values[ids].sum(1)], 1), rtol=1e-6)
    assert "_fused_Embedding" in executor.debug_str()


@pytest.fixture
def saved(tmp_path):
    net, trainer = start("adam", "local")
    train(net, trainer, [0])
    trainer.save_sharded(tmp_path, "first")
    return net, trainer


def test_a_failed_save_leaves_the_last_checkpoint(saved, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before, files = weights_of(saved[0]), sorted(os.listdir(tmp_path))
    train(*saved, [1])
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", full)
        saved[1].save_sharded(tmp_path, "second")
    assert saved[1].load_sharded(tmp_path) == "first" and sorted(os.listdir(tmp_path)) == files
    np.testing.assert_equal(weights_of(saved[0]), before)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda manifest, weight: manifest.update(version=3), "version 3"),
        (lambda manifest, weight: manifest["parts"][0].update(file="../secret"), "not the name of a part"),
        (lambda manifest, weight: weight["arrays"][0].update(shape=[10**12]), "cut short"),
        (lambda manifest, weight: weight["arrays"][1].update(offset=-8), "cut short"),
        (lambda manifest, weight: weight["arrays"][0].update(dtype="object"), "not a checkpoint"),
        (lambda manifest, weight: weight.update(shape=[10**12]), "do not fit"),
        (lambda manifest, weight: weight.update(state={"array": 9}), "not a checkpoint"),
        (lambda manifest, weight: manifest["parts"][0]["optimizer"].update(shape=[5, 2]), "row of bytes"),
        (lambda manifest, weight: manifest["parts"][0]["optimizer"].update(shape=[5], dtype="int32"), "row of bytes"),
        (lambda manifest, weight: manifest["parts"][0].update(weights={"other": weight}), "another model"),
    ],
)
def test_a_damaged_checkpoint_changes_nothing(saved, tmp_path, change, words):
    manifest = json.loads((tmp_path / "checkpoint.json").read_text())
    change(manifest, manifest["parts"][0]["weights"]["ranker_embedding0_weight"])
    (tmp_path / "checkpoint.json").write_text(json.dumps(manifest))
    train(*saved, [1])
    before = weights_of(saved[0])
    with pytest.raises(mx.MXNetError, match=words):
        saved[1].load_sharded(tmp_path)
    np.testing.assert_equal(weights_of(saved[0]), before)


def test_a_checkpoint_of_the_first_format_opens():
    """Two ranks saved it, after one step of AdaGrad at the rate 1 on the table's rows 1 and 2."""
    table = mx.gluon.Parameter("table", shape=(5, 1), grad_stype="row_sparse")
    table.initialize()
    trainer = mx.gluon.Trainer([table], "sgd")
    assert trainer.load_sharded(SAVED) == {"step": 1}
    np.testing.assert_allclose(table.data().asnumpy().ravel(), [0, 0, 1, 3, 4], atol=1e-6)
    assert isinstance(trainer.optimizer, mx.optimizer.AdaGrad) and trainer.optimizer.num_update == 1
    assert trainer._updaters[0].states[0].asnumpy().ravel().tolist() == [0, 1, 1, 0, 0]


@pytest.mark.parametrize("ids", [[], [1, 4], range(6)])
@pytest.mark.parametrize("stype", ["default", "row_sparse"])
def test_a_table_in_a_file_gives_its_rows_until_the_file_is_cut(tmp_path, stype, ids):
    values, path = np.zeros((6, 3), np.float32), tmp_path / "arrays"
    values[list(ids)] = np.arange(3 * len(ids)).reshape(-1, 3) + 1
    # Three bytes in front leave the table out of alignment.
    nd.save(path, [nd.ones(3, dtype="uint8"), nd.array(values).tostype(stype), nd.ones(2)])
    _, table, last = in_file.load_lazily(path, always=True)
    whole = in_file.in_memory(table)
    assert (whole.stype, whole.asnumpy().tolist(), last.asnumpy().tolist()) == (stype, values.tolist(), [1, 1])
    if ids or stype == "default":
        np.testing.assert_array_equal(table.rows(np.array([0, 4, 5])), values[[0, 4, 5]])
        os.truncate(path, 100)
        with pytest.raises(mx.MXNetError, match="became shorter"):
            table.rows(np.array([0]))
        with pytest.raises(mx.MXNetError, match="cut off"):
            in_file.load_lazily(path, always=True)
