"""The comparison with other libraries as a Markdown table and a chart. `results[workload][library]` is a `Result`."""

import re

from bench.baseline import processor
from bench.measure import LIBRARIES
from mxcy._core.threads import default_thread_count

BEGIN, END = "<!-- pytest --benchmark --benchmark-report writes from here -->", "<!-- to here -->"


def _fastest_peer(row):
    return min(row.keys() - {"mxcy"}, key=lambda name: row[name].seconds)


def _speed_up(row):
    return row[_fastest_peer(row)].seconds / row["mxcy"].seconds


def _megabytes(result):
    return "?" if result.peak_bytes is None else f"{result.peak_bytes / 1e6:,.0f}"


def table(results, scale):
    versions = {name: row[name].version for name in LIBRARIES for row in results.values() if name in row}
    lines = [
        ["workload", *(LIBRARIES[name].title for name in versions), "speed-up", "peak MB: mxcy, fastest peer"],
        ["---", *["---:"] * (len(versions) + 2)],
    ]
    for workload, row in results.items():
        times = [f"{float(f'{row[name].seconds * 1e3:.3g}'):g}" if name in row else "" for name in versions]
        memory = f"{_megabytes(row['mxcy'])}, {_megabytes(row[_fastest_peer(row)])}"
        lines.append([f"`{workload}`", *times, f"{_speed_up(row):.1f}x", memory])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines) + (
        f"\nMedian milliseconds for a step{'' if scale == 1 else f' at {scale:g} of the full size'}. The speed-up is "
        "over the fastest peer, and the peak is the whole process's resident memory.\n"
        f"Measured on {default_thread_count()} cores of {processor()}, with "
        f"{', '.join(f'{LIBRARIES[name].title} {version}' for name, version in versions.items())}.\n"
    )


def draw(results, file):
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 1 + 0.32 * len(results)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(list(results), list(map(_speed_up, results.values())), color="#2a6f97")
    labels = [f"{_speed_up(row):.1f}x {LIBRARIES[_fastest_peer(row)].title}" for row in results.values()]
    axes.bar_label(bars, labels, padding=4, bbox={"facecolor": "white", "edgecolor": "none", "pad": 1})
    axes.axvline(1, color="gray", linewidth=1, zorder=0)
    axes.margins(x=0.25, y=0.02)
    axes.invert_yaxis()
    axes.set_xlabel("mxcy's speed over the fastest peer's")
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mxcy"}):
        figure.savefig(file, metadata={"Date": None})


def write(results, scale, folder):
    """Put the table and the chart into `performance.md`, in the place of the last ones or else at its end."""
    page = folder / "performance.md"
    folder.mkdir(parents=True, exist_ok=True)
    draw(results, folder / "performance.svg")
    section = f"{BEGIN}\n{table(results, scale)}\n![Speed-up for each workload](performance.svg)\n{END}"
    text = page.read_text("utf-8") if page.exists() else "# Performance\n"
    text, replaced = re.subn(f"{re.escape(BEGIN)}.*{re.escape(END)}", lambda _: section, text, flags=re.DOTALL)
    page.write_text(text if replaced else f"{text}\n{section}\n", "utf-8")
