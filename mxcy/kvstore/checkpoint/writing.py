"""Writing checkpoints: whole, as an increment to the last one, and by folding increments into one."""

import contextlib
import functools
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from mxcy._core.array import Spec, borrow
from mxcy._files import StrPath, atomic_write
from mxcy._tape import Scope
from mxcy.base import DENSE, MXNetError
from mxcy.dense import NDArray
from mxcy.kvstore.checkpoint.changes import Changes
from mxcy.kvstore.checkpoint.holdings import Holdings, Item
from mxcy.kvstore.checkpoint.reading import FORMAT, MANIFEST, PART, Checkpoint
from mxcy.kvstore.tables.in_file import write_pieces
from mxcy.kvstore.tables.remote import all_rows, on_host, pieces_of, rows_at
from mxcy.optimizer import Updater
from mxcy.optimizer._updater import _encode

# Every save writes the manifest, which grows with each.
MOST_INCREMENTS = 100

Part = dict[str, Any]


def save(folder: StrPath, holdings: Holdings, extra: Any, changes: Changes | None = None) -> None:
    """Write this rank's part. Rank 0 commits the checkpoint once every part is on the disk.

    With `changes`, only those are written, if the folder has the checkpoint that they are counted from.
    """
    folder, (rank, _) = Path(folder), holdings.place
    json.dumps(extra)
    earlier = _continued(folder, changes.since) if changes and rank == 0 else []
    changed = _agreed_rows(holdings, changes, bool(earlier)) if changes else {}
    path = _new_part(folder, rank)
    with _removed_on_error(path), Scope(False, None):
        parts = holdings.together("write a checkpoint", lambda: _write_part(path, holdings, changed))
    checkpoint_id, generations = parts[0]["file"].partition("-")[0], [*(earlier if changed else ()), parts]
    holdings.together(
        "commit a checkpoint", lambda: None if rank else _commit(folder, generations, extra, checkpoint_id)
    )
    if changes:
        changes.start(holdings, checkpoint_id)


def _continued(folder: Path, checkpoint_id: str | None) -> list[list[Part]]:
    """Return the parts of a checkpoint and of its increments, or none if a whole one is due."""
    try:
        saved = Checkpoint(folder)
        first, *others = (sum((folder / x["file"]).stat().st_size for x in parts) for parts in saved.generations)
    except (OSError, MXNetError):
        return []
    is_due = len(others) >= MOST_INCREMENTS or sum(others) >= first
    return [] if is_due or checkpoint_id is None or saved.id != checkpoint_id else saved.generations


def _agreed_rows(holdings: Holdings, changes: Changes, has_base: bool) -> dict[str, np.ndarray | None]:
    """Return the places of the rows to write of each weight. None is for all, and an empty result for no increment."""
    rows = {item.name: changes.rows_of(item, holdings.updater) for item in holdings.written}
    votes = holdings.together("plan a checkpoint", lambda: [has_base, [x for x in rows if rows[x] is None]])
    whole = {name for _, names in votes for name in names}
    if not votes[0][0] or len(whole) == len(holdings.items):
        return {}
    return {item.name: None if item.name in whole else rows.get(item.name) for item in holdings.items}


def _new_part(folder: Path, rank: int) -> Path:
    return folder / f"{os.urandom(8).hex()}-{rank}.shard"


@contextlib.contextmanager
def _removed_on_error(path: Path) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with contextlib.suppress(OSError):
            path.unlink()
        raise


@contextlib.contextmanager
def _synced(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "x+b") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _entry(file: BinaryIO, shape: Iterable[int], dtype: Any) -> dict[str, Any]:
    """Describe the array that is written next."""
    return {"shape": list(shape), "dtype": np.dtype(dtype).name, "offset": file.tell()}


def _write_values(file: BinaryIO, values: np.ndarray) -> dict[str, Any]:
    entry = _entry(file, values.shape, values.dtype)
    write_pieces(file, [values])
    return entry


