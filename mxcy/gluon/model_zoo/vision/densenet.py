"""Networks in which each layer reads the channels of all earlier layers of its stage."""

from collections.abc import Sequence
from typing import Any

from mxcy.gluon import nn
from mxcy.gluon.contrib.nn import Identity
from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.model_zoo.vision._catalogue import Classifier, Root, listed, member, with_weights
from mxcy.gluon.model_zoo.vision._joining import in_a_row, side_by_side
from mxcy.gluon.parameter import Contexts

__all__ = ["DenseNet", "densenet121", "densenet161", "densenet169", "densenet201", "get_densenet"]

# The growth rate, and the layers of each stage.
_SIZES = {
    121: (32, (6, 12, 24, 16)),
    161: (48, (6, 12, 36, 24)),
    169: (32, (6, 12, 32, 32)),
    201: (32, (6, 12, 48, 32)),
}


def _unit(channels: int, size: int) -> list[HybridBlock]:
    return [nn.BatchNorm(), nn.Activation("relu"), nn.Conv2D(channels, size, padding=size // 2, use_bias=False)]


class DenseNet(Classifier):
    """Stages of `block_config` layers, for images of 224 x 224 pixels. `features` is all but the last layer.

    Each layer adds `growth_rate` channels, through a bottleneck that is `bn_size` times as wide.
    """

    def __init__(
        self,
        num_init_features: int,
        growth_rate: int,
        block_config: Sequence[int],
        bn_size: int = 4,
        dropout: float = 0,
        classes: int = 1000,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        channels = num_init_features
        with self.name_scope():
            stem = nn.Conv2D(channels, 7, 2, 3, use_bias=False)
            self.features = in_a_row(stem, nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D(3, 2, 1))
            for number, depth in enumerate(block_config, 1):
                if number > 1:
                    channels //= 2
                    self.features.add(in_a_row(*_unit(channels, 1), nn.AvgPool2D()))
                self.features.add(stage := nn.HybridSequential(prefix=f"stage{number}_"))
                with stage.name_scope():
                    for _ in range(depth):
                        grow = in_a_row(*_unit(bn_size * growth_rate, 1), *_unit(growth_rate, 3))
                        grow.add(*([nn.Dropout(dropout)] if dropout else []))
                        stage.add(side_by_side(Identity(), grow))
                channels += depth * growth_rate
            self.features.add(nn.BatchNorm(), nn.Activation("relu"), nn.AvgPool2D(7), nn.Flatten())
            self.output = nn.Dense(classes)


def get_densenet(
    num_layers: int, pretrained: bool = False, ctx: Contexts = None, root: Root = None, **kwargs: Any
) -> DenseNet:
    """Return the `DenseNet` of 121, 161, 169 or 201 layers. See `get_model` for the rest."""
    growth, stages = member("num_layers", num_layers, _SIZES)
    net = DenseNet(2 * growth, growth, stages, **kwargs)
    return with_weights(net, f"densenet{num_layers}", ctx, root) if pretrained else net


densenet121, densenet161, densenet169, densenet201 = (
    listed(f"densenet{depth}", get_densenet, depth) for depth in _SIZES
)
