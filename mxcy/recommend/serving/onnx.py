"""What a model hands to the ONNX exporter."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

import mxcy as mx
from mxcy.recommend.storage import StrPath


class Scoring(NamedTuple):
    """The symbol of a model's scores.

    `inputs` has for each input its data type and its shape, in which None is a length that varies. `tables` has the
    arrays that the symbol needs besides the network's parameters.
    """

    scores: mx.sym.Symbol
    inputs: Mapping[str, tuple[DTypeLike, tuple[int | None, ...]]]
    tables: Mapping[str, mx.nd.NDArray] = MappingProxyType({})


def scoring_pairs(score: Callable[..., mx.sym.Symbol], names: tuple[str, str] = ("users", "items")) -> Scoring:
    """Return the scoring of a function that takes two vectors of codes."""
    return Scoring(score(*map(mx.sym.var, names)), dict.fromkeys(names, (np.int64, (None,))))


def write_onnx(scoring: Scoring, network: mx.gluon.Block | None, path: StrPath, opset_version: int | None) -> None:
    weights = {name: each.data() for name, each in network.collect_params().items()} if network is not None else {}
    patterns = {name: shape for name, (_, shape) in scoring.inputs.items()}
    mx.onnx.export_model(
        mx.sym.reshape(scoring.scores, (-1,), name="scores"),
        [weights, scoring.tables],
        {name: [length or 1 for length in shape] for name, shape in patterns.items()},
        {name: dtype for name, (dtype, _) in scoring.inputs.items()},
        path,
        dynamic=True,
        dynamic_input_shapes=patterns,
        opset_version=opset_version,
    )
