"""What `tools.gpu_check` runs inside pytest: it takes a share of the tests, and notes each outcome at once."""

import faulthandler
import json
import os
from pathlib import Path
from typing import Any

import pytest

from tools.gpu_check import outcomes_in


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--check", type=json.loads, help="[file of results, share, shares, seconds for a test]")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Share(*config.getoption("check")))


def is_gpu_sound() -> bool:
    """After an illegal address, every later call of CUDA in the process fails too."""
    import mxcy as mx

    try:
        return (mx.nd.ones(1, mx.gpu()) + 1).asscalar() == 2
    except Exception:
        return False


class Share:
    def __init__(self, results: str, share: int, shares: int, seconds: float) -> None:
        self._results, self._share, self._shares, self._seconds = Path(results), share, shares, seconds
        self._outcome = "passed", ""
        # Before pytest captures it.
        self._log = os.dup(2)

    def _note(self, test: str, outcome: str, reason: str = "") -> None:
        with open(self._results, "a") as file:
            file.write(json.dumps([test, outcome, reason]) + "\n")

    @staticmethod
    def _outcome_of(report: Any) -> tuple[str, str]:
        reason = report.longrepr[2] if report.skipped and isinstance(report.longrepr, tuple) else str(report.longrepr)
        errors = [line[1:].strip() for line in reason.splitlines() if line.startswith("E ")]
        return report.outcome, next(iter(errors), reason.strip())[:300]

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._note(report.nodeid, *self._outcome_of(report))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self._results.touch()
        known = outcomes_in(self._results)
        own = items[self._share :: self._shares]
        items[:] = [item for item in own if known.get(item.nodeid, ["not reached"])[0] == "not reached"]
        for item in items:
            self._note(item.nodeid, "not reached")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._note(nodeid, "died", f"it crashed, or ran for over {self._seconds:g} s or past the end of the stage")
        self._outcome = "passed", ""
        faulthandler.dump_traceback_later(self._seconds, file=self._log, exit=True)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if not report.passed and self._outcome[0] != "failed":
            self._outcome = self._outcome_of(report)
        if report.failed:
            # Now, since the process may not live to print its summary.
            os.write(self._log, f"\n{report.nodeid}\n{report.longreprtext}\n".encode())

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._note(nodeid, *self._outcome)
        faulthandler.dump_traceback_later(self._seconds, file=self._log, exit=True)
        if self._outcome[0] == "failed" and not is_gpu_sound():
            pytest.exit("The CUDA context is broken.")
