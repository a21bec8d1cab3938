"""Dividing files among the ranks of a team: each gets one run of whole rows, in the order of the ranks."""

import hashlib
import io
import os
from collections.abc import Callable

from mxcy.recommend.messages import InputError
from mxcy.recommend.readers._split import count_lines
from mxcy.recommend.readers.files import LONGEST_LINE, TOP_BYTES, WHOLE, File, Part
from mxcy.recommend.readers.sources import Source

# Gives the row that some lines leave open, after one that was open before them.
OpenRow = Callable[[bytes, bytes], bytes]


def own_parts(source: Source, open_row: OpenRow = lambda *_: b"") -> list[tuple[File, Part]]:
    """Return this rank's share of the bytes of one file, or else its share of the files."""
    team = source.team
    require_same(source)
    if team.size == 1 or len(source.files) > 1:
        return [(file, WHOLE) for file in source.files[slice(*team.share(len(source.files)))]]
    (file,) = source.files
    part = team.together(lambda: _cut(file, source))
    # Each rank first takes its part to begin with a row, and looks again if the one before says otherwise. The first
    # is right at once, so after n rounds n ranks are, and as a rule all after two.
    scans: dict[str, tuple[int, str]] = {}
    starts = [""] * team.size

    def scan() -> tuple[int, str]:
        if (start := starts[team.rank]) not in scans:
            count, row = 0, start.encode("latin-1")
            for lines in file.raw_blocks(part) if part.end is not None else ():
                count, row = count + count_lines(lines), open_row(row, lines)
            scans[start] = count, row.decode("latin-1")
        return scans[start]

    while True:
        counts, ends = zip(*team.gather(team.together(scan)))
        if starts == ["", *ends[:-1]]:
            break
        starts = ["", *ends[:-1]]
    row = starts[team.rank].encode("latin-1")
    return [(file, part._replace(line=1 + sum(counts[: team.rank]) - row.count(b"\n"), open_row=row))]


def require_same(source: Source, *facts: object) -> None:
    """Raise an error if the ranks' sources differ in their lengths, at the top, or in other plain `facts`."""
    if source.team.size > 1:
        marks = [*facts, *(os.path.getsize(file.path) for file in source.files)]
        for file in source.files[:1]:
            with open(file.path, "rb") as top:
                marks.append(hashlib.sha256(top.read(TOP_BYTES)).hexdigest())
        if any(theirs != marks for theirs in source.team.gather(marks)):
            raise InputError(f"{source.name} is not the same on all ranks. Give all the same: each reads its part.")


def _cut(file: File, source: Source) -> Part:
    """Return an even share of the bytes, moved on to where lines begin."""
    with file.opened() as stream:
        length = stream.seek(0, os.SEEK_END)
    begin, end = source.team.share(length)
    return Part(_next_line(file, begin), None if end == length else _next_line(file, end))


def _next_line(file: File, offset: int) -> int:
    """Return the first offset from this one on at which a line begins."""
    if not offset:
        return 0
    with file.opened() as stream:
        stream.seek(offset - 1)
        # One letter for each byte, and line ends as they are.
        with io.TextIOWrapper(stream, "latin-1", newline="") as text:
            if len(rest := text.readline(LONGEST_LINE)) == LONGEST_LINE:
                raise InputError(f"{file.name}: a line is longer than {LONGEST_LINE >> 20} MiB.")
    return offset - 1 + len(rest)
