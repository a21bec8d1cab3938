import json
import sys
import threading
import types

import pytest

import mxcy as mx
from mxcy import nd, profiler
from mxcy._core import trace
from mxcy.profiler import _control, _vtune
from tests.processes import PATIENCE, output_of


@pytest.fixture(autouse=True)
def fresh_profiler(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _vtune._ittapi.cache_clear()
    yield
    profiler.set_state("stop")
    _control.reset()
    _vtune._ittapi.cache_clear()


def saved(path="profile.json", **fields):
    with open(path) as file:
        return [event for event in json.load(file)["traceEvents"] if fields.items() <= event.items()]


def names(events):
    return [event["name"] for event in events]


def totals(**options):
    return json.loads(profiler.dumps(format="json", **options))


def work():
    """One imperative operator, one symbolic one and a read."""
    executor = mx.sym.cos(mx.sym.var("x")).bind(mx.cpu(), {"x": nd.sin(nd.array([1, 2]))})
    executor.forward()[0].asnumpy()


def test_the_trace_holds_operators_in_order_with_memory_and_api_calls(lane):
    profiler.set_config(filename="run.json")
    profiler.set_state("run")
    work()
    profiler.dump()
    (sin,), (cos,) = saved("run.json", name="sin"), saved("run.json", name="cos")
    assert (sin["ph"], sin["args"]["mode"], cos["args"]["mode"]) == ("X", "imperative", "symbolic")
    assert sin["ts"] < sin["ts"] + sin["dur"] <= cos["ts"]
    assert "asnumpy" in names(saved("run.json", cat="API"))
    assert all(event["args"]["Memory: cpu/0"] >= 0 for event in saved("run.json", cat="Device Storage"))


@pytest.mark.parametrize("mode", ["symbolic", "imperative", "memory", "api", "all"])
def test_each_kind_of_record_has_its_switch(mode):
    every = {"symbolic", "imperative", "memory", "api"}
    profiler.set_config(**{f"profile_{each}": False for each in every} | {f"profile_{mode}": True})
    profiler.set_state("run")
    work()
    profiler.dump()
    assert {event["args"].get("mode", "memory") for event in saved()} == (every if mode == "all" else {mode})


def test_memory_records_show_an_array_come_and_go():
    profiler.set_state("run")
    nd.ones(2**20, dtype="uint8").wait_to_read()
    memory = totals()["Memory"]["Device Storage"]["Memory: cpu/0"]
    assert memory["Max"] - memory["Min"] >= 2**20 / 1000 - 1e-6


def test_only_work_submitted_while_running_is_recorded(lane):
    x = nd.array([1])
    with mx.engine.bulk(100):
        nd.exp(x)
        profiler.set_state("run")
        nd.sin(x)
        profiler.pause()
        nd.cos(x)
        profiler.resume()
        nd.tan(x)
        profiler.set_state("stop")
        profiler.resume()
        nd.log(x)
    assert set(totals()["Time"]["operator"]) == {"sin", "tan"}


def test_nothing_is_buffered_while_the_profiler_is_off():
    work()
    with profiler.Event("idle"):
        assert trace.take_events() == ([], 0)
    assert profiler.dumps() == ""


def test_an_unfinished_dump_goes_on_and_a_finished_one_starts_a_new_trace():
    x = nd.array([1])
    profiler.set_state("run")
    nd.sin(x)
    profiler.dump(finished=False)
    nd.cos(x)
    profiler.dump()
    nd.exp(x)
    profiler.dump()
    assert names(saved(cat="operator")) == ["sin", "cos"]
    profiler.set_state("run")
    nd.tan(x)
    profiler.dump()
    assert names(saved(cat="operator")) == ["tan"]


def test_a_dump_that_fails_loses_no_record():
    profiler.set_config(filename="missing/profile.json")
    profiler.set_state("run")
    nd.sin(nd.array([1]))
    with pytest.raises(OSError, match="missing"):
        profiler.dump()
    profiler.set_config()
    profiler.dump()
    assert saved(name="sin")


def test_continuous_dump_writes_while_running_and_at_the_stop(tmp_path):
    x = nd.array([1])
    profiler.set_config(continuous_dump=True, dump_period=0.01, profile_memory=False)
    profiler.set_state("run")
    nd.sin(x)
    for _ in range(PATIENCE * 100):
        if (tmp_path / "profile.json").exists():
            break
        threading.Event().wait(0.01)
    assert names(saved()) == ["sin"]
    nd.cos(x)
    profiler.set_state("stop")
    assert names(saved()) == ["sin", "cos"]


def test_totals_agree_with_the_trace_and_can_be_sorted_and_reset():
    x = nd.array([1])
    profiler.set_state("run")
    for function in (nd.cos, nd.sin, nd.sin, nd.sin, nd.tan, nd.tan):
        function(x)
    profiler.dump()
    times = [event["dur"] / 1000 for event in saved(name="sin")]
    expected = {"Count": 3, "Total": sum(times), "Min": min(times), "Max": max(times), "Avg": sum(times) / 3}
    assert totals()["Time"]["operator"]["sin"] == pytest.approx(expected)
    assert list(totals(sort_by="count", ascending=True)["Time"]["operator"]) == ["cos", "tan", "sin"]
    rows = [line.split() for line in profiler.dumps(sort_by="count", reset=True).splitlines()]
    assert [row[:2] for row in rows[:5]] == [
        ["operator", "(ms)"],
        ["Name", "Count"],
        ["sin", "3"],
        ["tan", "2"],
        ["cos", "1"],
    ]
    assert profiler.dumps() == ""


def test_without_aggregate_stats_there_is_only_the_trace():
    profiler.set_config(aggregate_stats=False)
    profiler.set_state("run")
    nd.sin(nd.array([1]))
    profiler.dump()
    assert saved(name="sin") and profiler.dumps() == ""


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: profiler.set_state("go"), "'go'"),
        (lambda: profiler.set_config(dump_period=0), "dump_period"),
        (lambda: profiler.set_config(profile_gpu=True), "profile_gpu"),
        (lambda: profiler.dump(profile_process="server"), "server"),
        (lambda: profiler.dumps(format="xml"), "xml"),
        (lambda: profiler.dumps(sort_by="name"), "sort_by"),
        (lambda: profiler.Domain(3), "string"),
        (lambda: profiler.Event("load").stop(), "'load' was stopped"),
        (lambda: profiler.Domain("d").new_marker("m").mark("galaxy"), "galaxy"),
        (lambda: profiler.Domain("d").new_counter("c", float("nan")), "finite"),
    ],
)
def test_misuse_names_its_cause(call, cause):
    with pytest.raises((ValueError, TypeError, mx.MXNetError), match=cause):
        call()


