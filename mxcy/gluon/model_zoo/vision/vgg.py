"""Deep stacks of 3 x 3 convolutions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from mxcy import initializer
from mxcy.gluon import nn
from mxcy.gluon.model_zoo.vision._catalogue import Classifier, Root, listed, member, with_weights
from mxcy.gluon.parameter import Contexts

__all__ = ["VGG", "get_vgg", "vgg11", "vgg11_bn", "vgg13", "vgg13_bn", "vgg16", "vgg16_bn", "vgg19", "vgg19_bn"]

_DEPTHS = {11: (1, 1, 2, 2, 2), 13: (2, 2, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}
_CHANNELS = (64, 128, 256, 512, 512)


class VGG(Classifier):
    """Stages of `layers` convolutions with `filters` channels, and three dense layers. `features` lacks the last."""

    def __init__(
        self,
        layers: Sequence[int],
        filters: Sequence[int],
        classes: int = 1000,
        batch_norm: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        dense, he = partial(nn.Dense, weight_initializer="normal"), initializer.Xavier("gaussian", "out", 2)
        with self.name_scope():
            self.features = nn.HybridSequential(prefix="")
            for depth, channels in zip(layers, filters, strict=True):
                for _ in range(depth):
                    self.features.add(nn.Conv2D(channels, 3, padding=1, weight_initializer=he))
                    self.features.add(*([nn.BatchNorm()] if batch_norm else []), nn.Activation("relu"))
                self.features.add(nn.MaxPool2D())
            for _ in range(2):
                self.features.add(dense(4096, "relu"), nn.Dropout(0.5))
            self.output = dense(classes)


def get_vgg(num_layers: int, pretrained: bool = False, ctx: Contexts = None, root: Root = None, **kwargs: Any) -> VGG:
    """Return the `VGG` of 11, 13, 16 or 19 layers. See `get_model` for the rest."""
    net = VGG(member("num_layers", num_layers, _DEPTHS), _CHANNELS, **kwargs)
    name = f"vgg{num_layers}{'_bn' if kwargs.get('batch_norm') else ''}"
    return with_weights(net, name, ctx, root) if pretrained else net


vgg11, vgg13, vgg16, vgg19 = (listed(f"vgg{depth}", get_vgg, depth) for depth in _DEPTHS)
vgg11_bn, vgg13_bn, vgg16_bn, vgg19_bn = (
    listed(f"vgg{depth}_bn", partial(get_vgg, batch_norm=True), depth) for depth in _DEPTHS
)
