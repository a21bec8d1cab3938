"""Apache MXNet's programming model, built for sparse recommenders and embeddings. Use it as `import mxcy as mx`."""

from typing import TYPE_CHECKING

from mxcy import attribute as attribute
from mxcy import base as base
from mxcy import context as context
from mxcy import engine as engine
from mxcy import name as name
from mxcy import ndarray as ndarray
from mxcy import operator as operator
from mxcy import profiler as profiler
from mxcy import random as random
from mxcy import util as util
from mxcy._alias import alias_mxnet as alias_mxnet
from mxcy._lazy import lazy_submodules as _lazy_submodules
from mxcy.attribute import AttrScope as AttrScope
from mxcy.base import HostFallbackWarning as HostFallbackWarning
from mxcy.base import MXNetError as MXNetError
from mxcy.base import StorageFallbackWarning as StorageFallbackWarning
from mxcy.base import __version__ as __version__
from mxcy.context import *  # noqa: F403
from mxcy.util import *  # noqa: F403

nd = ndarray
rnd = random

if TYPE_CHECKING:
    from mxcy import autograd as autograd
    from mxcy import callback as callback
    from mxcy import contrib as contrib
    from mxcy import error as error
    from mxcy import executor as executor
    from mxcy import gluon as gluon
    from mxcy import image as image
    from mxcy import infer as infer
    from mxcy import initializer as initializer
    from mxcy import io as io
    from mxcy import kvstore as kvstore
    from mxcy import log as log
    from mxcy import lr_scheduler as lr_scheduler
    from mxcy import metric as metric
    from mxcy import model as model
    from mxcy import module as module
    from mxcy import monitor as monitor
    from mxcy import numpy as numpy
    from mxcy import numpy_extension as numpy_extension
    from mxcy import onnx as onnx
    from mxcy import optimizer as optimizer
    from mxcy import recommend as recommend
    from mxcy import recordio as recordio
    from mxcy import registry as registry
    from mxcy import rnn as rnn
    from mxcy import rtc as rtc
    from mxcy import runtime as runtime
    from mxcy import symbol as symbol
    from mxcy import test_utils as test_utils
    from mxcy import visualization as visualization

    img = image
    init = initializer
    kv = kvstore
    mod = module
    mon = monitor
    np = numpy
    npx = numpy_extension
    sym = symbol
    viz = visualization
else:
    __getattr__, __dir__ = _lazy_submodules(
        __name__,
        img="image",
        init="initializer",
        kv="kvstore",
        mod="module",
        mon="monitor",
        np="numpy",
        npx="numpy_extension",
        sym="symbol",
        viz="visualization",
    )
    # A star import takes MXNet's usual modules too, and so loads them.
    __all__ = [each for each in globals() if not each.startswith("_") and each != "TYPE_CHECKING"]
    __all__ += ["autograd", "callback", "executor", "gluon", "init", "initializer", "io", "kv", "kvstore", "metric"]
    __all__ += ["lr_scheduler", "mod", "model", "module", "mon", "monitor", "optimizer", "sym", "symbol"]
    __all__ += ["visualization", "viz"]
