"""A convolutional network for handwritten digits, in Gluon."""

import argparse

import numpy as np

import mxcy as mx
from mxcy import autograd, gluon, nd
from mxcy.gluon import nn


def convnet():
    net = nn.HybridSequential()
    net.add(nn.Conv2D(16, 5, activation="relu"), nn.MaxPool2D())
    net.add(nn.Conv2D(32, 5, activation="relu"), nn.MaxPool2D())
    net.add(nn.Dense(64, activation="relu"), nn.Dense(10))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    return net


def train(net, images, labels, epochs=3, batch_size=50):
    batches = mx.io.NDArrayIter(images, labels, batch_size, shuffle=True)
    schedule = mx.lr_scheduler.CosineScheduler(epochs * len(images) // batch_size + 1, base_lr=0.005)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.005, "lr_scheduler": schedule})
    cross_entropy = gluon.loss.SoftmaxCrossEntropyLoss()
    for epoch in range(epochs):
        batches.reset()
        mean_loss = mx.metric.Loss()
        for batch in batches:
            with autograd.record():
                loss = cross_entropy(net(batch.data[0]), batch.label[0])
            loss.backward()
            trainer.step(batch_size)
            mean_loss.update(None, loss)
        print(f"epoch {epoch + 1}: loss {mean_loss.get()[1]:.4f}")


def accuracy(net, images, labels):
    metric = mx.metric.Accuracy()
    for first in range(0, len(images), 500):
        metric.update(labels[first : first + 500], net(images[first : first + 500]))
    return metric.get()[1]


def mnist(folder, train):
    images, labels = gluon.data.vision.MNIST(folder, train)[:]
    return images.transpose((0, 3, 1, 2)).astype("float32") / 255, nd.array(labels)


def generated_digits(count, rng):
    """The digits of a seven-segment display, moved about and with noise."""
    lit = ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg"]
    across = {"a": np.s_[5:7, 9:19], "g": np.s_[13:15, 9:19], "d": np.s_[21:23, 9:19]}
    down = {"f": np.s_[5:15, 9:11], "b": np.s_[5:15, 17:19], "e": np.s_[13:23, 9:11], "c": np.s_[13:23, 17:19]}
    images, labels = np.zeros((count, 1, 28, 28)), rng.integers(10, size=count)
    for image, label in zip(images, labels):
        for segment in lit[label]:
            image[0][(across | down)[segment]] = 1
        image[0] = np.roll(image[0], rng.integers(-2, 3, 2), (0, 1))
    return nd.array(images + rng.normal(0, 0.2, images.shape)), nd.array(labels)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="FOLDER", help="holds MNIST's four .gz files; missing ones are downloaded")
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args(argv)

    if args.data:
        training, test = mnist(args.data, True), mnist(args.data, False)
    else:
        print("No --data was given, so these are generated digits.")
        rng = np.random.default_rng(0)
        training, test = generated_digits(1000, rng), generated_digits(200, rng)

    net = convnet()
    train(net, *training, args.epochs)
    score = accuracy(net, *test)
    print(f"test accuracy {score:.4f}")
    return score


if __name__ == "__main__":
    main()
