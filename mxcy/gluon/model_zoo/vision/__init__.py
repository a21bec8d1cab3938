"""Image classifiers. They take batches with the axes (examples, 3, height, width)."""

from mxcy.gluon.model_zoo.vision._catalogue import get_model as get_model
from mxcy.gluon.model_zoo.vision.alexnet import *  # noqa: F403
from mxcy.gluon.model_zoo.vision.densenet import *  # noqa: F403
from mxcy.gluon.model_zoo.vision.inception import *  # noqa: F403
from mxcy.gluon.model_zoo.vision.mobilenet import *  # noqa: F403
from mxcy.gluon.model_zoo.vision.resnet import *  # noqa: F403
from mxcy.gluon.model_zoo.vision.squeezenet import *  # noqa: F403
from mxcy.gluon.model_zoo.vision.vgg import *  # noqa: F403
