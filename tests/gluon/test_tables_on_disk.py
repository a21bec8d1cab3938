"""Tables in files, against the same training in memory."""

import contextlib
import copy
import os
import pickle
import resource
import signal

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from mxcy.gluon import nn
from mxcy.kvstore.tables._row_cache import RowCache
from mxcy.kvstore.tables.disk_table import DiskTable
from tests.processes import output_of

ROWS, WIDTH, BATCH = 600, 5, 16
# About 40 rows of each large table, with two arrays of state.
CACHE = 5500
NOT_ALIKE = {"sgld": "its noise follows a row's place", "test": "it is not lazy"}


class Towers(mx.gluon.HybridBlock):
    def __init__(self, init=None):
        super().__init__(prefix="towers_")
        with self.name_scope():
            self.users = nn.Embedding(ROWS, WIDTH, sparse_grad=True, weight_initializer=init or mx.init.Normal(0.3))
            self.items = mx.gluon.contrib.nn.SparseEmbedding(ROWS + 7, WIDTH)
            self.days = nn.Embedding(3, WIDTH, sparse_grad=True)
            self.out = nn.Dense(1, in_units=WIDTH)

    def hybrid_forward(self, F, users, items, days):
        return self.out(self.users(users) * self.items(items) + self.days(days))


def batch(step):
    rng = np.random.default_rng(step)
    users, items = (np.exp(rng.random((2, BATCH)) * np.log(ROWS)).astype(int) - 1) * 7 % ROWS
    return nd.array(users), nd.array(items, dtype="int64"), nd.array(users % 3), nd.array(rng.normal(size=BATCH))


def start(folder, optimizer="adam", settings=(), hybridize=True, dtype="float32", ctx=None, init=None, seed=0):
    """Return a model and its Trainer. With no folder, they are in memory."""
    with mx.kv.tables_on_disk(folder, CACHE) if folder else contextlib.nullcontext():
        mx.random.seed(seed)
        net = Towers(init)
        net.cast(dtype)
        net.initialize(mx.init.Uniform(0.5), ctx)
    net.hybridize(hybridize)
    return net, mx.gluon.Trainer(net.collect_params(), optimizer, dict(settings))


def train(net, trainer, steps):
    for step in steps:
        parts = (mx.gluon.utils.split_and_load(each, net.out.weight.list_ctx()) for each in batch(step))
        for *ids, target in zip(*parts):
            with mx.autograd.record():
                loss = (net(*ids).reshape(-1).astype("float32") - target) ** 2
            loss.backward()
        trainer.step(BATCH)
    return net, trainer


def weights_of(net):
    return {name: each.list_data()[-1].asnumpy() for name, each in net.collect_params().items()}


def assert_alike(found, expected, tolerance=0):
    for (name, values), other in zip(weights_of(found[0]).items(), weights_of(expected[0]).values(), strict=True):
        np.testing.assert_allclose(values, other, rtol=tolerance, atol=tolerance, err_msg=name)


def states_of(trainer):
    updater = mx.optimizer.get_updater(mx.optimizer.SGD())
    updater.set_states(trainer.get_states())
    return {index: [array.asnumpy() for array in state] for index, state in updater.states.items()}


@pytest.mark.parametrize("optimizer", sorted(mx.optimizer.Optimizer.opt_registry.keys() - NOT_ALIKE.keys()))
def test_every_lazy_optimizer_gives_the_weights_of_a_run_in_memory(tmp_path, optimizer):
    if not mx.optimizer.Optimizer.opt_registry[optimizer].__module__.startswith("mxcy."):
        pytest.skip("another test has registered it")
    on_disk = train(*start(tmp_path, optimizer), range(12))
    assert [each.is_sharded for each in on_disk[0].collect_params().values()] == [True, True, False, False, False]
    # Norms are summed in the order of the cache.
    assert_alike(on_disk, train(*start(None, optimizer), range(12)), 1e-5 if optimizer in ("lamb", "lars") else 0)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"hybridize": False},
        {"ctx": [mx.cpu(0), mx.cpu(1)]},
        {"init": mx.init.Orthogonal()},
        {"dtype": "float16", "optimizer": "sgd", "settings": {"momentum": 0.9, "multi_precision": True}},
    ],
)
def test_a_long_run_is_that_of_memory(tmp_path, options):
    steps = range(30 if options else 400)
    on_disk, in_memory = (train(*start(folder, **options), steps) for folder in (tmp_path, None))
    assert_alike(on_disk, in_memory)
    np.testing.assert_equal(states_of(on_disk[1]), states_of(in_memory[1]))
    np.testing.assert_equal(*(net(*batch(0)[:3]).asnumpy() for net, _ in (on_disk, in_memory)))
    table = on_disk[0].users.weight._table
    assert os.fstat(table._file.fileno()).st_size < 1.6 * ROWS * (4 + 3 * 4 * WIDTH)


def by_files(saved, loaded, folder):
    saved[0].save_parameters(folder / "weights")
    saved[1].save_states(folder / "states")
    loaded[0].load_parameters(folder / "weights")
    loaded[1].load_states(folder / "states")


def by_bytes(saved, loaded, folder):
    for name, values in weights_of(saved[0]).items():
        loaded[0].collect_params()[name].set_data(values)
    loaded[1].set_states(saved[1].get_states())


def by_checkpoint(saved, loaded, folder):
    saved[1].save_sharded(folder / "checkpoint")
    loaded[1].load_sharded(folder / "checkpoint")


