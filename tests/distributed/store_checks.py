"""Checks of the stores themselves, which every rank of a job runs. Each is a test in test_jobs.py."""

import collections
import contextlib
import pickle
import time
import warnings
from unittest import mock

import numpy as np

import mxcy as mx
from mxcy import nd
from mxcy.gluon import nn
from mxcy.kvstore.mpi.job import SUM, Job
from tests.distributed import models

CHECKS = []
check = CHECKS.append
equal = np.testing.assert_array_equal


@contextlib.contextmanager
def refused(words):
    try:
        yield
    except mx.MXNetError as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"There was no error with {words!r}.")


def pulled(store, key, like):
    out = nd.zeros(like.shape, dtype=like.dtype)
    store.pull(key, out)
    return out.asnumpy()


def rows(ids, value, shape):
    return nd.sparse.row_sparse_array((np.full((len(ids), *shape[1:]), value, np.float32), ids), shape=shape)


@contextlib.contextmanager
def counting(owner, name):
    calls, original = [], getattr(owner, name)
    setattr(owner, name, lambda *arguments: calls.append(arguments) or original(*arguments))
    try:
        yield calls
    finally:
        setattr(owner, name, original)


@check
def values_start_as_rank_0s_and_become_sums(rank, ranks, folder):
    store, total = mx.kv.create("dist_sync"), ranks * (ranks + 1) // 2
    small, whole = nd.full(1, rank + 1), nd.array([[2**40 + rank] * 3], dtype="int64")
    store.init(["small", 7], [small, whole])
    equal(pulled(store, "small", small), [1])
    store.push(["small", 7], [[small, small], whole])
    equal(pulled(store, "small", small), [2 * total])
    equal(pulled(store, 7, whole), [[ranks * 2**40 + total - ranks] * 3])
    out = nd.zeros(5)
    store.broadcast("third", nd.arange(5) + rank, out)
    equal(out.asnumpy(), np.arange(5))
    store.pushpull("third", out)
    equal(out.asnumpy(), np.arange(5) * ranks)
    assert store.gather({"loss": rank / 2}) == [{"loss": each / 2} for each in range(ranks)]
    store.close()
    with refused("not in the store"):
        store.pull("third", out)
    assert (store.type, store.rank, store.is_capable("optimizer")) == ("dist_sync", rank, True)


@check
def arrays_of_any_length_are_exchanged(rank, ranks, folder):
    store = mx.kv.create("dist_sync")
    arrived = store.exchange([np.full((rank + to, 2), 10 * rank + to, np.int16) for to in range(ranks)])
    assert [each.tolist() for each in arrived] == [[[10 * at + rank] * 2] * (at + rank) for at in range(ranks)]
    with refused("arrays of numbers"):
        store.exchange([np.array([None])] * ranks)
    with refused("rank 0 came to exchange rows of float64[1]"):
        store.exchange([np.zeros((1, 1 + rank))] * ranks)


@check
def rows_are_summed_and_pulled_by_one_rank_alone(rank, ranks, folder):
    store, shape = mx.kv.create("dist_sync"), (11, 2)
    store.init("table", rows([1, 4, 10], 5 + rank, shape))
    store.set_optimizer(mx.optimizer.SGD(learning_rate=1))
    store.push("table", rows([rank, 10], 1, shape))
    expected = rows([1, 4, 10], 5, shape).asnumpy() - np.array([1] * ranks + [0] * (10 - ranks) + [ranks])[:, None]
    out = nd.sparse.zeros("row_sparse", shape)
    if rank == ranks - 1:
        store.row_sparse_pull("table", out, row_ids=nd.array([10, 1, 0, 1]))
        equal(out.indices.asnumpy(), [0, 1, 10])
        equal(out.data.asnumpy(), expected[[0, 1, 10]])
    equal(pulled(store, "table", out), expected)
    with refused("not a whole number in [0, 11)"):
        store.row_sparse_pull("table", out, row_ids=nd.array([11]))


