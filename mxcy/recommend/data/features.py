"""The side features of users or items."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mxcy.recommend.data.ids import Id, Ids, encode, id_text
from mxcy.recommend.data.matrices import matrix_of, matrix_state, stored_matrix
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError

# For each id its categories, or the weight of each.
Features = Mapping[Any, Iterable[Id] | Mapping[Any, float]]


class FeatureMatrix(NamedTuple):
    """The `names` of the features of one side, and a `matrix` with a row of their weights for each id."""

    names: Ids
    matrix: csr_array

    @classmethod
    def empty(cls, rows: int = 0) -> "FeatureMatrix":
        return cls(Ids(), csr_array((rows, 0), dtype=np.float32))

    def updated(self, ids: Ids, given: Features) -> "FeatureMatrix":
        """Return the features of `ids`: those that are given, or else the present ones. Other ids are left out."""
        codes = ids.find(list(given))
        described = [_weights(features) for features, code in zip(given.values(), codes) if code >= 0]
        spelled = self._spelling()
        found, columns = encode([spelled(id_text(name)) for weights in described for name in weights])
        names, codes = self.names.extended(found), codes[codes >= 0]
        values = np.array([weight for weights in described for weight in weights.values()], np.float32)
        if not np.isfinite(values).all():
            raise InputError("The weights of features must be finite numbers.")
        old = self.matrix.tocoo()
        kept = ~np.isin(old.row, codes)
        rows = np.r_[old.row[kept], np.repeat(codes, list(map(len, described)) or 0)]
        columns = np.r_[old.col[kept], names.find(found)[columns]]
        return FeatureMatrix(names, matrix_of(rows, columns, np.r_[old.data[kept], values], (len(ids), len(names))))

    def _spelling(self) -> Callable[[str], str]:
        """Return what spells `In_Stock=yes` as `instock=yes`, if a table's column gave the known features that name."""
        known = {name.partition("=")[0] for name in self.names if "=" in name}

        def spelled(name: str) -> str:
            column, sign, value = name.partition("=")
            return f"{key}={value}" if sign and column not in known and (key := name_key(column)) in known else name

        return spelled

    def state(self, name: str) -> State:
        return {name: list(self.names), **(matrix_state(name, self.matrix) if self.names else {})}

    @classmethod
    def stored(cls, state: State, name: str, rows: int) -> "FeatureMatrix":
        names = Ids.checked(state.get(name, []))
        return cls(names, stored_matrix(state, name, (rows, len(names)))) if names else cls.empty(rows)


def name_key(name: str) -> str:
    """Return what is left of a column's name without letter case, spaces and underscores."""
    return name.casefold() if name.isalnum() else re.sub(r"[\s_]", "", name).casefold()


def described_ids(given: Features, side: str) -> Ids:
    """Return the ids that have features."""
    if len(ids := encode(list(given))[0]) < len(given):
        raise InputError(f"The features name one {side} twice, as a number and as text.")
    return ids


def _weights(features: Iterable[Id] | Mapping[Id, float]) -> Mapping[Id, float]:
    if isinstance(features, Mapping):
        return features
    parts = features.split("|") if isinstance(features, str) else [features] if isinstance(features, int) else features
    names: list[Id] = sorted({id_text(part) for part in parts if part != ""})
    return dict.fromkeys(names, max(1, len(names)) ** -0.5)
