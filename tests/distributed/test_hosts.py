"""Jobs on several hosts, whose links are slow or cut. They skip where network namespaces cannot be made."""

import contextlib
import json
import os
import signal
import time

import pytest

import mxcy as mx
from tests.distributed.hosts import Hosts, UnavailableError
from tests.distributed.jobs import finish, start_job
from tests.distributed.models import STEPS
from tests.distributed.test_jobs import alone, assert_same

TIMEOUT = 3
# What the manual promises is 1.2 times the timeout, and 6 seconds. The rest is for a busy machine.
PATIENCE = 40


@pytest.fixture
def hosts(tmp_path):
    with contextlib.ExitStack() as stack:
        try:
            yield stack.enter_context(Hosts(2, tmp_path))
        except UnavailableError as error:
            pytest.skip(f"no hosts can be made: {error}")


def train_until(step, ranks, hosts, folder, **environment):
    """Return a job, and what it says once it has saved `step` steps."""
    job = start_job(ranks, "-m", "tests.distributed.ranks", "on_hosts", folder, step, hosts=hosts, **environment)
    line = job.stdout.readline()
    assert line.startswith("{"), line + finish(job).stderr
    return job, json.loads(line)


def assert_nothing_is_left(hosts):
    deadline = time.monotonic() + PATIENCE
    while hosts.processes(0) or hosts.processes(1):
        assert time.monotonic() < deadline, "a process still runs"
        time.sleep(0.05)


def test_a_job_outlives_a_killed_rank_a_cut_link_and_a_slow_one(hosts, tmp_path):
    job, said = train_until(2, 4, hosts, tmp_path)
    assert [place[:2] for place in said["places"]] == [[f"host{at}", str(hosts.temporary(at))] for at in (0, 1)] * 2
    victim = said["places"][3][2]
    assert victim in hosts.processes(1)
    os.kill(victim, signal.SIGKILL)
    done = finish(job, PATIENCE)
    assert done.returncode != 0 and "BAD TERMINATION" in done.stdout + done.stderr
    assert_nothing_is_left(hosts)

    job, said = train_until(3, 3, hosts, tmp_path, MXCY_DIST_TIMEOUT=str(TIMEOUT))
    assert said["first"] == 2
    hosts.cut(1)
    done = finish(job, PATIENCE)
    assert done.returncode != 0 and f"has heard nothing from the ranks [1] for {TIMEOUT} seconds" in done.stderr
    assert_nothing_is_left(hosts)

    hosts.mend(1)
    hosts.slow_down(1, "400kbit")
    sent = hosts.bytes_from(1)
    job, said = train_until(STEPS, 4, hosts, tmp_path, MXCY_DIST_TIMEOUT=str(TIMEOUT))
    done = finish(job)
    assert (done.returncode, said["first"]) == (0, 3), done.stderr
    assert hosts.bytes_from(1) - sent > 20_000, "the ranks have used the link"
    weights = {name: array.asnumpy() for name, array in mx.kv.read_sharded(tmp_path / "checkpoint").items()}
    assert_same(weights, alone("adagrad"))
