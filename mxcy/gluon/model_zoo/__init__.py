"""Well-known networks, with MXNet's parameter names, so that its weights for them load."""

from mxcy.gluon.model_zoo import vision as vision
from mxcy.gluon.model_zoo.vision import get_model as get_model
