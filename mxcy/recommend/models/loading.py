"""Opening a model's folder, of any version that a release wrote."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mxcy.recommend import storage
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError, listed
from mxcy.recommend.models.base import Model, class_named
from mxcy.recommend.models.options import PLACEMENT
from mxcy.recommend.training.search import Curve

_WORDS_2 = "", "na", "n/a", "#n/a", "nan", "null", "none", "?"


def load(folder: storage.StrPath, mmap: bool = False, **placement: Any) -> Any:
    """Return the model that `save` stored, in its own class. `ctx`, `kvstore` and `table_cache` say where it runs.

    With `mmap`, its arrays are read from the file as they are needed, and processes share them. The file never changes.
    """
    if unknown := placement.keys() - PLACEMENT:
        raise TypeError(f"load takes {listed(PLACEMENT)}, but no {', '.join(unknown)}.")
    saved, arrays = storage.read(folder := Path(folder), storage.MODEL, mmap)
    with storage.blaming(folder):
        if (cls := class_named(name := saved.get("class") or saved["model"])) is None:
            raise InputError(f"{folder} holds a {name!r} model, which needs its class imported, or a later mxcy.")
        if saved["version"] == 2:
            _migrate(cls, saved, arrays)
        options = checked_options(cls, saved)
    model = cls(**options, **placement)
    with storage.blaming(folder):
        return restored(model, saved, arrays)


def checked_options(cls: type[Model], saved: State) -> State:
    """Return the stored options. Raise ValueError unless they, and the values that were chosen for them, are valid."""
    options = {key: value for key, value in saved["options"].items() if key not in PLACEMENT}
    try:
        cls(**options)
        cls(**options | {key: value for key, value in saved["setting"].items() if key in options})
    except InputError as error:
        raise ValueError(error) from None
    return options


def restored(model: Model, saved: State, arrays: Mapping[str, np.ndarray]) -> Model:
    """Give a new model what another had stored."""
    chosen = {key: value for key, value in saved["setting"].items() if value is not None}
    model.setting = {**model._completed({}), **({"epochs": 1} if model.has_epochs else {}), **chosen}
    model.history = [Curve(**curve) for curve in saved["history"]]
    model.restore(saved["state"] | storage.within(arrays, "state/"))
    model._bits = saved.get("bits")
    model._adopt(arrays)
    model._forget()
    model._is_fitted = True
    model._adopt_index(saved, arrays)
    return model


def _migrate(cls: type[Model], saved: State, arrays: dict[str, np.ndarray]) -> None:
    """Rewrite what version 2 stored as version 3 would."""
    options, state, kinds = saved["options"], saved["state"], {getattr(each, "name", "") for each in cls.__mro__}
    if "layout" in state:
        words = [each for word in _WORDS_2 for each in (word, word.upper(), word.title())]
        state["missing"] = {"in_numbers": [*words, "NaN"], "in_categories": []}
    if "seen_data" in storage.within(arrays, "state/"):
        by_ratings = bool(options.get("use_ratings")) or "mf" in kinds
        state["polarity"] = {"by_ratings": by_ratings, "weighted": "als" in kinds}
    if "dlrm" in kinds:
        options.setdefault("linear", False)
    if "two-tower" in kinds:
        options["use_history"] = False
    if "popular" in kinds:
        arrays["weights/counts"] = arrays["weights/counts_weight"].ravel()
