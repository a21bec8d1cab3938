"""Whole steps: their results against the CPU's, their waits and their graphs, on one device and on several."""

import numpy as np
import pytest
from scipy import special

import mxcy as mx
from bench import programs
from bench.problems import Problem
from mxcy import gluon, nd, sym
from mxcy.gpu import replay
from tests.gpu.conftest import IS_EMULATED

pytestmark = pytest.mark.filterwarnings("error::mxcy.base.HostFallbackWarning")
OPTIMIZERS = sorted(set(mx.optimizer.Optimizer.opt_registry) - {"sgld", "test"})


class Tables(gluon.HybridBlock):
    def __init__(self, count, dtype="float32"):
        super().__init__()
        self.tables = gluon.nn.HybridSequential()
        self.tables.add(*(gluon.nn.Embedding(300, 4, dtype, sparse_grad=True) for _ in range(count)))
        self.top = gluon.nn.Dense(1, in_units=4 * count, dtype=dtype)

    def hybrid_forward(self, F, ids):
        return self.top(F.concat(*[table(ids).sum(axis=1) for table in self.tables], dim=1)).square()


def trained(ctx, count=2, optimizer="adagrad", dtype="float32", kvstore="device", **settings):
    """Return a step on a batch of ids, and a function that gives all weights."""
    contexts, rng, net = ctx if isinstance(ctx, list) else [ctx], np.random.default_rng(0), Tables(count, dtype)
    for parameter in net.collect_params().values():
        parameter.initialize(mx.init.Constant(rng.uniform(-0.3, 0.3, parameter.shape)), contexts)
    net.hybridize(static_alloc=True)
    trainer = gluon.Trainer(net.collect_params(), optimizer, settings, kvstore)

    def step(ids):
        with mx.autograd.record():
            losses = [net(part) for part in gluon.utils.split_and_load(nd.array(ids, dtype="int32"), contexts)]
        mx.autograd.backward(losses)
        trainer.step(len(ids))

    return step, lambda: np.concatenate(
        [each.list_data()[-1].asnumpy().ravel() for each in net.collect_params().values()]
    )


def batches(count):
    return np.random.default_rng(1).zipf(1.3, (count, 16, 3)) % 300


def weights_after(steps, *arguments, **settings):
    step, weights = trained(*arguments, **settings)
    for ids in batches(steps):
        step(ids)
    return weights()


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_every_optimizer_agrees_with_the_cpu(name):
    settings = {"optimizer": name, "wd": 0.01, "clip_gradient": 0.2}
    np.testing.assert_allclose(
        weights_after(3, mx.gpu(), **settings), weights_after(3, mx.cpu(), **settings), 1e-3, 1e-5
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": "sgd", "momentum": 0.9, "wd": 0.1, "lazy_update": False},
        {"optimizer": "adam", "dtype": "float64"},
        {"optimizer": "adam", "dtype": "float16", "multi_precision": True},
        {"optimizer": "adagrad", "dtype": "float16"},
        {"count": 26},
    ],
    ids=str,
)
def test_other_settings_agree_with_the_cpu(warp_order, settings):
    tolerance = 1e-2 if settings.get("dtype") == "float16" else 1e-5
    np.testing.assert_allclose(
        weights_after(3, mx.gpu(), **settings), weights_after(3, mx.cpu(), **settings), 0, tolerance
    )


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
@pytest.mark.parametrize("out", ["new", "weight", "grad"])
def test_an_update_operator_writes_wherever_it_is_told(stype, out):
    def run(ctx):
        with ctx:
            weight, mom = nd.array([[1, 2], [0, 0], [3, 4]]).tostype(stype), nd.zeros((3, 2), stype=stype)
            grad = nd.array([[0, 0], [5, 6], [7, 8]]).tostype(stype)
            result = nd.sgd_mom_update(
                weight, grad, mom, lr=0.5, wd=0.25, out={"weight": weight, "grad": grad}.get(out)
            )
            return [array.asnumpy().tolist() for array in (result, weight, mom)]

    assert run(mx.gpu()) == run(mx.cpu())


@pytest.mark.parametrize("name", ["sgd", "adam", "rmsprop", "lamb"])
def test_a_step_never_waits(counts, name):
    step, _ = trained(mx.gpu(), optimizer=name)
    counts.clear()
    for ids in batches(4):
        step(ids)
    assert counts["launches"] and not counts["waits"]


