"""The models by name, and their weights on disk."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from mxcy._files import StrPath
from mxcy.base import one_of
from mxcy.gluon import nn
from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.parameter import Contexts

Root = StrPath | None
_Net = TypeVar("_Net", bound=HybridBlock)
_MAKERS: dict[str, Callable[..., Any]] = {}


class Classifier(HybridBlock):
    features: nn.HybridSequential
    output: HybridBlock

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Return a score for each class."""
        return self.output(self.features(x))


def get_model(name: str, **kwargs: Any) -> Any:
    """Return a network such as "resnet50_v2" or "mobilenetv2_1.0", with `classes` outputs, by default 1000.

    With `pretrained=True` its weights come from `ROOT/NAME.params`, or from `ROOT/NAME-HASH.params` as MXNet names its
    downloads, and go to `ctx`. `root` is by default `models` under `$MXNET_HOME` or `~/.mxnet`. Nothing is downloaded.
    """
    if name.lower() not in _MAKERS:
        raise ValueError(f"There is no model {name!r}. Use one of {', '.join(sorted(_MAKERS))}.")
    return _MAKERS[name.lower()](**kwargs)


def listed(name: str, family: Callable[..., _Net], *arguments: Any) -> Callable[..., _Net]:
    """Return the function that makes one member of a family, which `get_model` then knows as `name`."""

    def make(**kwargs: Any) -> _Net:
        return family(*arguments, **kwargs)

    make.__doc__ = f'Return the network "{name}". The keywords are those of `get_model`.'
    _MAKERS[name] = make
    return make


def member(name: str, value: Any, family: Mapping[Any, Any]) -> Any:
    """Return what a family's table holds for the argument `name`."""
    return family[one_of(name, value, family)]


def folder_of(root: Root) -> Path:
    return Path(root or Path(os.environ.get("MXNET_HOME", "~/.mxnet"), "models")).expanduser()


def weights_file(name: str, root: Root) -> Path:
    folder = folder_of(root)
    files = [*folder.glob(f"{name}.params")] or sorted(folder.glob(f"{name}-*.params"))
    if not files:
        raise FileNotFoundError(
            f"There is no {name}.params or {name}-HASH.params in {folder}, and mxcy downloads no weights. Put the file "
            "that MXNet or save_parameters wrote there, or give its folder as root."
        )
    if len(files) > 1:
        raise ValueError(f"{folder} has several files for {name}. Name the one to use {name}.params.")
    return files[0]


def with_weights(net: _Net, name: str, ctx: Contexts, root: Root) -> _Net:
    net.load_parameters(weights_file(name, root), ctx)
    return net
