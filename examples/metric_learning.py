"""Learn embeddings in which the examples of a class lie close together, even for classes that training never saw."""

import argparse

import numpy as np

import mxcy as mx
from mxcy import autograd, gluon, nd
from mxcy.gluon import nn


class HardTripletLoss(gluon.HybridBlock):
    """An example's least similar classmate in the batch should beat its most similar stranger, by a margin."""

    def hybrid_forward(self, F, embeddings, labels):
        similarity = F.dot(embeddings, embeddings, transpose_b=True)
        same = F.broadcast_equal(labels.reshape((-1, 1)), labels.reshape((1, -1)))
        # Cosines lie within [-1, 1], so adding 2 takes an example out of the running.
        classmate = F.min(similarity + 2 * (1 - same), axis=1)
        stranger = F.max(similarity - 2 * same, axis=1)
        return F.relu(stranger - classmate + 0.2)


def embedder(width):
    net = nn.HybridSequential()
    net.add(nn.Dense(128, activation="tanh"), nn.Dense(width), nn.HybridLambda(lambda F, x: F.L2Normalization(x)))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    return net


def train(net, features, labels, steps, rng):
    """Each batch has 4 examples from each of 16 classes, so that every example has classmates."""
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    trainer, triplet_loss = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.003}), HardTripletLoss()
    for _ in range(steps):
        rows = np.concatenate([rng.choice(members[chosen], 4) for chosen in rng.permutation(len(members))[:16]])
        with autograd.record():
            loss = triplet_loss(net(nd.array(features[rows])), nd.array(labels[rows]))
        loss.backward()
        trainer.step(len(rows))


def recall_at_1(embeddings, labels):
    """How often an example's nearest neighbour has its class. The best match of all is the example itself."""
    chunks = (embeddings[first : first + 1000] for first in range(0, len(labels), 1000))
    nearest = [nd.dot(chunk, embeddings, transpose_b=True).topk(k=2, dtype="int32")[:, 1].asnumpy() for chunk in chunks]
    return np.mean(labels[np.concatenate(nearest)] == labels)


def generated_table(rng, classes=200, each=10):
    """The class shows in 8 directions, and 24 others hold louder noise."""
    labels = np.repeat(np.arange(classes), each)
    signal = rng.normal(size=(classes, 8))[labels] + rng.normal(0, 0.2, (len(labels), 8))
    rotation, _ = np.linalg.qr(rng.normal(size=(32, 32)))
    return np.c_[labels, np.c_[signal, rng.normal(0, 2, (len(labels), 24))] @ rotation]


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="FILE", help="CSV with no header: a class number, and then the features")
    parser.add_argument("--width", type=int, default=16)
    parser.add_argument("--steps", type=int, default=500)
    args = parser.parse_args(argv)

    rng = np.random.default_rng(0)
    if not args.data:
        print("No --data was given, so these are generated examples.")
    table = np.loadtxt(args.data, delimiter=",", encoding="utf-8-sig") if args.data else generated_table(rng)
    labels = np.unique(table[:, 0], return_inverse=True)[1]
    seen = labels < labels.max() * 3 / 4
    features = (table[:, 1:] - table[seen, 1:].mean(0)) / table[seen, 1:].std()

    net, unseen = embedder(args.width), nd.array(features[~seen])
    before = recall_at_1(net(unseen), labels[~seen])
    train(net, features[seen], labels[seen], args.steps, rng)
    after = recall_at_1(net(unseen), labels[~seen])
    print(f"recall@1 on unseen classes: {before:.3f} before training, {after:.3f} after")
    return before, after


if __name__ == "__main__":
    main()
