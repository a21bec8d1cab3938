"""An LSTM language model with sampled softmax. A step scores the true word against a few others, not all of them."""

import argparse
import collections
from pathlib import Path

import numpy as np

import mxcy as mx
from mxcy import autograd, gluon, nd

STREAMS, STEPS = 20, 10


class LanguageModel(gluon.Block):
    def __init__(self, words, width):
        super().__init__()
        self.words = words
        self.embedding = gluon.nn.Embedding(words, width, sparse_grad=True)
        self.lstm = gluon.rnn.LSTM(width)
        # The output layer is looked up too, so that its gradient holds the sampled rows only.
        self.weight = gluon.nn.Embedding(words, width, sparse_grad=True)
        self.bias = gluon.nn.Embedding(words, 1, weight_initializer="zeros", sparse_grad=True)

    def forward(self, ids, state):
        hidden, state = self.lstm(self.embedding(ids), state)
        return hidden.reshape((-3, -1)), state

    def scores(self, hidden, ids):
        return nd.dot(hidden, self.weight(ids), transpose_b=True) + self.bias(ids).T

    def sampled_loss(self, hidden, targets, samples):
        # Low ids are drawn more often. Taking the log of the expected count from each score makes up for that.
        drawn, *counts = (each.astype("float32") for each in nd.contrib.rand_zipfian(targets, samples, self.words))
        true = (hidden * self.weight(targets)).sum(axis=1, keepdims=True) + self.bias(targets)
        true = true - counts[0].log().reshape((-1, 1))
        others = self.scores(hidden, drawn) - counts[1].log()
        others = others - 1e9 * (targets.reshape((-1, 1)) == drawn.reshape((1, -1)))
        return -nd.log_softmax(nd.concat(true, others, dim=1))[:, 0]


def batches(ids):
    """Read the text at STREAMS places at once. Yield words of the shape (steps, streams), and the ones that follow."""
    columns = nd.array(ids[: len(ids) // STREAMS * STREAMS].reshape(STREAMS, -1).T)
    for first in range(0, len(columns) - 1, STEPS):
        stop = min(first + STEPS, len(columns) - 1)
        yield columns[first:stop], columns[first + 1 : stop + 1].reshape(-1)


def train_epoch(model, trainer, ids, samples):
    state = model.lstm.begin_state(STREAMS)
    for words, targets in batches(ids):
        with autograd.record():
            hidden, state = model(words, [each.detach() for each in state])
            loss = model.sampled_loss(hidden, targets, samples)
        loss.backward()
        trainer.step(len(targets))


def perplexity(model, ids):
    """Measured with the full softmax."""
    metric, state = mx.metric.Perplexity(None), model.lstm.begin_state(STREAMS)
    for words, targets in batches(ids):
        hidden, state = model(words, state)
        metric.update([targets], [model.scores(hidden, nd.arange(model.words)).softmax()])
    return metric.get()[1]


def generated_text(rng, length=20_000, words=200):
    """Each word has three that may follow it, so no model's perplexity gets far below 3."""
    followers, text = rng.integers(words, size=(words, 3)), [0]
    for choice in rng.integers(3, size=length):
        text.append(followers[text[-1], choice])
    return " ".join(f"word{word}" for word in text)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="FILE", type=Path, help="UTF-8 text; its last tenth is the test set")
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--samples", type=int, default=64)
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args(argv)

    if not args.data:
        print("No --data was given, so this is generated text.")
    words = (args.data.read_text("utf-8-sig") if args.data else generated_text(np.random.default_rng(0))).split()
    # The sampler expects the most frequent words first.
    numbers = {word: number for number, (word, _) in enumerate(collections.Counter(words).most_common())}
    training, test = np.split(np.array([numbers[word] for word in words]), [len(words) * 9 // 10])

    model = LanguageModel(len(numbers), args.width)
    model.initialize(mx.init.Xavier())
    trainer = gluon.Trainer(model.collect_params(), "adam", {"learning_rate": 0.01})
    for epoch in range(args.epochs):
        train_epoch(model, trainer, training, args.samples)
        score = perplexity(model, test)
        print(f"epoch {epoch + 1}: test perplexity {score:.2f}, with {len(numbers)} words")
    return score


if __name__ == "__main__":
    main()
