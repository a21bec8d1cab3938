"""The recommenders and the benchmarks' own logic, with nothing computed on the host."""

import numpy as np
import pytest
import scipy.sparse

import mxcy as mx
from bench import gpu as benchmark
from mxcy import recommend

pytestmark = pytest.mark.filterwarnings("error::mxcy.base.HostFallbackWarning")


def test_the_benchmarks_give_every_figure():
    figures = list(benchmark.figures(scale=1e-5, calls=1, rounds=1))
    assert len(figures) == 12 and [figure.name for figure in figures[-4:]] == ["mf", "fm", "bags", "dlrm"]
    assert all(figure.seconds > 0 and figure.name in str(figure) for figure in figures)
