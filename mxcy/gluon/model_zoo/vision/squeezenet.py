"""Networks with few weights, which narrow the channels before each 3 x 3 convolution."""

from typing import Any

from mxcy.gluon import nn
from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.model_zoo.vision._catalogue import Classifier, Root, listed, member, with_weights
from mxcy.gluon.model_zoo.vision._joining import in_a_row, side_by_side
from mxcy.gluon.parameter import Contexts

__all__ = ["SqueezeNet", "get_squeezenet", "squeezenet1_0", "squeezenet1_1"]

# The first convolution's channels and size, and the positions of the fire modules that pooling comes before.
_VERSIONS = {"1.0": (96, 7, (0, 3, 7)), "1.1": (64, 3, (0, 2, 4))}
_NARROW_CHANNELS = (16, 16, 32, 32, 48, 48, 64, 64)


def _unit(channels: int, size: int) -> HybridBlock:
    return in_a_row(nn.Conv2D(channels, size, padding=size // 2), nn.Activation("relu"))


class SqueezeNet(Classifier):
    """Version "1.0" or "1.1", for images of 224 x 224 pixels. `features` is all before the last convolution."""

    def __init__(self, version: str, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        channels, size, pooled = member("version", version, _VERSIONS)
        with self.name_scope():
            self.features = in_a_row(nn.Conv2D(channels, size, 2), nn.Activation("relu"))
            for position, narrow in enumerate(_NARROW_CHANNELS):
                if position in pooled:
                    self.features.add(nn.MaxPool2D(3, 2, ceil_mode=True))
                self.features.add(in_a_row(_unit(narrow, 1), side_by_side(_unit(4 * narrow, 1), _unit(4 * narrow, 3))))
            self.features.add(nn.Dropout(0.5))
            self.output = in_a_row(nn.Conv2D(classes, 1), nn.Activation("relu"), nn.AvgPool2D(13), nn.Flatten())


def get_squeezenet(
    version: str, pretrained: bool = False, ctx: Contexts = None, root: Root = None, **kwargs: Any
) -> SqueezeNet:
    """Return a `SqueezeNet`. See `get_model` for the rest."""
    net = SqueezeNet(version, **kwargs)
    return with_weights(net, f"squeezenet{version}", ctx, root) if pretrained else net


squeezenet1_0, squeezenet1_1 = (listed(f"squeezenet{version}", get_squeezenet, version) for version in _VERSIONS)
