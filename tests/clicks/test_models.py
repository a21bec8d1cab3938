import itertools
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import mxcy as mx
from mxcy import recommend
from mxcy.recommend.data import encoders
from mxcy.recommend.data._keys import mixed, text_tokens
from mxcy.recommend.data.scales import Scale
from mxcy.recommend.data.vocabulary import Vocabulary
from mxcy.recommend.models import click_model
from mxcy.recommend.serving import click_metrics
from tests.distributed.jobs import launch

NAMES = ["linear", "fm", "wide-deep", "deepfm", "dlrm", "dcn", "final-mlp", "ffm", "mmoe"]
FORMATS = {
    "table": lambda label, user, ad, price: f"{label},u{user},a{ad},{price:.2f}\n",
    "libsvm": lambda label, user, ad, price: f"{label} {user}:1 {100 + ad}:1 999:{price:.2f}\n",
    "libffm": lambda label, user, ad, price: f"{label} 0:{user}:1 1:{ad}:1 1:999:{price:.2f}\n",
}


def text(rng, count, form="table", label=lambda user, ad: user % 2, first=0):
    rows = zip(*(first + rng.integers(6, size=(2, count))), rng.random(count))
    return "".join(FORMATS[form](label(user, ad), user, ad, price) for user, ad, price in rows)


def weights(model):
    return {name: each.data().asnumpy() for name, each in model.network.collect_params().items()}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("name", NAMES)
def test_a_model_learns_is_saved_and_grows(put, rng, tmp_path, name, form):
    old, new = put(text(rng, 96, form), "old"), put(text(rng, 96, form, first=6), "new")
    model = recommend.models()[name](epochs=5, learning_rate=0.3).fit(old)
    assert model.evaluate(old)["auc"] > 0.99
    tables = [each for key, each in model.network.collect_params().items() if each.shape[0] == model.features]
    assert tables and all(each.grad().stype == "row_sparse" for each in tables)

    model.save(tmp_path / "model")
    loaded, features = recommend.load(tmp_path / "model", mmap=True), model.features
    np.testing.assert_array_equal(loaded.predict(new), model.predict(new))
    np.testing.assert_array_equal(loaded.partial_fit(new).predict(new), model.partial_fit(new).predict(new))
    assert model.features >= features + 12
    assert min(model.evaluate(new)["auc"], model.evaluate(old)["auc"]) > 0.95


@pytest.mark.parametrize("name", NAMES)
def test_only_models_with_factors_learn_a_pair(put, rng, name):
    train, test = recommend.read_clicks(put(text(rng, 500, label=lambda user, ad: (user + ad) % 2))).split()
    score = recommend.models()[name](batch_size=32).fit(train).evaluate(test)["auc"]
    assert score < 0.7 if name == "linear" else score > 0.99


def test_dlrm_learns_a_pair_without_its_linear_part_too(put, rng, tmp_path):
    train, test = recommend.read_clicks(put(text(rng, 500, label=lambda user, ad: (user + ad) % 2))).split()
    recommend.DLRM(linear=False, batch_size=32).fit(train).save(tmp_path / "model")
    model = recommend.load(tmp_path / "model")
    assert "linear_weight" not in weights(model) and model.evaluate(test)["auc"] > 0.99


@pytest.mark.parametrize("name", NAMES[1:-1])
def test_the_cautious_setting_leaves_the_learning_to_the_linear_part(put, rng, name):
    path, kind = put(text(rng, 300)), recommend.models()[name]
    model = kind(epochs=2, **kind.candidates[0]).fit(path)
    learnt, ((ids, values),) = weights(model), model.inputs(path)
    logits = model.prior + learnt["linear_bias"] + (learnt["linear_weight"][ids, 0] * values).sum(axis=(1, 2))
    np.testing.assert_allclose(model.predict(path), expit(logits), atol=0.02)
    assert model.evaluate(path)["auc"] > 0.99


