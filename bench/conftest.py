import gc

import pytest

import mxcy as mx
from bench import report, timing
from bench.baseline import MOST_MEMORY, MOST_TIME, Baseline, add_figures, slowdown

# Fixed, so that a ratio means the same on a machine with more cores.
THREADS = 2
FIGURES, PEERS = pytest.StashKey[dict](), pytest.StashKey[dict]()


@pytest.fixture(scope="session")
def scale(pytestconfig):
    return pytestconfig.getoption("--benchmark-scale")


@pytest.fixture(scope="session")
def baseline(request, pytestconfig, scale):
    """The baseline, with figures for all selected tests that can run on it. It is None while figures are recorded."""
    figures = pytestconfig.stash.setdefault(FIGURES, {})
    if file := pytestconfig.getoption("--benchmark-record"):
        yield None
        add_figures(file, {test: figure for test, (figure, _) in figures.items()})
        return
    baseline = Baseline(pytestconfig.getoption("--benchmark-against"), scale)
    tests = [item.nodeid for item in request.session.items if "check" in item.fixturenames]
    missing = [test for test in tests if test not in baseline.figures]
    with pytestconfig.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        print(f"\nThe baseline is {baseline.commit}, in {baseline.folder}. {len(missing)} tests have yet to run on it.")
        baseline.build()
        if missing:
            baseline.measure(missing)
    yield baseline


@pytest.fixture(scope="session")
def peer_results(pytestconfig, scale):
    results = pytestconfig.stash.setdefault(PEERS, {})
    yield results
    if results and (folder := pytestconfig.getoption("--benchmark-report")):
        report.write(results, scale, folder)


@pytest.fixture(autouse=True)
def clean_machine(request):
    # A full collection takes longer than the figure of one operator.
    gc.collect(0 if request.node.originalname == "test_operator" else 2)
    mx.engine.release_memory()
    with timing.threads(THREADS):
        yield
    mx.nd.waitall()


@pytest.fixture
def check(request, baseline):
    """Return `check(figure, again)`, which fails if this test's figure is worse than the baseline's. See `slowdown`."""
    test = request.node.nodeid

    def check(figure, again=None):
        ratio = None
        if again and not baseline:
            figure = sorted([figure, again(), again()])[1]
        if recorded := baseline and baseline.figures.get(test):
            ratio = figure.value / recorded.value if figure.value != recorded.value else 1
            ratio = slowdown(figure, recorded, again, lambda: baseline.measured(test)) if again else ratio
        request.config.stash[FIGURES][test] = figure, ratio
        if ratio and ratio > (MOST_MEMORY if figure.noise is None else MOST_TIME):
            pytest.fail(f"It has regressed, to {ratio:.2f} times the figure of {baseline.commit}.", pytrace=False)
        if baseline and not recorded:
            message = f"It does not run on {baseline.commit}: see output.txt in {baseline.folder}. Move the baseline."
            pytest.fail(message, pytrace=False)
        return figure

    return check


@pytest.fixture
def check_time(request, benchmark, check, scale):
    """Return `check_time(step, reference)`, which checks the time of `step(number)` over that of the reference."""
    benchmark.group = request.node.originalname.removeprefix("test_")

    def check_time(step, reference=timing.numpy_reference, seconds=timing.SECONDS_PER_FIGURE):
        run = timing.stretched(timing.finishing(step), request.config.getoption("--benchmark-slow"))
        figure = timing.time_against(reference, run, seconds * min(scale, 1), benchmark.pedantic)
        benchmark.extra_info.update(figure._asdict())
        return check(figure, lambda: timing.time_against(reference, run, seconds * min(scale, 1)))

    return check_time


def pytest_terminal_summary(terminalreporter, config):
    if figures := config.stash.get(FIGURES, None):
        terminalreporter.section("times as multiples of their references, and memory in MB")
        for test, (figure, ratio) in figures.items():
            change = f"{ratio - 1:+7.0%} from the baseline" if ratio else ""
            terminalreporter.line(f"{test.partition('::test_')[2]:<72}{figure.value:10.4g}{change}")
    if results := config.stash.get(PEERS, None):
        terminalreporter.section("other libraries")
        terminalreporter.write(report.table(results, config.getoption("--benchmark-scale")))
