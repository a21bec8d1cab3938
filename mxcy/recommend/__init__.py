"""Recommenders, from a raw file to recommendations. See docs/recommenders.md."""

from mxcy.recommend import metrics
from mxcy.recommend._gradient import GradientModel
from mxcy.recommend._model import Model, load, models, option
from mxcy.recommend._search import Curve, climb
from mxcy.recommend._text import InputError
from mxcy.recommend.metrics import Metrics

__all__ = ["Curve", "GradientModel", "InputError", "Metrics", "Model", "climb", "load", "metrics", "models", "option"]
