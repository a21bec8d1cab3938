"""A model's folder: a manifest in JSON, and the one file of arrays that it names.

The arrays go first, under a name made from their checksum. Replacing the manifest is then the one step that switches
from the old model to the new, so a save that is cut off anywhere leaves a whole model. A run's checkpoint is a second
manifest with arrays of its own, so the old model also stays whole while a new one trains.
"""

import contextlib
import fcntl
import hashlib
import json
import math
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

import mxcy as mx
from mxcy.gluon.utils import atomic_write
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError

FORMAT, VERSION = "mxcy-model", 3
MODEL, CHECKPOINT = "model.json", "checkpoint.json"
ARRAYS = re.compile(r"arrays-([0-9a-f]{16})\.(bin|params)")
# A folder with the sharded checkpoints of a run on several ranks.
SHARDS = re.compile(r"shards-[0-9a-f]{16}")
# Files that a save which was cut off left behind.
UNFINISHED = re.compile(r"\.[0-9a-f]{16}\.part")
DTYPES = ("bool", "int8", "uint8", "int16", "int32", "int64", "uint64", "float16", "float32", "float64")
ALIGNMENT = 64

StrPath = str | os.PathLike[str]
# An array to be saved: whole, or as runs of its rows.
Savable = np.ndarray | Iterator[np.ndarray]
# The descriptors through which this process has locked folders.
_LOCKS: set[int] = set()


def check_destination(folder: StrPath, unfinished: bool = True) -> None:
    """Raise an error unless a model can be saved in `folder` without replacing anything but a model.

    Only with `unfinished` may it hold the checkpoint of a run that was cut off.
    """
    folder = Path(folder)
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, and a model needs a folder.")
    others = {path.name for path in folder.iterdir() if not _is_part(path)} if folder.is_dir() else set()
    manifests = others & {MODEL, CHECKPOINT}
    if others and not (manifests and all(_manifest(folder, name) for name in manifests)):
        raise InputError(f"{folder} holds files, and is not a model. Choose a new or empty folder.")
    if CHECKPOINT in manifests and not unfinished:
        advice = "Go on with resume=True or --resume, or give it up with overwrite=True or --overwrite"
        raise InputError(f"{folder} holds the checkpoint of a run that is not finished. {advice}.")


def write(folder: Path, manifest: str, description: State, arrays: Mapping[str, Savable]) -> None:
    """Replace the model or the checkpoint in `folder`."""
    check_destination(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder, fcntl.LOCK_EX) as directory:
        # The name is only known once the last piece has passed.
        unfinished = folder / f".{os.urandom(8).hex()}.part"
        try:
            with atomic_write(unfinished) as file:
                name, layout = _write_arrays(file, arrays)
            os.replace(unfinished, os.fspath(folder / name))
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(folder)) from None
        finally:
            unfinished.unlink(missing_ok=True)
        os.fsync(directory)
        content = {"format": FORMAT, "version": VERSION, "arrays": name, "layout": layout, **description}
        text = json.dumps(content)
        text = f'{text[:-1]}, "checksum": "{_checksum(text)}"}}'
        with atomic_write(folder / manifest) as file:
            file.write(text.encode() + b"\n")
        os.fsync(directory)
        _sweep(folder)


def _write_arrays(file: BinaryIO, arrays: Mapping[str, Savable]) -> tuple[str, State]:
    """Return the name that the file should get, and its layout."""
    layout, checksum = {}, hashlib.sha256()

    def put(content: bytes | memoryview) -> None:
        checksum.update(content)
        file.write(content)

    for name, array in arrays.items():
        offset, shapes = file.tell(), []
        for values in [array] if isinstance(array, np.ndarray) else array:
            if values.dtype.name not in DTYPES:
                raise TypeError(f"{name} is an array of {values.dtype}, and a model can store {', '.join(DTYPES)}.")
            put(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data)
            shapes.append(values.shape)
        put(bytes(-file.tell() % ALIGNMENT))
        shape = shapes[0] and (sum(each[0] for each in shapes), *shapes[0][1:])
        layout[name] = {"dtype": values.dtype.name, "shape": shape, "offset": offset}
    return f"arrays-{checksum.hexdigest()[:16]}.bin", layout


def remove(folder: Path, manifest: str) -> None:
    """Delete a manifest and its arrays, if there is one."""
    if not (folder / manifest).exists():
        return
    with _locked(folder, fcntl.LOCK_EX):
        (folder / manifest).unlink(missing_ok=True)
        _sweep(folder)


