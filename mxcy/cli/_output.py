"""What the commands print for other programs."""

import json
import logging
import math
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mxcy.recommend import Metrics, Rankings, escaped

log = logging.getLogger("mxcy")


def print_ranking(ranking: Iterable[tuple[str, float]], user: str | None = None, fallback: bool | None = None) -> None:
    """Print a line for each item, with tabs between the user if there is one, the item, its score and any mark."""
    start = "" if user is None else f"{escaped(user)}\t"
    end = "" if fallback is None else "\tfallback" if fallback else "\tpersonal"
    sys.stdout.write("".join(f"{start}{escaped(item)}\t{score:.7g}{end}\n" for item, score in ranking))


def put_rankings(rankings: Rankings, out: Path | None, with_ids: bool = True) -> None:
    """Write rankings to a file, or print them."""
    if out:
        rankings.write(out)
        log.info(f"Wrote {out}.")
    else:
        for at, (asked, ranking) in enumerate(rankings):
            mark = None if rankings.fallbacks is None else bool(rankings.fallbacks[at])
            print_ranking(ranking, asked if with_ids else None, mark)


def described(metrics: Metrics) -> dict[str, Any]:
    return {
        "metrics": dict(metrics),
        "errors": metrics.errors,
        "baseline": metrics.baseline,
        "baselines": metrics.baselines,
    }


def print_json(report: dict[str, Any]) -> None:
    print(json.dumps(_finite(report)))


def _finite(value: Any) -> Any:
    """Replace NaN and infinity, which JSON does not have, with None."""
    if isinstance(value, dict):
        return {name: _finite(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
