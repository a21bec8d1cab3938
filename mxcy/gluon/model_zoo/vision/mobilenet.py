"""Small networks of convolutions that work either within each channel or across the channels of one place."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mxcy.gluon import nn
from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.model_zoo.vision._catalogue import Classifier, Root, listed, with_weights
from mxcy.gluon.parameter import Contexts

__all__ = [
    "MobileNet",
    "MobileNetV2",
    "get_mobilenet",
    "get_mobilenet_v2",
    "mobilenet0_5",
    "mobilenet0_25",
    "mobilenet0_75",
    "mobilenet1_0",
    "mobilenet_v2_0_5",
    "mobilenet_v2_0_25",
    "mobilenet_v2_0_75",
    "mobilenet_v2_1_0",
]

_MULTIPLIERS = (0.25, 0.5, 0.75, 1.0)
# For each stage: its channels, its number of blocks, and the stride of the first of them.
_STAGES_V1 = ((64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2))
_STAGES_V2 = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))


def _blocks(stages: tuple[tuple[int, int, int], ...], multiplier: float) -> list[tuple[int, int, int]]:
    """Return the channels before and after each block, and its stride."""
    widths = [int(32 * multiplier), *(int(width * multiplier) for width, count, _ in stages for _ in range(count))]
    return list(zip(widths, widths[1:], (1 if at else stride for _, count, stride in stages for at in range(count))))


def _unit(
    activation: Callable[[], HybridBlock] | None, channels: int, size: int = 1, stride: int = 1, groups: int = 1
) -> list[HybridBlock]:
    convolution = nn.Conv2D(channels, size, stride, size // 2, groups=groups, use_bias=False)
    return [convolution, nn.BatchNorm(), *([activation()] if activation else [])]


class RELU6(HybridBlock):
    """Limits values to the range from 0 to 6."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Apply the function to each value."""
        return F.clip(x, 0, 6, name="relu6")


class LinearBottleneck(HybridBlock):
    """Widens by the factor `t`, filters each channel, and narrows again. It adds its input if that has the shape."""

    def __init__(self, in_channels: int, channels: int, t: int, stride: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.use_shortcut, wide = stride == 1 and in_channels == channels, in_channels * t
        with self.name_scope():
            self.out = nn.HybridSequential()
            self.out.add(*_unit(RELU6, wide), *_unit(RELU6, wide, 3, stride, wide), *_unit(None, channels))

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Apply the block."""
        return F.elemwise_add(self.out(x), x) if self.use_shortcut else self.out(x)


class MobileNet(Classifier):
    """Version 1, with its numbers of channels scaled by `multiplier`. `features` is all but the last layer."""

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        relu, blocks = partial(nn.Activation, "relu"), _blocks(_STAGES_V1, multiplier)
        with self.name_scope():
            self.features = nn.HybridSequential(prefix="")
            self.features.add(*_unit(relu, blocks[0][0], 3, 2))
            for before, after, stride in blocks:
                self.features.add(*_unit(relu, before, 3, stride, before), *_unit(relu, after))
            self.features.add(nn.GlobalAvgPool2D(), nn.Flatten())
            self.output = nn.Dense(classes)


class MobileNetV2(Classifier):
    """Version 2, with its numbers of channels scaled by `multiplier`. `features` is all but the last layer."""

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        blocks = _blocks(_STAGES_V2, multiplier)
        with self.name_scope():
            self.features = nn.HybridSequential(prefix="features_")
            self.output = output = nn.HybridSequential(prefix="output_")
        with self.features.name_scope():
            self.features.add(*_unit(RELU6, blocks[0][0], 3, 2))
            for position, (before, after, stride) in enumerate(blocks):
                self.features.add(LinearBottleneck(before, after, 6 if position else 1, stride))
            self.features.add(*_unit(RELU6, int(1280 * max(multiplier, 1))), nn.GlobalAvgPool2D())
        with output.name_scope():
            output.add(nn.Conv2D(classes, 1, use_bias=False, prefix="pred_"), nn.Flatten())


def get_mobilenet(
    multiplier: float, pretrained: bool = False, ctx: Contexts = None, root: Root = None, **kwargs: Any
) -> MobileNet:
    """Return a `MobileNet`. See `get_model` for the rest."""
    net = MobileNet(multiplier, **kwargs)
    return with_weights(net, f"mobilenet{float(multiplier)}", ctx, root) if pretrained else net


def get_mobilenet_v2(
    multiplier: float, pretrained: bool = False, ctx: Contexts = None, root: Root = None, **kwargs: Any
) -> MobileNetV2:
    """Return a `MobileNetV2`. See `get_model` for the rest."""
    net = MobileNetV2(multiplier, **kwargs)
    return with_weights(net, f"mobilenetv2_{float(multiplier)}", ctx, root) if pretrained else net


mobilenet0_25, mobilenet0_5, mobilenet0_75, mobilenet1_0 = (
    listed(f"mobilenet{each}", get_mobilenet, each) for each in _MULTIPLIERS
)
mobilenet_v2_0_25, mobilenet_v2_0_5, mobilenet_v2_0_75, mobilenet_v2_1_0 = (
    listed(f"mobilenetv2_{each}", get_mobilenet_v2, each) for each in _MULTIPLIERS
)