def read(folder: Path, manifest: str, mmap: bool = False) -> tuple[State, dict[str, np.ndarray]]:
    """Return the description and the arrays that were saved, in any version.

    Mapped arrays are copied on write, and their checksum is not verified, since that would read them all.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a model: it has no readable {manifest}.")
    with _locked(folder, fcntl.LOCK_SH):
        if (description := _manifest(folder, manifest)) is None:
            advice = " Its training is not finished: resume it." if _manifest(folder, CHECKPOINT) else ""
            raise InputError(f"{folder} is not a model: it has no readable {manifest}.{advice}")
        _check_manifest(folder, description)
        name = str(description.get("arrays"))
        if not (parts := ARRAYS.fullmatch(name)) or not (folder / name).is_file():
            raise InputError(f"{folder} is damaged: its arrays {name[:40]!r} are missing.")
        mapped = mmap and (folder / name).stat().st_size > 0
        content = np.memmap(folder / name, np.uint8, "c") if mapped else np.fromfile(folder / name, np.uint8)
    if not mapped and hashlib.sha256(content.data).hexdigest()[:16] != parts[1]:
        raise InputError(f"{folder} is damaged: {name!r} does not match its checksum.")
    with blaming(folder):
        return description, {key: _view(content, key, **place) for key, place in description["layout"].items()}


def _check_manifest(folder: Path, description: State) -> None:
    if (version := description.get("version")) == 1:
        raise InputError(f"{folder} is a model folder of version 1, which no release of mxcy wrote. Train it again.")
    if version not in (2, VERSION):
        raise InputError(f"{folder} has format version {version!r}, and this mxcy reads up to {VERSION}. Upgrade mxcy.")
    # It covers the values and not their spelling, so that a manifest may be indented or get other line ends.
    stored = description.pop("checksum", None)
    if (version > 2 or stored) and stored != _checksum(json.dumps(description)):
        raise InputError(f"{folder} is damaged: its manifest does not match its checksum.")


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def within(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    """Return the arrays whose names start with `prefix`, under the rest of their names."""
    return {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}


@contextlib.contextmanager
def blaming(folder: Path) -> Iterator[None]:
    """Report what goes wrong with the contents of a folder as damage."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, mx.MXNetError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{folder} is damaged: {cause[:300].rstrip('.')}.") from None


def _view(content: np.ndarray, name: str, dtype: str, shape: list[int], offset: int) -> np.ndarray:
    counts = all(type(count) is int and count >= 0 for count in (offset, *shape))
    if dtype not in DTYPES or len(shape) > 32 or not counts or offset % ALIGNMENT:
        raise ValueError(f"the array {name!r} has no valid type, shape or offset")
    kind = np.dtype(dtype).newbyteorder("<")
    if (end := offset + math.prod(shape) * kind.itemsize) > len(content):
        raise ValueError(f"the array {name!r} goes past the end of its file")
    return np.asarray(content[offset:end]).view(kind).reshape(shape)


@contextlib.contextmanager
def _locked(folder: Path, mode: int) -> Iterator[int]:
    """Keep a save from deleting arrays that another process has just written, or is about to open."""
    _LOCKS.add(directory := os.open(folder, os.O_RDONLY))
    try:
        # Some network file systems cannot lock a folder. A lone writer is safe without.
        with contextlib.suppress(OSError):
            fcntl.flock(directory, mode)
        yield directory
    finally:
        with contextlib.suppress(OSError):
            fcntl.flock(directory, fcntl.LOCK_UN)
        _LOCKS.discard(directory)
        os.close(directory)


def _drop_locks() -> None:
    """A forked child shares its parent's locks, and would keep them if the parent were killed."""
    while _LOCKS:
        os.close(_LOCKS.pop())


os.register_at_fork(after_in_child=_drop_locks)


def _is_part(path: Path) -> bool:
    return bool(ARRAYS.fullmatch(path.name) or UNFINISHED.fullmatch(path.name) or SHARDS.fullmatch(path.name))


def _sweep(folder: Path) -> None:
    named = [(_manifest(folder, name) or {}).get(key) for name in (MODEL, CHECKPOINT) for key in ("arrays", "shards")]
    for path in list(folder.iterdir()):
        if _is_part(path) and path.name not in named:
            (shutil.rmtree if path.is_dir() and not path.is_symlink() else os.unlink)(path)


def _manifest(folder: Path, name: str) -> State | None:
    try:
        manifest = json.loads((folder / name).read_bytes()) if (folder / name).is_file() else None
    except (ValueError, RecursionError):
        return None
    return manifest if isinstance(manifest, dict) and manifest.get("format") == FORMAT else None
