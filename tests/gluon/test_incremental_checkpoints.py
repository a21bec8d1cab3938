"""Checkpoints that hold only the changed rows, against the model that saved them."""

import json

import numpy as np
import pytest

import mxcy as mx
from mxcy.kvstore.checkpoint import writing
from tests.gluon.test_tables_on_disk import BATCH, WIDTH, assert_alike, start, states_of, train, weights_of


def manifest_of(folder):
    return json.loads((folder / "checkpoint.json").read_text())


def assert_holds(folder, saved, **options):
    loaded = start(None, seed=9, **options)
    loaded[1].load_sharded(folder)
    assert_alike(loaded, saved)
    np.testing.assert_equal(states_of(loaded[1]), states_of(saved[1]))
    assert loaded[1].optimizer.num_update == saved[1].optimizer.num_update


@pytest.mark.parametrize("on_disk", [False, True])
def test_increments_are_small_and_fold_into_one_file(tmp_path, on_disk):
    folder, model = tmp_path / "checkpoint", start(on_disk and tmp_path)
    for step in range(5):
        train(*model, [step])[1].save_sharded(folder, step, incremental=True)
        assert_holds(folder, model)
    sizes = [(folder / parts[0]["file"]).stat().st_size for parts in manifest_of(folder)["increments"]]
    assert len(sizes) == 4 and max(sizes) < 2 * BATCH * (8 + 3 * 4 * WIDTH) + 2000
    np.testing.assert_equal({name: x.asnumpy() for name, x in mx.kv.read_sharded(folder).items()}, weights_of(model[0]))
    served = start(tmp_path, seed=3)
    served[0].load_parameters(folder)
    assert_alike(served, model)

    mx.kv.fold_checkpoint(folder)
    assert (manifest_of(folder)["version"], manifest_of(folder)["extra"], len(list(folder.iterdir()))) == (1, 4, 2)
    assert_holds(folder, model)
    train(*model, [5])[1].save_sharded(folder, incremental=True)
    assert len(manifest_of(folder)["increments"]) == 1
    assert_holds(folder, model)


def write_a_row(net, trainer, folder):
    net.users.weight.data()[599] = 7


def write_through_numpy(net, trainer, folder):
    view = np.from_dlpack(net.users.weight.data())
    trainer.save_sharded(folder, incremental=True)
    view[599] = 7


def set_values(net, trainer, folder):
    net.users.weight.set_data(np.ones(net.users.weight.shape))


def set_states(net, trainer, folder):
    trainer.set_states(train(*start(None), [40, 41])[1].get_states())


def update_all_rows(net, trainer, folder):
    trainer.optimizer.lazy_update = False
    train(net, trainer, [30])
    trainer.optimizer.lazy_update = True


def save_another_model(net, trainer, folder):
    train(*start(None, seed=5), [3])[1].save_sharded(folder, incremental=True)


def save_elsewhere(net, trainer, folder):
    train(net, trainer, [30])[1].save_sharded(folder / "other", incremental=True)


def lose_a_part(net, trainer, folder):
    next(folder.glob("*.shard")).unlink()


@pytest.mark.parametrize(
    "change",
    [
        write_a_row,
        write_through_numpy,
        set_values,
        set_states,
        update_all_rows,
        save_another_model,
        save_elsewhere,
        lose_a_part,
    ],
)
@pytest.mark.parametrize("steps_after", [0, 1])
def test_no_change_is_missed(tmp_path, change, steps_after):
    model = train(*start(None), range(3))
    model[1].save_sharded(tmp_path, incremental=True)
    change(*train(*model, [3]), tmp_path)
    train(*model, range(steps_after))[1].save_sharded(tmp_path, incremental=True)
    assert_holds(tmp_path, model)


@pytest.mark.parametrize("on_disk", [False, True])
def test_the_steps_of_another_trainer_are_not_missed(tmp_path, on_disk):
    net, trainer = train(*start(on_disk and tmp_path, "sgd"), [0])
    other = mx.gluon.Trainer(net.collect_params(), "sgd")
    for step in range(1, 4):
        train(net, other, [step])
        trainer.save_sharded(tmp_path / "checkpoint", incremental=True)
    saved = mx.kv.read_sharded(tmp_path / "checkpoint")
    np.testing.assert_equal({name: array.asnumpy() for name, array in saved.items()}, weights_of(net))


def test_states_that_begin_after_the_first_save_are_kept(tmp_path):
    model = start(None)
    model[1].save_sharded(tmp_path, incremental=True)
    train(*model, [0])[1].save_sharded(tmp_path, incremental=True)
    assert_holds(tmp_path, model)


@pytest.mark.parametrize(("most", "steps"), [(3, 1), (100, 60)], ids=["many", "large"])
def test_increments_do_not_pile_up(tmp_path, monkeypatch, most, steps):
    monkeypatch.setattr(writing, "MOST_INCREMENTS", most)
    model, counts = start(None), []
    for turn in range(6):
        train(*model, range(turn * steps, (turn + 1) * steps))[1].save_sharded(tmp_path, incremental=True)
        counts.append(len(list(tmp_path.glob("*.shard"))))
    assert counts[:3] == [1, 2, 3] and 1 in counts[3:]
    assert_holds(tmp_path, model)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda weight: weight["ids"].update(shape=[1]), "does not fit"),
        (lambda weight: weight["ids"].update(dtype="float64"), "does not fit"),
        (lambda weight: weight["arrays"].pop(), "does not fit"),
        (lambda weight: weight["ids"].update(offset=weight["arrays"][0]["offset"]), "has a row that"),
    ],
)
def test_a_damaged_increment_changes_nothing(tmp_path, change, words):
    model = start(None)
    for step in range(2):
        train(*model, [step])[1].save_sharded(tmp_path, incremental=True)
    manifest, before = manifest_of(tmp_path), weights_of(train(*model, [2])[0])
    change(manifest["increments"][0][0]["weights"]["towers_embedding0_weight"])
    (tmp_path / "checkpoint.json").write_text(json.dumps(manifest))
    for read in (model[1].load_sharded, mx.kv.fold_checkpoint):
        with pytest.raises(mx.MXNetError, match=words):
            read(tmp_path)
    np.testing.assert_equal(weights_of(model[0]), before)
