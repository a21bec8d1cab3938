import sys

import pytest

import mxcy as mx
from mxcy import sym


def tied():
    table = sym.var("table_weight")
    left, right = (sym.Embedding(sym.var(name), table, 7, 3, name=f"of_{name}") for name in ("user", "item"))
    joined = sym.BatchNorm(sym.concat(left, right, name="both"), name="bn")
    return sym.LinearRegressionOutput(sym.FullyConnected(joined, num_hidden=1, name="fc"), name="fit")


def summary(capsys, *args, **kwargs):
    mx.viz.print_summary(*args, **kwargs)
    return [line.split() for line in capsys.readouterr().out.splitlines() if line[0] not in "_="]


def test_the_summary_counts_a_shared_weight_once(capsys):
    assert summary(capsys, tied(), {"user": (5,), "item": (5,)})[1:] == [
        ["user(null)", "0"],
        ["of_user(Embedding)", "3", "21", "user"],
        ["item(null)", "0"],
        ["of_item(Embedding)", "3", "0", "item"],
        ["both(Concat)", "6", "0", "of_user"],
        ["of_item"],
        ["bn(BatchNorm)", "6", "12", "both"],
        ["fc(FullyConnected)", "1", "7", "bn"],
        ["fit_label(null)", "0"],
        ["fit(LinearRegressionOutput)", "1", "0", "fc"],
        ["fit_label"],
        ["Total", "params:", "40"],
    ]


def test_the_summary_does_not_guess_without_shapes(capsys):
    assert summary(capsys, tied())[-1] == ["Total", "params:", "?"]


def test_the_picture_has_the_layers_and_what_flows_between_them():
    pytest.importorskip("graphviz")
    source = mx.viz.plot_network(tied(), shape={"user": (5,), "item": (5,)}, dtype={"table_weight": "float32"}).source
    assert r'label="fc\nFullyConnected\nnum_hidden=1"' in source and 'label="6 float32"' in source
    assert (source.count("->"), "fc_weight" in source) == (8, False)
    assert "fc_weight" in mx.viz.plot_network(tied(), hide_weights=False).source


def test_names_stay_text_in_the_picture():
    pytest.importorskip("graphviz")
    source = mx.viz.plot_network(sym.var("<b>x&lt;</b>") + sym.var('a:b"]; 9 -> 8 \\N\\'), title="<t>").source
    assert 'label="<b>x&amp;lt;</b>"' in source and 'digraph "<t>"' in source
    assert r'label="a:b\"]; 9 -> 8 \\N\\"' in source


def test_without_graphviz_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "graphviz", None)
    with pytest.raises(ImportError, match=r"\[viz\]"):
        mx.viz.plot_network(tied())
