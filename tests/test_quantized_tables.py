import numpy as np
import pytest

import mxcy as mx
from mxcy import autograd, cli, gluon, nd, recommend
from mxcy.contrib.quantization import QuantizedEmbedding, QuantizedEmbeddingBag, quantize_tables


def rounded(values, bits):
    """Return the nearest of the evenly spaced values between each row's ends."""
    grids = np.linspace(values.min(1), values.max(1), 2**bits, axis=1)
    return np.take_along_axis(grids, abs(values[:, :, None] - grids[:, None]).argmin(2), 1)


@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize("width", [1, 7, 8, 27, 64, 123, 131])
@pytest.mark.parametrize(("mode", "hybrid"), [("sum", False), ("mean", True)])
def test_lookups_are_those_of_the_rounded_table(rng, lane, bits, width, mode, hybrid):
    values = (rng.normal(size=(9, width)) * np.logspace(-4, 0, 9)[:, None]).astype("float32")
    values[2] = 0.3
    plain = gluon.nn.EmbeddingBag(9, width, mode)
    plain.initialize(mx.init.Constant(nd.array(values)))
    single, bag = QuantizedEmbedding.from_block(plain, bits), QuantizedEmbeddingBag.from_block(plain, bits)
    single.hybridize(hybrid)
    bag.hybridize(hybrid)
    plain.weight.set_data(rounded(values, bits))
    np.testing.assert_allclose(single(nd.arange(9)).asnumpy(), rounded(values, bits), atol=2e-6)
    ids, offsets, weights = nd.array(rng.integers(9, size=12)), nd.array([0, 5, 5, 6]), nd.array(rng.normal(size=12))
    weights.attach_grad()
    results = []
    for block in (bag, plain):
        with autograd.record():
            out = block(ids, offsets, weights)
        out.backward()
        results.append([each.asnumpy() for each in (out, weights.grad, block(ids.reshape(3, 4)))])
    for found, expected in zip(*results):
        np.testing.assert_allclose(found, expected, atol=5e-5)


@pytest.mark.parametrize(("bits", "codes"), [(8, [0, 255, 17]), (4, [0x10, 0x0F])])
def test_the_bytes_of_a_row_never_change(bits, codes):
    header = np.array([255 / (2**bits - 1), -5], "<f4").view(np.uint8).tolist()
    assert nd.contrib.quantize_rows(nd.array([[-5, 250, 12]]), bits).asnumpy().tolist() == [header + codes]


class Net(gluon.HybridBlock):
    def __init__(self):
        super().__init__(prefix="")
        self.bag = gluon.nn.EmbeddingBag(500, 64, "mean", prefix="items_")
        self.layers = gluon.nn.HybridSequential()
        self.layers.add(gluon.nn.Embedding(500, 64, params=self.bag.params))
        self.bias = gluon.nn.Embedding(500, 1, prefix="bias_")

    def hybrid_forward(self, F, history, item):
        return F.sum(self.bag(history) * self.layers(item), axis=1, keepdims=True) + self.bias(item)


def test_a_network_gets_smaller_and_saves_and_loads(tmp_path):
    net, inputs = Net(), (nd.array([[1, 2], [499, 3]]), nd.array([2, 499]))
    net.initialize(mx.init.Normal(0.1))
    net.hybridize()
    before = net(*inputs).asnumpy()
    net.save_parameters(tmp_path / "floats", deduplicate=True)
    assert quantize_tables(net) == ["bag", "layers.0"]
    assert net.bag.codes is net.layers[0].codes
    assert net.bag.codes.data().size * 3.5 <= 500 * 64 * 4
    after = net(*inputs).asnumpy()
    assert 0 < abs(after - before).max() < 0.005
    net.save_parameters(tmp_path / "codes", deduplicate=True)
    assert (tmp_path / "codes").stat().st_size * 3.3 < (tmp_path / "floats").stat().st_size
    net.export(tmp_path / "net")
    files = tmp_path / "net-symbol.json", ["data0", "data1"], tmp_path / "net-0000.params"
    fresh = Net()
    quantize_tables(fresh)
    fresh.load_parameters(tmp_path / "codes")
    for loaded in (fresh, gluon.SymbolBlock.imports(*files)):
        np.testing.assert_allclose(loaded(*inputs).asnumpy(), after, 1e-5)
    with pytest.raises(mx.MXNetError, match="id 500"):
        net.bag(nd.array([[500]])).asnumpy()


def test_what_cannot_be_quantized_changes_nothing():
    net = Net()
    net.initialize()
    net.bag.weight.data()[7, 7] = np.inf
    with pytest.raises(mx.MXNetError, match="not finite"):
        quantize_tables(net)
    with pytest.raises(mx.MXNetError, match="8 or 4"):
        quantize_tables(net, 2)
    assert type(net.bag) is gluon.nn.EmbeddingBag


@pytest.mark.parametrize(
    ("name", "options"), [("mf", {}), ("mf", {"dtype": "float16"}), ("bpr", {}), ("als", {}), ("two-tower", {})]
)
def test_the_command_stores_a_model_that_predicts_alike(rng, tmp_path, capsys, name, options):
    rows = "".join(f"u{user},i{item},{rating}\n" for user, item, rating in rng.integers(1, [30, 40, 6], (300, 3)))
    (file := tmp_path / "ratings.csv").write_text("user,item,rating\n" + rows)
    model, folder, out = recommend.models()[name](epochs=2, dim=32, **options).fit(file), tmp_path / "a", tmp_path / "b"
    model.save(folder)
    assert cli.main(["quantize", str(folder), "--out", str(out)]) == 0
    small, expected = recommend.load(out, mmap=True), model.predict(file)
    assert 0 < abs(small.predict(file) - expected).max() < 0.02 * np.ptp(expected)
    assert len(small.recommend("u1", 3)) == len(small.recommend_for(["i1", "i2"], 3)) == 3
    with pytest.raises(recommend.InputError, match="cannot be trained further"):
        small.partial_fit(file)
    assert cli.main(["quantize", str(folder), "--out", str(folder)]) == 1
    assert cli.main(["quantize", str(out), "--out", str(tmp_path / "c"), "--bits", "4"]) == 1
    assert "quantized already" in capsys.readouterr().err
    np.testing.assert_array_equal(small.fit(file).predict(file), expected)


def test_a_quantized_skipgram_finds_the_same_neighbours(tmp_path):
    (file := tmp_path / "text.txt").write_text("the cat sat on the mat and the dog sat too\n" * 20)
    model = recommend.SkipGram(epochs=1).fit(file)
    before = dict(model.similar("cat"))
    assert dict(model.quantize().similar("cat")) == pytest.approx(before, abs=0.01)


def test_int8_tables_lose_little_ndcg_on_movielens(shared_data, tmp_path):
    train, test = recommend.read_interactions(shared_data / "ml-latest-small" / "ratings.csv").split(test=0.2)
    model = recommend.ALS(dim=64, epochs=5).fit(train)
    model.save(tmp_path / "floats")
    assert cli.main(["quantize", str(tmp_path / "floats"), "--out", str(tmp_path / "codes")]) == 0
    before, after = (each.evaluate(test, k=10)["ndcg@10"] for each in (model, recommend.load(tmp_path / "codes")))
    assert before > 0.25
    assert before - after <= 0.002