@pytest.mark.parametrize("carry", [by_files, by_bytes, by_checkpoint])
@pytest.mark.parametrize("places", [(True, True), (True, False), (False, True)])
def test_training_goes_on_from_what_was_saved(tmp_path, carry, places):
    saved = train(*start(places[0] and tmp_path), range(10))
    loaded = train(*start(places[1] and tmp_path, seed=1), [50])
    carry(saved, loaded, tmp_path)
    assert_alike(train(*loaded, range(10, 20)), train(*start(None), range(20)))
    assert isinstance(loaded[0].users.weight._table, DiskTable) == places[1]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda pair: pickle.loads(pickle.dumps(pair))])
def test_a_copy_trains_apart(tmp_path, duplicate):
    original = train(*start(tmp_path), range(10))
    other = duplicate(original)
    assert_alike(train(*other, range(10, 20)), train(*start(None), range(20)))
    assert_alike(original, train(*start(None), range(10)))
    assert isinstance(other[0].users.weight._table, DiskTable)


def test_two_trainers_take_turns_and_a_table_is_frozen_between(tmp_path):
    def run(folder):
        net, first = start(folder)
        second = mx.gluon.Trainer(net.collect_params(), "adagrad")
        for step in range(8):
            net.items.weight.grad_req = "null" if step in (3, 4) else "write"
            train(net, (first, second)[step % 2], [step])
            first.save_states(tmp_path / "states")
            first.load_states(tmp_path / "states")
        return net, first

    assert_alike(run(tmp_path), run(None))


def test_a_model_from_memory_moves_to_disk_with_its_trainer(tmp_path):
    net, _ = start(None)
    with mx.kv.tables_on_disk(tmp_path, CACHE):
        trainer = mx.gluon.Trainer(net.collect_params(), "adam")
    assert_alike(train(net, trainer, range(10)), train(*start(None), range(10)))
    assert net.users.weight.is_sharded


def test_what_cannot_work_is_refused(tmp_path):
    with pytest.raises(mx.MXNetError, match="may change all of its rows"):
        train(*start(tmp_path, "adam", {"lazy_update": False}), [0])
    net, trainer = train(*start(tmp_path), [0])
    before = weights_of(net)
    with pytest.raises(mx.MXNetError, match=r"towers_embedding0_weight.*600"):
        net(nd.array([ROWS]), nd.array([0]), nd.array([0]))
    with mx.autograd.record():
        net(nd.arange(300), nd.arange(300), nd.zeros(300)).backward()
    with pytest.raises(mx.MXNetError, match=r"changes 300 rows .* Raise cache_bytes"):
        trainer.step(1)
    np.testing.assert_equal(weights_of(net), before)
    net.users.weight.data()[:] = 0
    with pytest.raises(mx.MXNetError, match="Use set_data"):
        train(net, trainer, [1])
    with mx.kv.tables_on_disk(tmp_path), pytest.raises(mx.MXNetError, match="is for Gluon"):
        mx.mod.Module(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1), label_names=[]).bind([("data", (1, 1))])
    earlier = mx.gluon.Trainer((late := Towers()).collect_params(), "sgd")
    with mx.kv.tables_on_disk(tmp_path, CACHE):
        late.initialize()
    with pytest.raises(mx.MXNetError, match="Make the Trainer in the block"):
        train(late, earlier, [0])
    with pytest.raises(ValueError, match="positive"), mx.kv.tables_on_disk(tmp_path, 0):
        pass


def test_a_full_disk_loses_no_row(tmp_path):
    on_disk, limits, step = start(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE), 0
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises(OSError, match="for the table 'towers_"):
            for step in range(100):
                train(*on_disk, [step])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert_alike(train(*on_disk, range(step, step + 20)), train(*start(None), range(step + 20)))


@pytest.mark.parametrize("slots", [1, 7, 40])
def test_the_cache_returns_what_was_last_written(tmp_path, rng, slots):
    expected, columns = np.zeros((90, 3), np.int16), [np.empty((slots, 1), np.int16), np.empty((slots, 2), np.int16)]
    with open(tmp_path / "rows", "w+b") as file:
        cache = RowCache(file, len(expected), columns)
        for _ in range(500):
            ids = np.unique(rng.integers(0, len(expected), rng.integers(0, slots + 1)))
            found = cache.admit(ids, [None, None], bool(rng.integers(2)))
            np.testing.assert_array_equal(np.hstack(columns)[found], expected[ids])
            expected[ids] = rng.integers(1, 1000, (len(ids), 3))
            columns[0][found], columns[1][found] = expected[ids, :1], expected[ids, 1:]
        cache.read(np.arange(len(expected)), 1, rows := np.zeros((len(expected), 2), np.int16))
    np.testing.assert_array_equal(rows, expected[:, 1:])


def test_after_a_kill_the_last_checkpoint_is_whole(tmp_path):
    program = f"""
        import signal
        from tests.gluon.test_tables_on_disk import start, train

        if os.fork():
            print(os.waitstatus_to_exitcode(os.wait()[1]))
        else:
            net, trainer = start({str(tmp_path / "tables")!r})
            for step in range(0, 12, 3):
                train(net, trainer, range(step, step + 3))
                if step == 9:
                    os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
                trainer.save_sharded({str(tmp_path / "checkpoint")!r}, step + 3, incremental=True)
    """
    assert output_of(program) == ["-9"] and os.listdir(tmp_path / "tables") == []
    resumed = start(tmp_path / "tables", seed=1)
    assert resumed[1].load_sharded(tmp_path / "checkpoint") == 9
    assert_alike(train(*resumed, range(9, 15)), train(*start(None), range(15)))
