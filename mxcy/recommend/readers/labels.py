"""The labels of a click log."""

import functools
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from mxcy.recommend.messages import InputError
from mxcy.recommend.ranks import ALONE, Team

_Result = TypeVar("_Result")
Fault = Callable[[int, str], InputError]


class _WrongLabelError(Exception):
    """Holds what makes its error, since the row's place may be known only once the ranks before have counted theirs."""


class Labels:
    """Turns the labels of one log into 0 and 1, a block at a time. The first 0 or -1 rules out the other."""

    def __init__(self, advice: str = "") -> None:
        self._advice = advice
        # This rank's first 0 or -1, and what makes the error if another rank has ruled it out.
        self._negative: float | None = None
        self._first_fault: Callable[[], InputError] | None = None
        self.rows = self.rows_before = 0

    @classmethod
    def of_all(cls, labels: np.ndarray, fault: Fault) -> np.ndarray:
        """Return the labels of a whole log as 0 and 1."""
        reader = cls()
        return reader.reading(ALONE, lambda: reader.binary(labels, fault))

    def binary(self, labels: np.ndarray, fault: Fault) -> np.ndarray:
        """Call this only within `reading`. `fault` may be called later, and can then use `rows_before`."""

        def blame(row: int) -> Callable[[], InputError]:
            cause = f"the label is {labels[row]:g}, and labels must be 0 and 1, or -1 and 1{self._advice}"
            return functools.partial(fault, row, cause)

        wrong = labels != 1
        if self._negative is None and wrong.any() and labels[first := int(wrong.argmax())] in (0, -1):
            self._negative, self._first_fault = float(labels[first]), blame(first)
        if (wrong := wrong & (labels != self._negative)).any():
            raise _WrongLabelError(blame(int(wrong.argmax())))
        self.rows += len(labels)
        return (labels == 1).astype(np.float32)

    def reading(self, team: Team, read: Callable[[], _Result]) -> _Result:
        """Return what `read` makes of this rank's part, or on all ranks raise the first fault of the log."""
        fault: Callable[[], InputError] | None = None
        try:
            result = read()
        except _WrongLabelError as error:
            fault = error.args[0]
        except InputError as error:
            fault = functools.partial(InputError, str(error))
        before = team.gather((self.rows, self._negative))[: team.rank]
        self.rows_before = sum(rows for rows, _ in before)
        if self._first_fault and any(negative not in (None, self._negative) for _, negative in before):
            fault = self._first_fault

        def conclude() -> _Result:
            if fault is not None:
                raise fault()
            return result

        return team.together(conclude)
