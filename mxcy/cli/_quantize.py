"""Store a model with tables of 8 or 4 bits for each value. It is for serving, and cannot be trained further."""

import argparse
from pathlib import Path

from mxcy import recommend
from mxcy.cli._output import log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="DIR", help="the folder of a trained model")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the quantized model")
    parser.add_argument("--bits", type=int, choices=(8, 4), default=8, help="bits for each value (default: 8)")


def _weight_bytes(model: recommend.Model) -> int:
    parameters = [] if model.network is None else model.network.collect_params().values()
    weights = (parameter.data() for parameter in parameters)
    return sum(weight.size * weight.dtype().itemsize for weight in weights)


def run(options: argparse.Namespace) -> None:
    model = recommend.load(options.model)
    if options.out.exists() and options.out.samefile(options.model):
        raise recommend.InputError("Quantizing cannot be undone, so --out must be another folder than the model's.")
    before = _weight_bytes(model)
    model.quantize(options.bits).save(options.out)
    log.info(f"Saved {options.out}, with weights of {_weight_bytes(model):,} bytes in place of {before:,}.")
