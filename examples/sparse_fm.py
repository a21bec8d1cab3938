"""A factorization machine on sparse features, with Module. A step touches only the weights of its batch's features."""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np

import mxcy as mx
from mxcy import sym

BATCH_SIZE = 100


def factorization_machine(features, rank):
    data = sym.var("data", stype="csr")
    bias = sym.var("bias", shape=(1,), init=mx.init.Zero())
    weight = sym.var("weight", shape=(features, 1), stype="row_sparse", init=mx.init.Zero())
    factors = sym.var("factors", shape=(features, rank), stype="row_sparse", init=mx.init.Normal(0.05))

    linear = sym.broadcast_add(sym.dot(data, weight), bias)
    # The sum over all pairs of features is half of: the square of the sum, less the sum of the squares.
    square_of_sum = sym.square(sym.dot(data, factors))
    sum_of_squares = sym.dot(sym.square(data), sym.square(factors))
    pairs = 0.5 * sym.sum(square_of_sum - sum_of_squares, axis=1, keepdims=True)
    return sym.LogisticRegressionOutput(linear + pairs, sym.var("softmax_label") > 0)


def rows_of(batch):
    return {"weight": batch.data[0].indices, "factors": batch.data[0].indices}


def accuracy(labels, probabilities):
    return np.mean((probabilities.ravel() > 0.5) == (labels > 0))


def write_generated_clicks(path, features, count, rng):
    """Pairs of a user and an item, who click when their tastes agree. No linear model beats a coin at that."""
    tastes = np.random.default_rng(0).normal(size=(features, 2))
    pairs = rng.integers([0, features // 2], [features // 2, features], (count, 2))
    Path(path).write_text("".join(f"{int(tastes[a] @ tastes[b] > 0)} {a}:1 {b}:1\n" for a, b in pairs))


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs=2, metavar=("TRAIN", "TEST"), help="LibSVM files; a label above 0 is a click")
    parser.add_argument("--features", type=int, default=200, help="more than the largest index in the files")
    parser.add_argument("--rank", type=int, default=8)
    parser.add_argument("--epochs", type=int, default=4)
    args = parser.parse_args(argv)

    if not args.data:
        print("No --data was given, so these are generated clicks.")
        folder, rng = tempfile.TemporaryDirectory(), np.random.default_rng(1)
        args.data = f"{folder.name}/train", f"{folder.name}/test"
        for path, count in zip(args.data, (10_000, 2000)):
            write_generated_clicks(path, args.features, count, rng)
    training, test = (
        mx.io.LibSVMIter(data_libsvm=path, data_shape=(args.features,), batch_size=BATCH_SIZE) for path in args.data
    )

    module = mx.mod.Module(factorization_machine(args.features, args.rank))
    module.fit(
        training,
        eval_metric=mx.metric.np(accuracy),
        kvstore=mx.kv.create("local"),
        optimizer="adam",
        optimizer_params={"learning_rate": 0.01},
        num_epoch=args.epochs,
        sparse_row_id_fn=rows_of,
    )
    [(_, score)] = module.score(test, mx.metric.np(accuracy), sparse_row_id_fn=rows_of)
    print(f"test accuracy {score:.4f}")
    return score


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    main()
