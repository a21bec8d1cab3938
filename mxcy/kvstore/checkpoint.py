"""Checkpoints of which each rank writes its own part, and which any number of ranks can read.

A folder holds `checkpoint.json`, and the files of raw little-endian values that it names, one for each rank that wrote.
It is replaced last, and only then are the files of the checkpoint before removed.
"""

import contextlib
import functools
import json
import math
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from mxcy._core.array import Spec, borrow, spec_of
from mxcy._files import StrPath, atomic_write
from mxcy._tape import Scope
from mxcy.base import DENSE, MXNetError, as_dtype
from mxcy.context import cpu
from mxcy.dense import NDArray
from mxcy.dense.array import zeros_of
from mxcy.kvstore.launcher import has_other_ranks
from mxcy.kvstore.tables.in_file import InFile, can_be_table, mapped
from mxcy.kvstore.tables.remote import on_host, pieces_of
from mxcy.optimizer import Updater
from mxcy.optimizer._updater import _decode, _encode

MANIFEST = "checkpoint.json"
_FORMAT, _VERSION = "mxcy sharded checkpoint", 1
_PART = re.compile(r"[0-9a-f]{16}-\d+\.shard")


class Item(NamedTuple):
    """A weight as one rank holds it. `arrays` are equal: its shard if it `is_sharded`, and else whole copies."""

    name: str
    slot: Any  # What the optimizer knows it by.
    spec: Spec
    arrays: list[NDArray]
    is_sharded: bool = False
    owner: int = 0
    keeps_state: bool = True


class Holdings(NamedTuple):
    """What one rank saves or loads. Without a job there is one process."""

    items: list[Item]
    updater: Any
    job: Any = None

    @property
    def place(self) -> tuple[int, int]:
        return (self.job.rank, self.job.size) if self.job else (0, 1)

    def together(self, purpose: str, action: Callable[[], Any]) -> list[Any]:
        """Return what `action` gives on each rank. If it fails on one, all raise."""
        if self.job is None:
            return [action()]
        try:
            outcome = [None, action()]
        except (OSError, MXNetError) as error:
            outcome = [str(error), None]
        outcomes = self.job.agree(purpose, outcome)
        for rank, (problem, _) in enumerate(outcomes):
            if problem is not None:
                raise MXNetError(f"Rank {rank} could not {purpose}: {problem}")
        return [result for _, result in outcomes]


# Saving


def save(folder: StrPath, holdings: Holdings, extra: Any) -> None:
    """Write this rank's part. Rank 0 commits the checkpoint once every part is on the disk."""
    folder, (rank, _) = Path(folder), holdings.place
    json.dumps(extra)
    path = folder / f"{os.urandom(8).hex()}-{rank}.shard"
    try:
        with Scope(False, None):
            parts = holdings.together("write a checkpoint", lambda: _write_part(path, holdings))
    except BaseException:
        with contextlib.suppress(OSError):
            path.unlink()
        raise
    holdings.together("commit a checkpoint", lambda: None if rank else _commit(folder, parts, extra))


def _write_array(file: BinaryIO, array: NDArray) -> dict[str, Any]:
    entry = {"shape": array.shape, "dtype": np.dtype(array.dtype).name, "offset": file.tell()}
    dense = on_host(array if array.stype == DENSE else array.tostype(DENSE))
    borrow(lambda values: file.write(values.reshape(-1).view(np.uint8).data), (dense,))
    return entry


def _write_part(path: Path, holdings: Holdings) -> dict[str, Any]:
    rank, updater = holdings.place[0], holdings.updater if isinstance(holdings.updater, Updater) else None
    part: dict[str, Any] = {"file": path.name, "weights": {}}
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "xb") as file:
        for item in holdings.items:
            if item.is_sharded or item.owner == rank:
                arrays = [item.arrays[0]]
                entry = {"shape": item.spec.shape, "sharded": item.is_sharded}
                if updater and item.slot in updater.states:
                    entry |= {"state": _encode(updater.states[item.slot], arrays)}
                    entry |= {"count": updater._counts.get(item.slot)}
                part["weights"][item.name] = entry | {"arrays": [_write_array(file, array) for array in arrays]}
        if updater and rank == 0:
            settings = Updater(updater.optimizer).get_states(dump_optimizer=True)
            part["optimizer"] = {"shape": [len(settings)], "dtype": "uint8", "offset": file.tell()}
            file.write(settings)
        file.flush()
        os.fsync(file.fileno())
    return part


