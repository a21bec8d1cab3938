import contextlib
import functools
import gc
from multiprocessing.connection import Connection
from types import SimpleNamespace

import pytest

import mxcy as mx
from bench import report, timing
from bench.baseline import MOST_MEMORY, MOST_TIME, ROOT, Baseline, add_figures, growth, measuring, slowdown

# Fixed, so that a ratio means the same on a machine with more cores.
THREADS = 2
FIGURES, PEERS = pytest.StashKey[dict](), pytest.StashKey[dict]()


@pytest.fixture(scope="session")
def scale(pytestconfig):
    return pytestconfig.getoption("--benchmark-scale")


@pytest.fixture(scope="session")
def baseline(request, pytestconfig, scale):
    """The baseline, and what runs a test in it or in this tree. It is None where figures are only taken."""
    figures = pytestconfig.stash.setdefault(FIGURES, {})
    file = pytestconfig.getoption("--benchmark-record")
    if file or pytestconfig.getoption("--benchmark-serve"):
        yield None
        if file:
            add_figures(file, {test: figure for test, (figure, _) in figures.items()})
        return
    baseline = Baseline(pytestconfig.getoption("--benchmark-against"))
    with pytestconfig.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        print(f"\nThe baseline is {baseline.commit}, in {baseline.folder}.")
        baseline.build()
    tests = [item.nodeid for item in request.session.items if "check" in item.fixturenames]
    options, slow = [f"--benchmark-scale={scale}"], f"--benchmark-slow={pytestconfig.getoption('--benchmark-slow')}"
    # Both sides run a whole test for each turn, since where its arrays lie in memory can move a figure by a fifth.
    with (
        measuring(ROOT, tests, [*options, slow], baseline.folder / "own_output.txt") as ours,
        measuring(baseline.folder, tests, options, baseline.folder / "output.txt") as theirs,
    ):
        yield SimpleNamespace(commit=baseline.commit, ours=ours, theirs=theirs)


def pytest_runtestloop(session):
    """In a process of `measuring`, answer each test's id with its figure, or with None."""
    if not (descriptor := session.config.getoption("--benchmark-serve")):
        return None
    items, figures = {item.nodeid: item for item in session.items}, session.config.stash.setdefault(FIGURES, {})
    with Connection(descriptor) as connection, contextlib.suppress(EOFError):
        while True:
            if item := items.get(test := connection.recv()):
                # With the session as what comes next, the fixtures of that scope stay.
                item.ihook.pytest_runtest_protocol(item=item, nextitem=session)
            connection.send(figures.pop(test, [None])[0])
    return True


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
    test, figures = request.node.nodeid, request.config.stash[FIGURES]

    def check(figure, again=None):
        if again and request.config.getoption("--benchmark-record"):
            figure = sorted([figure, again(), again()])[1]
        figures[test] = figure, None
        if not baseline:
            return figure
        ours, theirs = (functools.partial(each, test) for each in (baseline.ours, baseline.theirs))
        ratio = slowdown(figure, ours, theirs) if again else growth(figure, theirs())
        figures[test] = figure, ratio
        if ratio > (MOST_MEMORY if figure.noise is None else MOST_TIME):
            pytest.fail(f"It has regressed, to {ratio:.2f} times the figure of {baseline.commit}.", pytrace=False)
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
