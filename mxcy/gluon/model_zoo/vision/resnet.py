"""Residual networks. Version 1 normalises after each convolution, and version 2 before it.

Parameters are named in the order in which the layers are made, so that order is part of the files' format.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mxcy.gluon import nn
from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.model_zoo.vision._catalogue import Root, listed, with_weights
from mxcy.gluon.parameter import Contexts

__all__ = [
    "BasicBlockV1",
    "BasicBlockV2",
    "BottleneckV1",
    "BottleneckV2",
    "ResNetV1",
    "ResNetV2",
    "get_resnet",
    "resnet18_v1",
    "resnet18_v2",
    "resnet34_v1",
    "resnet34_v2",
    "resnet50_v1",
    "resnet50_v2",
    "resnet101_v1",
    "resnet101_v2",
    "resnet152_v1",
    "resnet152_v2",
]

# The number of blocks in each stage, by depth.
_STAGES = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3)}


class _Filters(NamedTuple):
    channels: int
    size: int
    stride: int = 1
    bias: bool = False

    def layer(self, in_channels: int = 0) -> nn.Conv2D:
        padding = self.size // 2
        return nn.Conv2D(self.channels, self.size, self.stride, padding, use_bias=self.bias, in_channels=in_channels)


def _chain(*blocks: HybridBlock, prefix: str = "") -> nn.HybridSequential:
    chain = nn.HybridSequential(prefix=prefix)
    chain.add(*blocks)
    return chain


def _basic(channels: int, stride: int) -> list[_Filters]:
    return [_Filters(channels, 3, stride), _Filters(channels, 3)]


class BasicBlockV1(HybridBlock):
    """Two 3 x 3 convolutions, plus the input. With `downsample`, a 1 x 1 convolution gives that the new shape."""

    _filters = staticmethod(_basic)

    def __init__(
        self, channels: int, stride: int, downsample: bool = False, in_channels: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        first, *others = self._filters(channels, stride)
        self.body = _chain(first.layer(in_channels), nn.BatchNorm())
        for filters in others:
            self.body.add(nn.Activation("relu"), filters.layer(), nn.BatchNorm())
        self.downsample = (
            _chain(_Filters(channels, 1, stride).layer(in_channels), nn.BatchNorm()) if downsample else None
        )

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Apply the block."""
        return F.Activation(self.body(x) + (x if self.downsample is None else self.downsample(x)), act_type="relu")


class BottleneckV1(BasicBlockV1):
    """Like `BasicBlockV1`, with one 3 x 3 convolution on a quarter of the channels, between two of 1 x 1."""

    @staticmethod
    def _filters(channels: int, stride: int) -> list[_Filters]:
        return [_Filters(channels // 4, 1, stride, True), _Filters(channels // 4, 3), _Filters(channels, 1, 1, True)]


class BasicBlockV2(HybridBlock):
    """Like `BasicBlockV1`, with each convolution after its normalisation and activation."""

    _filters = staticmethod(_basic)

    def __init__(
        self, channels: int, stride: int, downsample: bool = False, in_channels: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        path = self._filters(channels, stride)
        self._depth = len(path)
        for number, filters in enumerate(path, 1):
            setattr(self, f"bn{number}", nn.BatchNorm())
            setattr(self, f"conv{number}", filters.layer(in_channels if number == 1 else 0))
        self.downsample = _Filters(channels, 1, stride).layer(in_channels) if downsample else None

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Apply the block."""
        shortcut = x
        for number in range(1, self._depth + 1):
            x = F.Activation(getattr(self, f"bn{number}")(x), act_type="relu")
            if number == 1 and self.downsample is not None:
                shortcut = self.downsample(x)
            x = getattr(self, f"conv{number}")(x)
        return x + shortcut


class BottleneckV2(BasicBlockV2):
    """Like `BasicBlockV2`, with one 3 x 3 convolution on a quarter of the channels, between two of 1 x 1."""

    @staticmethod
    def _filters(channels: int, stride: int) -> list[_Filters]:
        return [_Filters(channels // 4, 1), _Filters(channels // 4, 3, stride), _Filters(channels, 1)]


class _ResNet(HybridBlock):
    _preactivates: bool

    def __init__(
        self,
        block: type[HybridBlock],
        layers: Sequence[int],
        channels: Sequence[int],
        classes: int = 1000,
        thumbnail: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if len(channels) != len(layers) + 1:
            raise ValueError(f"{len(layers)} stages need {len(layers) + 1} numbers of channels, not {len(channels)}.")
        with self.name_scope():
            self.features = _chain(nn.BatchNorm(scale=False, center=False)) if self._preactivates else _chain()
            self.features.add((_Filters(channels[0], 3) if thumbnail else _Filters(channels[0], 7, 2)).layer())
            if not thumbnail:
                self.features.add(nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D(3, 2, 1))
            for number, (count, before, after) in enumerate(zip(layers, channels, channels[1:]), 1):
                self.features.add(_stage(block, number, count, before, after))
            if self._preactivates:
                self.features.add(nn.BatchNorm(), nn.Activation("relu"), nn.GlobalAvgPool2D(), nn.Flatten())
            else:
                self.features.add(nn.GlobalAvgPool2D())
            self.output = nn.Dense(classes, in_units=channels[-1])

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Return a score for each class."""
        return self.output(self.features(x))


def _stage(block: Any, number: int, count: int, before: int, after: int) -> nn.HybridSequential:
    stage = _chain(prefix=f"stage{number}_")
    with stage.name_scope():
        stage.add(block(after, min(number, 2), after != before, in_channels=before, prefix=""))
        stage.add(*[block(after, 1, False, in_channels=after, prefix="") for _ in range(count - 1)])
    return stage


class ResNetV1(_ResNet):
    """Stages of `layers` blocks each. `channels` are those of the first convolution, and then of each stage.

    With `thumbnail`, for small images, nothing shrinks them before the stages. `features` is all but the last layer.
    """

    _preactivates = False


class ResNetV2(_ResNet):
    """Like `ResNetV1`, for the blocks of version 2."""

    _preactivates = True


def get_resnet(
    version: int, num_layers: int, pretrained: bool = False, ctx: Contexts = None, root: Root = None, **kwargs: Any
) -> Any:
    """Return the ResNet of version 1 or 2 with 18, 34, 50, 101 or 152 layers. See `get_model` for the rest."""
    if version not in (1, 2) or num_layers not in _STAGES:
        raise ValueError(
            f"ResNets have version 1 or 2 and one of {list(_STAGES)} layers, not {version} and {num_layers}."
        )
    network, *blocks = (
        (ResNetV1, BasicBlockV1, BottleneckV1) if version == 1 else (ResNetV2, BasicBlockV2, BottleneckV2)
    )
    block, first = (blocks[0], 64) if num_layers < 50 else (blocks[1], 256)
    net = network(block, _STAGES[num_layers], [64, *(first << stage for stage in range(4))], **kwargs)
    return with_weights(net, f"resnet{num_layers}_v{version}", ctx, root) if pretrained else net


resnet18_v1, resnet34_v1, resnet50_v1, resnet101_v1, resnet152_v1 = (
    listed(f"resnet{depth}_v1", get_resnet, 1, depth) for depth in _STAGES
)
resnet18_v2, resnet34_v2, resnet50_v2, resnet101_v2, resnet152_v2 = (
    listed(f"resnet{depth}_v2", get_resnet, 2, depth) for depth in _STAGES
)
