"""Files are data: they run no code, and damage in them is refused by name."""

import json
import pickle
import struct

import numpy as np
import pandas as pd
import pytest

import mxcy as mx
from mxcy import gluon, nd, recommend
from mxcy.cli._output import print_ranking
from mxcy.ndarray import serialization
from mxcy.ndarray.serialization import to_bytes
from tests.saved.samples import HERE, SAMPLES


def graph(op, attrs=None, **variable):
    nodes = [
        {"op": "null", "name": "data", "attrs": variable, "inputs": []},
        {"op": op, "name": "out", "attrs": attrs or {}, "inputs": [[0, 0, 0]]},
    ]
    return json.dumps({"nodes": nodes, "heads": [[1, 0, 0]]})


@pytest.fixture
def code(tmp_path):
    """An expression that leaves a trace if it is run."""
    yield f"open({str(tmp_path / 'trace')!r}, 'w')"
    assert not (tmp_path / "trace").exists()


def test_a_symbol_runs_no_code(code):
    texts = (
        graph("Custom", {"op_type": "os.system"}),
        graph("_chain", {"formulas": code}),
        graph("transpose", {"axes": code}),
        graph("cast", {"dtype": code}),
        graph("relu", __shape__=code),
    )
    for text in texts:
        with pytest.raises(mx.MXNetError):
            mx.sym.load_json(text).infer_shape_partial()


def test_an_initializer_in_a_symbol_is_a_registered_name(code):
    for text in (code, '["os.system", {"command": "true"}]', '["load", {"param": "weights"}]'):
        with pytest.raises(ValueError, match="Unknown initializer"):
            mx.init.Uniform()(mx.init.InitDesc("a_weight", {"__init__": text}), nd.zeros(2))


def test_no_loader_unpickles(code, tmp_path):
    class Payload:
        def __reduce__(self):
            return eval, (code,)

    for name in ("net-model.json", "model.json", "checkpoint.json", "file"):
        (tmp_path / name).write_bytes(pickle.dumps(Payload()))
    net, trainer = SAMPLES["sharded-1"].start()
    calls = [(load, "file") for load in (nd.load, mx.sym.load, net.load_parameters, trainer.load_states)]
    for load, name in [*calls, (net.load, "net"), (recommend.load, ""), (trainer.load_sharded, "")]:
        with pytest.raises((mx.MXNetError, ValueError)):
            load(tmp_path / name)


def test_a_block_is_never_made_from_its_file(code, tmp_path):
    (tmp_path / "net-model.json").write_text(json.dumps({code: {"orig_name": code, "children": {}}}))
    with pytest.raises(ValueError, match="another model"):
        gluon.nn.Dense(1).load(tmp_path / "net")


@pytest.mark.parametrize("shape", [f"({10**30},)", "-" * 100_000 + "1", "1+" * 100_000 + "1"], ids=len)
def test_a_huge_or_deep_shape_in_a_symbol_is_refused(shape):
    with pytest.raises(mx.MXNetError):
        mx.sym.load_json(graph("slice", {"begin": "(0,)", "end": "(None,)"}, __shape__=shape)).infer_shape_partial()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"stop_factor_lr"', '"x"'),
        ('["factor", 0.9]', '["factor", []]'),
        ('["step", 1]', '["step", 0]'),
        ('"Adam"', '"None"'),
        ('"Adam"', "{}"),
        ('"Adam", ', ""),
        ('"scheduler"', '"x"'),
        ('["num_update", 2]', '["num_update", "2"]'),
        ('["num_update", 2]', '["num_update", Infinity]'),
        ('{"dict": [[0, 2]]}', '{"dict": [[0, "x"]]}'),
        ('{"dict": [[0, 2]]}', "[]"),
        ('["beta1", 0.9]', '["beta1", "x"]'),
        ('["beta1", 0.9]', '["update", 1]'),
        ('["beta1", 0.9]', '["param_dict", 1]'),
    ],
)
def test_damaged_optimizer_states_are_refused_and_change_nothing(old, new):
    first, *arrays = nd.load(HERE / "states-1-adam" / "net.states")
    text = first.asnumpy().tobytes().decode()
    assert old in text
    damaged = nd.array(np.frombuffer(text.replace(old, new).encode(), np.uint8), dtype=np.uint8)
    updater = mx.optimizer.get_updater(mx.optimizer.Adam(learning_rate=7))
    before = updater.get_states(dump_optimizer=True)
    with pytest.raises(mx.MXNetError, match="not optimizer states"):
        updater.set_states(to_bytes([damaged, *arrays]))
    assert updater.get_states(dump_optimizer=True) == before


def test_text_stays_text_in_sql(tmp_path):
    text = "x\"'); DROP TABLE frame; --"
    frame = pd.DataFrame({text: [text, "b"], "item": ["a", text]})
    assert list(recommend.read_interactions(frame, user=text, item="item").user_ids) == [text, "b"]
    (path := tmp_path / "x'); SELECT 1; --[a]*.parquet").write_bytes(b"")
    with pytest.raises(recommend.InputError, match="too small"):
        recommend.read_interactions(path)


def test_text_stays_text_in_a_spreadsheet(capsys):
    print_ranking([(id, 1) for id in ("=1+1", '"a', "@SUM(A1)", "-2+cmd|x", "@ann", "-5", "a=b")], "=u")
    users, items, _ = zip(*(line.split("\t") for line in capsys.readouterr().out.splitlines()))
    assert items == (r"\u003d1+1", r"\u0022a", r"\u0040SUM(A1)", r"\u002d2+cmd|x", "@ann", "-5", "a=b")
    assert set(users) == {r"\u003du"}


def test_an_empty_index_does_not_hide_the_records(tmp_path):
    with mx.recordio.MXRecordIO(tmp_path / "a.rec", "w") as records:
        records.write(b"one")
    (tmp_path / "a.idx").write_text("\n")
    with pytest.raises(mx.MXNetError, match="is empty"):
        gluon.data.RecordFileDataset(tmp_path / "a.rec")


@pytest.mark.parametrize("label", ["NaN", "inf"])
def test_a_listed_label_is_finite(tmp_path, label):
    (tmp_path / "a.lst").write_text(f"0\t1\ta.jpg\n1\t{label}\tb.jpg\n")
    with pytest.raises(mx.MXNetError, match="line 2"):
        mx.image.ImageIter(1, (3, 2, 2), path_imglist=tmp_path / "a.lst")


def test_empty_csr_arrays_share_one_limit(monkeypatch):
    def file(count):
        record = struct.pack("<Ii iq i2q 3i iiq iiq", 0xF993FAC9, 2, 1, 0, 2, 6, 3, 1, 0, 0, 6, 1, 0, 6, 1, 0)
        return struct.pack("<3Q", 0x112, 0, count) + record * count + bytes(8)

    monkeypatch.setattr(serialization, "_MOST_IMPLIED_ROWS", 10)
    assert nd.load_frombuffer(file(1))[0].shape == (6, 3)
    with pytest.raises(mx.MXNetError, match="10 rows in all"):
        nd.load_frombuffer(file(2))