@pytest.mark.parametrize(
    ("steady_rows", "bold_loss", "rate", "lengths"),
    [(26, 0.495, 0.025, [4, 4, 1]), (26, 0.48, 0.2, [4, 4, 1]), (25, 0.48, 0.2, [2, 2, 1])],
)
def test_the_search_doubts_few_rows_and_trusts_many(put, rng, monkeypatch, steady_rows, bold_loss, rate, lengths):
    monkeypatch.setattr(click_model, "STEADY_ROWS", steady_rows)
    monkeypatch.setattr(click_model, "NOISY_ROWS", 0)
    losses = {0.025: 0.5, 0.2: bold_loss}
    monkeypatch.setattr(recommend.Linear, "validate", lambda self, _: losses[self.setting["learning_rate"]])
    model = recommend.Linear().fit(put(text(rng, 125)))
    assert (model.setting["learning_rate"], [len(curve.loss) for curve in model.history]) == (rate, lengths)


def test_fm_predicts_by_its_formula(put, caplog):
    model = recommend.FM(epochs=9, dim=2).fit(put("+1 1:1 9000000000:4\n-1 2:1\n+1 1:2\n-1 2:1 9000000000:1\n"))
    learnt, values = weights(model), np.array([0, 4 / 2, 1, 2 / 4])
    pairs = np.triu(np.outer(values, values) * (learnt["factors_weight"] @ learnt["factors_weight"].T), 1).sum()
    expected = expit(learnt["linear_bias"] + values @ learnt["linear_weight"] + pairs)
    np.testing.assert_allclose(model.predict(put("1:4 2:1 3:7 9000000000:2\n")), expected, rtol=1e-5)
    assert "never saw 1 of 4 features" in caplog.text


def test_ffm_predicts_by_its_formula(put):
    rows = "1 0:1:1 1:2:1 1:3:0.5 2:4:1\n0 0:1:0.5 1:3:1\n"
    model = recommend.FFM(epochs=1, dim=2).fit(path := put(rows))
    model.network.factors.rows.weight.set_data(mx.nd.random.normal(shape=(model.features, 6)))
    learnt, ((ids, values),) = weights(model), model.inputs(path)
    factors = learnt["factors_weight"].reshape(-1, 3, 2)
    present = [(field, ids[0, field, at], values[0, field, at]) for field, at in np.argwhere(values[0])]
    logit = learnt["linear_bias"][0] + sum(learnt["linear_weight"][a, 0] * x for _, a, x in present)
    logit += sum(factors[a, g] @ factors[b, f] * x * y for (f, a, x), (g, b, y) in itertools.combinations(present, 2))
    assert model.predict(path)[0] == pytest.approx(expit(logit), rel=1e-4)


@pytest.mark.parametrize("rank", [1, 64])
def test_dcn_predicts_by_its_formula(put, rng, rank):
    model = recommend.DCN(epochs=3, dim=2, hidden=(3,), cross_rank=rank, learning_rate=1.0).fit(
        path := put(text(rng, 60))
    )
    learnt, ((ids, values),) = weights(model), model.inputs(path)
    crossed = first = (learnt["factors_weight"][ids] * values[..., None]).sum(axis=2).reshape(60, -1)
    for layer in model.network.crosses:
        matrix = layer.up.weight.data().asnumpy()
        matrix = matrix @ layer.down.weight.data().asnumpy() if rank == 1 else matrix
        crossed = first * (crossed @ matrix.T + layer.up.bias.data().asnumpy()) + crossed

    def dense(name, inputs):
        return inputs @ learnt[f"deep_{name}_weight"].T + learnt[f"deep_{name}_bias"]

    deep = dense("top_dense0", crossed - first) + dense("dense1", np.maximum(dense("dense0", first), 0))
    linear = model.prior + learnt["linear_bias"] + (learnt["linear_weight"][ids, 0] * values).sum(axis=(1, 2))
    np.testing.assert_allclose(model.predict(path), expit(linear + deep[:, 0]), rtol=1e-4)


def test_the_heads_of_final_mlp_must_divide_its_last_layer(put, rng):
    assert recommend.FinalMLP(epochs=3, heads=4).fit(path := put(text(rng, 96))).evaluate(path)["auc"] > 0.99
    with pytest.raises(recommend.InputError, match="must divide the last hidden layer's 32 units, and is 5"):
        recommend.FinalMLP(heads=5)


