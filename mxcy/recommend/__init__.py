"""Recommenders, from a raw file to recommendations. See docs/recommenders.md."""

from mxcy.recommend import datasets, metrics
from mxcy.recommend._als import ALS
from mxcy.recommend._bpr import BPR
from mxcy.recommend._clicks.log import ClickLog
from mxcy.recommend._clicks.model import ClickModel
from mxcy.recommend._clicks.models import DLRM, FM, DeepFM, Linear, WideDeep
from mxcy.recommend._clicks.reading import read_clicks
from mxcy.recommend._factorization import Factorization
from mxcy.recommend._gradient import GradientModel
from mxcy.recommend._ids import Ids, UnknownIdError
from mxcy.recommend._interaction_files import read_features, read_interactions
from mxcy.recommend._interactions import Interactions
from mxcy.recommend._mf import MF
from mxcy.recommend._model import Model, load, models, option
from mxcy.recommend._onnx import Scoring
from mxcy.recommend._popular import Popular
from mxcy.recommend._recommender import Recommender
from mxcy.recommend._search import Curve, climb
from mxcy.recommend._sequences import Sequences, read_sequences
from mxcy.recommend._skipgram import SkipGram
from mxcy.recommend._text import InputError
from mxcy.recommend._two_tower import TwoTower
from mxcy.recommend.metrics import Metrics

__all__ = [
    "ALS",
    "BPR",
    "DLRM",
    "FM",
    "MF",
    "ClickLog",
    "ClickModel",
    "Curve",
    "DeepFM",
    "Factorization",
    "GradientModel",
    "Ids",
    "InputError",
    "Interactions",
    "Linear",
    "Metrics",
    "Model",
    "Popular",
    "Recommender",
    "Scoring",
    "Sequences",
    "SkipGram",
    "TwoTower",
    "UnknownIdError",
    "WideDeep",
    "climb",
    "datasets",
    "load",
    "metrics",
    "models",
    "option",
    "read_clicks",
    "read_features",
    "read_interactions",
    "read_sequences",
]
