"""An operator in Python that takes CSR rows and gives a row_sparse gradient, in a classifier of bags of words."""

import argparse

import numpy as np

import mxcy as mx
from mxcy import autograd, gluon, nd

BATCH_SIZE = 50


class MaxBag(mx.operator.CustomOp):
    """For each row of `bags`: the elementwise maximum of 0 and of its words' vectors, each times the word's value."""

    def forward(self, is_train, req, in_data, out_data, aux):
        bags, table = in_data
        self.entries = entries = bags.asscipy().tocoo()
        vectors = table.take(bags.indices).asnumpy() * entries.data[:, None]
        largest = np.zeros(out_data[0].shape, vectors.dtype)
        np.maximum.at(largest, entries.row, vectors)
        self.won = vectors == largest[entries.row]
        self.assign(out_data[0], req[0], nd.array(largest))

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        entries, shape = self.entries, in_data[1].shape
        words, places = np.unique(entries.col, return_inverse=True)
        rows = np.zeros((len(words), shape[1]), np.float32)
        np.add.at(rows, places, self.won * out_grad[0].asnumpy()[entries.row] * entries.data[:, None])
        self.assign(in_grad[1], req[1], nd.sparse.row_sparse_array((rows, words), shape=shape))


@mx.operator.register("max_bag")
class MaxBagProp(mx.operator.CustomOpProp):
    def list_arguments(self):
        return ["bags", "table"]

    def infer_shape(self, in_shape):
        bags, table = in_shape
        return in_shape, [(bags[0], table[1])], []

    def infer_storage_type(self, in_stype):
        return ["csr", "default"], ["default"], []

    def infer_storage_type_backward(self, ograd_stype, in_stype, out_stype, igrad_stype, aux_stype):
        return ["default"], ["csr", "default"], ["default"], ["csr", "row_sparse"], []

    def create_operator(self, ctx, in_shapes, in_dtypes):
        return MaxBag()


class BagClassifier(gluon.HybridBlock):
    def __init__(self, words, width=16):
        super().__init__()
        self.table = self.params.get("table", shape=(words, width), grad_stype="row_sparse")
        self.output = gluon.nn.Dense(1)

    def hybrid_forward(self, F, bags, table):
        return self.output(F.Custom(bags, table, op_type="max_bag"))


def generated_bags(words, count, rng):
    """Bags of 10 words, and their labels. Those with any of the first 7% of the words have the label 1."""
    bags = np.sort([rng.choice(words, 10, replace=False) for _ in range(count)])
    parts = np.ones(bags.size, np.float32), bags.ravel(), np.arange(count + 1) * 10
    return nd.sparse.csr_matrix(parts, (count, words)), nd.array(bags[:, 0] < 0.07 * words)


def read_batches(path, words):
    """Yield bags and their labels, without the rows that pad the last batch."""
    for batch in mx.io.LibSVMIter(data_libsvm=path, data_shape=(words,), batch_size=BATCH_SIZE):
        count = BATCH_SIZE - batch.pad
        yield batch.data[0][:count], batch.label[0][:count] > 0


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs=2, metavar=("TRAIN", "TEST"), help="LibSVM files; labels are above 0, or not")
    parser.add_argument("--words", type=int, default=300, help="more than the largest index in the files")
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args(argv)

    if args.data:
        training, test = (list(read_batches(path, args.words)) for path in args.data)
    else:
        print("No --data was given, so these are generated bags of words.")
        rng = np.random.default_rng(0)
        training, test = ([generated_bags(args.words, BATCH_SIZE, rng) for _ in range(count)] for count in (50, 10))

    net, cross_entropy = BagClassifier(args.words), gluon.loss.SigmoidBinaryCrossEntropyLoss()
    net.initialize(mx.init.Normal(0.1))
    trainer = gluon.Trainer(net.collect_params(), "adagrad", {"learning_rate": 0.2})
    for _ in range(args.epochs):
        for bags, labels in training:
            with autograd.record():
                loss = cross_entropy(net(bags), labels)
            loss.backward()
            trainer.step(len(labels))

    right = np.concatenate([((net(bags).reshape(-1) > 0) == labels).asnumpy() for bags, labels in test])
    print(f"test accuracy {np.mean(right):.4f}")
    return np.mean(right)


if __name__ == "__main__":
    main()
