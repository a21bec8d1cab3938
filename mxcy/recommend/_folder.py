"""A model's folder: `model.json`, and the file of arrays that it names.

The arrays go first, under a name made from their checksum. Replacing `model.json` is then the one step that switches
from the old model to the new, so a save that is cut off anywhere leaves a whole model.
"""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import mxcy as mx
from mxcy._files import atomic_write
from mxcy.ndarray.serialization import to_bytes
from mxcy.recommend._text import InputError

FORMAT, VERSION = "mxcy-model", 1
MANIFEST = "model.json"
ARRAYS = re.compile(r"arrays-[0-9a-f]{16}\.params")
UNFINISHED = re.compile(r"\.[0-9a-f]{16}\.part")


def check_destination(folder: Path) -> None:
    """Raise an error unless a model can be saved in `folder` without replacing anything but a model."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, and a model needs a folder.")
    others = folder.is_dir() and any(
        not (ARRAYS.fullmatch(path.name) or UNFINISHED.fullmatch(path.name)) for path in folder.iterdir()
    )
    if others and _manifest(folder) is None:
        raise InputError(f"{folder} holds files, and is not a model. Choose a new or empty folder.")


def save(folder: Path, description: dict[str, Any], arrays: dict[str, mx.nd.NDArray]) -> None:
    check_destination(folder)
    folder.mkdir(parents=True, exist_ok=True)
    previous, content = _manifest(folder) or {}, to_bytes(arrays)
    name = _name_for(content)
    with atomic_write(folder / name) as file:
        file.write(content)
    with atomic_write(folder / MANIFEST) as file:
        file.write(json.dumps({"format": FORMAT, "version": VERSION, "arrays": name, **description}).encode() + b"\n")
    if (stale := str(previous.get("arrays"))) != name and ARRAYS.fullmatch(stale):
        (folder / stale).unlink(missing_ok=True)


def load(folder: Path) -> tuple[dict[str, Any], Any]:
    """Return the description and the arrays that were saved."""
    if (manifest := _manifest(folder)) is None:
        raise InputError(f"{folder} is not a model: it has no readable {MANIFEST} from mxcy train.")
    if (version := manifest.get("version")) != VERSION:
        raise InputError(f"{folder} has format version {version!r}, and this mxcy reads {VERSION}. Upgrade mxcy.")
    name = str(manifest.get("arrays"))
    if not ARRAYS.fullmatch(name) or _name_for(content := (folder / name).read_bytes()) != name:
        raise InputError(f"{folder} is damaged: {name!r} does not match its checksum.")
    return manifest, mx.nd.load_frombuffer(content)


def _name_for(content: bytes) -> str:
    return f"arrays-{hashlib.sha256(content).hexdigest()[:16]}.params"


def _manifest(folder: Path) -> dict[str, Any] | None:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, RecursionError):
        return None
    return manifest if isinstance(manifest, dict) and manifest.get("format") == FORMAT else None
