"""Models that are solved for or counted in one step, with no network and no epochs."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import cast

import numpy as np
from scipy.sparse import csr_array

from mxcy.recommend import storage
from mxcy.recommend.data.matrices import matrix_state, merged, stored_matrix
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError
from mxcy.recommend.models.base import Model
from mxcy.recommend.models.learner import Examples
from mxcy.recommend.training.run import DivergedError
from mxcy.recommend.training.search import Stopping

# By name: float32 arrays of NumPy, and CSR arrays of SciPy.
Weights = dict[str, np.ndarray | csr_array]


class ClosedForm(Model):
    """A model that defines `learn`, whose result is kept in `weights`. An update learns anew from all rows so far.

    `fit` searches the options that are None, unless `epochs` is 1. It computes on the CPU, whatever `ctx` is.
    """

    has_epochs = False
    epochs_without_search = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._refuse_epochs(self.epochs)
        self.weights: Weights = {}

    @abstractmethod
    def learn(self, examples: Examples) -> Weights:
        """Return the weights for the present `setting`."""

    @abstractmethod
    def shapes(self) -> Mapping[str, tuple[int | None, ...]]:
        """Return the shape of each weight, against which a file is checked. A dense one may have a None in it."""

    def _refuse_epochs(self, epochs: int | None) -> None:
        if epochs not in (None, 1):
            raise InputError(f"{self.name} learns in one step, so epochs does not apply to it.")

    def _needs_validation(self) -> bool:
        return self.epochs is None and any(each.search and getattr(self, each.name) is None for each in self.declared())

    def _stopping(self, held_out: Examples) -> Stopping:
        return Stopping(0, 1, self.higher_is_better)

    def _update(self, examples: Examples, epochs: int | None) -> None:
        self._refuse_epochs(epochs)
        super()._update(examples, 1)

    def _start(self, epochs_done: int = 0) -> None:
        self.weights = {}

    def _grow(self, epochs_done: int) -> None:
        self._start()

    def _pad(self) -> None:
        self.weights = {name: _padded(self.weights[name], shape) for name, shape in self.shapes().items()}

    def _epoch(self, examples: Examples, number: int) -> list[float]:
        self._forget()
        self.weights = self.learn(examples)
        self._forget()
        return []

    def _check(self) -> None:
        if not all(
            np.isfinite(each if isinstance(each, np.ndarray) else each.data).all() for each in self.weights.values()
        ):
            raise DivergedError(f"Some weights of {self.name} are not finite. Try a stronger regularization.")

    def _quantize(self, bits: int) -> bool:
        return False

    def _save_checkpoint(self, folder: Path, description: State) -> None:
        self._team.lead(lambda: storage.write(folder, storage.CHECKPOINT, description, {}))

    def _learnt(self) -> dict[str, storage.Savable]:
        arrays: dict[str, storage.Savable] = {}
        for name, each in self.weights.items():
            arrays |= (
                {f"weights/{name}": each} if isinstance(each, np.ndarray) else matrix_state(f"weights/{name}", each)
            )
        return arrays

    def _adopt(self, arrays: Mapping[str, np.ndarray]) -> None:
        stored, self.weights = storage.within(arrays, "weights/"), {}
        for name, shape in self.shapes().items():
            each = stored[name] if name in stored else stored_matrix(stored, name, cast(tuple[int, int], shape))
            fits = len(each.shape) == len(shape) and all(a in (None, b) for a, b in zip(shape, each.shape))
            if not fits or each.dtype != np.float32:
                raise ValueError(f"the array {name!r} does not fit the model")
            self.weights[name] = each


def _padded(values: np.ndarray | csr_array, shape: tuple[int | None, ...]) -> np.ndarray | csr_array:
    if isinstance(values, np.ndarray):
        return np.pad(values, [(0, (length or old) - old) for length, old in zip(shape, values.shape)])
    return merged(values, csr_array(shape, dtype=np.float32))
