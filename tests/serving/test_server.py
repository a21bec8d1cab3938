import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from mxcy import recommend
from mxcy.cli import main
from mxcy.recommend.serving.http.watch import Watch
from tests.processes import PATIENCE, ROOT
from tests.serving.shop import trained


@contextlib.contextmanager
def serving(folder, *options, token=""):
    """Run the command on a free port of loopback. It must end well on Ctrl-C, and never log a traceback."""
    command = [sys.executable, "-m", "mxcy", "serve", folder, "--port", "0", *options]
    environment = os.environ | {"MXCY_TOKEN": token}
    with subprocess.Popen(command, cwd=ROOT, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = server.stderr.readline().split()[-1]
            assert address.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=address, trust_env=False, timeout=PATIENCE) as client:
                yield client
            server.send_signal(signal.SIGINT)
            messages = server.communicate(timeout=PATIENCE)[1]
        finally:
            server.kill()
    assert server.returncode == 130 and "Traceback" not in messages and "never saw" not in messages, messages


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    trained("als").save(folder := tmp_path_factory.mktemp("model"))
    with serving(folder, "--max-k", "50", "--max-body", "20000") as client:
        yield client


def ranking(response):
    assert response.status_code == 200, response.text
    return [(each["item"], each["score"]) for each in response.json()["items"]]


def metric(client, name, **labels):
    samples = (
        each for family in text_string_to_metric_families(client.get("/metrics").text) for each in family.samples
    )
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    "rules",
    [
        {},
        {"k": 3, "items": [1, "2", 3, 4, "new"], "exclude": [3]},
        {"k": 50, "where": {"instock": True, "brand": ["b1", "b2"]}, "cap": {"tag": 2}},
        {"items": list(range(3000))},
    ],
)
def test_answers_are_those_of_the_model(client, rules):
    model = trained("als")
    assert ranking(client.post("/recommend", json={"user": 3, **rules})) == model.recommend(3, **rules)
    assert ranking(client.post("/similar", json={"item": "5", **rules})) == model.similar(5, **rules)
    for history in [5, "10", "new"], {"5": 2, "6": 0.5}:
        found = ranking(client.post("/recommend", json={"history": history, "user": None, **rules}))
        assert found == model.recommend_for(history, **rules)


def test_predict_gives_null_for_what_has_no_score(client):
    rows = [{"user": 3, "item": 5}, {"item": "6", "user": "nobody"}]
    assert client.post("/predict", json={"rows": rows}).json() == {"scores": [trained("als").predict(rows)[0], None]}
    assert client.post("/predict", json={"rows": []}).json() == {"scores": []}


