import json
import math

import numpy as np
import pytest
import scipy.stats

from mxcy import metric, nd

# Two batches of unequal size.
LABELS = [[1, 0, 1], [1]]
SCORES = [[[0.3, 0.7], [0.2, 0.8], [0.9, 0.1]], [[0.4, 0.6]]]
ENTROPY = -np.log([0.7, 0.2, 0.1, 0.6]).mean()


def fed(scorer, labels=LABELS, preds=SCORES):
    for label, pred in zip(labels, preds):
        scorer.update([nd.array(label)], [nd.array(pred)])
    return scorer


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("acc", {}, 0.5),
        ("top_k_acc", {"top_k": 1}, 0.5),
        ("top_k_accuracy", {"top_k": 5}, 1),
        ("ce", {}, ENTROPY),
        ("nll_loss", {}, ENTROPY),
        ("perplexity", {"ignore_label": None}, math.exp(ENTROPY)),
        ("perplexity", {"ignore_label": 0}, (0.7 * 0.1 * 0.6) ** (-1 / 3)),
        ("f1", {}, 0.75),
        ("f1", {"average": "micro"}, 2 / 3),
        ("mcc", {}, -0.25),
        ("mcc", {"average": "micro"}, -1 / 3),
        ("pcc", {}, -1 / 3),
        ("loss", {}, 0.5),
    ],
)
def test_classification(name, settings, expected):
    scorer = metric.create(name, **settings)
    assert math.isnan(scorer.get()[1])
    twin = metric.create(json.dumps(scorer.get_config()))
    assert fed(scorer).get() == fed(twin).get() == (scorer.name, pytest.approx(expected))

    scorer.reset_local()
    assert math.isnan(scorer.get()[1])
    assert fed(scorer).get()[1] == pytest.approx(expected)
    scorer.reset_local()
    assert scorer.get_global()[1] == pytest.approx(expected)
    scorer.reset()
    assert math.isnan(scorer.get_global()[1])


@pytest.mark.parametrize(("name", "expected"), [("mae", 2), ("mse", 5.5), ("rmse", (2**0.5 + 3) / 2)])
def test_errors_are_averaged_over_batches(name, expected):
    assert fed(metric.create(name), [[1, 2], [1]], [[[1], [4]], [4]]).get() == (name, pytest.approx(expected))
    assert fed(metric.create(name), [[[1], [2]], [1]], [[1, 4], [4]]).get() == (name, pytest.approx(expected))


def test_pearson_correlation(rng):
    labels = rng.integers(0, 50, (3, 7)) + 1e5
    preds = labels + rng.integers(0, 50, (3, 7))
    macro, micro = (fed(metric.PearsonCorrelation(average=how), labels, preds) for how in ("macro", "micro"))
    assert macro.get()[1] == pytest.approx(scipy.stats.pearsonr(labels, preds, axis=1)[0].mean())
    assert micro.get() == micro.get_global()
    assert micro.get()[1] == pytest.approx(scipy.stats.pearsonr(labels.ravel(), preds.ravel())[0])


def test_pcc_is_the_correlation_of_one_hot_rows(rng):
    labels, guesses = rng.integers(0, 4, (2, 50))
    true, predicted = (np.eye(4)[side] - np.eye(4)[side].mean(0) for side in (labels, guesses))
    expected = (true * predicted).sum() / np.linalg.norm(true) / np.linalg.norm(predicted)
    assert fed(metric.PCC(), [labels], [np.eye(4)[guesses]]).get()[1] == pytest.approx(expected)


def test_accuracy_compares_large_ids_exactly():
    scorer = metric.Accuracy()
    scorer.update(nd.array([2**40, 2**40 + 1], dtype="int64"), nd.array([2**40, 2**40], dtype="int64"))
    assert scorer.get()[1] == 0.5


def test_accuracy_of_one_column_warns():
    with pytest.warns(UserWarning, match="one column"):
        fed(metric.Accuracy(), [[1, 0]], [[[0.9], [0.1]]])


def test_a_composite_picks_arrays_by_name():
    scorer = metric.create([metric.MAE(output_names=["b"], label_names=["y"]), metric.Loss(output_names=["a"])])
    scorer.update_dict({"x": nd.array([0]), "y": nd.array([1])}, {"a": nd.array([7]), "b": nd.array([4])})
    assert scorer.get_name_value() == [("mae", 3), ("loss", 7)]
    assert metric.create(scorer.get_config()).get_metric(0).output_names == ["b"]


def test_a_function_gives_a_score_or_a_sum_and_a_count():
    assert fed(metric.np(lambda label, pred: label.mean())).get() == ("custom(<lambda>)", pytest.approx(5 / 6))
    assert fed(metric.create(lambda label, pred: (label.sum(), label.size), "share")).get() == ("share", 0.75)


def test_a_subclass_needs_only_update():
    @metric.alias("rows")
    class Rows(metric.EvalMetric):
        def update(self, labels, preds):
            self.sum_metric += len(labels[0])
            self.num_inst += 1

    assert fed(metric.create(["rows"], "size")).get_global_name_value() == [("size", 2)]


@pytest.mark.parametrize(
    ("name", "label", "pred", "message"),
    [
        ("ce", [-1], [[0.5, 0.5]], r"label -1 is outside \[0, 2\)"),
        ("ce", [2], [[0.5, 0.5]], r"label 2 is outside \[0, 2\)"),
        ("acc", [0, 1], [[0.5, 0.5]], "2 labels and 1 predictions"),
        ("f1", [0, 1, 2], [[1, 0]] * 3, "two classes"),
        ("f1", [0, 1], [[1], [0]], "two scores"),
        ("mse", [[1, 2, 3]], [[1], [2]], "shape"),
        ("auk", [], [], "no metric named 'auk'"),
    ],
)
def test_bad_input_is_named(name, label, pred, message):
    with pytest.raises(ValueError, match=message):
        fed(metric.create(name), [label], [pred])