@pytest.mark.parametrize("name", ["linear", "deepfm"])
def test_a_row_counts_by_its_weight(name):
    rows = {"label": [1, 0, 1, 0] * 50, "ad": list("aabb") * 50, "times": [3, 1, 0.5, 4.5] * 50}
    clicks = recommend.read_clicks(rows, weight="times")
    model = recommend.models()[name](epochs=40, batch_size=200, learning_rate=0.5, regularization=0.01).fit(clicks)
    np.testing.assert_allclose(model.predict({"ad": ["a", "b"]}), [0.75, 0.1], atol=0.02)
    weighted = {"sample_weight": rows["times"]}
    expected = [score(rows["label"], model.predict(rows), **weighted) for score in (roc_auc_score, log_loss)]
    assert list(model.evaluate(clicks).values()) == pytest.approx(expected)


def test_dlrm_scores_a_wide_table_in_pieces_of_bounded_size(rng):
    rows = {f"c{at}": column for at, column in enumerate(rng.choice(["a", "b"], (300, 400)))}
    model = recommend.DLRM(epochs=1, hidden=(1,)).fit({"label": [0, 1]} | {name: ["a", "b"] for name in rows})
    sizes = [len(ids) for ids, _ in model.inputs(rows)]
    assert sum(sizes) == 400 and 4 * max(sizes) * 300**2 <= 32 << 20


def test_a_noisy_dip_does_not_end_a_trial_on_few_rows(put, rng, monkeypatch):
    curve = iter(
        [0.5, 0.49, 0.48, 0.46, 0.475, 0.47, 0.465, *np.linspace(0.46, 0.44, 13), *np.linspace(0.442, 0.5, 30)]
    )
    monkeypatch.setattr(recommend.Linear, "validate", lambda *_: next(curve))
    assert 18 <= recommend.Linear(learning_rate=0.1, batch_size=125).fit(put(text(rng, 125))).setting["epochs"] <= 21


def test_l1_sets_useless_weights_to_zero(put, rng):
    learnt = weights(recommend.Linear(epochs=1, l1=10).fit(put(text(rng, 300))))["linear_weight"]
    assert np.count_nonzero(learnt) == 6


def test_long_rows_are_scored_in_pieces(rng, monkeypatch):
    matrix = scipy.sparse.random_array((60, 40), density=0.3, random_state=rng)
    model = recommend.DeepFM(epochs=1).fit(recommend.read_clicks(matrix, np.arange(60) % 2))
    whole = model.predict(matrix)
    monkeypatch.setattr(click_model, "VALUES_IN_A_PIECE", 256 * model.dim)
    assert max(ids.size for ids, _ in model.inputs(matrix)) <= 256
    np.testing.assert_allclose(model.predict(matrix), whole, rtol=1e-5)


def test_a_run_that_is_cut_off_resumes_to_the_same_weights(put, rng, tmp_path, monkeypatch):
    path, whole = put(text(rng, 64)), recommend.DeepFM(epochs=3)
    whole.fit(path)
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        epochs = iter([recommend.DeepFM.train_epoch])
        patch.setattr(recommend.DeepFM, "train_epoch", lambda *arguments: next(epochs)(*arguments))
        recommend.DeepFM(epochs=3).fit(path, checkpoint=tmp_path / "run")
    assert (tmp_path / "run" / "checkpoint.json").exists()
    resumed = recommend.DeepFM(epochs=3).fit(path, checkpoint=tmp_path / "run", resume=True)
    np.testing.assert_equal(weights(resumed), weights(whole))


def test_two_ranks_train_the_model_of_one_process(put, rng):
    pytest.importorskip("mpi4py")
    program = """if True:
        import sys, numpy as np
        from mxcy import recommend
        # Each rank shuffles its own rows, so only a batch of all rows is the same as one process's.
        for kind in recommend.FM, recommend.FFM, recommend.DCN, recommend.FinalMLP:
            models = (kind(epochs=4, batch_size=50, kvstore=store) for store in ("device", "dist_sync"))
            one, two = (model.fit(sys.argv[1]) for model in models)
            np.testing.assert_allclose(two.predict(sys.argv[1]), one.predict(sys.argv[1]), rtol=1e-4)
    """
    job = launch(2, "-c", program, put(text(rng, 50)))
    assert job.returncode == 0, job.stderr


