"""The network that won ImageNet in 2012, in its form for one device."""

from typing import Any

from mxcy.gluon import nn
from mxcy.gluon.model_zoo.vision._catalogue import Classifier, Root, listed, with_weights
from mxcy.gluon.parameter import Contexts

__all__ = ["AlexNet", "alexnet"]

# For each convolution: its channels, size, stride and padding, and whether pooling follows.
_LAYERS = (
    (64, 11, 4, 2, True),
    (192, 5, 1, 2, True),
    (384, 3, 1, 1, False),
    (256, 3, 1, 1, False),
    (256, 3, 1, 1, True),
)


class AlexNet(Classifier):
    """Five convolutions and three dense layers. `features` is all but the last layer."""

    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = nn.HybridSequential(prefix="")
            for *sizes, pools in _LAYERS:
                self.features.add(nn.Conv2D(*sizes, activation="relu"), *([nn.MaxPool2D(3, 2)] if pools else []))  # type: ignore[misc, arg-type]
            self.features.add(nn.Flatten())
            for _ in range(2):
                self.features.add(nn.Dense(4096, "relu"), nn.Dropout(0.5))
            self.output = nn.Dense(classes)


def alexnet(pretrained: bool = False, ctx: Contexts = None, root: Root = None, **kwargs: Any) -> AlexNet:
    """Return an `AlexNet`. See `get_model` for the rest."""
    net = AlexNet(**kwargs)
    return with_weights(net, "alexnet", ctx, root) if pretrained else net


listed("alexnet", alexnet)
