"""Reading a checkpoint with its increments, as any number of ranks."""

import functools
import json
import math
import mmap
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from mxcy._core.array import Spec, borrow, spec_of
from mxcy._files import StrPath
from mxcy._tape import Scope
from mxcy.base import DENSE, MXNetError, as_dtype
from mxcy.context import cpu
from mxcy.dense import NDArray
from mxcy.dense.array import zeros_of
from mxcy.kvstore.checkpoint.holdings import Holdings, Item
from mxcy.kvstore.launcher import has_other_ranks
from mxcy.kvstore.tables.disk import Disk
from mxcy.kvstore.tables.in_file import InFile, can_be_table, in_windows, mapped, write_pieces
from mxcy.kvstore.tables.remote import all_rows, pieces_of
from mxcy.optimizer import Updater
from mxcy.optimizer._updater import _decode

MANIFEST, FORMAT = "checkpoint.json", "mxcy sharded checkpoint"
PART = re.compile(r"[0-9a-f]{16}-\d+\.shard")
# Version 2 has increments.
_VERSIONS = 1, 2
_DAMAGE = OSError, MXNetError, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError


class _Stored(NamedTuple):
    """An array in a file."""

    path: Path
    offset: int
    spec: Spec

    def read(self, rows: slice) -> np.ndarray:
        width = math.prod(self.spec.shape[1:])
        start = self.offset + rows.start * width * self.spec.dtype.itemsize
        values = np.fromfile(self.path, self.spec.dtype, (rows.stop - rows.start) * width, offset=start)
        return values.reshape(rows.stop - rows.start, *self.spec.shape[1:])

    def whole(self) -> np.ndarray:
        return np.fromfile(self.path, self.spec.dtype, self.spec.size, offset=self.offset).reshape(self.spec.shape)


class _Patch(NamedTuple):
    """The rows that one rank wrote in one increment, of a weight and then of each array of its state."""

    ids: _Stored
    arrays: list[_Stored]