@check
def whole_states_cross_between_ranks_and_one_process(rank, ranks, folder):
    for kind in ("dist_sync", "dist_async"):
        net, trainer = models.start("adam", store := mx.kv.create(kind), seed=rank)
        models.train(net, trainer, range(0 if rank else 2))
        store.barrier()
        if rank == ranks - 1:
            net.save_parameters(folder / "crossing.params")
            with mock.patch.object(mx.kv.tables.remote, "_PIECE_VALUES", 3 * ranks * models.WIDTH):
                trainer.save_states(folder / "crossing.states")
        store.barrier()
        alone = models.start("adam", "local")
        models.train(*alone, range(3))
        for again in ("local", kind):
            net, trainer = models.start("adam", again, seed=5)
            net.load_parameters(folder / "crossing.params")
            trainer.load_states(folder / "crossing.states")
            if rank == 0:
                models.train(net, trainer, [2])
                for name, expected in models.weights_of(alone[0]).items():
                    np.testing.assert_allclose(models.weights_of(net)[name], expected, atol=1e-6)
        store.barrier()


@check
def states_in_memory_are_those_of_a_file(rank, ranks, folder):
    part = {"rank": rank, "ranks": ranks}
    net, trainer = models.start("adam", "dist_sync")
    models.train(net, trainer, range(2), **part)
    states, weights = trainer.get_states(), models.weights_of(net)
    trainer.save_states(path := folder / f"memory{rank}.states")
    assert states == path.read_bytes()
    models.train(net, trainer, [4], **part)
    for name, values in weights.items():
        net.collect_params()[name].set_data(values)
    trainer.set_states(np.frombuffer(states, np.uint8).data)
    models.train(net, trainer, [2], **part)
    models.train(*(alone := models.start("adam", "local")), range(3))
    for name, expected in models.weights_of(alone[0]).items():
        np.testing.assert_allclose(models.weights_of(net)[name], expected, atol=2e-6)


@check
def states_are_current_while_another_rank_still_waits_for_a_sum(rank, ranks, folder):
    send = Job.send

    def late(job, target, kind, *message):
        time.sleep(0.05 * (kind == SUM and target == 1 and rank == ranks - 1))
        send(job, target, kind, *message)

    net = nn.Dense(2, in_units=3)
    net.initialize()
    trainer = mx.gluon.Trainer(net.collect_params(), "adam", kvstore=(store := mx.kv.create("dist_sync")))
    with mock.patch.object(Job, "send", late):
        with mx.autograd.record():
            loss = net(nd.ones((1, 3)))
        loss.backward()
        trainer.step(1)
        early = trainer.get_states()
    store.barrier()
    late_states = trainer.get_states()
    store.barrier()
    assert early == late_states


class Summing(mx.optimizer.Optimizer):
    """Only adds up the gradients, in a state of dicts and named tuples."""

    Sums = collections.namedtuple("Sums", "plain double")

    def create_state(self, index, weight):
        return {"sums": self.Sums(nd.zeros(weight.shape), nd.zeros(weight.shape))}

    def update(self, index, weight, grad, state):
        for factor, total in enumerate(state["sums"], 1):
            total[:] = total + factor * grad.tostype("default")


@check
def a_tables_state_may_be_a_dict(rank, ranks, folder):
    shape, values = (7, 1), np.arange(7.0)[:, None]
    store, alone = mx.kv.create("dist_sync"), mx.optimizer.get_updater(Summing())
    store.init(0, rows([0], 0, shape))
    store.set_optimizer(Summing())
    for step in (1, 2):
        store.push(0, nd.array(values).tostype("row_sparse"))
        if rank == 0:
            store.save_optimizer_states(folder / "dict.states")
        store.barrier()
        alone.set_states((folder / "dict.states").read_bytes())
        store.load_optimizer_states(folder / "dict.states")
        store.barrier()
        equal([total.asnumpy() for total in alone.states[0]["sums"]], [values * ranks * step * n for n in (1, 2)])


@check
def an_overflow_on_one_rank_skips_the_step_on_all(rank, ranks, folder):
    amp, store = mx.contrib.amp, mx.kv.create("dist_sync")
    (weight := mx.gluon.Parameter("weight", shape=1, init="ones")).initialize()
    trainer = mx.gluon.Trainer([weight], "sgd", {"learning_rate": 0.25}, store)
    amp.init_trainer(trainer)
    for factor in ([1, np.inf, 1], [np.inf], [], [])[rank]:
        with mx.autograd.record(), amp.scale_loss(weight.data() * factor, trainer) as loss:
            loss.backward()
        trainer.step(1)
    store.barrier()
    assert (weight.data().asscalar(), amp.loss_scale(trainer)) == (0.75, 2**14)


