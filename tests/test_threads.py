"""The same seed gives the same bits at any thread count. The sizes are large enough for kernels to split their work."""

import contextlib

import numpy as np
import pytest

import mxcy as mx
from mxcy import gluon, nd, recommend
from mxcy.gluon import nn
from tests.onednn import without_onednn
from tests.recommend.toy import weights_of


def assert_same_at_any_thread_count(compute):
    usual, results = mx.engine.num_threads(), []
    try:
        for count in (1, 3):
            mx.engine.set_num_threads(count)
            mx.random.seed(1)
            np.random.seed(1)
            results.append(compute(np.random.default_rng(1)))
    finally:
        mx.engine.set_num_threads(usual)
    assert results[0] and results[0] == results[1]


def images(rng):
    return nd.array(rng.normal(size=(12, 8, 24, 24)))


def sequences(rng):
    return nd.array(rng.normal(size=(10, 53, 24)))


def bags(rng):
    return nd.array(rng.zipf(1.2, (2000, 10)) % 5000, dtype="int32")


def convolutions():
    first = nn.Conv2D(32, 3, padding=1), nn.BatchNorm(), nn.MaxPool2D(3, 2), nn.Conv2D(32, 3, groups=32)
    return *first, nn.Conv2DTranspose(16, 2, 2), nn.AvgPool2D(), nn.Dropout(0.1), nn.Dense(70)


NETWORKS = {
    "convolutions": (images, convolutions),
    "convolutions without oneDNN": (images, convolutions),
    "recurrent": (sequences, lambda: (gluon.rnn.LSTM(40, 2, dropout=0.1), gluon.rnn.GRU(33, bidirectional=True))),
    "lookups": (bags, lambda: (nn.Embedding(5000, 24, sparse_grad=True), nn.LayerNorm(), nn.Dense(65, "tanh"))),
    "bags": (bags, lambda: (nn.EmbeddingBag(5000, 48, sparse_grad=True), nn.Dense(1))),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_networks(name):
    make_batch, make_layers = NETWORKS[name]

    def train(rng):
        net = nn.HybridSequential(prefix="net_")
        with net.name_scope():
            net.add(*make_layers())
        net.initialize(mx.init.Xavier())
        trainer, losses = gluon.Trainer(net.collect_params(), "adam"), []
        for hybridized in (False, True):
            net.hybridize(hybridized)
            with mx.autograd.record():
                losses.append(net(make_batch(rng)).square().mean())
            losses[-1].backward()
            trainer.step(1)
        return [x.asnumpy().tobytes() for x in losses + [each.data() for each in net.collect_params().values()]]

    with without_onednn() if "without" in name else contextlib.nullcontext():
        assert_same_at_any_thread_count(train)


@pytest.mark.parametrize("name", ["mf", "bpr", "als", "two-tower"])
def test_recommenders(name):
    def train(rng):
        data = recommend.Interactions(*(rng.integers(limit, size=6000) for limit in (700, 900, 5)))
        model = recommend.models()[name](dim=32, epochs=1, seed=3).fit(data)
        return weights_of(model), model.recommend(model.users[0])

    assert_same_at_any_thread_count(train)


@pytest.mark.parametrize("name", ["fm", "deepfm", "dlrm"])
def test_click_models(name, tmp_path):
    def train(rng):
        np.savetxt(tmp_path / "log", rng.integers((2, 500, 300, 9), size=(4000, 4)), "%d,u%d,a%d,%d")
        model = recommend.models()[name](epochs=1, batch_size=2000, seed=3).fit(tmp_path / "log")
        return weights_of(model), model.predict(tmp_path / "log").tobytes()

    assert_same_at_any_thread_count(train)


def test_word_vectors():
    def train(rng):
        sentences = rng.integers(500, size=(100, 20)).astype(str).tolist()
        return weights_of(recommend.SkipGram(dim=32, epochs=1, seed=3).fit(sentences))

    assert_same_at_any_thread_count(train)
