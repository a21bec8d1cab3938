import logging

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd, sym
from tests.module.models import (
    ONE,
    SGD,
    START,
    THREE,
    X,
    Y,
    arrays,
    assert_close,
    classifier,
    forward,
    ready,
    train,
    trained,
)

EPOCH = slice(0, 7), slice(7, 14)
CHANCES = forward(START, X)[1]


def fit(module, num_epoch=2, **options):
    start = {} if module.params_initialized else {"arg_params": arrays(START)}
    module.fit(mx.io.NDArrayIter(X, Y, 7), optimizer_params=SGD, num_epoch=num_epoch, **start, **options)
    return module


def test_fit_trains_scores_and_calls_back(caplog):
    caplog.set_level(logging.INFO)
    events = []
    module = fit(
        mx.mod.Module(classifier()),
        eval_data=mx.io.NDArrayIter(X, Y, 14),
        validation_metric="ce",
        batch_end_callback=[lambda at: events.append((at.epoch, at.nbatch, at.locals["data_batch"].pad))],
        epoch_end_callback=lambda epoch, symbol, args, auxs: assert_close(args, trained(*EPOCH * (epoch + 1))),
        eval_end_callback=lambda at: events.append(at.eval_metric.get()[1]),
    )
    chances = forward(trained(*EPOCH * 2), X)[1][range(14), Y.astype(int)]
    assert events[3:] == [(1, 0, 0), (1, 1, 0), pytest.approx(-np.log(chances).mean(), rel=1e-4)]
    assert "Epoch[1] Validation-cross-entropy=" in caplog.text
    assert "Epoch[1] Train-accuracy=" in caplog.text
    assert_close(module.get_params()[0], trained(*EPOCH * 2))


def test_fit_refuses_an_iterator_that_is_used_up():
    batches = mx.io.NDArrayIter(X, Y, 7)
    list(batches)
    with pytest.raises(mx.MXNetError, match="no batch"):
        ready().fit(batches, num_epoch=1)


@pytest.mark.parametrize("contexts", [ONE, THREE])
def test_predict_leaves_out_padding(contexts):
    module, batches = ready(contexts), mx.io.NDArrayIter(X, batch_size=4)
    assert_close(module.predict(batches), CHANCES)
    assert_close(module.predict(batches, num_batch=2, always_output_list=True)[0], CHANCES[:8])
    assert [len(output) for (output,) in module.predict(batches, merge_batches=False)] == [4, 4, 4, 2]
    assert_close(next(iter(list(module.iter_predict(batches))))[0][0], CHANCES[:4])


def test_score_counts_every_row_once():
    scorers = ["acc", lambda label, pred: label.mean()]
    (_, accuracy), (_, mean) = ready().score(mx.io.NDArrayIter(X, Y, 4), scorers)
    assert (accuracy, mean) == pytest.approx((np.mean(CHANCES.argmax(1) == Y), Y.mean()))


def test_padding_is_cut_from_outputs_with_several_rows_for_each_sample():
    module = mx.mod.Module(sym.reshape(sym.var("data"), (-1, 2)), label_names=None)
    module.bind([("data", (4, 4))], for_training=False)
    module.init_params()
    assert_close(module.predict(mx.io.NDArrayIter(X, batch_size=4)), X.reshape(-1, 2))
    assert module.score(
        mx.io.NDArrayIter(X, X + 2, 4), mx.metric.np(lambda y, p: (y.ravel() - p.ravel()).mean(), "gap")
    ) == [("gap", pytest.approx(2))]


@pytest.mark.parametrize("label_layout", ["TN", "NT"])
@pytest.mark.parametrize("steps", [3, 4])
def test_score_leaves_out_the_padding_of_time_major_batches(label_layout, steps, rng):
    scores, labels = rng.random((steps, 4, 4), "float32"), rng.integers(4, size=(steps, 4))
    labels[:, 3] = scores[:, 3].argmax(axis=-1)
    net, fed = (sym.var("data"), labels) if label_layout == "TN" else (sym.swapaxes(sym.var("data"), 0, 1), labels.T)
    net = sym.SoftmaxOutput(net.reshape((-1, 4)), sym.var("y").reshape((-1,)))
    module = mx.mod.Module(net, label_names=["y"])
    label_shapes = [mx.io.DataDesc("y", fed.shape, layout=label_layout)]
    module.bind([mx.io.DataDesc("data", scores.shape, layout="TNC")], label_shapes, for_training=False)
    module.init_params()
    batch = mx.io.DataBatch([nd.array(scores)], [nd.array(fed)], pad=1)
    ((_, loss),) = module.score([batch], "ce", reset=False)
    chances = np.exp(scores) / np.exp(scores).sum(axis=-1, keepdims=True)
    assert loss == pytest.approx(-np.log(np.take_along_axis(chances, labels[..., None], 2))[:, :3].mean(), 1e-5)


