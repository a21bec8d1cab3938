"""Data sets, the samplers that order them, and the loader that makes batches of them."""

from mxcy.gluon.data import vision as vision
from mxcy.gluon.data.dataloader import DataLoader as DataLoader
from mxcy.gluon.data.dataset import *  # noqa: F403
from mxcy.gluon.data.sampler import *  # noqa: F403
