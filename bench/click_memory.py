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
# The shorter log must reach this limit, which the default is far above.
MAX_FEATURES = 1 << 18
BLOCK_ROWS, POOL = 10_000, 1 << 20


def spelled(pattern, numbers):
    """Return the numbers as words of one length, filled up with zero bytes."""
    distinct, places = np.unique(numbers, return_inverse=True)
    return np.array([pattern % each for each in distinct.tolist()])[places]


def write_log(path, rows):
    rng = np.random.default_rng(0)
    # Drawing and spelling each cell would take longer than all that is measured, so cells are picked from pools.
    counts, categories = rng.zipf(1.7, POOL) % 10**6, rng.zipf(1.2, POOL) % 10**5
    count_words, category_words = spelled(b"\t%d", counts), spelled(b"\tx%07x", categories)
    with open(path, "wb") as file:
        for start in range(0, rows, BLOCK_ROWS):
            size = min(BLOCK_ROWS, rows - start)
            left, right = rng.integers(POOL, size=(size, 13)), rng.integers(POOL, size=(size, 25))
            labels = rng.random(size) < 0.1 + 0.2 * (categories[right[:, 0]] % 2) + 0.2 * (counts[left[:, 0]] > 2)
            ids = spelled(b"\tx%07x\n", start + np.arange(size))
            columns = np.where(labels, b"1", b"0"), count_words[left], category_words[right], ids
            letters = np.hstack([each.view(np.uint8).reshape(size, -1) for each in columns])
            file.write(letters.tobytes().translate(None, b"\0"))


def measure(path, name):
    from mxcy import recommend

    times = [time.perf_counter()]
    clicks = recommend.read_clicks(path)
    times.append(time.perf_counter())
    model = recommend.models()[name](epochs=1, max_features=MAX_FEATURES).fit(clicks)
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
