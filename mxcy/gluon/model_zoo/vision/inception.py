"""Inception version 3, whose blocks join branches of different reach."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mxcy.gluon import nn
from mxcy.gluon.contrib.nn import HybridConcurrent
from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.model_zoo.vision._catalogue import Classifier, Root, listed, with_weights
from mxcy.gluon.model_zoo.vision._joining import in_a_row, side_by_side
from mxcy.gluon.parameter import Contexts

__all__ = ["Inception3", "inception_v3"]

_ROW, _COLUMN = (1, 7), (7, 1)


def _unit(channels: int, size: int | tuple[int, int] = 1, stride: int = 1, padded: bool = True) -> HybridBlock:
    """A convolution with a stride is never padded."""
    lengths = (size, size) if isinstance(size, int) else size
    padding = [length // 2 if padded and stride == 1 else 0 for length in lengths]
    convolution = nn.Conv2D(channels, lengths, stride, padding, use_bias=False)
    return in_a_row(convolution, nn.BatchNorm(epsilon=0.001), nn.Activation("relu"))


def _branch(*units: tuple[Any, ...]) -> nn.HybridSequential:
    return in_a_row(*(_unit(*each) for each in units))


def _averaged(channels: int) -> HybridBlock:
    return in_a_row(nn.AvgPool2D(3, 1, 1), _unit(channels))


def _fine(pooled: int) -> list[HybridBlock]:
    return [_branch((64,)), _branch((48,), (64, 5)), _branch((64,), (96, 3), (96, 3)), _averaged(pooled)]


def _first_reduction() -> list[HybridBlock]:
    return [_branch((384, 3, 2)), _branch((64,), (96, 3), (96, 3, 2)), in_a_row(nn.MaxPool2D(3, 2))]


def _factored(inner: int) -> list[HybridBlock]:
    once = (inner,), (inner, _ROW), (192, _COLUMN)
    twice = (inner,), (inner, _COLUMN), (inner, _ROW), (inner, _COLUMN), (192, _ROW)
    return [_branch((192,)), _branch(*once), _branch(*twice), _averaged(192)]


def _second_reduction() -> list[HybridBlock]:
    factored = (192,), (192, _ROW), (192, _COLUMN), (192, 3, 2)
    return [_branch((192,), (320, 3, 2)), _branch(*factored), in_a_row(nn.MaxPool2D(3, 2))]


def _wide() -> list[HybridBlock]:
    def forked(*units: tuple[Any, ...]) -> HybridBlock:
        return in_a_row(_branch(*units), side_by_side(_branch((384, (1, 3))), _branch((384, (3, 1)))))

    return [_branch((320,)), forked((384,)), forked((448,), (384, 3)), _averaged(192)]


_BLOCKS: dict[str, Callable[[], list[HybridBlock]]] = {
    **{f"A{number}_": partial(_fine, pooled) for number, pooled in enumerate((32, 64, 64), 1)},
    "B_": _first_reduction,
    **{f"C{number}_": partial(_factored, inner) for number, inner in enumerate((128, 160, 160, 192), 1)},
    "D_": _second_reduction,
    "E1_": _wide,
    "E2_": _wide,
}


class Inception3(Classifier):
    """The network for images of 299 x 299 pixels, without its auxiliary head. `features` is all but the last layer."""

    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = in_a_row(_unit(32, 3, 2), _unit(32, 3, padded=False), _unit(64, 3), nn.MaxPool2D(3, 2))
            self.features.add(_unit(80), _unit(192, 3, padded=False), nn.MaxPool2D(3, 2))
            for prefix, branches in _BLOCKS.items():
                self.features.add(block := HybridConcurrent(axis=1, prefix=prefix))
                with block.name_scope():
                    block.add(*branches())
            self.features.add(nn.AvgPool2D(8), nn.Dropout(0.5))
            self.output = nn.Dense(classes)


def inception_v3(pretrained: bool = False, ctx: Contexts = None, root: Root = None, **kwargs: Any) -> Inception3:
    """Return an `Inception3`. See `get_model` for the rest."""
    net = Inception3(**kwargs)
    return with_weights(net, "inceptionv3", ctx, root) if pretrained else net


listed("inceptionv3", inception_v3)