@check
def two_bits_travel_and_the_rest_waits(rank, ranks, folder):
    store, grad = mx.kv.create("dist_sync"), nd.tile(nd.array([0.3, 0.5, -0.5, 2, -0.7]), 2001)
    store.set_gradient_compression({"type": "2bit", "threshold": 0.5})
    store.init(0, grad)
    equal(pulled(store, 0, grad), grad.asnumpy())
    # What MXNet's device store gives for one context.
    for sent in ([0, 0.5, -0.5, 0.5, -0.5], [0.5, 0.5, -0.5, 0.5, -0.5]):
        before = store.bytes_sent
        store.push(0, grad)
        equal(pulled(store, 0, grad), np.tile(sent, 2001) * ranks)
        assert store.bytes_sent - before < grad.size * (4 + 0.25) * (ranks - 1) / ranks + 200 * ranks


@check
def float16_travels_and_small_steps_add_up_in_float32(rank, ranks, folder):
    store, ones = mx.kv.create("dist_sync"), nd.ones((500, 8), dtype="float16")
    store.init(["dense", "table"], [ones, ones.tostype("row_sparse")])
    store.set_optimizer(mx.optimizer.SGD(learning_rate=2**-13 / ranks, multi_precision=True))
    before = store.bytes_sent
    for _ in range(16):
        store.push(["dense", "table"], [ones, ones.tostype("row_sparse")])
    store.barrier()
    assert (store.bytes_sent - before) / 16 < (3 * 2 * ones.size + 8 * 500) * (ranks - 1) / ranks + 400 * ranks
    for key in ("dense", "table"):
        equal(pulled(store, key, ones), np.full(ones.shape, 1 - 2**-9))


@check
def no_asynchronous_rank_waits_for_the_steps_of_another(rank, ranks, folder):
    store, shape, signal = mx.kv.create("dist_async"), (9, 2), folder / "rank 0 is done"
    store.init(["a", "b", "table"], [nd.zeros(3), nd.zeros(3, dtype="float64"), rows([], 0, shape)])
    with refused("set_optimizer"):
        store.push("a", nd.ones(3))
    store.set_optimizer(mx.optimizer.SGD(learning_rate=1))
    while rank and not signal.exists():
        time.sleep(0.01)
    for step in range(1, 4):
        store.push(["a", "b", "table"], [nd.ones(3), nd.ones(3, dtype="float64"), rows(range(9), 1, shape)])
        if rank == 0:
            for key, like in (("a", nd.ones(3)), ("b", nd.ones(3)), ("table", nd.ones(shape))):
                equal(pulled(store, key, like), -step * like.asnumpy())
    signal.touch()
    store.barrier()
    equal(pulled(store, "table", nd.ones(shape)), np.full(shape, -3 * ranks))
    equal(pulled(store, "b", nd.ones(3)), [-3 * ranks] * 3)


@check
def asynchronous_ranks_that_take_turns_train_as_one_process(rank, ranks, folder):
    store = mx.kv.create("dist_async")
    net, trainer = models.start("adam", store, seed=rank)
    for step in range(models.STEPS):
        if step % ranks == rank:
            models.train(net, trainer, [step])
        store.barrier()
        if step == 2:
            trainer.save_sharded(folder / "async")
            store = mx.kv.create("dist_async")
            net, trainer = models.start("adam", store, seed=9)
            trainer.load_sharded(folder / "async")
    alone = models.start("adam", "local")
    models.train(*alone)
    for name, expected in models.weights_of(alone[0]).items():
        np.testing.assert_allclose(models.weights_of(net)[name], expected, atol=1e-6)


@check
def ranks_that_disagree_get_errors(rank, ranks, folder):
    store = mx.kv.create("dist_sync")
    with refused("rank 0 has key 'w' as float32[2], and rank 1 has key 'w' as float32[3]"):
        store.init("w", nd.zeros(2 + rank))
    with refused("rank 0 has key 'w0'"):
        store.init(f"w{rank}", nd.zeros(2))
    with refused("rank 0 came to barrier, and rank 1 to init"):
        store.init("w", nd.zeros(2)) if rank else store.barrier()
    store.init(["a", "b"], [nd.zeros(2), nd.zeros(2)])
    with refused("rank 0 pushed the keys ['a']"):
        store.pushpull("b" if rank else "a", nd.ones(2))
    with refused("has the shape (2,), not (3,)"):
        store.push("a", nd.ones(3))
    net, trainer = models.start("sgd", "dist_sync")
    net.out.bias.set_data(nd.full(1, rank))
    with refused("changed the keys ['2'] differently"):
        models.train(net, trainer, [0])