class _Weight(NamedTuple):
    """A saved weight. For its values and then each array of its state, `arrays` has every shard, or the one whole."""

    shape: tuple[int, ...]
    arrays: list[tuple[_Stored, ...]]
    entry: dict[str, Any]
    patches: list[_Patch]
    mapping_of: Callable[[Path], mmap.mmap]

    def has_rows(self, number: int) -> bool:
        """Whether an array is laid out by the weight's rows. State that is not is rank 0's."""
        return bool(self.shape) and self.arrays[number][0].spec.shape[:1] == self.arrays[0][0].spec.shape[:1]

    def spec_of(self, number: int) -> Spec:
        spec = self.arrays[number][0].spec
        return spec.replace((self.shape[0], *spec.shape[1:])) if self.has_rows(number) else spec

    def _first_rows(self, number: int, rank: int, ranks: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield places in the shard of `rank`, with their rows. Shards that have none of those are not read."""
        shards = self.arrays[number]
        for writer, stored in enumerate(shards):
            for piece in pieces_of(stored.spec) if (writer - rank) % math.gcd(len(shards), ranks) == 0 else ():
                ids = np.arange(piece.start, piece.stop) * len(shards) + writer
                kept = (ids % ranks == rank) & (ids < self.shape[0])
                yield ids[kept] // ranks, stored.read(piece)[kept]

    def _later_rows(self, number: int, rank: int, ranks: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Do the same for the increments, from the oldest on."""
        for patch in self.patches:
            for piece in pieces_of(patch.arrays[number].spec):
                ids = patch.ids.read(piece)
                if (kept := ids % ranks == rank).any():
                    yield ids[kept] // ranks, patch.arrays[number].read(piece)[kept]

    def shard(self, number: int, rank: int = 0, ranks: int = 1) -> NDArray:
        """Return one rank's part of an array."""
        spec = self.spec_of(number)

        def fill(target: np.ndarray) -> None:
            if not self.has_rows(number):
                target[...] = self.arrays[number][0].whole()
                return
            for pieces in self._first_rows(number, rank, ranks), self._later_rows(number, rank, ranks):
                for places, rows in pieces:
                    target[places] = rows

        array = zeros_of(spec.replace((-(-spec.shape[0] // ranks), *spec.shape[1:])) if self.has_rows(number) else spec)
        borrow(fill, (), (array,))
        return array

    def _before_increments(self, number: int) -> InFile:
        return InFile(self.spec_of(number), [(self.mapping_of(x.path), x.offset) for x in self.arrays[number]])

    def write_whole(self, number: int, file: BinaryIO) -> None:
        """Append an array to a file that can also be read."""
        spec, start = self.spec_of(number), file.tell()
        if not (self.has_rows(number) and spec.size):
            write_pieces(file, [self.shard(number).asnumpy()])
            return
        write_pieces(file, all_rows(self._before_increments(number).rows, spec))
        with mmap.mmap(file.fileno(), 0) as mapping:
            for ids, rows in self._later_rows(number, 0, 1):
                for some in in_windows(mapping, ids, spec.nbytes // spec.shape[0]):
                    np.ndarray(spec.shape, spec.dtype, mapping, start)[ids[some]] = rows[some]

    def lazily(self, number: int, disk: Disk | None) -> NDArray | InFile:
        """Return an array that can be a table as an `InFile`. With increments, that is in a temporary file."""
        if not (self.has_rows(number) and can_be_table(spec := self.spec_of(number))):
            return self.shard(number)
        if not self.patches:
            return self._before_increments(number)
        with disk.new_file() if disk else tempfile.TemporaryFile() as file:
            self.write_whole(number, file)
            return InFile(spec, [(mapped(file), 0)])


def _mapping_of(path: Path) -> mmap.mmap:
    with open(path, "rb") as file:
        return mapped(file)


class Checkpoint:
    """A manifest, checked against the files that it names. `generations` are its parts, and those of each increment."""

    def __init__(self, folder: StrPath) -> None:
        self._folder, self._mapping_of = Path(folder), functools.cache(_mapping_of)
        if not (self._folder / MANIFEST).is_file():
            raise MXNetError(f"{self._folder} holds no checkpoint: it has no {MANIFEST}.")
        try:
            manifest = json.loads((self._folder / MANIFEST).read_bytes())
            if manifest["format"] != FORMAT or manifest["version"] not in _VERSIONS:
                raise ValueError(f"it has the format {manifest['format']!r}, version {manifest['version']}")
            self.extra, self.id = manifest["extra"], manifest.get("id")
            self.generations = [manifest["parts"], *manifest.get("increments", ())]
            first = self.generations[-1][0]
            self.optimizer = self._stored(first, first["optimizer"]) if "optimizer" in first else None
            if self.optimizer and (self.optimizer.spec.ndim, self.optimizer.spec.dtype) != (1, np.uint8):
                raise ValueError("the optimizer's settings are not a row of bytes")
            names = dict.fromkeys(name for part in self.generations[-1] for name in part["weights"])
            self.weights = {name: self._weight(name) for name in names}
        except _DAMAGE as error:
            raise MXNetError(f"{self._folder} is not a checkpoint that this mxcy can read ({error}).") from None

    def _stored(self, part: dict[str, Any], entry: dict[str, Any]) -> _Stored:
        if not PART.fullmatch(part["file"]):
            raise ValueError(f"{part['file']!r} is not the name of a part")
        path, spec = self._folder / part["file"], spec_of(entry["shape"], as_dtype(entry["dtype"]), DENSE, cpu())
        if not 0 <= entry["offset"] <= path.stat().st_size - spec.nbytes:
            raise ValueError(f"{path.name} is cut short")
        return _Stored(path, int(entry["offset"]), spec)

    def _saved_parts(self, name: str, parts: list[dict[str, Any]]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """Return each part that holds some of a weight, with the weight's entry there."""
        holders = [part for part in parts if name in part["weights"]]
        return [(x, x["weights"][name]) for x in (parts if holders[0]["weights"][name]["sharded"] else holders[:1])]

    def _weight(self, name: str) -> _Weight:
        generations, patches = list(self.generations), list[_Patch]()
        entry = self._saved_parts(name, generations[-1])[0][1]
        while "ids" in (holders := self._saved_parts(name, generations.pop()))[0][1]:
            for part, own in holders:
                patches.append(_Patch(self._stored(part, own["ids"]), [self._stored(part, x) for x in own["arrays"]]))
        stored = [[self._stored(part, each) for each in own["arrays"]] for part, own in holders]
        arrays, shape = list(zip(*stored, strict=True)), spec_of(entry["shape"], None, DENSE, cpu()).shape
        expected = (-(-shape[0] // len(holders)), *shape[1:]) if holders[0][1]["sharded"] else shape
        if arrays[0][0].spec.shape != expected or any(len({x.spec for x in shards}) > 1 for shards in arrays):
            raise ValueError(f"the parts of {name!r} do not fit its shape")
        _decode(entry.get("state"), [None] * len(arrays))  # type: ignore[list-item]
        if not isinstance(entry.get("count"), int | None):
            raise ValueError(f"the count of updates of {name!r} is not a number")
        weight = _Weight(shape, arrays, entry, patches[::-1], self._mapping_of)
        if not all(_fits(patch, weight) for patch in patches):
            raise ValueError(f"an increment of {name!r} does not fit its shape")
        return weight

    def check_ids(self) -> "Checkpoint":
        """Read the ids of all increments, so that none can be found wrong after some rows were loaded."""
        for name, weight in self.weights.items():
            for ids in (patch.ids.whole() for patch in weight.patches):
                if ids.size and not 0 <= ids.min() <= ids.max() < weight.shape[0]:
                    raise MXNetError(f"{self._folder} is damaged: an increment has a row that {name!r} has not.")
        return self


def _fits(patch: _Patch, weight: _Weight) -> bool:
    count, numbers = patch.ids.spec.size, range(len(weight.arrays))
    expected = [spec.replace((count, *spec.shape[1:])) for spec in map(weight.spec_of, numbers)]
    has_ids = (patch.ids.spec.shape, patch.ids.spec.dtype) == ((count,), np.int64)
    return has_ids and all(map(weight.has_rows, numbers)) and [array.spec for array in patch.arrays] == expected


def _opened(folder: StrPath, items: list[Item]) -> Checkpoint:
    saved, names = Checkpoint(folder).check_ids(), {item.name for item in items}
    if names != saved.weights.keys():
        lacks, surplus = sorted(names - saved.weights.keys()), sorted(saved.weights.keys() - names)
        raise MXNetError(f"{folder} is of another model: it lacks {lacks[:6]}, and has {surplus[:6]} besides.")
    for item in items:
        weight = saved.weights[item.name]
        if (found := item.spec.replace(weight.shape, weight.arrays[0][0].spec.dtype)) is not item.spec:
            raise MXNetError(f"{folder} holds {item.name!r} as {found}, and the model has it as {item.spec}.")
    return saved


def load(folder: StrPath, holdings: Holdings, disk: Disk | None = None) -> Any:
    """Overwrite this rank's weights and states, and return the checkpoint's `extra`. A misfit changes nothing."""
    opened: list[Checkpoint] = []
    holdings.together("open a checkpoint", lambda: opened.append(_opened(folder, holdings.items)))
    with Scope(False, None):
        holdings.together("read a checkpoint", lambda: _read_part(opened[0], holdings, disk))
    return opened[0].extra


def _read_part(saved: Checkpoint, holdings: Holdings, disk: Disk | None) -> None:
    updater = holdings.updater if isinstance(holdings.updater, Updater) and saved.optimizer else None
    if updater and saved.optimizer:
        updater.set_states(saved.optimizer.whole().tobytes())
    for item in filter(lambda item: item.arrays or item.take, holdings.items):
        weight, (rank, ranks) = saved.weights[item.name], holdings.place if item.is_sharded else (0, 1)
        read: Any = functools.partial(weight.shard, rank=rank, ranks=ranks)
        if item.take:
            read = functools.partial(weight.lazily, disk=disk)
        values = read(0)
        for give in [item.take] if item.take else [array._assign for array in item.arrays]:
            give(values)
        if updater and item.keeps_state and "state" in weight.entry:
            states = map(read, range(1, len(weight.arrays)))
            updater.states[item.slot] = _decode(weight.entry["state"], [values, *states])
            if weight.entry.get("count") is not None:
                updater._counts[item.slot] = weight.entry["count"]


def shapes_in(folder: StrPath) -> dict[str, tuple[int, ...]]:
    """Return the shape of each saved weight."""
    return {name: weight.shape for name, weight in Checkpoint(folder).weights.items()}


def read_sharded(folder: StrPath) -> dict[str, NDArray]:
    """Return the whole weights of a checkpoint from `save_sharded`, by name. This needs no MPI."""
    with Scope(False, None):
        return {name: weight.shard(0) for name, weight in Checkpoint(folder).check_ids().weights.items()}


def read_lazily(folder: StrPath, disk: Disk | None = None) -> dict[str, Any]:
    """Like `read_sharded`, but for a `disk` or one of several ranks, each weight that can be a table is an `InFile`."""
    if not (disk or has_other_ranks()):
        return read_sharded(folder)
    with Scope(False, None):
        return {name: weight.lazily(0, disk) for name, weight in Checkpoint(folder).check_ids().weights.items()}
