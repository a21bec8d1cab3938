import math
from pathlib import Path

import numpy as np
import pytest

from mxcy._core import dispatch, engine


@pytest.fixture(autouse=True)
def clean_engine():
    """Seed every test alike, and fail the one that leaves an error behind."""
    dispatch.set_seed(0)
    np.random.seed(0)
    yield
    engine.waitall()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["inline", "queued"])
def lane(request):
    """Small arrays never reach a worker, unless everything is queued."""
    previous = engine.set_inline_limit(0 if request.param == "queued" else math.inf)
    yield request.param
    engine.set_inline_limit(previous)


@pytest.fixture
def shared_data():
    """The folder of public data sets, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return folder