def _commit(folder: Path, parts: list[dict[str, Any]], extra: Any) -> None:
    names = {part["file"] for part in parts}
    if not names <= set(os.listdir(folder)):
        raise MXNetError(f"{folder} lacks the parts of other ranks. It must be on a file system that all ranks share.")
    with atomic_write(folder / MANIFEST) as file:
        file.write(json.dumps({"format": _FORMAT, "version": _VERSION, "extra": extra, "parts": parts}).encode())
    # The new manifest has to outlast a loss of power before the old parts may go.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
    for name in os.listdir(folder):
        if _PART.fullmatch(name) and name not in names:
            (folder / name).unlink(missing_ok=True)


# Loading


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


class _Weight(NamedTuple):
    """A saved weight. For its values and then each array of its state, `arrays` has every shard, or the one whole."""

    shape: tuple[int, ...]
    arrays: list[tuple[_Stored, ...]]
    entry: dict[str, Any]


class _Checkpoint:
    """A manifest, checked against the files that it names."""

    def __init__(self, folder: StrPath) -> None:
        self._folder = Path(folder)
        if not (self._folder / MANIFEST).is_file():
            raise MXNetError(f"{self._folder} holds no checkpoint: it has no {MANIFEST}.")
        try:
            manifest = json.loads((self._folder / MANIFEST).read_bytes())
            if (manifest["format"], manifest["version"]) != (_FORMAT, _VERSION):
                raise ValueError(f"it has the format {manifest['format']!r}, version {manifest['version']}")
            self.extra, parts = manifest["extra"], manifest["parts"]
            self.optimizer = self._stored(parts[0], parts[0]["optimizer"]) if "optimizer" in parts[0] else None
            if self.optimizer and (self.optimizer.spec.ndim, self.optimizer.spec.dtype) != (1, np.uint8):
                raise ValueError("the optimizer's settings are not a row of bytes")
            names = dict.fromkeys(name for part in parts for name in part["weights"])
            self.weights = {name: self._weight(name, parts) for name in names}
        except (OSError, MXNetError, ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
            raise MXNetError(f"{self._folder} is not a checkpoint that this mxcy can read ({error}).") from None

    def _stored(self, part: dict[str, Any], entry: dict[str, Any]) -> _Stored:
        if not _PART.fullmatch(part["file"]):
            raise ValueError(f"{part['file']!r} is not the name of a part")
        path, spec = self._folder / part["file"], spec_of(entry["shape"], as_dtype(entry["dtype"]), DENSE, cpu())
        if not 0 <= entry["offset"] <= path.stat().st_size - spec.nbytes:
            raise ValueError(f"{path.name} is cut short")
        return _Stored(path, int(entry["offset"]), spec)

    def _weight(self, name: str, parts: list[dict[str, Any]]) -> _Weight:
        entry = next(part["weights"][name] for part in parts if name in part["weights"])
        holders = parts if entry["sharded"] else [part for part in parts if name in part["weights"]][:1]
        stored = [[self._stored(part, each) for each in part["weights"][name]["arrays"]] for part in holders]
        arrays, shape = list(zip(*stored, strict=True)), spec_of(entry["shape"], None, DENSE, cpu()).shape
        expected = (-(-shape[0] // len(holders)), *shape[1:]) if entry["sharded"] else shape
        if arrays[0][0].spec.shape != expected or any(len({x.spec for x in shards}) > 1 for shards in arrays):
            raise ValueError(f"the parts of {name!r} do not fit its shape")
        _decode(entry.get("state"), [None] * len(arrays))  # type: ignore[list-item]
        if not isinstance(entry.get("count"), int | None):
            raise ValueError(f"the count of updates of {name!r} is not a number")
        return _Weight(shape, arrays, entry)


def _pieces(shards: tuple[_Stored, ...], rows: int, rank: int, ranks: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield places in the shard of `rank`, with their rows. Shards that have none of those are not read."""
    for writer, stored in enumerate(shards):
        for piece in pieces_of(stored.spec) if (writer - rank) % math.gcd(len(shards), ranks) == 0 else ():
            ids = np.arange(piece.start, piece.stop) * len(shards) + writer
            kept = (ids % ranks == rank) & (ids < rows)
            yield ids[kept] // ranks, stored.read(piece)[kept]


def _assembled(weight: _Weight, number: int, rank: int, ranks: int) -> NDArray:
    """Return one rank's shard of one of a weight's arrays. State that is not laid out by rows is rank 0's."""
    shards = weight.arrays[number]
    spec = shards[0].spec
    if not spec.ndim or not weight.shape or spec.shape[0] != weight.arrays[0][0].spec.shape[0]:
        values = shards[0]._replace(spec=spec.replace((spec.size,))).read(slice(0, spec.size))
        array = zeros_of(spec)
        borrow(lambda target: np.copyto(target, values.reshape(spec.shape)), (), (array,))
        return array

    def fill(target: np.ndarray) -> None:
        for places, rows in _pieces(shards, weight.shape[0], rank, ranks):
            target[places] = rows

    array = zeros_of(spec.replace((-(-weight.shape[0] // ranks), *spec.shape[1:])))
    borrow(fill, (), (array,))
    return array


def _opened(folder: StrPath, items: list[Item]) -> _Checkpoint:
    saved, names = _Checkpoint(folder), {item.name for item in items}
    if names != saved.weights.keys():
        lacks, surplus = sorted(names - saved.weights.keys()), sorted(saved.weights.keys() - names)
        raise MXNetError(f"{folder} is of another model: it lacks {lacks[:6]}, and has {surplus[:6]} besides.")
    for item in items:
        weight = saved.weights[item.name]
        if (found := item.spec.replace(weight.shape, weight.arrays[0][0].spec.dtype)) is not item.spec:
            raise MXNetError(f"{folder} holds {item.name!r} as {found}, and the model has it as {item.spec}.")
    return saved


def load(folder: StrPath, holdings: Holdings) -> Any:
    """Overwrite this rank's weights and states, and return the checkpoint's `extra`. A misfit changes nothing."""
    opened: list[_Checkpoint] = []
    holdings.together("open a checkpoint", lambda: opened.append(_opened(folder, holdings.items)))
    with Scope(False, None):
        holdings.together("read a checkpoint", lambda: _read_part(opened[0], holdings))
    return opened[0].extra


def _read_part(saved: _Checkpoint, holdings: Holdings) -> None:
    updater = holdings.updater if isinstance(holdings.updater, Updater) and saved.optimizer else None
    if updater and saved.optimizer:
        updater.set_states(saved.optimizer.read(slice(0, saved.optimizer.spec.size)).tobytes())
    for item in filter(lambda item: item.arrays, holdings.items):
        weight, place = saved.weights[item.name], holdings.place if item.is_sharded else (0, 1)
        values = _assembled(weight, 0, *place)
        for array in item.arrays:
            array._assign(values)
        if updater and item.keeps_state and "state" in weight.entry:
            states = [_assembled(weight, number, *place) for number in range(1, len(weight.arrays))]
            updater.states[item.slot] = _decode(weight.entry["state"], [values, *states])
            if weight.entry.get("count") is not None:
                updater._counts[item.slot] = weight.entry["count"]


def shapes_in(folder: StrPath) -> dict[str, tuple[int, ...]]:
    """Return the shape of each saved weight."""
    return {name: weight.shape for name, weight in _Checkpoint(folder).weights.items()}


def read_sharded(folder: StrPath) -> dict[str, NDArray]:
    """Return the whole weights of a checkpoint from `save_sharded`, by name. This needs no MPI."""
    with Scope(False, None):
        return {name: _assembled(weight, 0, 0, 1) for name, weight in _Checkpoint(folder).weights.items()}


def read_lazily(folder: StrPath) -> dict[str, Any]:
    """Like `read_sharded`, but on one of several ranks each weight that can be a table comes as an `InFile`."""

    @functools.cache
    def mapping_of(path: Path) -> Any:
        with open(path, "rb") as file:
            return mapped(file)

    def read(weight: _Weight) -> NDArray | InFile:
        if has_other_ranks() and can_be_table(spec := weight.arrays[0][0].spec.replace(weight.shape)):
            return InFile(spec, [(mapping_of(shard.path), shard.offset) for shard in weight.arrays[0]])
        return _assembled(weight, 0, 0, 1)

    with Scope(False, None):
        return {name: read(weight) for name, weight in _Checkpoint(folder).weights.items()}
