"""Fit one recommender in a process of its own, and print its figures as JSON.

    python -m bench.recommenders race LIBRARY MODEL RATINGS_CSV
    python -m bench.recommenders scale MODEL ROWS

In a race, every fifth row of MovieLens's ratings.csv is the test set, and the code here scores all libraries alike.
The clock covers the fit alone, from the library's own data structure. A short fit before it loads what is lazy.
"""

import json
import os
import sys
import time

import numpy as np
import scipy.sparse as sp

from bench.measure import peak_resident_bytes

PEERS = {"mf": "surprise", "als": "implicit", "bpr": "lightfm"}
# Chosen on validation parts of the training rows.
SETTINGS = {
    "mf": {"dim": 64, "regularization": 0.07, "epochs": 8},
    "als": {"dim": 128, "regularization": 41.2, "alpha": 5, "epochs": 7},
    "bpr": {"dim": 64, "negatives": 16, "epochs": 3},
}
ROUNDS = 3
WARM_UP_EPOCHS = 1


class Ratings:
    """Rows of (user, item, rating) in codes that count the training ids first."""

    def __init__(self, path):
        rows = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1, 2))
        held = np.arange(len(rows)) % 5 == 4
        codes, self.shape = [], ()
        for ids in rows.T[:2].astype(np.int64):
            known = np.unique(ids[~held])
            order = np.concatenate([known, np.setdiff1d(ids, known)])
            codes.append(order.argsort()[np.searchsorted(np.sort(order), ids)].astype(np.int32))
            self.shape += (len(known),)
        self.train, self.test = ([each[part] for each in (*codes, rows[:, 2])] for part in (~held, held))
        self.seen = sp.csr_matrix((np.ones((~held).sum(), np.float32), tuple(self.train[:2])), self.shape)

    def rmse(self, predictions):
        return float(np.sqrt(np.mean((np.asarray(predictions) - self.test[2]) ** 2)))

    def ndcg(self, scores):
        best = np.argsort(-np.where(self.seen.toarray() > 0, -np.inf, scores), kind="stable")[:, :10]
        gains, (users, items, _) = 1 / np.log2(np.arange(10) + 2), self.test
        relevant = {user: items[users == user] for user in np.unique(users[users < self.shape[0]])}
        each = [gains[np.isin(best[user], liked)].sum() / gains[: len(liked)].sum() for user, liked in relevant.items()]
        return float(np.mean(each))


# Each of these returns `fit(epochs)`, its number of epochs, and what scores the result of `fit`.


def in_mxcy(name, data):
    from mxcy import recommend

    rows = recommend.Interactions(*data.train)

    def fit(epochs):
        return recommend.models()[name](**SETTINGS[name] | {"epochs": epochs}).fit(rows)

    def score(model):
        if name == "mf":
            return data.rmse(model.predict(recommend.Interactions(*data.test)))
        return data.ndcg(
            model.predict(recommend.Interactions(*np.indices(data.shape).reshape(2, -1))).reshape(data.shape)
        )

    return fit, SETTINGS[name]["epochs"], score


def in_surprise(name, data):
    import surprise

    reader = surprise.Reader(rating_scale=(data.train[2].min(), data.train[2].max()))
    rows = surprise.Dataset(reader).construct_trainset([(*row, None) for row in zip(*(x.tolist() for x in data.train))])

    def fit(epochs):
        return surprise.SVD(n_factors=100, n_epochs=epochs, lr_all=0.01, reg_all=0.1, random_state=0).fit(rows)

    def score(model):
        return data.rmse([model.predict(int(user), int(item)).est for user, item in zip(*data.test[:2])])

    return fit, 50, score


def in_implicit(name, data):
    import threadpoolctl
    from implicit.cpu.als import AlternatingLeastSquares

    # As implicit asks: its own threads fight those of BLAS.
    threadpoolctl.threadpool_limits(1, "blas")

    def fit(epochs):
        model = AlternatingLeastSquares(64, regularization=30, alpha=3, iterations=epochs, random_state=0)
        model.fit(data.seen, show_progress=False)
        return model

    return fit, 15, lambda model: data.ndcg(model.user_factors @ model.item_factors.T)


def in_lightfm(name, data):
    from lightfm import LightFM

    threads, matrix = len(os.sched_getaffinity(0)), data.seen.tocoo()

    def fit(epochs):
        return LightFM(64, loss="warp", random_state=0).fit(matrix, epochs=epochs, num_threads=threads)

    return fit, 30, lambda model: data.ndcg(model.user_embeddings @ model.item_embeddings.T + model.item_biases)


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def race(library, name, path):
    fit, epochs, score = globals()[f"in_{library}"](name, Ratings(path))
    fit(WARM_UP_EPOCHS)
    models, seconds = zip(*(timed(fit, epochs) for _ in range(ROUNDS)))
    return {"seconds": float(np.median(seconds)), "quality": score(models[-1])}


def generated(count):
    """Return users, items and ratings: 50 rows for each user and 200 for each item, with a long tail on both sides."""
    rng = np.random.default_rng(0)
    users, items = ((rng.random(count) ** 2 * max(8, count // each)).astype(np.int32) for each in (50, 200))
    return users, items, np.clip(np.round(3 + np.sin(users) * np.sin(items) + rng.normal(0, 0.5, count)), 1, 5)


def scale(name, count):
    from mxcy import recommend

    recommend.models()[name](epochs=WARM_UP_EPOCHS).fit(recommend.Interactions(*generated(100)))
    rows, encoding = timed(recommend.Interactions, *generated(int(count)))
    model, fitting = timed(recommend.models()[name](**SETTINGS.get(name, {}) | {"epochs": 3}).fit, rows)
    users = model.users[:10_000]
    _, ranking = timed(lambda: sum(len(items) for _, items in model.recommend_many(users)))
    return {
        "encoding_seconds": encoding,
        "seconds_for_3_epochs": fitting,
        "users_ranked_per_second": len(users) / ranking,
        "peak_megabytes": (peak_resident_bytes() or 0) / 1e6,
    }


if __name__ == "__main__":
    print(json.dumps({"race": race, "scale": scale}[sys.argv[1]](*sys.argv[2:])))
