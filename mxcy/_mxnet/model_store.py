"""The pretrained weights of GluonNLP, which enters their checksums into `_model_sha1`."""

import os
import tempfile
from pathlib import Path

from mxcy._download import check_sha1, download, extract
from mxcy.gluon.data._public import repository
from mxcy.gluon.model_zoo.vision._catalogue import Root, folder_of, weights_file

_model_sha1: dict[str, str] = {}


def short_hash(name: str) -> str:
    if name not in _model_sha1:
        raise ValueError(f"There are no pretrained weights for {name!r}.")
    return _model_sha1[name][:8]


def get_model_file(name: str, root: Root = None) -> str:
    """Return the path of a model's weights. Those with a known checksum are downloaded unless `root` has them whole."""
    if name not in _model_sha1:
        return os.fspath(weights_file(name, root))
    path = folder_of(root) / f"{name}-{short_hash(name)}.params"
    if not (path.is_file() and check_sha1(path, _model_sha1[name])):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            extract(download(f"{repository()}gluon/models/{path.stem}.zip", scratch), scratch, [path.name])
            if not check_sha1(fetched := Path(scratch, path.name), _model_sha1[name]):
                raise OSError(f"The download of {path.name} has the wrong checksum. Put the file into {path.parent}.")
            fetched.replace(path)
    return os.fspath(path)
