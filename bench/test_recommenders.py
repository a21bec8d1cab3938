"""The recommenders beside Surprise, implicit and LightFM, and on generated data of two sizes."""

import json
import os
import sys

import pytest

from bench.recommenders import PEERS
from bench.test_peers import run

SOONER = 1.5


def figures(python, *arguments):
    done = run(python, "-m", "bench.recommenders", *map(str, arguments))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture
def report(capsys):
    def show(title, values):
        with capsys.disabled():
            print(f"\n{title}: {', '.join(f'{name} {value:.4g}' for name, value in values.items())}", end=" ")

    return show


@pytest.mark.parametrize("model", PEERS)
def test_recommender_reaches_the_peers_quality_sooner(model, pytestconfig, report):
    pythons = dict(option.partition("=")[::2] for option in pytestconfig.getoption("--benchmark-python"))
    if "recsys" not in pythons or not (ratings := pytestconfig.getoption("--benchmark-ratings")):
        pytest.skip("give --benchmark-python=recsys=PYTHON and --benchmark-ratings=FILE")
    python, ratings = (os.path.abspath(os.path.expanduser(path)) for path in (pythons["recsys"], ratings))
    peer, own = (
        figures(python, "race", PEERS[model], model, ratings),
        figures(sys.executable, "race", "mxcy", model, ratings),
    )
    report(f"{model} in {PEERS[model]}", peer)
    report(f"{model} in mxcy", own)
    assert own["quality"] <= peer["quality"] if model == "mf" else own["quality"] >= peer["quality"]
    assert own["seconds"] * SOONER <= peer["seconds"]


@pytest.mark.parametrize("model", [*PEERS, "two-tower"])
def test_recommender_grows_in_line_with_the_data(model, scale, report):
    sizes = [int(millions * 1e6 * scale) for millions in (1, 10)]
    small, large = results = [figures(sys.executable, "scale", model, size) for size in sizes]
    for size, result in zip(sizes, results):
        report(f"{model} on {size:,} rows", result)
    # Tables that have left the cache cost more for each row.
    assert large["seconds_for_3_epochs"] < 25 * small["seconds_for_3_epochs"]
    assert large["peak_megabytes"] <= 10 * small["peak_megabytes"]
