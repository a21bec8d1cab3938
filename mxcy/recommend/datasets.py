"""Data to try the models on: public data sets, downloaded once into a cache, and a generated shop."""

import hashlib
import os
import re
from pathlib import Path

from mxcy import gluon
from mxcy.recommend.data.interactions import Interactions
from mxcy.recommend.messages import InputError
from mxcy.recommend.readers.interactions import read_interactions
from mxcy.recommend.shop import shop_events, write_shop

__all__ = ["movielens", "shop_events", "write_shop"]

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

    The archive comes from the folder at `url`, and must match the MD5 checksum that is published beside it. It is kept
    and unpacked in `root`, by default `datasets/movielens` under `$MXNET_HOME` or `~/.mxnet`, so later calls need no
    network. An archive that you put there yourself needs no checksum file.
    """
    if (name := "ml-" + name.lower().removeprefix("ml-")) not in _RATINGS_FILES:
        raise InputError(f"There is no data set {name!r}. MovieLens has {', '.join(_RATINGS_FILES)}.")
    root = Path(root or Path(os.getenv("MXNET_HOME", "~/.mxnet"), "datasets", "movielens")).expanduser()
    archive, ratings = root / f"{name}.zip", root / name / _RATINGS_FILES[name]
    # A copy may keep an old modification time, but never an old ctime.
    if not ratings.is_file() or (archive.is_file() and archive.stat().st_ctime_ns > ratings.stat().st_mtime_ns):
        checksum = root / f"{name}.zip.md5"
        if not archive.is_file() or (checksum.is_file() and not _matches(archive, checksum)):
            _download(url.rstrip("/"), archive, checksum)
        gluon.utils.extract(archive, ratings.parent, [ratings.name], _LARGEST_RATINGS)
    return read_interactions(ratings)


def _download(url: str, archive: Path, checksum: Path) -> None:
    try:
        for path in (checksum, archive):
            gluon.utils.download(f"{url}/{path.name}", path, overwrite=True)
        if not _matches(archive, checksum):
            archive.unlink()
            checksum.unlink()
            raise OSError(f"{url}/{archive.name} does not match the checksum in {checksum.name}.")
    except OSError as error:
        stale = f", and delete {checksum}" if checksum.is_file() else ""
        raise OSError(f"{error}\nTo do it by hand, save {url}/{archive.name} as {archive}{stale}.") from error


def _matches(archive: Path, checksum: Path) -> bool:
    with archive.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    return digest.encode() in re.findall(rb"\b[0-9a-f]{32}\b", checksum.read_bytes().lower())