# Files


@pytest.mark.parametrize(("before", "after"), [(ONE, THREE), (THREE, ONE)])
def test_a_run_resumes_exactly_on_other_contexts(tmp_path, before, after):
    module, prefix = mx.mod.Module(classifier(), context=before), tmp_path / "net"
    fit(module, 3, epoch_end_callback=mx.callback.module_checkpoint(module, prefix, 2, save_optimizer_states=True))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net-0002.params", "net-0002.states", "net-symbol.json"]
    resumed = fit(mx.mod.Module.load(prefix, 2, load_optimizer_states=True, context=after), 3, begin_epoch=2)
    assert_close(resumed.get_params()[0], trained(*EPOCH * 3))


def test_a_checkpoint_has_mxnets_names(tmp_path):
    fit(mx.mod.Module(classifier()), 1, epoch_end_callback=mx.callback.do_checkpoint(tmp_path / "net"))
    assert_close(nd.load(tmp_path / "net-0001.params"), {f"arg:{name}": x for name, x in trained(*EPOCH).items()})
    assert mx.model.load_checkpoint(tmp_path / "net", 1)[0].list_outputs() == ["softmax_output"]


def test_a_checkpoint_predicts_without_label_names(tmp_path):
    ready().save_checkpoint(tmp_path / "net", 0)
    module = mx.mod.Module.load(tmp_path / "net", 0, label_names=None)
    module.bind([("data", (1, 4))], for_training=False)
    assert_close(module.predict(X), CHANCES)


def test_params_files(tmp_path):
    module = ready()
    module.save_params(tmp_path / "start")
    train(module, *EPOCH).load_params(tmp_path / "start")
    assert_close(module.get_params()[0], START)
    nd.save(tmp_path / "bare", arrays(START))
    with pytest.raises(mx.MXNetError, match="bare is not a checkpoint"):
        module.load_params(tmp_path / "bare")


def test_a_checkpoint_that_lacks_a_weight_never_predicts(tmp_path):
    mx.model.save_checkpoint(tmp_path / "net", 0, classifier(), {"top_bias": nd.zeros(3)}, {})
    module = mx.mod.Module.load(tmp_path / "net", 0)
    with pytest.raises(mx.MXNetError, match="hidden_weight"):
        module.bind([("data", (7, 4))])
    with pytest.raises(mx.MXNetError, match="not bound"):
        module.predict(X)


# Callbacks and monitors


def test_speedometer_reports_each_stretch_of_batches(caplog):
    caplog.set_level(logging.INFO)
    speedometer, loss = mx.callback.Speedometer(10, frequent=2), mx.metric.Loss()
    for nbatch in range(5):
        loss.update(None, nd.array([nbatch]))
        speedometer(mx.model.BatchEndParam(3, nbatch, loss, None))
    assert [line.split("\t")[::2] for line in caplog.messages] == [
        ["Epoch[3] Batch [0-2]", "loss=1.000000"],
        ["Epoch[3] Batch [2-4]", "loss=3.500000"],
    ]
    assert loss.get_global()[1] == 2


@pytest.mark.parametrize(
    ("callback", "lines"),
    [
        (mx.callback.log_train_metric(2), ["Iter[1] Batch[2] Train-loss=4.000000"]),
        (mx.callback.log_train_metric(3), []),
        (mx.callback.ProgressBar(7, 10), ["[===-------] 29%\r"]),
        (mx.callback.LogValidationMetricsCallback(), ["Epoch[1] Validation-loss=4.000000"]),
    ],
)
def test_logging_callbacks(caplog, callback, lines):
    caplog.set_level(logging.INFO)
    loss = mx.metric.Loss()
    loss.update(None, nd.array([4]))
    callback(mx.model.BatchEndParam(1, 2, loss, None))
    assert caplog.messages == lines


def test_a_monitor_sees_the_batch_and_the_operators_and_changes_nothing():
    module, monitor = ready(), mx.mon.Monitor(2, pattern="data|hidden_output", sort=True)
    module.install_monitor(monitor)
    reports, batches = [], [*EPOCH, slice(0, 3)]
    for rows in batches:
        monitor.tic()
        train(module, rows)
        reports.append([(step, name, float(text)) for step, name, text in monitor.toc()])
    weights = trained(*EPOCH)
    hidden = X[:3] @ weights["hidden_weight"].T + weights["hidden_bias"]
    sizes = [pytest.approx(np.sqrt(np.mean(values**2)), rel=1e-4) for values in (X[:3], hidden)]
    assert reports[1:] == [[], [(3, "data", sizes[0]), (3, "hidden_output", sizes[1])]]
    assert_close(module.get_params()[0], trained(*batches))
