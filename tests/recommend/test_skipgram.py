import numpy as np
import pytest

import mxcy as mx
from mxcy import recommend


def sentences(count=300, topics="abc", seed=0):
    rng = np.random.default_rng(seed)
    return [[f"{topics[n % len(topics)]}{word}é" for word in rng.integers(8, size=6)] for n in range(count)]


@pytest.fixture(scope="module")
def model():
    return recommend.SkipGram(dim=8, window=2, epochs=2, batch_size=256).fit(sentences())


def topics(ranking):
    return {word[0] for word, _ in ranking}


def test_words_of_one_topic_come_together(model):
    assert topics(model.similar("a1é", 7)) == {"a"} and topics(model.recommend_for(["b1é", "b2é"], 6)) == {"b"}
    figures = model.evaluate(sentences(seed=1))
    assert figures["auc"] > 0.8 > 0.6 > figures.baseline["auc"]
    near, far, unknown = model.predict([["a1é", "a2é"], ["a1é", "b2é"], ["a1é", "x"]])
    assert near > far and np.isnan(unknown)


def test_text_lists_and_interactions_are_the_same_sequences(tmp_path):
    (tmp_path / "text").write_bytes("\ufeffx  007\ty\r\n\r\ny 7".encode())
    rows = recommend.Interactions([1, 2, 1, 1, 2], ["007", 7, "y", "x", "y"], times=[2, 9, 3, 1, 0])
    for source in (tmp_path / "text", [["x", "007", "y"], ("y", 7)], rows):
        read = recommend.read_sequences(source)
        assert ([read.ids[code] for code in read.codes], read.lengths.tolist()) == (["x", "007", "y", "y", "7"], [3, 2])
    with pytest.raises(TypeError, match="list of ids"):
        recommend.read_sequences(["a sentence that is not split"])


@pytest.mark.parametrize("cbow", [False, True])
def test_the_loss_is_word2vecs_averaged_over_the_reach(rng, cbow):
    """Each token is its own code and place, in sequences of 7."""
    model = recommend.SkipGram(dim=4, window=3, negatives=2, subsample=0, epochs=1, batch_size=64, cbow=cbow)
    tokens = model.fit(data := np.arange(42).reshape(-1, 7))._draft().prepare(data)
    inputs, outputs = rng.normal(size=(2, 42, 4)).astype(np.float32)
    model.network.user.weight.set_data(mx.nd.array(inputs))
    model.network.item.weight.set_data(mx.nd.array(outputs))
    (batch,), expected = model.batches(tokens, rng), 0
    for run, noise in zip(batch[0].reshape(-1, 16), batch[3]):
        for token in run[: 1 + run.argmax()]:
            others = [other for other in range(42) if other // 7 == token // 7 and 0 < abs(other - token) <= 3]
            chances = np.array([(4 - abs(other - token)) / 3 for other in others])
            vector = chances @ inputs[others] / chances.sum() if cbow else inputs[token]
            targets, chances = ([token], np.ones(1)) if cbow else (others, chances)
            real, false = np.logaddexp(0, -outputs[targets] @ vector), np.logaddexp(0, outputs[noise] @ vector)
            expected += chances @ (real + 2 * false.mean())
    assert model._loss_of(batch).asscalar() == pytest.approx(expected, rel=1e-5)


def test_cbow_brings_words_of_one_topic_together():
    model = recommend.SkipGram(dim=8, window=2, epochs=2, batch_size=256, cbow=True).fit(sentences())
    assert topics(model.similar("a1é", 7)) == {"a"} and model.evaluate(sentences(seed=1))["auc"] > 0.8


@pytest.mark.parametrize("cbow", [False, True])
def test_subwords_place_a_word_that_was_never_seen(tmp_path, cbow):
    options = {"dim": 8, "window": 2, "epochs": 2, "batch_size": 256, "subwords": True, "cbow": cbow}
    recommend.SkipGram(**options).fit(sentences(topics=["apple", "berry", "cherry"])).save(tmp_path / "model")
    model = recommend.load(tmp_path / "model")
    assert topics(model.similar("apples", 8)) == {"a"} and topics(model.similar("cherries", 8)) == {"c"}
    known = model.item_embeddings(["apples", "berry1é"])[1]
    np.testing.assert_allclose(known, model.item_embeddings()[model.items.index("berry1é")], rtol=1e-6)
    model.partial_fit(sentences(topics=["apple", "damson"]))
    assert topics(model.similar("damsons", 8)) == {"d"} and topics(model.similar("apples", 8)) == {"a"}


@pytest.mark.parametrize("binary", [False, True])
def test_the_export_has_word2vecs_layout(model, tmp_path, binary):
    model.export_word2vec(tmp_path / "vectors", binary)
    header, rest = (tmp_path / "vectors").read_bytes().split(b"\n", 1)
    words, vectors = [], []
    while rest:
        word, rest = rest.split(b" ", 1)
        row, rest = (rest[:32], rest[33:]) if binary else rest.split(b"\n", 1)
        words.append(word.decode())
        vectors.append(np.frombuffer(row, "<f4") if binary else np.array(row.split(), np.float32))
    assert header == b"24 8" and len(set(words)) == 24
    np.testing.assert_array_equal(vectors, model.item_embeddings(words))
    assert (np.diff(model.counts[model.items.codes(words)]) <= 0).all()


def test_a_token_with_a_space_is_not_exported(tmp_path):
    with pytest.raises(recommend.InputError, match="white space in 'New York'"):
        recommend.SkipGram(epochs=1).fit([["New York", "x"]]).export_word2vec(tmp_path / "vectors")


def test_the_vocabulary_grows_and_leaves_out_rare_tokens(tmp_path, monkeypatch):
    monkeypatch.setattr(recommend.SkipGram, "most_epochs", 1)
    options = {"dim": 8, "window": 1, "min_count": 2, "batch_size": 128}
    recommend.SkipGram(**options).fit([*sentences(900), ["once", "a1é"]], checkpoint=tmp_path)
    model = recommend.load(tmp_path)
    assert model.history[0].validation[0] < np.log(2)
    assert "once" not in model.items and topics(model.partial_fit(sentences(topics="ad")).similar("d1é", 7)) == {"d"}
