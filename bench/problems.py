"""The sizes, starting weights and batches that every library is given. Only NumPy and SciPy are needed here."""

import itertools
import types
import zlib

import numpy as np
import scipy.sparse

LEARNING_RATE, EPSILON = 0.02, 1e-7
# Steps go round this many batches, so that they do not find all of their rows in the cache.
BATCH_COUNT = 16

# `tables` are the row counts of embedding tables. MXNet refuses a CSR batch of 2**31 cells or more.
_LOG = {"features": 1_000_000, "fields": 39, "batch": 2048}
_RATINGS = {"model": "factorization", "tables": [1_000_000, 200_000], "dim": 64, "batch": 4096}
_BAGS = {"model": "pooled_bags", "tables": [250_000] * 8, "dim": 64, "bag": 20, "batch": 2048}
WORKLOADS = {
    "mf": _RATINGS,
    "mf_eager": _RATINGS | {"hybridize": False},
    "mf_small": _RATINGS | {"tables": [100_000, 20_000], "dim": 32, "batch": 128},
    "linear": _LOG | {"model": "click_model", "dim": 0},
    "fm": _LOG | {"model": "click_model", "dim": 16},
    "bags": _BAGS,
    "bags_rowwise": _BAGS | {"row_wise": True},
    "dlrm": {"model": "dlrm", "tables": [100_000] * 26, "dim": 32, "numbers": 13, "batch": 2048},
    "attention": {
        "model": "next_item",
        "tables": [10_000],
        "dim": 64,
        "heads": 2,
        "layers": 2,
        "bag": 101,
        "batch": 64,
    },
    "topk": {"model": "best_items", "tables": [512, 100_000], "dim": 64, "k": 10},
    "spmm": _LOG | {"model": "product", "dim": 64},
    "spmm_t": _LOG | {"model": "transposed_product", "dim": 64},
    "libsvm": _LOG | {"model": "read_libsvm", "lines": 100_000},
    "tiny_op": {"model": "small_additions", "length": 16, "calls": 1000},
    "convnet": {"model": "convolutions", "channels": [3, 64, 128, 256, 512], "side": 112, "batch": 8},
    "lstm": {"model": "recurrence", "steps": 35, "dim": 256, "batch": 32},
}
TRAINING = ("mf", "mf_eager", "mf_small", "linear", "fm", "bags", "dlrm")


def scaled(count, scale):
    return max(int(count * scale), min(count, 40))


class Problem(types.SimpleNamespace):
    """A workload's sizes as attributes, and its data, which follow from them alone.

    `scale` shrinks tables and batches. `spread` makes the vocabulary that many times larger and moves the ids apart,
    which leaves the number of distinct ids in a batch as it is. `folder` is for files.
    """

    def __init__(self, name, scale=1, spread=1, folder=None):
        sizes = {"hybridize": True, "bag": 1, "numbers": 0, "tables": [], "kvstore": "device", "row_wise": False}
        sizes |= WORKLOADS[name]
        sizes |= {key: scaled(sizes[key], scale) for key in sizes.keys() & {"features", "batch", "lines", "calls"}}
        sizes["tables"] = [scaled(rows, scale) * spread for rows in sizes["tables"]]
        if "features" in sizes:
            sizes["features"] *= spread
        super().__init__(**sizes, spread=spread, folder=folder)

    def values(self, name, *shape, bound=0.1):
        """Return uniform values that depend on `name` and the shape, whatever the order of the calls."""
        values = _generator(name).random(shape, np.float32)
        values -= 0.5
        values *= 2 * bound
        return values

    def table(self, number):
        return self.values(f"table{number}", self.tables[number], self.dim)

    def towers(self):
        """Return the weight matrices of the dense layers: those under the tables' level, and those above it."""
        count = len(self.tables)
        widths = [[], [count * self.dim, 1]]
        if self.model == "dlrm":
            widths = [[self.numbers, 128, self.dim], [self.dim + (count + 1) ** 2, 128, 64, 1]]
        return [
            [self.values(f"{level} {n}", m, n, bound=n**-0.5) for n, m in itertools.pairwise(tower)]
            for level, tower in enumerate(widths)
        ]

    def transformer(self, layer):
        """Return the weight matrices of one layer, by their names."""
        shapes = dict.fromkeys(("query", "key", "value", "out"), (self.dim, self.dim))
        shapes |= {"up": (4 * self.dim, self.dim), "down": (self.dim, 4 * self.dim)}
        return {name: self.values(f"{name} {layer}", m, n, bound=n**-0.5) for name, (m, n) in shapes.items()}

    def histories(self):
        """Return each batch's items as [row, position], and the item that follows each."""
        return [(ids[0, :, :-1].copy(), ids[0, :, 1:].copy()) for ids, _, _ in self.id_batches()]

    def filters(self):
        pairs = itertools.pairwise(self.channels)
        return [self.values(f"filters {n}", m, n, 3, 3, bound=n**-0.5) for n, m in pairs]

    def images(self):
        return self.values("images", self.batch, self.channels[0], self.side, self.side, bound=1)

    def gates(self):
        """Return an LSTM's weights for its input and for its state."""
        return [self.values(name, 4 * self.dim, self.dim) for name in ("input", "state")]

    def sequence(self):
        return self.values("sequence", self.steps, self.batch, self.dim, bound=1)

    def _ids(self, rng, rows, shape):
        """Draw from a table in which the n-th most popular row is n times rarer than the first, and lies anywhere."""
        distinct = rows // self.spread
        ranks = (distinct ** rng.random(shape)).astype(np.int64) - 1
        return rng.permutation(distinct)[ranks] * self.spread

    def id_batches(self):
        """Return (ids as [table, row, bag], dense features, labels) for each batch."""
        rng, shape = _generator("ids"), (BATCH_COUNT, self.batch)
        ids = np.stack([self._ids(rng, rows, (*shape, self.bag)) for rows in self.tables], axis=1)
        return list(zip(ids, self.values("numbers", *shape, self.numbers, bound=1), _labels(rng, shape)))

    def _log(self, rows):
        """Return the columns and values, as [row, field], and the labels of a log with one feature in each field."""
        rng, width = _generator("log"), self.features // self.fields
        columns = np.stack([self._ids(rng, width, rows) + field * width for field in range(self.fields)], axis=1)
        return columns, rng.random(columns.shape, np.float32), _labels(rng, rows)

    def log_batches(self):
        return list(zip(*(np.split(part, BATCH_COUNT) for part in self._log(BATCH_COUNT * self.batch))))

    def as_csr(self, columns, values):
        starts = np.arange(0, columns.size + 1, self.fields)
        return scipy.sparse.csr_matrix((values.ravel(), columns.ravel(), starts), (len(columns), self.features))

    def write_libsvm(self):
        columns, values, labels = self._log(self.lines)
        path, pairs = f"{self.folder}/log.libsvm", np.stack([columns, values], axis=2).reshape(self.lines, -1)
        np.savetxt(path, np.column_stack([labels, pairs]), "%d" + " %d:%.4f" * self.fields)
        return path


def _generator(name):
    return np.random.default_rng(zlib.crc32(name.encode()))


def _labels(rng, shape):
    return rng.choice(np.float32([0, 0, 0, 1]), shape)
