"""Serving `als`: `python -m bench.serving [server] [threads] [index]`.

The log is synthetic: users take items of a few topics, and within a topic the popular ones more often.
"""

import argparse
import asyncio
import contextlib
import copy
import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from mxcy import recommend

DIM, ITEMS_IN_A_TOPIC, CONNECTIONS = 64, 500, 8


def model_of(items):
    rng, topics, users = np.random.default_rng(0), max(items // ITEMS_IN_A_TOPIC, 1), items // 4
    # Each item has a row, and each user a main topic and a second one near it.
    places = (ITEMS_IN_A_TOPIC * rng.random(7 * items) ** 2).astype(int)
    taken = np.r_[np.arange(items), places * topics + rng.integers(topics, size=len(places))]
    homes = (taken + (rng.random(len(taken)) < 0.2) * rng.integers(1, 4, len(taken))) % topics
    rows = recommend.Interactions(homes + topics * rng.integers(users // topics, size=len(taken)), taken)
    return recommend.ALS(dim=DIM, epochs=3).fit(rows)


async def latencies(port, users, seconds):
    """A lean client, since it shares the cores with the server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    found, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        body = json.dumps({"user": users[len(found) % len(users)], "k": 10})
        writer.write(
            f"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        found.append(time.perf_counter() - start)
        assert len(json.loads(answer)["items"]) == 10
    writer.close()
    return found


def cpu_seconds(port):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/metrics")
        found = re.search(rb"^process_cpu_seconds_total (.*)", connection.getresponse().read(), re.MULTILINE)
    return float(found[1]) if found else np.nan


def server(items, seconds):
    model = model_of(items or 40_000)

    async def load(port, connections):
        own = (latencies(port, model.users[at::connections], seconds) for at in range(connections))
        return np.concatenate(await asyncio.gather(*own))

    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        command, environment = [sys.executable, "-m", "mxcy", "serve", folder, "--port", "0"], {"MXCY_TOKEN": ""}
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
            try:
                port = int(process.stderr.readline().rpartition(":")[2])
                for connections in 1, CONNECTIONS:
                    before, times = cpu_seconds(port), asyncio.run(load(port, connections))
                    each = 1e6 * (cpu_seconds(port) - before) / len(times)
                    median, slow = 1000 * np.percentile(times, [50, 99])
                    rate = f"{len(times) / seconds:,.0f} requests/s, {each:.0f} µs of CPU each"
                    print(f"connections {connections}: {rate}, median {median:.2f} ms, 99th percentile {slow:.2f} ms")
            finally:
                process.terminate()


def threads(items, seconds):
    model = model_of(items or 40_000)
    for call, ids in (model.recommend, model.users[:1000]), (model.similar, model.items[:1000]):

        def count(_, call=call, ids=ids):
            done, end = 0, time.perf_counter() + seconds
            while time.perf_counter() < end:
                call(ids[done % len(ids)])
                done += 1
            return done

        call(ids[0])
        with ThreadPoolExecutor(2) as pool:
            one, two = (sum(pool.map(count, range(number))) / seconds for number in (1, 2))
        print(f"{call.__name__}: {one:,.0f} requests/s on one thread, {two:,.0f} on two: {two / one:.2f}x")


def index(items, seconds):
    exact, start = model_of(items or 1_000_000), time.perf_counter()
    indexed = copy.copy(exact).build_index(0.95)
    print(f"{len(exact.items):,} items; indexing took {time.perf_counter() - start:.0f} s")
    for name, ids in ("recommend", exact.users), ("similar", exact.items):
        asked, medians, lists = ids.texts(np.random.default_rng(1).integers(len(ids), size=500)), [], []
        for model in exact, indexed:
            ends, found = [time.perf_counter()], []
            for each in asked:
                found.append(getattr(model, name)(each))
                ends.append(time.perf_counter())
            medians.append(1e6 * np.median(np.diff(ends)))
            lists.append(found)
        recall = np.mean([len(dict(a).keys() & dict(b)) / len(a) for a, b in zip(*lists)])
        scan, quick = medians
        print(f"{name}: scan {scan:,.0f} µs, index {quick:,.0f} µs: {scan / quick:.1f}x at a recall of {recall:.3f}")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (server, threads, index)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"some of {', '.join(jobs)} (default: all)")
    parser.add_argument("--items", type=int, help="the size of the catalogue (default: 40,000, or a million for index)")
    parser.add_argument("--seconds", type=float, default=3, help="the length of each run of requests")
    options = parser.parse_args()
    for name in options.jobs or jobs:
        jobs[name](options.items, options.seconds)
