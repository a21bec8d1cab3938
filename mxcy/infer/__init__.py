"""Serving a checkpoint. One instance answers any number of threads, from one copy of the weights."""

from mxcy.infer._classifier import Classifier, ImageClassifier, Prediction
from mxcy.infer._detector import Detection, ObjectDetector
from mxcy.infer._images import IMAGENET, Preprocessing
from mxcy.infer._predictor import Predictor

__all__ = [
    "IMAGENET",
    "Classifier",
    "Detection",
    "ImageClassifier",
    "ObjectDetector",
    "Prediction",
    "Predictor",
    "Preprocessing",
]