@pytest.mark.parametrize("name", ["adam", "rmsprop"])
def test_a_bad_batch_never_reaches_the_weights(name):
    step, weights = trained(mx.gpu(), optimizer=name, wd=0.5)
    for ids in batches(1).repeat(6, axis=0):
        step(ids)
    before = weights()
    step(np.where(ids == ids[0, 0], 300, ids))
    with pytest.raises(mx.MXNetError, match="id 300"):
        nd.waitall()
    np.testing.assert_array_equal(weights(), before)
    step(ids)
    assert (weights() != before).any()


def test_more_tables_take_no_more_launches(counts):
    def launches(count):
        step, _ = trained(mx.gpu(), count)
        step(batches(1)[0])
        counts.clear()
        step(batches(1)[0])
        return counts["launches"]

    assert launches(2) == launches(12)


def test_weights_on_a_store_share_their_update_too(counts):
    step, weights = trained(mx.gpu(), 12, "nag", kvstore=mx.kv.create("device"))
    own_step, own_weights = trained(mx.gpu(), 12, "nag")
    launches = []
    for each in (step, own_step):
        counts.clear()
        each(batches(1)[0])
        launches.append(counts["launches"])
    assert launches[0] == launches[1] and (weights() == own_weights()).all()


def test_plans_replay_as_graphs(counts):
    step, _ = trained(mx.gpu())
    for ids in batches(12):
        counts.clear()
        step(ids)
    # The head gradient and the optimizer's step lie outside the plans, and a lone kernel between products stays one.
    assert counts["graphs"] >= 2 and counts["launches"] <= 5 and not counts["captures"]


