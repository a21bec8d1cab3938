"""Fetching files, and unpacking archives into one folder."""

import hashlib
import os
import shutil
import sys
import time
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path, PureWindowsPath
from typing import IO
from urllib.parse import urlsplit

from mxcy._files import StrPath, atomic_write

TIMEOUT_SECONDS = 60
FIRST_PAUSE_SECONDS = 0.1
MAX_UNPACKED_BYTES = 1 << 37


def check_sha1(filename: StrPath, sha1_hash: str) -> bool:
    """Whether a file's SHA-1 is the hexadecimal `sha1_hash`."""
    with open(filename, "rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest() == sha1_hash.lower()


def download(
    url: str,
    path: StrPath | None = None,
    overwrite: bool = False,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool = True,
) -> str:
    """Fetch an HTTP or HTTPS `url` to the file `path`, or into that folder, and return the file's name.

    A file that is there already is kept, unless `overwrite` is set or its SHA-1 is not `sha1_hash`. The new file
    appears only when it is whole and has the right hash. Otherwise, after `retries` more attempts, OSError is raised.
    """
    from http.client import HTTPException
    from urllib.error import HTTPError

    if urlsplit(url).scheme not in ("http", "https"):
        raise ValueError(f"The address {url!r} does not start with http:// or https://.")
    if retries < 0:
        raise ValueError(f"retries must be at least 0, not {retries}.")
    target = _destination(url, path)
    if not overwrite and os.path.exists(target) and (not sha1_hash or check_sha1(target, sha1_hash)):
        return target
    if not verify_ssl:
        warnings.warn("The server's certificate is not checked, so the file may come from anyone.", stacklevel=2)
    os.makedirs(os.path.dirname(os.path.abspath(target)), exist_ok=True)
    print(f"Downloading {target} from {url}", file=sys.stderr)
    attempt = 0
    while True:
        try:
            _fetch(url, target, sha1_hash, verify_ssl)
        except (OSError, HTTPException) as error:
            final = isinstance(error, HTTPError) and error.code < 500 and error.code not in (408, 429)
            if final or attempt == retries:
                raise OSError(f"{url} could not be downloaded to {target}: {error}") from error
        else:
            return target
        time.sleep(FIRST_PAUSE_SECONDS * 2 ** min(attempt, 6))
        attempt += 1


def _destination(url: str, path: StrPath | None) -> str:
    given = os.path.expanduser(path or "")
    if given and not (os.path.isdir(given) or given.endswith(os.sep)):
        return given
    name = urlsplit(url).path.rpartition("/")[2]
    if name in ("", ".", ".."):
        raise ValueError(f"The address {url!r} does not end in a file's name. Pass one as path.")
    return os.path.join(given, name)


def _fetch(url: str, target: str, sha1_hash: str | None, verify_ssl: bool) -> None:
    import ssl
    from urllib.request import urlopen

    context = None
    if not verify_ssl:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    digest = hashlib.sha1()
    with urlopen(url, timeout=TIMEOUT_SECONDS, context=context) as response, atomic_write(target) as file:
        while block := response.read(1 << 20):
            digest.update(block)
            file.write(block)
        # Reading in blocks does not report a connection that closed early.
        if missing := getattr(response, "length", None):
            raise OSError(f"the connection closed {missing} bytes before the end.")
        if sha1_hash and digest.hexdigest() != sha1_hash.lower():
            raise OSError(f"its SHA-1 is {digest.hexdigest()}, not {sha1_hash}.")


def extract(
    archive: StrPath, folder: StrPath, names: Collection[str] | None = None, max_bytes: int = MAX_UNPACKED_BYTES
) -> list[Path]:
    """Unpack the plain files of a zip or tar archive under `folder`, each atomically, and return their paths.

    With `names`, only the files whose last component is one of them are unpacked, straight into `folder`. Links and
    devices are never made. A damaged archive, a path that leaves `folder`, or more than `max_bytes` raise ValueError.
    """
    import gzip
    import lzma
    import tarfile
    import zipfile
    import zlib

    root, written = Path(folder), []
    try:
        for name, size, source in _members(archive):
            # Windows' rules know both separators, and drives.
            member = PureWindowsPath(name)
            if names is not None and member.name not in names:
                continue
            target = root / member.name if names is not None else root.joinpath(*member.parts)
            if member.anchor or ".." in member.parts or root.resolve() not in target.resolve().parents:
                raise ValueError(f"{archive}: {name!r} would be written outside {folder}.")
            if (max_bytes := max_bytes - size) < 0:
                raise ValueError(f"{archive}: {name!r}, of {size} bytes, takes the archive past its size limit.")
            target.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(target) as file:
                shutil.copyfileobj(source, file, 1 << 20)
            written.append(target)
    except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zlib.error, EOFError) as error:
        raise ValueError(f"{archive} is not a whole zip or tar archive: {error}") from None
    if absent := set(names or ()) - {path.name for path in written}:
        raise ValueError(f"{archive} does not hold {min(absent)}.")
    return written


def _members(archive: StrPath) -> Iterator[tuple[str, int, IO[bytes]]]:
    import tarfile
    import zipfile

    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile() and (source := tar.extractfile(member)):
                    yield member.name, member.size, source
        return
    with zipfile.ZipFile(archive) as zipped:
        for entry in zipped.infolist():
            if not entry.is_dir():
                with zipped.open(entry) as source:
                    yield entry.filename, entry.file_size, source
