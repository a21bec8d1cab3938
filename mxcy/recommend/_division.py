"""Dividing a source among the ranks of a team: each gets one run of whole rows, in the order of the ranks."""

import hashlib
import io
import os

from mxcy.recommend import _cells
from mxcy.recommend._source import Part, Source
from mxcy.recommend._text import InputError

LONGEST_QUOTE = 1 << 22
_SCANNED_LETTERS, _COMPARED_BYTES = 1 << 20, 1 << 16


def own_part(source: Source, separator: bytes | None = None) -> Part:
    """Return this rank's part. With the `separator` of a table, a quote may carry a row over several lines."""
    team = source.team
    if team.size == 1:
        return Part(source.path)
    require_same(source)
    if source.typed:
        return source.rows
    part = team.together(lambda: _cut(source))
    # Each rank first takes its part to begin with a row, and looks again if the one before says otherwise. The first
    # is right at once, so after n rounds n ranks are, and as a rule all after two.
    scans: dict[str, tuple[int, str]] = {}
    starts = [""] * team.size

    def scan() -> tuple[int, str]:
        if (start := starts[team.rank]) not in scans:
            scans[start] = _scan(source, part, start.encode(), separator)
        return scans[start]

    while True:
        counts, ends = zip(*team.gather(team.together(scan)))
        if starts == ["", *ends[:-1]]:
            break
        starts = ["", *ends[:-1]]
    open_row = starts[team.rank].encode()
    return part._replace(line=1 + sum(counts[: team.rank]) - open_row.count(b"\n"), open_row=open_row)


def require_same(source: Source) -> None:
    """Raise an error if the ranks' sources differ in length or at the top."""
    if source.team.size > 1:
        with open(source.path, "rb") as file:
            top = hashlib.sha256(file.read(_COMPARED_BYTES)).hexdigest()
        marks = [source.row_count if source.typed else os.path.getsize(source.path), top]
        if any(theirs != marks for theirs in source.team.gather(marks)):
            raise InputError(f"{source.name} is not the same on all ranks. Give all the same: each reads its part.")


def _cut(source: Source) -> Part:
    """Return an even share of the bytes, moved on to where lines begin."""
    with source.opened(source.path) as file:
        length = file.seek(0, os.SEEK_END)
    begin, end = source.team.share(length)
    return Part(source.path, _next_line(source, begin), None if end == length else _next_line(source, end))


def _next_line(source: Source, offset: int) -> int:
    """Return the first offset from this one on at which a line begins."""
    if not offset:
        return 0
    with source.opened(source.path) as file:
        file.seek(offset - 1)
        # One letter for each byte, and line ends as they are.
        with io.TextIOWrapper(file, "latin-1", newline="") as text:
            return offset - 1 + len(source.rest_of_line(text))


def _scan(source: Source, part: Part, open_row: bytes, separator: bytes | None) -> tuple[int, str]:
    """Return how many lines a part has, and the row that it leaves open. Faults are left to the reading itself."""
    lines = 0
    for letters in source.blocks(_SCANNED_LETTERS, part) if part.end is not None else ():
        lines += letters.count("\n")
        if separator is not None and (open_row or '"' in letters):
            text = open_row + letters.encode(errors="replace")
            open_row = text[_cells.split(text, separator, 1, False)[5] :]
            if len(open_row) > LONGEST_QUOTE:
                return lines, ""
    return lines, open_row.decode()
