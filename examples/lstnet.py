"""Forecast several time series at once with LSTNet: convolution, a GRU, a GRU across periods, and a linear part."""

import argparse

import numpy as np

import mxcy as mx
from mxcy import autograd, gluon, nd
from mxcy.gluon import nn, rnn

KERNEL, PERIODS, RECENT, BATCH_SIZE = 6, 3, 6, 64


def last(steps):
    return steps.slice_axis(axis=0, begin=-1, end=None).squeeze(axis=0)


class LSTNet(gluon.HybridBlock):
    """Takes windows of the shape (batch, series, PERIODS * period + KERNEL - 1)."""

    def __init__(self, series, period, width=16):
        super().__init__()
        self.period = period
        self.convolution = nn.Conv1D(width, KERNEL, activation="relu")
        self.gru, self.skip_gru = rnn.GRU(width), rnn.GRU(width // 4)
        self.output, self.autoregression = nn.Dense(series), nn.Dense(1, flatten=False)

    def hybrid_forward(self, F, windows):
        steps = self.convolution(windows).transpose((2, 0, 1))  # (time, batch, width)
        summary = last(self.gru(steps))
        # Each phase of the period becomes a sequence of its own: the same hour, day after day.
        phases = steps.reshape((-4, PERIODS, self.period, -2)).swapaxes(1, 2).reshape((0, -3, 0))
        seasons = last(self.skip_gru(phases)).reshape((-4, -1, self.period, 0)).flatten()
        linear = self.autoregression(windows.slice_axis(axis=2, begin=-RECENT, end=None)).flatten()
        return self.output(F.concat(summary, seasons, dim=1)) + linear


def train_epoch(net, trainer, windows, targets, rng):
    for rows in np.array_split(rng.permutation(len(targets)), len(targets) // BATCH_SIZE + 1):
        with autograd.record():
            loss = nd.abs(net(nd.array(windows[rows])) - nd.array(targets[rows])).mean()
        loss.backward()
        trainer.step(1)


def forecast(net, windows):
    parts = np.array_split(windows, len(windows) // BATCH_SIZE + 1)
    return np.concatenate([net(nd.array(part)).asnumpy() for part in parts])


def relative_error(forecasts, targets):
    """The root of the squared error, over that of always forecasting each series' mean."""
    return np.linalg.norm(forecasts - targets) / np.linalg.norm(targets - targets.mean(0))


def generated_series(period, rng, length=1000, series=4):
    """Each series repeats a profile of its own, on a slow wave, with noise."""
    time = np.arange(length)
    waves = np.sin(time[:, None] / rng.uniform(10, 30, series))
    return rng.normal(size=(period, series))[time % period] + waves + rng.normal(0, 0.1, (length, series))


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="FILE", help="CSV with no header: a row for each time, a column for a series")
    parser.add_argument("--period", type=int, default=24, help="rows in one season")
    parser.add_argument("--horizon", type=int, default=3, help="how many rows ahead to forecast")
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args(argv)

    rng = np.random.default_rng(0)
    if args.data:
        table = np.loadtxt(args.data, delimiter=",", ndmin=2, encoding="utf-8-sig")
    else:
        print("No --data was given, so these are generated series.")
        table = generated_series(args.period, rng)
    length = PERIODS * args.period + KERNEL - 1
    past = table[: len(table) * 4 // 5]
    table = (table - past.mean(0)) / (past.std(0) + 1e-8)
    windows = np.lib.stride_tricks.sliding_window_view(table[: -args.horizon], length, axis=0)
    targets = table[-len(windows) :]
    cut = len(past) - len(table)

    net = LSTNet(table.shape[1], args.period)
    net.initialize(mx.init.Xavier())
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.01})
    naive = relative_error(windows[cut:, :, -1], targets[cut:])
    for epoch in range(args.epochs):
        train_epoch(net, trainer, windows[:cut], targets[:cut], rng)
        error = relative_error(forecast(net, windows[cut:]), targets[cut:])
        print(f"epoch {epoch + 1}: relative test error {error:.3f}; repeating the last value gives {naive:.3f}")
    return naive, error


if __name__ == "__main__":
    main()
