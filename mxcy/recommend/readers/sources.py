"""Whatever holds a user's rows, and which format it has."""

import collections
import errno
import glob
import io
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Literal, TypedDict, Unpack, cast, get_args

from mxcy.recommend.messages import InputError, listed, refuse, shown
from mxcy.recommend.ranks import Team
from mxcy.recommend.readers.files import File

Format = Literal["csv", "parquet", "json", "libsvm", "libffm", "vw", "mtx", "lists", "sessions"]
FORMATS: tuple[Format, ...] = get_args(Format)
SUFFIXES: dict[str, Format] = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    ".vw": "vw",
}
# How messages call each format. A source that is no file has none.
TITLES: dict[Format | None, str] = {
    None: "a table",
    "csv": "a table",
    "parquet": "a Parquet table",
    "json": "a JSON table",
    "libsvm": "a LibSVM file",
    "libffm": "a libffm file",
    "vw": "a Vowpal Wabbit file",
    "mtx": "a MatrixMarket file",
    "lists": "a file with a user and their items on each line",
    "sessions": "a file with a session on each line",
}
_ENTRIES = re.compile(r"([^\s,;:]+\s+)?((qid|\d+):(?!:)[^\s,;]*\s+)++")
_LIBFFM_ENTRY = re.compile(r"\d:\d+:")
_VOWPAL = re.compile(r"([-+.\d]+ +){0,3}('[^\s|]* *|(?<= )[^\s|,;]+)?\|[^\s|,;]* +[^\s|]")
_NUMBER = re.compile(r"[-+.\d]+")


class Dialect(TypedDict, total=False):
    """How a file is written. None leaves it to the reader, except for `encoding`, which is then UTF-8."""

    sep: str | None
    quote: str | None
    header: bool | None
    encoding: str | None
    format: Format | None


class Source:
    """A path, a folder, a glob, a list of paths, a pipe or a stream, as `files`; or else an `origin` in memory.

    A pipe can be read only once, so a program that needs it twice opens it as a `Source`, which every reader takes.
    With the name of a dist store as `kvstore`, all ranks read it together, and each parses its own part.
    """

    formats = FORMATS

    def __init__(self, origin: object, kvstore: str | None = None, **dialect: Unpack[Dialect]) -> None:
        if unknown := dialect.keys() - Dialect.__annotations__.keys():
            raise TypeError(f"A reader has no option {listed(map(repr, sorted(unknown)), 'or')}.")
        self.origin, self.team = origin, Team(kvstore)
        self.dialect = cast(Dialect, {name: value for name, value in dialect.items() if value is not None})
        if self.dialect.get("format", "csv") not in FORMATS:
            raise InputError(f"format must be {listed(FORMATS, 'or')}, not {shown(str(dialect['format']))}.")
        self.files: list[File] = []
        self.format: Format | None = None
        if isinstance(origin, io.IOBase):
            self.files = [File(cast(IO, origin), dialect.get("encoding"))]
        elif names := names_in(origin):
            self.files = [File(path, dialect.get("encoding")) for name in names for path in paths_of(name)]
        else:
            self.name = f"The {'matrix' if is_matrix(origin) else type(origin).__name__}"
            refuse("rows that are in memory", **self.dialect)
            return
        self.name = self.files[0].name if len(self.files) == 1 else names[0] + " and the others" * (len(names) > 1)
        self.format = self._format()
        if self.format != "csv":
            refuse(self.title, **{name: dialect.get(name) for name in ("sep", "quote", "header")})

    @classmethod
    def of(cls, origin: object, kvstore: str | None = None, **dialect: Unpack[Dialect]) -> "Source":
        """Return a source as it is, and open anything else."""
        if not isinstance(origin, Source):
            return cls(origin, kvstore, **dialect)
        refuse("a Source, which has its own", **{k: v for k, v in dialect.items() if v != origin.dialect.get(k)})
        return origin

    @property
    def title(self) -> str:
        """The format as messages name it."""
        return TITLES[self.format]

    def _format(self) -> Format | None:
        """Return the format that was given, or else the one that the files' names and first lines show."""
        if "format" in self.dialect:
            return self.dialect.get("format")
        named = {SUFFIXES.get(file.suffix) for file in self.files}
        if len(named) > 1:
            raise InputError(f"{self.name}: the files have different formats. Name those to read with a glob.")
        if format := named.pop():
            return format
        if self.dialect.keys() & {"sep", "quote", "header"}:
            return "csv"
        return next(filter(None, map(_format_of, self.files)), "csv")


def names_in(origin: object) -> list[str]:
    """Return the paths and globs that `origin` consists of, or else none."""
    names: Sequence = origin if isinstance(origin, list | tuple) else [origin]
    return [os.fspath(each) for each in names] if all(isinstance(each, str | os.PathLike) for each in names) else []


def is_matrix(origin: object) -> bool:
    return hasattr(origin, "tocoo")


def paths_of(name: str) -> list[str]:
    """Return the files that a path, a folder or a glob stands for, in order."""
    if os.path.isdir(name):
        # Programs that write a table as a folder keep their notes in files such as _SUCCESS and .part.crc.
        inside = (path.relative_to(name) for path in Path(name).rglob("*") if path.is_file())
        paths = [os.path.join(name, path) for path in inside if not any(part[0] in "._" for part in path.parts)]
        if not paths:
            raise InputError(f"The folder {name} has no files.")
    elif name == "-" or os.path.lexists(name):
        return [name]
    elif not (paths := list(filter(os.path.isfile, glob.glob(name, recursive=True)))):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
    # Day 9 comes before day 10, since without times the order of the rows is their time.
    return sorted(sorted(paths), key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(30), path))


def _format_of(file: File) -> Format | None:
    with file.opened() as stream:
        if stream.read(5) == b"PAR1\x15":
            return "parquet"
    if not (lines := file.top()):
        return None
    if lines[0].startswith("%%MatrixMarket"):
        return "mtx"
    if re.match(r'\s*\[?\s*\{\s*"', "".join(lines[:3])):
        return "json"
    # Lines that have a label alone, and comments, say nothing.
    texts = [text for line in lines[:50] if (text := line.partition("#")[0].strip()) and not _NUMBER.fullmatch(text)]
    entries = [text for text in texts if _ENTRIES.fullmatch(f"{text[:1000].rsplit(' ', len(text) > 1000)[0]} ")]
    if texts and 2 * len(entries) >= len(texts):
        return "libffm" if 2 * sum(bool(_LIBFFM_ENTRY.search(text)) for text in entries) > len(entries) else "libsvm"
    if texts and all(map(_VOWPAL.match, texts)) and not _is_spaced_table(texts):
        return "vw"
    lengths = collections.Counter(len(line.split()) for line in lines)
    is_ragged = len(lengths) > 2 and max(lengths.values()) < 0.8 * len(lines)
    return "lists" if is_ragged and not any(mark in line for line in lines for mark in (*",;|\t", "::")) else "csv"


def _is_spaced_table(lines: list[str]) -> bool:
    """Whether lines are like `1 | 7 | 4.5`, where no bar names a namespace."""
    return all(line.count("|") == line.count(" | ") > 1 for line in lines)