def test_the_old_names_work_and_warn():
    with pytest.deprecated_call():
        profiler.profiler_set_config("symbolic", "old.json")
        profiler.profiler_set_state("run")
        work()
        profiler.dump_profile()
    assert names(saved("old.json")) == ["cos"]


def test_autostart_writes_a_trace_at_exit_that_a_forked_child_leaves_alone(tmp_path):
    program = """
        nd.sin(nd.array([1]))
        if not os.fork():
            nd.cos(nd.array([1]))
            sys.exit()
        os.wait()
        print(os.path.exists("profile.json"))
    """
    assert output_of(program, tmp_path, MXNET_PROFILER_AUTOSTART="1") == ["False"]
    assert names(saved(cat="operator")) == ["sin"]


# Annotations


def annotate():
    domain = profiler.Domain("train")
    task, frame = domain.new_task('the "epoch"'), domain.new_frame("batch")
    task.start()
    frame.start()
    task.stop()
    frame.stop()
    with profiler.Event("load"):
        counter = domain.new_counter("rows", 5)
        counter += 3
        counter -= 1
    domain.new_marker("saved").mark("global")


@pytest.mark.parametrize("vtune", ["installed", "missing"])
def test_annotations_show_in_the_trace_and_the_totals(vtune, monkeypatch):
    if vtune == "installed":
        pytest.importorskip("ittapi")
    else:
        monkeypatch.setitem(sys.modules, "ittapi.native", None)
    profiler.set_state("run")
    annotate()
    profiler.dump()
    assert (_vtune._ittapi() is None) == (vtune == "missing")
    edges = sorted(saved(ph="b") + saved(ph="e"), key=lambda event: event["ts"])
    assert [(event["ph"], event["cat"], event["name"]) for event in edges] == [
        ("b", "train", 'the "epoch"'),
        ("b", "train,frame", "batch"),
        ("e", "train", 'the "epoch"'),
        ("e", "train,frame", "batch"),
        ("b", "event", "load"),
        ("e", "event", "load"),
    ]
    assert edges[0]["id"] == edges[2]["id"] != edges[1]["id"]
    assert [event["args"]["rows"] for event in saved(ph="C", name="rows")] == [5, 8, 7]
    assert names(saved(ph="i", s="g")) == ["saved"]
    assert totals()["Counter"]["train"]["rows"] == {"Count": 3, "Min": 5, "Max": 8, "Avg": 20 / 3}
    assert set(totals()["Time"]) == {"train", "train,frame", "train,instant_marker", "event"}


def test_annotations_reach_vtune_while_the_profiler_is_off(monkeypatch):
    calls = []
    fake = types.SimpleNamespace(
        Domain=str,
        StringHandle=str,
        Id=lambda domain: len(calls),
        task_begin_overlapped=lambda *arguments: calls.append(("begin", *arguments)),
        task_end_overlapped=lambda *arguments: calls.append(("end", *arguments)),
        Event=lambda name: types.SimpleNamespace(
            begin=lambda: calls.append(("begin", name)), end=lambda: calls.append(("end", name))
        ),
    )
    monkeypatch.setitem(sys.modules, "ittapi.native", fake)
    annotate()
    assert calls == [
        *[("begin", "train", 'the "epoch"', 0), ("begin", "train", "batch (frame)", 1)],
        *[("end", "train", 0), ("end", "train", 1), ("begin", "load")],
        *[("begin", "train", "rows = 5", 5), ("end", "train", 5), ("begin", "train", "rows = 8", 7)],
        *[("end", "train", 7), ("begin", "train", "rows = 7", 9), ("end", "train", 9), ("end", "load")],
        *[("begin", "train", "saved", 12), ("end", "train", 12)],
    ]


def test_threads_share_a_task_and_a_counter():
    domain = profiler.Domain("read")
    task, counter = domain.new_task("parse"), domain.new_counter("rows")

    def parse():
        for _ in range(50):
            with task:
                counter.increment()

    profiler.set_state("run")
    threads = [threading.Thread(target=parse) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals()["Time"]["read"]["parse"]["Count"] == totals()["Counter"]["read"]["rows"]["Max"] == 200


def test_a_name_stays_text_in_the_trace():
    name = '"}], "x": ["\\\n'
    profiler.set_state("run")
    profiler.Domain(name).new_marker(name).mark()
    profiler.dump()
    assert len(saved(name=name)) == 1
