import math
from pathlib import Path

import numpy as np
import pytest

from examples import mnist_convnet
from mxcy._core import dispatch, engine

# `make test-libraries` installs what these import, and names the folder.
collect_ignore = ["libraries"]


def pytest_addoption(parser):
    parser.addoption(
        "--mxnet", metavar="PYTHON", help="compare with MXNet 1.9.1 in this interpreter, not its recording"
    )
    parser.addoption("--renew", action="store_true", help="with --mxnet, write all recordings of MXNet anew")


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


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def trained_convnet(shared_data):
    """The example's network after training on the first 8,000 of MNIST's test images, and all 10,000 with labels."""
    dispatch.set_seed(0)
    np.random.seed(0)
    images, labels = mnist_convnet.mnist(shared_data / "mnist", train=False)
    net = mnist_convnet.convnet()
    mnist_convnet.train(net, images[:8000], labels[:8000])
    return net, images, labels