@check
def distinct_ids_of_all_tables_travel_in_one_exchange(rank, ranks, folder):
    net, _ = models.start("sgd", "dist_sync")
    ids = models.batch(0)[:3]
    with counting(Job, "ask") as calls:
        net(*ids)
    ((_, requests),) = calls
    distinct = [np.unique(each.asnumpy()).astype(int) for each in ids]
    for other, (_, body) in requests.items():
        assert body.size == 8 * (3 + sum((each % ranks == other).sum() for each in distinct))
    net.hybridize(False)
    with counting(Job, "ask") as calls:
        net(*ids)
    assert len(calls) == 1, "a block that is not hybridized fetches ahead for its children"
    with refused("'ranker_embedding0_weight': id 203 at position 0 is outside"):
        net(ids[0] * 0 + 203, *ids[1:])


@check
def an_eager_block_may_read_other_rows_than_its_trace(rank, ranks, folder):
    class Shifty(nn.HybridSequential):
        def hybrid_forward(self, F, x):
            return self[0](x + 1 if F is nd else x)

    net = Shifty()
    net.add(nn.Embedding(4, 1, sparse_grad=True, weight_initializer=mx.init.Constant([[5], [6], [7], [8]])))
    net.initialize()
    mx.gluon.Trainer(net.collect_params(), "sgd", kvstore="dist_sync")
    equal(net(nd.array([0, 1])).asnumpy(), [[6], [7]])


