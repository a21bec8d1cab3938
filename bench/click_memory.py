"""Peak memory for a click log and for one ten times as long: `python -m bench.click_memory [ROWS] [MODEL]`.

Each is read, trained on for an epoch and evaluated, in a process of its own. The rows are generated in Criteo's form.
One column has a new id in every row, so a vocabulary or a metric that grew with the file would show.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.measure import peak_resident_bytes

ALLOWED_GROWTH = 1.15
BLOCK_ROWS = 10_000


def write_log(path, rows):
    rng = np.random.default_rng(0)
    with open(path, "w") as file:
        for start in range(0, rows, BLOCK_ROWS):
            count = min(BLOCK_ROWS, rows - start)
            counts, categories = rng.zipf(1.7, (count, 13)) % 10**6, rng.zipf(1.2, (count, 25)) % 10**5
            labels = rng.random(count) < 0.1 + 0.2 * (categories[:, 0] % 2) + 0.2 * (counts[:, 0] > 2)
            cells = np.column_stack([labels, counts, categories, start + np.arange(count)])
            np.savetxt(file, cells, ["%d"] * 14 + ["x%07x"] * 26, "\t")


def measure(path, name):
    from mxcy import recommend

    times = [time.perf_counter()]
    clicks = recommend.read_clicks(path)
    times.append(time.perf_counter())
    model = recommend.models()[name](epochs=1).fit(clicks)
    times.append(time.perf_counter())
    model.evaluate(clicks)
    times.append(time.perf_counter())
    print(json.dumps([peak_resident_bytes(), *np.diff(times)]))


def main(rows="500000", name="deepfm"):
    peaks = []
    print("| rows | file, MB | peak memory, MB | read, s | fit, s | evaluate, s |\n" + "| --- " * 6 + "|")
    for count in (int(rows), 10 * int(rows)):
        with tempfile.TemporaryDirectory() as folder:
            write_log(path := Path(folder, "clicks.tsv"), count)
            program = "import sys; from bench.click_memory import measure; measure(*sys.argv[1:])"
            peak, *seconds = json.loads(subprocess.check_output([sys.executable, "-c", program, path, name]))
            sizes = f"{count:,} | {path.stat().st_size / 1e6:.0f} | {peak / 1e6:.0f}"
            print(f"| {sizes} | {' | '.join(f'{each:.1f}' for each in seconds)} |", flush=True)
            peaks.append(peak)
    if peaks[1] > ALLOWED_GROWTH * peaks[0]:
        sys.exit(
            f"Memory grew {peaks[1] / peaks[0]:.2f}-fold. It is flat only once the buffers and max_features are full."
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
