import numpy as np
import pytest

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


def test_pairs_stay_within_the_window_and_the_sequence(rng):
    model = recommend.SkipGram(window=2, subsample=0)
    tokens = model.prepare(np.arange(600).reshape(-1, 5))
    centres, others = map(np.concatenate, zip(*model.batches(tokens, rng)))
    assert (centres // 5 == others[:, 0] // 5).all()
    distances = np.bincount(np.abs(centres - others[:, 0]))
    assert distances[:2].tolist() == [0, 2 * 480] and len(distances) == 3 and 300 < distances[2] < 420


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