@pytest.mark.parametrize("stype", ["default", "csr"])
def test_batches_that_lie_ready_share_one_graph(counts, rng, stype):
    class Product(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.weight = self.params.get("weight", shape=(9, 2), init=mx.init.Constant(0.1), grad_stype="row_sparse")

        def hybrid_forward(self, F, rows, weight):
            looked_up = F.dot(rows, weight) if stype == "csr" else F.Embedding(rows, weight, 9, 2, sparse_grad=True)
            return looked_up.tanh().softmax().square().sum(axis=1)

    def run(ctx):
        net, losses = Product(), []
        net.initialize(ctx=ctx)
        net.weight.set_data(np.arange(18).reshape(9, 2) % 5 / 9)
        net.hybridize()
        trainer = gluon.Trainer(net.collect_params(), "sgd")
        ready = [nd.array(rows, ctx).tostype(stype) for rows in all_rows]
        for at, rows in enumerate(ready * 2):
            if at == len(ready):
                counts.clear()
            with mx.autograd.record():
                losses.append(net(rows))
            losses[-1].backward()
            trainer.step(1)
        return np.array([loss.asnumpy() for loss in losses])

    all_rows = [rng.permuted(np.arange(18) % 3).reshape(2, 9) for _ in range(70)]
    expected = run(mx.cpu())
    np.testing.assert_allclose(run(mx.gpu()), expected, 1e-4)
    # CuPy's pool splits blocks for the losses that are kept, so now and then another array moves, at any time.
    late_captures = 0 if IS_EMULATED else 20
    assert counts["captures"] <= late_captures and 0 <= 2 * len(all_rows) - counts["graphs"] <= 3 * late_captures


def test_inputs_with_few_addresses_each_soon_share_one_graph(counts, gpu, rng):
    """Their 3^6 combinations would each be met too rarely."""
    block = gluon.nn.HybridLambda(lambda F, *terms: F.add_n(*terms).softmax().sum(axis=0))
    block.hybridize()
    choices = [[nd.array(rng.normal(size=(2, 3))) for _ in range(3)] for _ in range(6)]
    for step in range(60):
        if step == 40:
            counts.clear()
        terms = [each[rng.integers(3)] for each in choices]
        expected = special.softmax(sum(term.asnumpy() for term in terms), 1).sum(0)
        np.testing.assert_allclose(block(*terms).asnumpy(), expected, 1e-5)
    assert (counts["graphs"], counts["captures"]) == (20, 0)


def test_more_kinds_of_run_than_graphs_do_not_capture_for_ever(counts, gpu, monkeypatch):
    monkeypatch.setattr(replay, "_MOST_RECORDINGS", 3)
    monkeypatch.setattr(replay, "_MOST_COPIED_BYTES", 0)
    net = gluon.nn.HybridLambda(lambda F, x: x.softmax().sum())
    net.hybridize(static_alloc=True)
    ready = [nd.full(5, value) for value in range(6)]
    for rows in ready * 6:
        assert net(rows).asscalar() == pytest.approx(1)
    assert counts["captures"] == 3


def test_random_operators_replay_within_the_graph_with_fresh_seeds(counts, gpu):
    def outputs(hybridize):
        net = gluon.nn.HybridSequential()
        net.add(gluon.nn.Dropout(0.5), gluon.nn.HybridLambda(lambda F, x: x.softmax()), gluon.nn.Dropout(0.5))
        net.hybridize(hybridize, static_alloc=True)
        data, found = nd.arange(64) / 64, []
        mx.random.seed(3)
        for _ in range(6):
            counts.clear()
            with mx.autograd.train_mode():
                found.append(net(data).asnumpy())
        return np.array(found)

    eager, replayed = outputs(False), outputs(True)
    assert (counts["graphs"], counts["launches"]) == (1, 0)
    assert len(np.unique(replayed, axis=0)) == 6
    np.testing.assert_allclose(replayed, eager, 1e-6)


def test_replayed_steps_agree_with_the_cpu():
    np.testing.assert_allclose(weights_after(14, mx.gpu()), weights_after(14, mx.cpu()), 0, 1e-5)


@pytest.mark.parametrize("name", ["mf", "mf_eager", "fm", "bags", "dlrm"])
def test_the_benchmarks_agree_with_the_cpu(name):
    def losses(ctx):
        with ctx:
            problem = Problem(name, scale=1e-4)
            step = getattr(programs, problem.model)(mx, problem)
            return [step(number % 2) for number in range(3 if name == "dlrm" else 8)]

    np.testing.assert_allclose(losses(mx.gpu()), losses(mx.cpu()), 1e-3)


@pytest.fixture(params=["two GPUs", "a GPU and the host"])
def contexts(request):
    if request.param == "two GPUs" and mx.num_gpus() < 2:
        pytest.skip("there is one card")
    return [mx.gpu(0), mx.gpu(1) if request.param == "two GPUs" else mx.cpu()]


@pytest.mark.parametrize("kvstore", ["device", "local"])
def test_a_trainer_on_several_devices_agrees_with_one_cpu(contexts, kvstore):
    np.testing.assert_allclose(weights_after(3, contexts, kvstore=kvstore), weights_after(3, mx.cpu()), 0, 1e-5)


def test_the_device_store_holds_row_sparse_weights(contexts):
    store = mx.kv.create("device")
    store.init("w", nd.ones((5, 2), contexts[0]).tostype("row_sparse"))
    store.set_optimizer(mx.optimizer.SGD(learning_rate=1))
    store.push("w", [nd.sparse.row_sparse_array(([[1, 2]], [3]), (5, 2), ctx) for ctx in contexts])
    outs = [nd.sparse.zeros("row_sparse", (5, 2), ctx) for ctx in contexts]
    store.row_sparse_pull("w", outs, row_ids=[nd.array([3, 0, 3], contexts[0]), nd.array([3], contexts[1])])
    assert [out.data.asnumpy().tolist() for out in outs] == [[[1, 1], [-1, -3]], [[-1, -3]]]


@pytest.fixture(params=[1, 2], ids=["one GPU", "two GPUs"])
def gpus(request):
    if request.param > mx.num_gpus():
        pytest.skip("there is one card")
    return [mx.gpu(number) for number in range(request.param)]


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
def test_rows_are_pulled_without_a_wait_and_a_bad_id_is_raised_at_the_next(counts, gpus, stype):
    store, out = mx.kv.create("device"), nd.sparse.zeros("row_sparse", (5, 1), gpus[-1])
    store.init("w", nd.arange(1, 6, ctx=gpus[0]).reshape(5, 1).tostype(stype))
    store.row_sparse_pull("w", out, row_ids=nd.array([[3, 0], [3, 3]], gpus[-1]))
    assert not counts["waits"]
    assert (out.indices.asnumpy().tolist(), out.data.asnumpy().tolist()) == ([0, 3], [[1], [4]])
    for bad in (5, -1, 1.5):
        store.row_sparse_pull("w", out, row_ids=nd.array([2, bad], gpus[-1]))
        with pytest.raises(mx.MXNetError, match=f"Key 'w': the id {bad} at position 1"):
            nd.waitall()


@pytest.mark.parametrize("on_store", [False, True])
@pytest.mark.parametrize("kvstore", ["device", "local"])
def test_a_trainer_never_waits(counts, gpus, kvstore, on_store):
    net = gluon.nn.Sequential()
    net.add(gluon.contrib.nn.SparseEmbedding(300, 4) if on_store else gluon.nn.Embedding(300, 4, sparse_grad=True))
    net.add(gluon.nn.Dropout(0.5), gluon.nn.Dense(1, in_units=12))
    net.initialize(ctx=gpus)
    trainer = gluon.Trainer(net.collect_params(), "rmsprop", kvstore=kvstore, update_on_kvstore=on_store)
    for ids in batches(2):
        with mx.autograd.record():
            losses = [net(part) for part in gluon.utils.split_and_load(nd.array(ids), gpus)]
        mx.autograd.backward(losses)
        trainer.step(len(ids))
    assert counts["launches"] and not counts["waits"]


def test_a_row_sparse_parameter_is_read_without_a_wait(counts, gpu):
    layer = gluon.contrib.nn.SparseEmbedding(50, 2)
    layer.initialize(mx.init.Constant(2))
    trainer = gluon.Trainer(layer.collect_params(), "sgd", {"learning_rate": 1})
    with mx.autograd.record():
        found = layer(nd.array([7, 7, 9]))
    found.backward()
    trainer.step(1)
    assert not counts["waits"]
    assert layer(nd.array([7, 8, 9])).asnumpy()[:, 0].tolist() == [0, 2, 1]


def fitted(**placement):
    with mx.AttrScope(ctx_group="tables"):
        table = sym.var("table_weight", stype="row_sparse")
        vectors = sym.Embedding(sym.var("data"), table, 300, 4, sparse_grad=True).tanh()
    with mx.AttrScope(ctx_group="top"):
        score = sym.LinearRegressionOutput(sym.FullyConnected(vectors * 2, num_hidden=1, name="top"), name="score")
    module = mx.mod.Module(score, label_names=["score_label"], **placement)
    module.bind([("data", (16, 3))], [("score_label", (16, 1))])
    module.init_params(mx.init.Constant(0.1))
    module.init_optimizer("device", "adam")
    for ids in batches(6):
        module.forward_backward(mx.io.DataBatch([nd.array(ids)], [nd.array(ids[:, :1] % 2)]))
        module.update()
    return module, np.concatenate([array.asnumpy().ravel() for array in module.get_params()[0].values()])


def test_a_module_never_waits(counts, gpus):
    module, ids = fitted(context=gpus)[0], nd.array(batches(1)[0], gpus[-1])
    batch = mx.io.DataBatch([ids], [ids[:, :1] % 2])
    counts.clear()
    module.prepare(batch, lambda batch: {"table_weight": batch.data[0]})
    module.forward_backward(batch)
    module.update()
    assert counts["launches"] and not counts["waits"]
    module.prepare(batch, lambda batch: {"table_weight": batch.data[0] * 0 + 300})
    with pytest.raises(mx.MXNetError, match="'table_weight': the id 300"):
        nd.waitall()


def test_a_module_on_several_devices_agrees_with_one_cpu(contexts):
    np.testing.assert_allclose(fitted(context=contexts)[1], fitted(context=mx.cpu())[1], 0, 1e-5)


def test_a_reshaped_executor_keeps_its_groups(contexts):
    with mx.AttrScope(ctx_group="far"):
        doubled = sym.var("x") * 2
    executor = doubled.simple_bind(contexts[0], group2ctx={"far": contexts[1]}, x=(3,)).reshape(x=(2,))
    (result,) = executor.forward(x=np.ones(2))
    assert (result.context, result.asnumpy().tolist()) == (contexts[1], [2, 2])


def test_groups_of_a_symbol_run_on_their_own_devices(contexts):
    module, weights = fitted(context=contexts[0], group2ctxs={"tables": contexts[1], "top": contexts[0]})
    arguments = module._exec_group.execs[0].arg_dict
    assert (arguments["table_weight"].context, arguments["top_weight"].context) == (contexts[1], contexts[0])
    np.testing.assert_allclose(weights, fitted(context=mx.cpu())[1], 0, 1e-5)
