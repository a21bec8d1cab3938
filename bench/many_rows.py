"""Time and memory from a Parquet file to a model: `python -m bench.many_rows FOLDER [--rows N ...] [--models ...]`.

The rows are generated, with long-tailed items and 50 rows for each user. Each fit runs in a process of its own.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import duckdb

from bench.measure import peak_resident_bytes
from mxcy import recommend

OPTIONS = {
    "als": {"dim": 32, "epochs": 1},
    "item-knn": {"neighbors": 100, "shrink": 10.0, "weighting": "cosine"},
    "two-tower": {"dim": 32, "epochs": 1},
}
ITEMS, ROWS_OF_A_USER = 100_000, 50


def generate(path: Path, rows: int) -> None:
    user, item = f"hash(range) % {rows // ROWS_OF_A_USER}", f"pow({ITEMS}, hash(-range) / 2 ** 64)"
    duckdb.sql(f'SELECT ({user})::INT AS "user", ({item})::INT AS item FROM range({rows})').write_parquet(str(path))


def fit(path: str, name: str) -> None:
    start = time.perf_counter()
    rows = recommend.read_interactions(path)
    reading, model = time.perf_counter() - start, recommend.models()[name](**OPTIONS[name]).fit(rows)
    seconds, peak = time.perf_counter() - start, peak_resident_bytes()
    print(
        f"{len(rows):>12,} {model.name:10} {seconds:6.1f} s, {reading:.1f} of them reading; {peak / 1e9:.2f} GB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the generated files go")
    parser.add_argument("--rows", type=int, nargs="+", default=[10**7, 10**8])
    parser.add_argument("--models", nargs="+", choices=OPTIONS, default=list(OPTIONS))
    options = parser.parse_args()
    for rows in options.rows:
        if not (path := options.folder / f"rows-{rows}.parquet").exists():
            generate(path, rows)
        for name in options.models:
            program = "import sys; from bench.many_rows import fit; fit(*sys.argv[1:])"
            subprocess.run([sys.executable, "-c", program, path, name], check=True)


if __name__ == "__main__":
    main()
