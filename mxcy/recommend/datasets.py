"""Public data sets, downloaded once into a cache."""

import hashlib
import os
import re
import tempfile
from pathlib import Path

from mxcy import gluon
from mxcy.recommend.data.interactions import Interactions
from mxcy.recommend.messages import InputError
from mxcy.recommend.readers.interactions import read_interactions

__all__ = ["movielens"]

_RATINGS_FILES = {
    "ml-100k": "u.data",
    **dict.fromkeys(("ml-1m", "ml-10m"), "ratings.dat"),
    **dict.fromkeys(("ml-20m", "ml-25m", "ml-32m", "ml-latest", "ml-latest-small"), "ratings.csv"),
}
_LARGEST_RATINGS = 1 << 32


def movielens(
    name: str = "ml-latest-small",
    root: str | os.PathLike[str] | None = None,
    *,
    url: str = "https://files.grouplens.org/datasets/movielens",
) -> Interactions:
    """Return the ratings of a MovieLens data set, such as "ml-100k" or "ml-25m". GroupLens's terms of use apply.

    The archive comes from the folder at `url`, and must match the MD5 checksum that is published beside it. Both are
    kept in `root`, by default `datasets/movielens` under `$MXNET_HOME` or `~/.mxnet`, so later calls need no network.
    A copy that no longer matches is downloaded again.
    """
    if (name := "ml-" + name.lower().removeprefix("ml-")) not in _RATINGS_FILES:
        raise InputError(f"There is no data set {name!r}. MovieLens has {', '.join(_RATINGS_FILES)}.")
    root = root or Path(os.getenv("MXNET_HOME", "~/.mxnet"), "datasets", "movielens")
    archive = Path(root).expanduser() / f"{name}.zip"
    checksum = archive.with_name(f"{name}.zip.md5")
    if not _matches(archive, checksum):
        for path in (checksum, archive):
            gluon.utils.download(f"{url.rstrip('/')}/{path.name}", path, overwrite=True)
        if not _matches(archive, checksum):
            archive.unlink()
            raise OSError(f"{url.rstrip('/')}/{archive.name} does not match the checksum in {checksum.name}.")
    with tempfile.TemporaryDirectory(prefix="mxcy-") as scratch:
        return read_interactions(gluon.utils.extract(archive, scratch, [_RATINGS_FILES[name]], _LARGEST_RATINGS)[0])


def _matches(archive: Path, checksum: Path) -> bool:
    if not (archive.is_file() and checksum.is_file()):
        return False
    with archive.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    return digest.encode() in re.findall(rb"\b[0-9a-f]{32}\b", checksum.read_bytes().lower())
