"""What the commands print for other programs."""

import json
import logging
import math
import re
import sys
from collections.abc import Iterable
from typing import Any

from mxcy.recommend import Metrics

log = logging.getLogger("mxcy")

# All that could end a cell or a line, or steer a terminal.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029)}
_ESCAPES |= str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
# Where a spreadsheet would start a quotation, or a formula that calls something. `@ann` and `-5` stay as they are.
_ACTIVE_START = re.compile(r'\A(["=]|[-+@](?=.*[(|!]))')


def _cell(text: str) -> str:
    return _ACTIVE_START.sub(lambda start: f"\\u{ord(start[0]):04x}", text.translate(_ESCAPES))


def print_ranking(ranking: Iterable[tuple[str, float]], user: str | None = None) -> None:
    """Print a line for each item, with tabs between the user if there is one, the item and its score."""
    start = "" if user is None else f"{_cell(user)}\t"
    sys.stdout.write("".join(f"{start}{_cell(item)}\t{score:.7g}\n" for item, score in ranking))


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