@check
def no_rank_makes_a_whole_table(rank, ranks, folder):
    layer = nn.Embedding(10**12, 8, sparse_grad=True)
    layer.initialize()
    first = layer(nd.array([10**12 - 1, 5], dtype="int64")).asnumpy()
    assert first.std() > 0.01 and abs(first).max() <= 0.07, "a table that no machine could hold gives its rows"
    store = mx.kv.create("dist_sync")
    net, trainer = models.start("adam", store)
    models.train(net, trainer, [0])
    (value,) = [each for each in store._held.values() if each.name == net.users.weight.name]
    for array in (value.array, *store._updater.states[value.index]):
        assert array.shape == (-(-models.ROWS // ranks), models.WIDTH)
    assert not len(net.users.weight._arrays[0].indices)


@contextlib.contextmanager
def small_pieces_only():
    """Make it an error to gather one of the large tables, or to read it from a file at once."""
    stored = mx.kv.tables.in_file.InFile._stored

    def few(table, places):
        assert len(places) < models.ROWS / 2, f"A rank has read all of {table.spec}."
        return stored(table, places)

    with contextlib.ExitStack() as patches:
        for owner in (mx.kv.tables.remote, mx.kv.tables.row_fetch, mx.gluon.parameter, mx.module.tables):
            patches.enter_context(mock.patch.object(owner, "whole_of", side_effect=AssertionError("gathered")))
        for owner, name in ((nd, "load"), (nd.serialization, "load"), (mx.kv.local.store, "read_saved")):
            patches.enter_context(mock.patch.object(owner, name, side_effect=AssertionError("loaded")))
        patches.enter_context(mock.patch.object(mx.kv.tables.in_file.InFile, "_stored", few))
        patches.enter_context(mock.patch.object(mx.kv.tables.remote, "_PIECE_VALUES", 60))
        yield


@check
def gluon_saves_and_loads_ordinary_files_in_pieces(rank, ranks, folder):
    part, store = {"rank": rank, "ranks": ranks}, mx.kv.create("dist_sync")
    with small_pieces_only():
        net, trainer = models.start("adam", store)
        models.train(net, trainer, range(2), **part)
        if rank == 0:
            net.save_parameters(folder / "pieces.params")
            net.export(folder / "pieces")
            trainer.save_states(folder / "pieces.states")
        store.barrier()
        late = models.start("adam", "dist_sync", seed=3)
        late[0].load_parameters(folder / "pieces-0000.params")
        trainer.save_sharded(folder / "pieces")
        with mock.patch.object(
            saved := mx.kv.checkpoint.reading._Weight, "shard", autospec=True, side_effect=saved.shard
        ) as assembled:
            (from_shards := models.start("adam", "dist_sync", seed=4))[0].load_parameters(folder / "pieces")
        assert all(len(call.args[0].shape) == 1 for call in assembled.call_args_list)
        net = models.Ranker()
        net.load_parameters(folder / "pieces.params")
        early = net, mx.gluon.Trainer(net.collect_params(), "adam", kvstore="dist_sync")
        for net, trainer in (early, late, from_shards):
            trainer.load_states(folder / "pieces.states")
            models.train(net, trainer, [2], **part)
    models.train(*(alone := models.start("adam", "local")), range(3))
    for name, expected in models.weights_of(alone[0]).items():
        for net, _ in (early, late, from_shards):
            np.testing.assert_allclose(models.weights_of(net)[name], expected, atol=2e-6)


@check
def a_module_checkpoints_each_epoch_and_reloads_in_pieces(rank, ranks, folder):
    lookups = mx.sym.Embedding(mx.sym.var("data"), input_dim=models.ROWS, output_dim=2, sparse_grad=True, name="rows")
    net, prefix = mx.sym.SoftmaxOutput(lookups, name="softmax"), folder / f"epochs{rank}"
    batches, module, kept = mx.io.NDArrayIter(np.arange(6), np.arange(6) % 2.0, 6), mx.mod.Module(net), []
    with small_pieces_only():
        module.fit(batches, kvstore="dist_sync", num_epoch=2, epoch_end_callback=mx.callback.do_checkpoint(prefix))
        again = mx.mod.Module.load(prefix, 2)
        again.save_checkpoint(prefix, 3)
        again.bind(batches.provide_data, batches.provide_label)
        again.init_optimizer("dist_sync")
        again.load_params(f"{prefix}-0003.params")
    trained = module.get_params()[0]["rows_weight"].asnumpy()
    equal(mx.model.load_params(prefix, 2)[0]["rows_weight"].asnumpy(), trained)
    equal(again.get_params()[0]["rows_weight"].asnumpy(), trained)

    callbacks = [
        mx.callback.do_checkpoint(prefix),
        lambda epoch, _, weights, __: kept.append(dict(weights) if epoch else weights),
    ]
    mx.mod.Module(net).fit(batches, kvstore="dist_sync", num_epoch=2, epoch_end_callback=callbacks)
    for epoch, weights in enumerate(kept, 1):
        equal(weights["rows_weight"].asnumpy(), mx.model.load_params(prefix, epoch)[0]["rows_weight"].asnumpy())
    assert (kept[0]["rows_weight"] != kept[1]["rows_weight"]).sum() > 0


@check
def a_module_that_one_rank_trains_alone_goes_on_after_new_values(rank, ranks, folder):
    lookups = mx.sym.Embedding(mx.sym.var("data"), input_dim=6, output_dim=2, sparse_grad=True, name="rows")
    module, path = mx.mod.Module(mx.sym.SoftmaxOutput(lookups, name="softmax")), folder / f"alone{rank}.params"
    batch = next(batches := mx.io.NDArrayIter(np.arange(6), np.arange(6) % 2.0, 6))
    module.bind(batches.provide_data, batches.provide_label)
    module.init_params()
    module.init_optimizer()
    module.save_params(path)
    for renew in (lambda: module.load_params(path), lambda: module.init_params(force_init=True)):
        renew()
        before = module.get_params()[0]["rows_weight"].asnumpy()
        module.forward_backward(batch)
        module.update()
        assert (module.get_params()[0]["rows_weight"].asnumpy() != before).all()


@check
def a_table_that_is_whole_here_is_loaded_in_place(rank, ranks, folder):
    net, path = nn.Embedding(4, 2, sparse_grad=True), folder / f"in_place{rank}.params"
    nd.save(path, {"weight": nd.full((4, 2), 5)})
    net.load_parameters(path)
    equal(pickle.loads(pickle.dumps(net)).weight.data().asnumpy(), 5)
    trainer = mx.gluon.Trainer(
        net.collect_params(), "sgd", {"learning_rate": 1}, mx.kv.create("local"), update_on_kvstore=True
    )
    weight = net.weight.data()
    for _ in range(2):
        with mx.autograd.record():
            rows = net(nd.arange(4))
        rows.backward()
        trainer.step(1)
        equal(weight.asnumpy(), 4)
        net.load_parameters(path)


@check
def every_way_to_read_an_epochs_weights_gives_arrays(rank, ranks, folder):
    lookups = mx.sym.Embedding(mx.sym.var("data"), input_dim=6, output_dim=2, sparse_grad=True, name="rows")
    ways, found = [lambda each: each.setdefault("rows_weight"), lambda each: each.popitem()[1]], []
    mx.mod.Module(mx.sym.SoftmaxOutput(lookups, name="softmax")).fit(
        mx.io.NDArrayIter(np.arange(6), np.arange(6) % 2.0, 6),
        kvstore="dist_sync",
        num_epoch=len(ways),
        epoch_end_callback=lambda epoch, _, weights, __: found.append(type(ways[epoch](weights))),
    )
    assert found == [nd.NDArray] * len(ways)


@check
def values_that_the_program_sets_are_rank_0s(rank, ranks, folder):
    values = np.arange(14, dtype=np.float32).reshape(7, 2)
    layer = nn.Embedding(7, 2, sparse_grad=True, weight_initializer=mx.init.Constant(values + rank))
    layer.initialize()
    trainer = mx.gluon.Trainer(layer.collect_params(), "sgd", {"learning_rate": 1}, "dist_sync")
    equal(layer.weight.data().asnumpy(), values)
    layer.weight.set_data(nd.array(2 * values + rank))
    # Another optimizer goes on with the same shards, and another size of batch is rank 0's.
    trainer = mx.gluon.Trainer(layer.collect_params(), "sgd", {"learning_rate": 2}, "dist_sync")
    with mx.autograd.record():
        out = layer(nd.array([3]))
    out.backward()
    trainer.step(2 + rank)
    equal(layer(nd.array([2, 3])).asnumpy(), 2 * values[2:4] - [[0], [ranks]])
    layer.weight.data()[:] = 0
    with refused("changed a copy"):
        trainer.step(1)
    with refused("Call step"):
        trainer.allreduce_grads()


@check
def a_table_that_is_read_whole_still_trains(rank, ranks, folder):
    class Tied(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.weight = self.params.get("weight", shape=(5, 2), init="ones", grad_stype="row_sparse")

        def hybrid_forward(self, F, x, weight):
            return F.dot(x, weight)

    net = Tied()
    net.initialize()
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1}, "dist_sync")
    with warnings.catch_warnings(record=True) as caught, mx.autograd.record():
        warnings.simplefilter("always")
        out = net(nd.ones((1, 5)))
    out.backward()
    trainer.step(1)
    assert "All of the table" in str(caught[0].message)
    equal(net.weight.data().asnumpy(), np.full((5, 2), 1 - ranks))


@check
def a_parameter_moves_if_any_rank_has_a_gradient_for_it(rank, ranks, folder):
    weights = [mx.gluon.Parameter(name, shape=1, init="ones") for name in ("used", "unused")]
    for weight in weights:
        weight.initialize()
    trainer = mx.gluon.Trainer(weights, "sgd", {"learning_rate": 0.5, "wd": 1}, "dist_sync")
    if rank == 1:
        with mx.autograd.record():
            out = weights[0].data() * 3
        out.backward()
    trainer.step(1, ignore_stale_grad=True)
    equal([weight.data().asscalar() for weight in weights], [-1, 1])


@check
def fit_ends_with_the_same_weights_on_parts_of_any_length(rank, ranks, folder):
    lookups = mx.sym.Embedding(mx.sym.var("data"), input_dim=6, output_dim=2, sparse_grad=True)
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(lookups, num_hidden=2), name="softmax")
    ids = np.arange(6 * (1 + rank)) % 6
    for kind in ("dist_sync", "dist_async"):
        mx.random.seed(0)
        module, store = mx.mod.Module(net), mx.kv.create(kind)
        rows, options = mx.io.NDArrayIter(ids, ids % 2.0, 6), {"learning_rate": 0.1}
        module.fit(rows, kvstore=store, optimizer="adagrad", optimizer_params=options, num_epoch=12)
        if kind == "dist_async":
            store.barrier()
        weights = {name: values.tolist() for name, values in models.weights_of_module(module).items()}
        assert store.gather(weights) == [weights] * ranks
        assert dict(module.score(rows, "acc"))["accuracy"] == 1


@check
def buckets_leave_while_backward_goes_on(rank, ranks, folder):
    net = nn.HybridSequential()
    net.add(*(nn.Dense(1024, "tanh", in_units=1024) for _ in range(3)))
    net.initialize()
    net.hybridize()
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", kvstore=(store := mx.kv.create("dist_sync")))
    with mx.autograd.record():
        out = net(nd.ones((2, 1024)))
    program = out._source[0].program
    out.backward()
    with counting(mx.kv.DistKVStore, "_push_dense") as calls:
        trainer.step(1)
    store.close()
    assert [[value.name for value in bucket] for _, bucket, *_ in calls] == [
        [layer.bias.name, layer.weight.name] for layer in reversed(net)
    ]
    assert program.describe().split("backward:")[1].count("task") > 2, "the first bucket need not wait for the last"
