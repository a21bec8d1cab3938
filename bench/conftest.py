import contextlib
import gc
import time

import pytest

import mxcy as mx
from bench import report, timing
from bench.baseline import Baseline, processor
from mxcy.ops.operator import OPERATORS

# Fixed, so that a ratio means the same on a machine with more cores.
THREADS = 2
RENEWAL_RUNS = 3
# A regression shows every time. A busy neighbour on a shared host does not, but can last for many seconds.
PAUSES_BEFORE_RETRIES = (0, 2, 4, 8, 16, 32)
FIGURES, PEERS = pytest.StashKey[dict](), pytest.StashKey[dict]()


@pytest.fixture(scope="session")
def scale(pytestconfig):
    return pytestconfig.getoption("--benchmark-scale")


@pytest.fixture(scope="session")
def baseline(pytestconfig, scale):
    baseline = Baseline(pytestconfig.getoption("--benchmark-baseline"), scale)
    slow, renew = pytestconfig.getoption("--benchmark-slow"), pytestconfig.getoption("--benchmark-renew")
    if slow and (renew or slow not in OPERATORS):
        pytest.exit("--benchmark-slow takes an operator's name, such as dot, and cannot renew the baseline.", 4)
    if renew and baseline.file.exists() and not baseline.usable:
        pytest.exit(f"{baseline.file} has another scale. Remove it, or name a file with --benchmark-baseline=.", 4)
    figures = pytestconfig.stash.setdefault(FIGURES, {})
    with timing.slowed(OPERATORS[slow]) if slow else contextlib.nullcontext():
        yield baseline
    if renew:
        baseline.renew({name: figure for name, (figure, _) in figures.items()})


@pytest.fixture(scope="session")
def peer_results(pytestconfig, scale):
    results = pytestconfig.stash.setdefault(PEERS, {})
    yield results
    if results and (folder := pytestconfig.getoption("--benchmark-report")):
        report.write(results, scale, folder)


@pytest.fixture(autouse=True)
def clean_machine():
    gc.collect()
    mx.engine.release_memory()
    with timing.threads(THREADS):
        yield
    mx.nd.waitall()


@pytest.fixture
def check(request, baseline):
    """Return `check(figure, again)`, which fails if this test's figure is worse than the baseline's, also `again()`."""
    name, renew = request.node.name.removeprefix("test_"), request.config.getoption("--benchmark-renew")

    def check(figure, again=None):
        if renew and again:
            figure = sorted([figure, *(again() for _ in range(RENEWAL_RUNS - 1))])[RENEWAL_RUNS // 2]
        elif again and name in baseline.figures:
            for pause in PAUSES_BEFORE_RETRIES:
                if baseline.complaint(name, figure):
                    time.sleep(pause)
                    figure = again()
        request.config.stash[FIGURES][name] = figure, baseline
        if not renew and (complaint := baseline.complaint(name, figure)):
            pytest.fail(complaint, pytrace=False)
        return figure

    return check


@pytest.fixture
def check_time(request, benchmark, check, scale):
    """Return `check_time(step, reference)`, which checks the time of `step(number)` over that of the reference."""
    benchmark.group = request.node.originalname.removeprefix("test_")

    def check_time(step, reference=timing.numpy_reference):
        run = timing.finishing(step)
        figure = timing.time_against(reference, run, scale, benchmark.pedantic)
        benchmark.extra_info.update(figure._asdict())
        return check(figure, lambda: timing.time_against(reference, run, scale))

    return check_time


def pytest_terminal_summary(terminalreporter, config):
    if figures := config.stash.get(FIGURES, None):
        terminalreporter.section("times as multiples of their references, and memory in MB")
        for name, (figure, baseline) in figures.items():
            recorded = baseline.figures.get(name)
            change = f"{figure.value / recorded.value - 1:+7.0%} from the baseline" if recorded else ""
            terminalreporter.line(f"{name:<48}{figure.value:10.4g}{change}")
        if baseline.usable and baseline.processor != processor():
            terminalreporter.line(f"The baseline is from {baseline.processor}, so only large regressions fail here.")
    if results := config.stash.get(PEERS, None):
        terminalreporter.section("other libraries")
        terminalreporter.write(report.table(results, config.getoption("--benchmark-scale")))
