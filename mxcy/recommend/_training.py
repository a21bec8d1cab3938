"""Fitting a network, and choosing on held-out rows how long, how fast and with how much regularisation."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import mxcy as mx
from mxcy.recommend._text import InputError, counted, log

MOST_EPOCHS = 50
PATIENCE = 3
SMALLEST_GAIN = 5e-4  # As a share of the error.
FEWEST_ROWS_TO_SEARCH = 200
EPOCHS_WITHOUT_SEARCH = 20
VALIDATION_SHARE = 0.1
PREDICTION_ROWS = 16384


class Setting(NamedTuple):
    learning_rate: float
    strength: float  # Of the penalty on factors.


class Recipe(NamedTuple):
    """How one kind of model is trained."""

    loss: Callable[[], Any]
    error_name: str
    error: Callable[[np.ndarray, np.ndarray], float]  # Of targets and scores.
    # AdaGrad's epsilon. A large one keeps the steps of rare ids small, which regularises them.
    damping: float
    candidates: Sequence[Setting]  # From cautious to bold.
    default: Setting


class Examples(NamedTuple):
    """A network's inputs, as NumPy arrays or SciPy CSR arrays, and what it should predict."""

    inputs: Sequence[Any]
    targets: np.ndarray

    def rows(self, order: np.ndarray) -> "Examples":
        return Examples([values[order] for values in self.inputs], self.targets[order])


class Choice(NamedTuple):
    error: float
    setting: Setting
    epochs: int


def fit(build: Callable[[], Any], examples: Examples, recipe: Recipe, epochs: int | None, seed: int) -> Any:
    """Return a network from `build` that is trained on all the examples."""
    setting = recipe.default
    if epochs is None and len(examples.targets) < FEWEST_ROWS_TO_SEARCH:
        log.info("There are too few rows to hold some out for validation.")
        epochs = EPOCHS_WITHOUT_SEARCH
    elif epochs is None:
        _, setting, epochs = _search(build, examples, recipe, seed)
    log.info(f"Training on all {counted(len(examples.targets), 'row')} for {counted(epochs, 'epoch')}.")
    *_, network = _train(build, examples, recipe, setting, epochs, seed)
    if not all(np.isfinite(weight.data().asnumpy()).all() for weight in network.collect_params().values()):
        raise InputError("Training diverged: some weights are not finite.")
    return network


def scores(network: Any, inputs: Sequence[Any]) -> np.ndarray:
    """Return the network's score for each row."""
    starts = range(0, inputs[0].shape[0], PREDICTION_ROWS)
    batches = ([_as_ndarray(values[start : start + PREDICTION_ROWS]) for values in inputs] for start in starts)
    return np.concatenate([network(*batch)[0].asnumpy() for batch in batches])


def _search(build: Callable[[], Any], examples: Examples, recipe: Recipe, seed: int) -> Choice:
    order = np.random.default_rng(seed).permutation(len(examples.targets))
    held_out, kept = (examples.rows(rows) for rows in np.split(order, [int(len(order) * VALIDATION_SHARE)]))
    best = Choice(math.inf, recipe.default, 1)
    for setting in recipe.candidates:
        choice = Choice(math.inf, setting, 0)
        for epoch, network in enumerate(_train(build, kept, recipe, setting, MOST_EPOCHS, seed), 1):
            error = recipe.error(held_out.targets, scores(network, held_out.inputs))
            if error < choice.error * (1 - SMALLEST_GAIN):
                choice = Choice(error, setting, epoch)
            elif epoch >= choice.epochs + PATIENCE:
                break
        how = f" at rate {setting.learning_rate:g}" + (f", penalty {setting.strength:g}" if setting.strength else "")
        log.info(f"Validation {recipe.error_name} {choice.error:.4f} after {counted(choice.epochs, 'epoch')}{how}.")
        best = choice if choice.error < best.error else best
    return best


def _train(
    build: Callable[[], Any], examples: Examples, recipe: Recipe, setting: Setting, epochs: int, seed: int
) -> Iterator[Any]:
    """Train a new network, and yield it after each epoch."""
    from tqdm import tqdm

    mx.random.seed(seed)
    rng, count = np.random.default_rng(seed), len(examples.targets)
    network, loss_of = build(), recipe.loss()
    network.initialize()
    network.hybridize(static_alloc=True)
    loss_of.hybridize()
    options = {"learning_rate": setting.learning_rate, "eps": recipe.damping}
    trainer = mx.gluon.Trainer(network.collect_params(), "adagrad", options)
    # About 64 steps an epoch, in batches so equal that the few rows which fill the last one do not matter.
    batch_size = math.ceil(count / math.ceil(count / min(max(count // 64, 16), 4096)))
    for _ in tqdm(range(epochs), unit="epoch", leave=False, disable=None):
        shuffled = examples.rows(rng.permutation(count))
        for batch in mx.io.NDArrayIter(
            [_as_ndarray(values) for values in shuffled.inputs], shuffled.targets, batch_size
        ):
            with mx.autograd.record():
                score, norms = network(*batch.data)
                loss = loss_of(score, batch.label[0]) + 0.5 * setting.strength * norms
            loss.backward()
            # Gradients are summed, so that `damping` counts rows, whatever the size of a batch.
            trainer.step(1)
        yield network


def _as_ndarray(values: Any) -> Any:
    return mx.nd.array(values, dtype=values.dtype) if isinstance(values, np.ndarray) else mx.nd.sparse.array(values)