@pytest.mark.parametrize("asked", [{"user": "nobody"}, {"history": ["new"]}, {"history": []}])
def test_the_fallback_is_marked_and_counted(client, asked):
    before, rules = metric(client, "mxcy_fallbacks_total"), {"exclude": [5], "k": 3}
    response = client.post("/recommend", json=asked | rules | {"fallback": True})
    assert response.json()["fallback"] and ranking(response) == trained("als").recommend_popular(**rules)
    assert "fallback" not in client.post("/recommend", json={"user": 3, "fallback": True}).json()
    assert metric(client, "mxcy_fallbacks_total") == before + 1


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/recommend", b'{"user": 3', 400, "not valid JSON"),
        ("/recommend", b"", 400, "not valid JSON"),
        ("/recommend", b'{"user": "\xff"}', 400, "not valid JSON"),
        ("/recommend", b"[" * 15000, 400, "not valid JSON"),
        ("/recommend", [3], 400, "JSON object"),
        ("/recommend", {}, 400, "user or history"),
        ("/recommend", {"user": 3, "history": [5]}, 400, "user or history"),
        ("/recommend", {"user": "nobody"}, 404, "user 'nobody'"),
        ("/recommend", {"user": "\ud800"}, 404, "user"),
        ("/recommend", {"user": 10**30}, 404, "user"),
        ("/recommend", {"user": ""}, 400, "empty"),
        ("/recommend", {"user": [3]}, 400, "user must be"),
        ("/recommend", {"history": ["new"]}, 404, "no item"),
        ("/recommend", {"history": "510"}, 400, "history must be"),
        ("/recommend", {"history": [[5]]}, 400, "Each value of history"),
        ("/recommend", {"history": {"5": "much"}}, 400, "Each value of history"),
        ("/recommend", {"history": {"5": float("nan")}}, 400, "finite"),
        ("/recommend", {"history": {"5": 1e300}}, 400, "finite"),
        ("/recommend", {"history": {"5": 10**400}}, 400, "too large"),
        ("/recommend", {"user": 3, "k": 51}, 400, "limit of 50"),
        ("/recommend", {"user": 3, "k": 0}, 400, "at least 1"),
        ("/recommend", {"user": 3, "k": True}, 400, "k must be"),
        ("/recommend", {"user": 3, "exlude": [5]}, 400, "no field 'exlude'"),
        ("/recommend", {"user": 3, "exclude": [None]}, 400, "Each value of exclude"),
        ("/recommend", {"user": 3, "where": {"colour": "red"}}, 400, "colour"),
        ("/recommend", {"user": 3, "context": {"hour": 3}}, 400, "no context"),
        ("/recommend", {"user": 3, "items": list(range(9000))}, 413, "limit of 20,000 bytes"),
        ("/similar", {}, 400, "item is missing"),
        ("/similar", {"item": "new"}, 404, "item 'new'"),
        ("/predict", {"rows": ["ratings.csv"]}, 400, "Each value of rows"),
        ("/predict", {"rows": "ratings.csv"}, 400, "rows must be"),
        ("/predict", {"rows": [{"user": 3}]}, 400, "item"),
        ("/predict", {"rows": [{}]}, 400, ""),
        ("/health", {}, 405, "openapi.json"),
        ("/other", {}, 404, "openapi.json"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_request_is_told_its_cause(client, path, body, status, cause):
    response = client.post(path, content=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == status and cause in response.json()["error"], response.text


def test_a_body_in_chunks_has_the_same_limit(client):
    assert client.post("/recommend", content=iter([b" " * 9000] * 3)).status_code == 413


def test_the_server_describes_and_counts_itself(client):
    assert client.get("/health").json() == {"status": "ok"}
    paths = client.get("/openapi.json").json()["paths"]
    fields = paths["/recommend"]["post"]["requestBody"]["content"]["application/json"]["schema"]["properties"]
    assert paths.keys() == {"/recommend", "/similar", "/predict", "/health", "/metrics"}
    assert fields.keys() > {"user", "history", "items", "exclude"} and fields["k"]["maximum"] == 50
    before = metric(client, "mxcy_request_seconds_count", path="/similar", status="404")
    client.post("/similar", json={"item": "new"})
    assert metric(client, "mxcy_request_seconds_count", path="/similar", status="404") == before + 1


def test_without_a_token_only_names_of_loopback_are_answered(client):
    names = {"localhost:80": 200, "[::1]:80": 200, "shop.test": 403, "localhost.shop.test": 403}
    assert {name: client.get("/metrics", headers={"host": name}).status_code for name in names} == names


def test_a_token_guards_all_but_health_and_a_click_model_predicts(tmp_path):
    rows = [
        {"site": site, "views": views, "click": int(site == "news")} for site in ("news", "shop") for views in (1, 9)
    ]
    (model := recommend.Linear(epochs=3).fit(rows)).save(tmp_path)
    with serving(tmp_path, token="s3cret") as client:
        for headers in {}, {"authorization": "Bearer s3cre"}, {"authorization": "Basic s3cret"}:
            assert client.post("/predict", json={"rows": rows}, headers=headers).status_code == 401
            assert [client.get(path, headers=headers).status_code for path in ("/metrics", "/health")] == [401, 200]
        client.headers["authorization"] = "Bearer s3cret"
        assert client.post("/predict", json={"rows": rows}).json() == {"scores": model.predict(rows).tolist()}
        assert "has no users" in client.post("/recommend", json={"user": 3}).json()["error"]


def test_another_address_is_refused_without_a_token(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("MXCY_TOKEN", raising=False)
    monkeypatch.setattr("mxcy.recommend.serving.http.server.listen", lambda *place: pytest.fail("It would listen."))
    trained("als").save(tmp_path)
    for host in "0.0.0.0", "::", "", "shop.test":
        assert main(["serve", str(tmp_path), "--host", host]) == 1 and "MXCY_TOKEN" in capsys.readouterr().err


def test_a_new_model_is_taken_up_and_a_damaged_one_is_not_while_requests_go_on(tmp_path):
    old, new = trained("als"), trained("item-knn")
    old.save(tmp_path)
    with serving(tmp_path, "--fallback") as client, ThreadPoolExecutor(2) as pool:
        answers, is_done = [[], []], False

        def ask(own):
            while not is_done:
                own.append(ranking(client.post("/recommend", json={"user": 3})))

        asking = [pool.submit(ask, own) for own in answers]
        try:
            wait_for(lambda: all(answers))
            new.save(tmp_path)
            wait_for(lambda: metric(client, "mxcy_model_loads") == 2)
            (tmp_path / "model.json").write_text((tmp_path / "model.json").read_text()[:-50])
            wait_for(lambda: metric(client, "mxcy_model_load_failures"))
        finally:
            is_done = True
        for each, own in zip(asking, answers):
            each.result()
            switch = own.index(new.recommend(3))
            assert own == [old.recommend(3)] * switch + [new.recommend(3)] * (len(own) - switch)
        assert ranking(client.post("/recommend", json={"user": 3})) == new.recommend(3)
        assert client.post("/recommend", json={"user": "nobody"}).json()["fallback"]
        assert client.post("/recommend", json={"user": "nobody", "fallback": False}).status_code == 404


def test_a_model_whose_manifest_is_copied_first_is_taken_up_once_it_is_whole(tmp_path):
    trained("als").save(served := tmp_path / "served")
    trained("item-knn").save(tmp_path / "new")
    watch = Watch(served, recommend.load)
    shutil.rmtree(served)
    watch.look()
    served.mkdir()
    for path in sorted((tmp_path / "new").iterdir(), reverse=True):
        assert watch.model.name == "als"
        shutil.copy(path, served)
        watch.look()
        watch.look()
    assert (watch.model.name, watch.loads, watch.failures) == ("item-knn", 2, 2)