def _write_array(file: BinaryIO, source: Any, spec: Spec, places: np.ndarray | None) -> dict[str, Any]:
    if places is None and isinstance(source, NDArray):
        dense = on_host(source if source.stype == DENSE else source.tostype(DENSE))
        return borrow(functools.partial(_write_values, file), (dense,))
    if places is None:
        pieces = all_rows(functools.partial(rows_at, source), spec)
    else:
        spec = spec.replace((len(places), *spec.shape[1:]), stype=DENSE)
        pieces = (rows_at(source, places[piece]) for piece in pieces_of(spec))
    entry = _entry(file, spec.shape, spec.dtype)
    write_pieces(file, (piece.astype(spec.dtype, copy=False) for piece in pieces))
    return entry


def _write_weight(file: BinaryIO, item: Item, holdings: Holdings, places: np.ndarray | None) -> dict[str, Any]:
    arrays, updater = [item.source], holdings.updater
    entry: dict[str, Any] = {"shape": item.spec.shape, "sharded": item.is_sharded}
    if isinstance(updater, Updater) and item.slot in updater.states:
        entry |= {"state": _encode(updater.states[item.slot], arrays), "count": updater._counts.get(item.slot)}
    if places is not None:
        rank, ranks = holdings.place if item.is_sharded else (0, 1)
        entry["ids"] = _write_values(file, places * ranks + rank)
    specs = [x._spec if isinstance(x, NDArray) else item.spec if x is item.table else x.spec for x in arrays]
    return entry | {"arrays": [_write_array(file, array, spec, places) for array, spec in zip(arrays, specs)]}


def _write_part(path: Path, holdings: Holdings, changed: dict[str, np.ndarray | None]) -> Part:
    with _synced(path) as file:
        weights = {item.name: _write_weight(file, item, holdings, changed.get(item.name)) for item in holdings.written}
        part: Part = {"file": path.name, "weights": weights}
        if isinstance(holdings.updater, Updater) and holdings.place[0] == 0:
            settings = Updater(holdings.updater.optimizer).get_states(dump_optimizer=True)
            part["optimizer"] = _write_values(file, np.frombuffer(settings, np.uint8))
    return part


def _commit(folder: Path, generations: list[list[Part]], extra: Any, checkpoint_id: str | None) -> None:
    names = {part["file"] for parts in generations for part in parts}
    if not names <= set(os.listdir(folder)):
        raise MXNetError(f"{folder} lacks the parts of other ranks. It must be on a file system that all ranks share.")
    manifest = {"format": FORMAT, "version": 1, "id": checkpoint_id, "extra": extra, "parts": generations[0]}
    if len(generations) > 1:
        manifest |= {"version": 2, "increments": generations[1:]}
    with atomic_write(folder / MANIFEST) as file:
        file.write(json.dumps(manifest).encode())
    # The new manifest has to outlast a loss of power before the old parts may go.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
    for name in os.listdir(folder):
        if PART.fullmatch(name) and name not in names:
            (folder / name).unlink(missing_ok=True)


def fold_checkpoint(folder: StrPath) -> None:
    """Merge a checkpoint and its increments into one file, a few megabytes at a time. This needs no model and no MPI.

    Nothing may save into the folder meanwhile. A Trainer can go on adding increments afterwards.
    """
    folder = Path(folder)
    saved, path = Checkpoint(folder).check_ids(), _new_part(folder, 0)
    if len(saved.generations) == 1:
        return
    part: Part = {"file": path.name, "weights": {}}
    with _removed_on_error(path), Scope(False, None):
        with _synced(path) as file:
            for name, weight in saved.weights.items():
                entry = {key: value for key, value in weight.entry.items() if key != "ids"}
                arrays = []
                for number in range(len(weight.arrays)):
                    arrays.append(_entry(file, weight.spec_of(number).shape, weight.spec_of(number).dtype))
                    weight.write_whole(number, file)
                part["weights"][name] = entry | {"sharded": False, "arrays": arrays}
            if saved.optimizer:
                part["optimizer"] = _write_values(file, saved.optimizer.whole())
        if Checkpoint(folder).id != saved.id:
            raise MXNetError(f"A newer checkpoint was saved into {folder} while it was folded. That one is kept.")
    _commit(folder, [[part]], saved.extra, saved.id)
