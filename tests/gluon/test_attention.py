import numpy as np
import pytest

import mxcy as mx
from mxcy import autograd, gluon, nd
from mxcy.contrib.quantization.tables import QuantizedEmbedding
from tests.operators.test_attention import weights_of
from tests.operators.test_standardization import standardized


def linear(layer, x):
    return x @ layer.weight.data().asnumpy().T + layer.bias.data().asnumpy()


@pytest.mark.parametrize("norm_first", [True, False])
@pytest.mark.parametrize("hybridize", [True, False])
def test_a_transformer_layer_follows_its_formula(rng, norm_first, hybridize):
    layer = gluon.nn.TransformerEncoderLayer(8, 2, 5, causal=True, norm_first=norm_first)
    layer.initialize(mx.init.Normal(0.5))
    layer.hybridize(hybridize)
    x, length = rng.normal(size=(2, 4, 8)), np.array([4, 2])
    found = layer(nd.array(x), nd.array(length)).asnumpy()

    def attend(x):
        own = layer.attention
        weights = weights_of(linear(own.query, x), linear(own.key, x), length, 2, True)
        mixed = np.einsum("bhij,bjhd->bihd", weights, linear(own.value, x).reshape(2, 4, 2, 4))
        return linear(own.out, mixed.reshape(x.shape))

    for part in (attend, lambda x: linear(layer.down, np.maximum(linear(layer.up, x), 0))):
        x = x + part(standardized(x, 1, 0, -1)[0]) if norm_first else standardized(x + part(x), 1, 0, -1)[0]
    np.testing.assert_allclose(found, x, 1e-4, 1e-4)


def test_memory_is_linear_in_the_length_and_the_scores_are_not_held():
    x, table, label = mx.sym.var("x"), mx.sym.var("table"), mx.sym.var("label")
    mixed = mx.sym.contrib.attention(x, x, x, num_heads=2, causal=True, dropout=0.1)
    loss = mx.sym.contrib.linear_cross_entropy(mixed, table, label)
    plan = loss.simple_bind(mx.cpu(), x=(1, 20_000, 8), table=(50_000, 8)).debug_str()
    assert int(plan.rpartition("(")[2].split()[0]) < 10 * (20_000 + 50_000) * 8 * 4


@pytest.mark.parametrize("hybridize", [True, False])
@pytest.mark.parametrize("sparse_grad", [True, False])
def test_the_padding_id_gives_zeros_and_no_gradient(hybridize, sparse_grad):
    table = gluon.nn.Embedding(4, 2, weight_initializer="ones", sparse_grad=sparse_grad, padding_idx=1)
    table.initialize()
    table.hybridize(hybridize)
    ids = nd.array([[1, 3, 3, 1]], dtype="int32")
    with autograd.record():
        rows = table(ids)
    rows.backward()
    assert rows[0, :, 0].asnumpy().tolist() == [0, 1, 1, 0]
    assert table.weight.grad().asnumpy()[:, 0].tolist() == [0, 0, 0, 2]
    assert (QuantizedEmbedding.from_block(table)(ids) == rows).asnumpy().all()


def test_padding_that_could_not_work_is_refused():
    with pytest.raises(ValueError, match=r"padding_idx must be an id in \[0, 4\)"):
        gluon.nn.Embedding(4, 2, padding_idx=-1)
    with pytest.raises(TypeError, match="no padding_idx"):
        gluon.nn.EmbeddingBag(4, 2, padding_idx=0)


def test_label_smoothing_is_the_same_for_numbers_and_distributions(rng):
    scores, label = nd.array(rng.normal(size=(3, 4))), nd.array([1, 0, 3])
    expected = gluon.loss.SoftmaxCELoss(sparse_label=False)(scores, label.one_hot(4) * 0.8 + 0.05).asnumpy()
    for sparse, target in ((True, label), (False, label.one_hot(4))):
        found = gluon.loss.SoftmaxCELoss(sparse_label=sparse, label_smoothing=0.2)(scores, target)
        np.testing.assert_allclose(found.asnumpy(), expected, 1e-5)


def test_dropout_outside_training_is_right_at_many_shapes(rng):
    net = mx.gluon.nn.HybridSequential()
    net.add(mx.gluon.nn.Dropout(0.5), mx.gluon.nn.Activation("relu"), mx.gluon.nn.Activation("tanh"))
    net.hybridize()
    for rows in range(1, 40):
        x = rng.normal(size=(rows, 3)).astype(np.float32)
        np.testing.assert_allclose(net(mx.nd.array(x)).asnumpy(), np.tanh(np.maximum(x, 0)), atol=1e-6)