def test_metrics_are_scikit_learns(put, rng):
    train, test = recommend.read_clicks(
        put(text(rng, 200, label=lambda user, ad: int(rng.random() < user / 7)))
    ).split()
    model = recommend.Linear(epochs=2).fit(train)
    metrics, labels, predictions = model.evaluate(test), test.labels(), model.predict(test)
    assert metrics == pytest.approx(
        {"auc": roc_auc_score(labels, predictions), "log_loss": log_loss(labels, predictions)}
    )
    assert metrics.baseline["log_loss"] == pytest.approx(log_loss(labels, np.full(40, train.labels().mean())))


def test_the_auc_of_many_scores_is_close_in_bounded_memory(rng, monkeypatch):
    monkeypatch.setattr(click_metrics, "MOST_SCORES", 4096)
    logits = rng.normal(size=50_000).astype(np.float32)
    labels, stream = (rng.random(50_000) < expit(logits)).astype(np.float32), click_metrics.ClickMetrics()
    for rows in np.split(np.arange(50_000), 50):
        stream.add(labels[rows], logits[rows])
    assert stream.auc() == pytest.approx(roc_auc_score(labels, logits), abs=2e-5)


def test_a_full_vocabulary_keeps_the_frequent_keys(rng):
    keys = rng.permutation(np.r_[np.arange(20).repeat(200), np.arange(100, 20_000)]).astype(np.uint64)
    blocks = [(block, np.ones(len(block), np.float32)) for block in np.array_split(keys, 50)]
    kept, overflowed = Vocabulary().extended(blocks, 1, 20)
    assert (kept.keys.tolist(), overflowed) == (list(range(20)), True)
    kept, overflowed = Vocabulary().extended(blocks, 2, 10**5)
    assert (kept.keys.tolist(), overflowed) == (list(range(20)), False)


def test_a_longer_log_allocates_no_more(put, monkeypatch):
    monkeypatch.setattr("mxcy.recommend.readers.files.BLOCK_BYTES", 1 << 15)
    monkeypatch.setattr("mxcy.recommend.readers.tables.BLOCK_CELLS", 1 << 12)
    monkeypatch.setattr("mxcy.recommend.data.spool.MOST_IN_MEMORY", 0)
    monkeypatch.setattr("mxcy.recommend.data.vocabulary.FEWEST_IN_MEMORY", 2000)
    monkeypatch.setattr(encoders, "SAMPLED_ROWS", 1000)
    monkeypatch.setattr(click_metrics, "MOST_SCORES", 1000)

    def peak(count):
        path = put("".join(f"{row % 2},id{row:07},{row % 997}\n" for row in range(count)))
        tracemalloc.start()
        try:
            recommend.Linear(epochs=1, batch_size=1000, shuffle_buffer=2000, max_features=1000).fit(path).evaluate(path)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(100)
    assert peak(150_000) < 1.2 * peak(50_000)


def test_numbers_that_act_as_ids_also_stay_exact(rng):
    ids, counts = np.floor(100 ** rng.random((2, 2000)) ** 2)
    labels = rng.random(2000) < 0.1 + 0.5 * (ids % 2) + counts / 300
    assert [Scale.fitted("a", each, labels).exact for each in (ids, counts)] == [True, False]


def test_ids_with_a_long_tail_stay_exact_though_they_say_nothing_alone(rng):
    ids = rng.permutation(np.r_[rng.integers(10**6, size=950), 10**7 + np.arange(50)])[rng.zipf(1.3, 5000) % 1000]
    counts, labels = np.floor(rng.lognormal(2, 1.5, 5000)), rng.random(5000) < 0.3
    assert [Scale.fitted("a", each.astype(float), labels).exact for each in (ids, counts)] == [True, False]


def test_saved_models_can_rely_on_the_digests():
    # SplitMix64's first output for the seed 0, and FNV-1a's published value for "a".
    first, digest = mixed(np.array([0x9E3779B97F4A7C15, 0xAF63DC4C8601EC8C], np.uint64)).tolist()
    assert (first, text_tokens(["a"])[0]) == (0xE220A8397B1DCDAF, digest >> 13 | 0x7FF8 << 48)
