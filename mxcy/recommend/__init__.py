"""Recommenders, from a raw file to recommendations. See docs/recommenders.md."""

from mxcy.recommend import datasets, metrics
from mxcy.recommend.comparison import Comparison, compare
from mxcy.recommend.data.clicks import ClickLog
from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.data.histories import Histories
from mxcy.recommend.data.ids import Ids
from mxcy.recommend.data.interactions import Interactions
from mxcy.recommend.data.sequences import Sequences
from mxcy.recommend.messages import InputError, OptionError, UnknownIdError
from mxcy.recommend.metrics import Metrics
from mxcy.recommend.models.als import ALS
from mxcy.recommend.models.auto import Auto
from mxcy.recommend.models.base import Model, models
from mxcy.recommend.models.bpr import BPR
from mxcy.recommend.models.click_blend import ClickBlend  # noqa: F401
from mxcy.recommend.models.click_model import ClickModel
from mxcy.recommend.models.closed_form import ClosedForm
from mxcy.recommend.models.dcn import DCN
from mxcy.recommend.models.deepfm import DeepFM
from mxcy.recommend.models.din import DIN
from mxcy.recommend.models.dlrm import DLRM
from mxcy.recommend.models.ease import EASE
from mxcy.recommend.models.factorization import Factorization
from mxcy.recommend.models.ffm import FFM
from mxcy.recommend.models.final_mlp import FinalMLP
from mxcy.recommend.models.fm import FM
from mxcy.recommend.models.gradient import GradientModel
from mxcy.recommend.models.graph_filter import GraphFilter
from mxcy.recommend.models.item_knn import ItemKNN
from mxcy.recommend.models.item_to_item import ItemToItem
from mxcy.recommend.models.lightgcn import LightGCN
from mxcy.recommend.models.linear import Linear
from mxcy.recommend.models.loading import load
from mxcy.recommend.models.mf import MF
from mxcy.recommend.models.mmoe import MMoE
from mxcy.recommend.models.options import Option, option
from mxcy.recommend.models.popular import Popular
from mxcy.recommend.models.recommender import Recommender
from mxcy.recommend.models.repeat import Repeat
from mxcy.recommend.models.sasrec import SASRec
from mxcy.recommend.models.skipgram import SkipGram
from mxcy.recommend.models.transitions import Transitions
from mxcy.recommend.models.two_stage import TwoStage
from mxcy.recommend.models.two_tower import TwoTower
from mxcy.recommend.models.wide_deep import WideDeep
from mxcy.recommend.plots import Plot
from mxcy.recommend.readers.clicks import read_clicks
from mxcy.recommend.readers.features import read_features
from mxcy.recommend.readers.interactions import read_interactions
from mxcy.recommend.readers.sequences import read_sequences
from mxcy.recommend.readers.sources import Source
from mxcy.recommend.server import serve
from mxcy.recommend.serving.http.endpoints import Policy
from mxcy.recommend.serving.onnx import Scoring
from mxcy.recommend.serving.rankings import Rankings
from mxcy.recommend.serving.rules import Rules
from mxcy.recommend.serving.tables import escaped
from mxcy.recommend.storage import check_destination
from mxcy.recommend.training.search import Curve, climb

__all__ = [
    "ALS",
    "BPR",
    "DCN",
    "DIN",
    "DLRM",
    "EASE",
    "FFM",
    "FM",
    "MF",
    "Auto",
    "ClickLog",
    "ClickModel",
    "ClosedForm",
    "Comparison",
    "Curve",
    "DeepFM",
    "Factorization",
    "Feedback",
    "FinalMLP",
    "GradientModel",
    "GraphFilter",
    "Histories",
    "Ids",
    "InputError",
    "Interactions",
    "ItemKNN",
    "ItemToItem",
    "LightGCN",
    "Linear",
    "MMoE",
    "Metrics",
    "Model",
    "Option",
    "OptionError",
    "Plot",
    "Policy",
    "Popular",
    "Rankings",
    "Recommender",
    "Repeat",
    "Rules",
    "SASRec",
    "Scoring",
    "Sequences",
    "SkipGram",
    "Source",
    "Transitions",
    "TwoStage",
    "TwoTower",
    "UnknownIdError",
    "WideDeep",
    "check_destination",
    "climb",
    "compare",
    "datasets",
    "escaped",
    "load",
    "metrics",
    "models",
    "option",
    "read_clicks",
    "read_features",
    "read_interactions",
    "read_sequences",
    "serve",
]
