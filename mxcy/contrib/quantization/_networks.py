"""Quantizing a trained network, given as a symbol or as a block."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mxcy import autograd, gluon, symbol
from mxcy import ndarray as nd
from mxcy.base import as_list, one_of
from mxcy.context import Context, current_context
from mxcy.contrib.quantization._calibration import Observed
from mxcy.contrib.quantization._graph import Layers, Rebuilt
from mxcy.graph.node import Entry, in_order
from mxcy.io import DataBatch, DataIter


def quantize_model(
    sym: symbol.Symbol,
    arg_params: Mapping[str, nd.NDArray],
    aux_params: Mapping[str, nd.NDArray],
    data_names: Sequence[str] = ("data",),
    label_names: Sequence[str] | None = ("softmax_label",),
    ctx: Context | None = None,
    excluded_sym_names: Sequence[str] | None = None,
    excluded_op_names: Sequence[str] | None = None,
    calib_mode: str = "entropy",
    calib_data: Iterable[Any] | None = None,
    num_calib_examples: int | None = None,
    quantized_dtype: str = "int8",
    quantize_mode: str = "smart",
    quantize_granularity: str = "channel-wise",
    logger: logging.Logger | None = None,
) -> tuple[symbol.Symbol, dict[str, nd.NDArray], dict[str, nd.NDArray]]:
    """Return the symbol, arguments and auxiliary states of the model with its layers in int8, for inference.

    With the `calib_mode` "none", a layer measures the range of each row of its input. "naive" takes the ranges on
    `calib_data`, an iterator or any batches, and "entropy" narrows them as far as that lowers the KL divergence.
    Nodes and operators that are excluded by name stay float32. `quantize_granularity` gives a scale to each filter, or
    with "tensor-wise" to each layer. Every `quantized_dtype` and `quantize_mode` of MXNet's gives the same model.
    """
    one_of("calib_mode", calib_mode, ("none", "naive", "entropy"))
    one_of("quantized_dtype", quantized_dtype, ("int8", "uint8", "auto"))
    one_of("quantize_mode", quantize_mode, ("smart", "full"))
    one_of("quantize_granularity", quantize_granularity, ("channel-wise", "tensor-wise"))
    names, operators = _as_set(excluded_sym_names), _as_set(excluded_op_names)
    if unknown := names - {node.name for node in in_order(sym._heads)}:
        raise ValueError(f"{min(unknown)!r} is to be excluded, but the graph has no node of that name.")
    values = {**arg_params, **aux_params}
    layers = Layers(sym._heads, values, lambda node: node.name in names or node.op.name in operators)
    grids = {}
    if calib_mode != "none":
        if calib_data is None:
            raise ValueError(f"The calib_mode {calib_mode!r} needs calib_data.")
        batches = _batches(calib_data, [*data_names, *(label_names or ())], num_calib_examples)
        observed = _observe(layers, values, batches, ctx or current_context())
        grids = {entry: each.grid(calib_mode == "entropy") for entry, each in observed.items()}
    rebuilt = Rebuilt(layers, grids, quantize_granularity == "channel-wise")
    (logger or logging.getLogger(__name__)).info(f"Quantized {len(layers.by_result)} layers.")
    values |= {name: nd.array(each, dtype=each.dtype) for name, each in rebuilt.values.items()}
    graph = rebuilt.symbol
    arguments, states = (
        {name: values[name] for name in listed if name in values}
        for listed in (graph.list_arguments(), graph.list_auxiliary_states())
    )
    return graph, arguments, states


def quantize_net(
    network: gluon.HybridBlock,
    quantized_dtype: str = "auto",
    quantize_mode: str = "full",
    exclude_layers: Sequence[str] | None = None,
    exclude_layers_match: Sequence[str] | None = None,
    exclude_operators: Sequence[str] | None = None,
    calib_data: Iterable[Any] | None = None,
    data_shapes: Sequence[Any] | None = None,
    calib_mode: str = "none",
    num_calib_examples: int | None = None,
    ctx: Context | None = None,
    logger: logging.Logger | None = None,
) -> gluon.SymbolBlock:
    """Return a block on `ctx` that is `network` with its layers in int8. See `quantize_model`.

    The network has one input, unless `data_shapes` or an iterator describes more. `exclude_layers` names nodes, such
    as "conv0_fwd", or blocks, such as "conv0"; `exclude_layers_match` holds regular expressions to search names for.
    """
    count = len(data_shapes or getattr(calib_data, "provide_data", None) or [None])
    names = network._input_names(count)
    inputs = [symbol.var(name) for name in names]
    with autograd.pause():
        outputs = network(*inputs)
    graph = symbol.Group(outputs) if isinstance(outputs, list | tuple) else outputs
    nodes = {node.name for node in in_order(graph._heads)}
    excluded = {f"{name}_fwd" if f"{name}_fwd" in nodes else name for name in _as_set(exclude_layers)}
    excluded |= {name for name in nodes for pattern in _as_set(exclude_layers_match) if re.search(pattern, name)}
    values = {name: each._reduce() for name, each in network.collect_params().items() if name in nodes}
    graph, arguments, states = quantize_model(
        graph, values, {}, names, None, ctx, list(excluded), exclude_operators, calib_mode, calib_data,
        num_calib_examples, quantized_dtype, quantize_mode, logger=logger,
    )  # fmt: skip
    block = gluon.SymbolBlock(graph, inputs)
    block.params.setattr("grad_req", "null")
    block.params.load_dict(arguments | states, ctx, cast_dtype=True, dtype_source="saved")
    return block


def _as_set(names: Sequence[str] | None) -> set[str]:
    return {names} if isinstance(names, str) else set(names or ())


def _batches(source: Iterable[Any], names: Sequence[str], limit: int | None) -> Iterator[dict[str, Any]]:
    """Yield the first `limit` examples, without padding, by the names of the inputs."""
    if isinstance(source, DataIter):
        source.reset()
    seen = 0
    for batch in [source] if isinstance(source, nd.NDArray | np.ndarray) else source:
        padding = 0
        if isinstance(batch, DataBatch):
            padding, batch = batch.pad or 0, [*batch.data, *(batch.label or ())]
        given = zip(names, as_list(batch))
        arrays = {name: each if isinstance(each, nd.NDArray) else nd.array(each) for name, each in given}
        count = len(arrays[names[0]]) - padding
        count = count if limit is None else min(count, limit - seen)
        if count > 0:
            yield {name: array[:count] for name, array in arrays.items()}
            seen += count
        if seen == limit:
            break
    if not seen:
        raise ValueError("There is no example to calibrate with.")


def _observe(
    layers: Layers, values: Mapping[str, Any], batches: Iterator[dict[str, Any]], ctx: Context
) -> dict[Entry, Observed]:
    entries = [layers.measured_for(layer) for layer in layers.by_result.values()]
    observed = {entry: Observed(repr(entry.node.name)) for entry in entries}
    if not observed:
        return observed
    graph = symbol.Symbol(list(observed))
    run, inputs = nd.CachedOp(graph), graph.list_inputs()
    values = {name: array.as_in_context(ctx) for name, array in values.items()}
    for batch in batches:
        given = {**values, **{name: array.as_in_context(ctx) for name, array in batch.items()}}
        if missing := [name for name in inputs if name not in given]:
            raise ValueError(f"Calibration needs {missing[0]!r}, which is neither a parameter nor in data_names.")
        with autograd.pause():
            results = run(*(given[name] for name in inputs))
        for each, result in zip(observed.values(), results if isinstance(results, list) else [results]):
            each.add(result.asnumpy())
    return observed
