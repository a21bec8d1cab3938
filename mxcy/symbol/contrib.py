"""The operators that MXNet keeps under `contrib`."""

from mxcy.ndarray._zipfian import zipfian
from mxcy.symbol._control_flow import cond as cond
from mxcy.symbol._control_flow import foreach as foreach
from mxcy.symbol._control_flow import while_loop as while_loop
from mxcy.symbol._generated_contrib import *  # noqa: F403
from mxcy.symbol.random import uniform
from mxcy.symbol.symbol import Symbol


def rand_zipfian(true_classes: Symbol, num_sampled: int, range_max: int) -> tuple[Symbol, Symbol, Symbol]:
    """Draw classes, and return them with the expected counts of the true and the drawn ones. See `nd.contrib`."""
    return zipfian(true_classes, num_sampled, range_max, uniform)
