"""The recorded figures, and the rule for what counts as worse."""

import json
import platform
import re
import statistics
from pathlib import Path
from typing import NamedTuple

FORMAT = 1
# What timings differ by between runs, even when each run looks steady.
LEAST_MARGIN = 0.15
# However noisy the runs are, this much worse is a regression.
MOST_MARGIN = 0.5
# Ratios carry over to another processor only roughly.
OTHER_PROCESSOR = 1.5
RENEW = "Record one with `pytest --benchmark --benchmark-renew`."


class Figure(NamedTuple):
    """A number of which less is better. `noise` is its relative spread, and None for one that is counted."""

    value: float
    noise: float | None = None

    @classmethod
    def of_rounds(cls, seconds, reference_seconds):
        """Return the typical ratio between timings that were taken in turns, in which the machine's drift cancels."""
        ratios = [ours / theirs for ours, theirs in zip(seconds, reference_seconds, strict=True)]
        low, middle, high = statistics.quantiles(ratios, n=4)
        return cls(middle, (high - low) / middle)


def limit(recorded, measured, same_processor=True):
    """Return the largest value of `measured` that is no regression from `recorded`."""
    if recorded.noise is None:
        return recorded.value * 1.05
    margin = min(LEAST_MARGIN + max(recorded.noise, measured.noise), MOST_MARGIN)
    return recorded.value * (1 + margin) * (1 if same_processor else OTHER_PROCESSOR)


def processor():
    details = Path("/proc/cpuinfo")
    named = details.exists() and re.search(r"^model name\s*: (.*)", details.read_text(), re.MULTILINE)
    return named[1] if named else platform.machine()


class Baseline:
    """The figures in a file, if it exists and was recorded at this scale."""

    def __init__(self, file, scale):
        self.file, self.scale = file, scale
        stored = json.loads(file.read_text()) if file.exists() else {}
        self.usable = (stored.get("format"), stored.get("scale")) == (FORMAT, scale)
        self.processor = stored.get("processor")
        self.figures = {name: Figure(**figure) for name, figure in stored["figures"].items()} if self.usable else {}

    def complaint(self, name, measured):
        """Return what is wrong with a figure, or None."""
        if name not in self.figures:
            return f"{self.file.name} has no figure for {name} at the scale {self.scale:g}. {RENEW}"
        recorded = self.figures[name]
        most = limit(recorded, measured, self.processor == processor())
        if measured.value <= most:
            return None
        return (
            f"{name} has regressed: {measured.value:.4g} is {measured.value / recorded.value:.2f} times the baseline's "
            f"{recorded.value:.4g}, and noise explains up to {most:.4g}."
        )

    def renew(self, measured):
        """Store `measured`. The other figures stay, so that a few can be renewed, unless they are another machine's."""
        figures = (self.figures if self.processor == processor() else {}) | measured
        rows = {
            name: {"value": float(f"{value:.4g}"), "noise": noise and round(noise, 3)}
            for name, (value, noise) in sorted(figures.items())
        }
        stored = {"format": FORMAT, "processor": processor(), "scale": self.scale, "figures": rows}
        self.file.write_text(json.dumps(stored, indent=1) + "\n")
