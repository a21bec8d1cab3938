"""Business rules: which items a ranking may have. They apply before the top k is cut."""

import functools
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import NamedTuple, TypedDict, Unpack

import numpy as np
from scipy.sparse import csr_array

from mxcy.recommend.data._products import SparseRows
from mxcy.recommend.data.features import FeatureMatrix, name_key
from mxcy.recommend.data.histories import Histories
from mxcy.recommend.data.ids import Id, Ids, id_text, several
from mxcy.recommend.data.matrices import row_numbers
from mxcy.recommend.data.missing import TRUTHS
from mxcy.recommend.messages import InputError, listed, shown
from mxcy.recommend.serving._caps import within_caps

# If at most one item in this many is allowed, it is quicker to score those than to scan all.
FEW = 16
_UNCAPPED = 2**31
Where = Mapping[str, Id | bool | Iterable[Id]] | Iterable[str] | str


class RuleOptions(TypedDict, total=False):
    """What every ranking call takes. `Rules` describes them."""

    items: Iterable[Id] | None
    exclude: Iterable[Id] | None
    where: Where | None
    cap: Mapping[str, int] | int | None
    keep_seen: bool
    only_seen: bool
    rules: "Rules | None"


class Mask(NamedTuple):
    """What the queries of a batch may get: the `allowed` items, less those in their `rows` of `seen`, or only those.

    Where few items are allowed, `few` has their codes in one row.
    """

    rows: np.ndarray
    seen: SparseRows | None = None
    allowed: np.ndarray | None = None
    only_seen: bool = False
    matrix: csr_array | None = None
    few: np.ndarray | None = None

    def seen_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the query and the item of each pair that is seen."""
        if self.matrix is None:
            return np.empty(0, np.int32), np.empty(0, np.int32)
        seen = self.matrix[self.rows]
        return row_numbers(seen.indptr), seen.indices


class Caps(NamedTuple):
    """The most items of each feature, the `categories` of each item that have a cap, and the `longest` list."""

    limits: np.ndarray
    categories: SparseRows
    items: int
    longest: int

    @classmethod
    def of(cls, limits: np.ndarray, features: csr_array, allowed: np.ndarray | None) -> "Caps":
        kept = (limits < _UNCAPPED)[features.indices] & (features.data != 0)
        own = csr_array(
            (features.data[kept], features.indices[kept], np.append(0, kept.cumsum())[features.indptr]), features.shape
        )
        open_rows = own if allowed is None else own[allowed]
        capped = np.minimum(limits, np.bincount(open_rows.indices, minlength=len(limits))).sum()
        return cls(limits, SparseRows(own), own.shape[0], int(capped + (np.diff(open_rows.indptr) == 0).sum()))


class Filter(NamedTuple):
    """Rules in a model's codes."""

    allowed: np.ndarray | None = None
    keep_seen: bool = False
    only_seen: bool = False
    caps: Caps | None = None
    few: np.ndarray | None = None

    def mask(self, histories: Histories) -> Mask:
        if self.keep_seen and not self.only_seen:
            return Mask(histories.rows, None, self.allowed, few=self.few)
        return Mask(histories.rows, histories.past.rows, self.allowed, self.only_seen, histories.past.seen, self.few)

    def best(
        self, best: Callable[[int, Mask], tuple[np.ndarray, np.ndarray]], k: int, mask: Mask
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return what `best` gives, within the caps. It is asked for more until each list is full or has all items."""
        if (caps := self.caps) is None:
            return best(k, mask)
        k = min(k, caps.items)
        full = max(min(k, caps.longest), 1)
        wanted = 4 * full
        while True:
            codes, scores = best(min(wanted, caps.items), mask)
            places = within_caps(codes, k, caps.categories, caps.limits)
            if wanted >= caps.items or ((places[:, full - 1] >= 0) | (codes[:, -1] < 0)).all():
                break
            wanted *= 8
        codes, scores = np.take_along_axis(codes, places, 1), np.take_along_axis(scores, places, 1)
        return np.where(places < 0, np.int32(-1), codes), scores


UNSEEN, ANY = Filter(), Filter(keep_seen=True)


class Rules:
    """Rules that are prepared once, and given to any ranking call as `rules=`, beside the call's own.

    Only `items` are ranked, without those in `exclude`; ids that the model does not know have no effect. `where`
    keeps the items that have features: `{"genre": ["war", "drama"], "stock": "yes"}` wants one value of each column,
    and a list of features wants them all. `cap={"brand": 2}` allows two items of each brand, and `cap=2` two of each
    feature. What the user has seen is left out, unless `keep_seen`; with `only_seen`, all else is.
    """

    def __init__(self, **options: Unpack[RuleOptions]) -> None:
        if unknown := options.keys() - RuleOptions.__annotations__.keys():
            raise TypeError(f"A ranking has no rule {listed(map(repr, sorted(unknown)), 'or')}.")
        if not isinstance(prepared := options.get("rules"), Rules | None):
            raise TypeError(f"rules must be a Rules, not a {type(prepared).__name__}.")
        self._prepared, self._where, self._cap = (
            prepared,
            _conditions(options.get("where")),
            _limits(options.get("cap")),
        )
        self._items, self._exclude = _kept(options.get("items")), _kept(options.get("exclude"))
        self._keep_seen, self._only_seen = bool(options.get("keep_seen")), bool(options.get("only_seen"))
        self._latest: tuple[Ids, FeatureMatrix, Filter] | None = None

    def filter(self, items: Ids, features: FeatureMatrix) -> Filter:
        """Return the rules for a model's items. They are worked out again only after those have changed."""
        if not ((latest := self._latest) and latest[0] is items and latest[1] is features):
            latest = self._latest = items, features, self._filter(items, features)
        return latest[2]

    def _filter(self, items: Ids, features: FeatureMatrix) -> Filter:
        found = self._prepared.filter(items, features) if self._prepared else UNSEEN
        masks = [] if found.allowed is None else [found.allowed]
        for ids, is_wanted in (self._items, True), (self._exclude, False):
            if ids is not None:
                # The last place takes the ids that are unknown.
                (mask := np.full(len(items) + 1, not is_wanted))[items.find(ids)] = is_wanted
                masks.append(mask[:-1])
        masks += [_having(column, values, features) for column, values in self._where]
        allowed, caps, few = functools.reduce(np.logical_and, masks) if masks else None, found.caps, None
        if self._cap:
            limits = np.minimum(_caps(self._cap, features), caps.limits if caps else _UNCAPPED)
            caps = Caps.of(limits, features.matrix, allowed)
        if allowed is not None and 0 < np.count_nonzero(allowed) <= len(items) // FEW:
            few = np.flatnonzero(allowed).astype(np.int32)[None]
        return Filter(allowed, found.keep_seen or self._keep_seen, found.only_seen or self._only_seen, caps, few)


def filter_of(options: RuleOptions, items: Ids, features: FeatureMatrix) -> Filter:
    if len(options) == 1 and isinstance(prepared := options.get("rules"), Rules):
        return prepared.filter(items, features)
    return Rules(**options).filter(items, features) if options else UNSEEN


def checked_k(k: int) -> int:
    if not (type(k) is int or isinstance(k, Integral)) or k < 1:
        raise InputError(f"k must be a whole number of at least 1, not {k!r}.")
    return min(int(k), 2**62)


def _kept(ids: Iterable[Id] | None) -> Iterable[Id] | None:
    return None if ids is None else np.array(ids) if isinstance(ids, np.ndarray) else list(several(ids))


def _conditions(where: Where | None) -> list[tuple[str | None, list[str]]]:
    """Return columns with the values of which an item needs one. Without a column, the value is a whole feature."""
    if not isinstance(where, Mapping):
        return [
            (None, [id_text(name)]) for name in ([where] if isinstance(where, str) else () if where is None else where)
        ]
    return [
        (column, list(map(_value, [each] if isinstance(each, str) or not isinstance(each, Iterable) else each)))
        for column, each in where.items()
    ]


def _value(value: object) -> str:
    """Return a value as `read_features` spells it."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    text = f"{value:.15g}" if isinstance(value, float | np.floating) else id_text(value)
    return TRUTHS.get(text, text)


def _limits(cap: Mapping[str, int] | int | None) -> dict[str | None, int]:
    """Return the cap of each column or feature, or under None that of all."""
    limits: dict = {} if cap is None else dict(cap) if isinstance(cap, Mapping) else {None: cap}
    for most in limits.values():
        if not isinstance(most, Integral) or isinstance(most, bool) or int(most) < 0:
            raise InputError(f"A cap is a whole number of at least 0, not {most!r}.")
    return limits


def _column(name: str, features: FeatureMatrix) -> tuple[str, list[int]]:
    """Return what the features of a column begin with, and their codes."""
    _require(features)
    for start in f"{name}=", name_key(name) + "=":
        if codes := [at for at, feature in enumerate(features.names) if feature.startswith(start)]:
            return start, codes
    raise InputError(f"No item has the feature or the column {shown(name)}.")


def _having(column: str | None, values: list[str], features: FeatureMatrix) -> np.ndarray:
    """Mark the items that have one of the values."""
    if column is None and values[0] not in features.names:
        column, _, value = values[0].partition("=")
        values = [TRUTHS.get(value, value)]
    names = values if column is None else [f"{column}={value}" for value in values]
    if column is not None and (features.names.find(names) < 0).any():
        start, codes = _column(column, features)
        names = [start + value for value in values]
        is_binned = all(features.names[code].startswith(f"{start}decile ") for code in codes)
        if is_binned and not all(value.startswith("decile ") for value in values):
            raise InputError(
                f"Of the column {shown(column)}, the model keeps only 'decile 1' to 'decile 10'. Use items."
            )
    found = features.names.find(names)
    (marks := np.zeros(len(features.names), np.float32))[found[found >= 0]] = 1
    return abs(features.matrix) @ marks != 0


def _caps(limits: dict[str | None, int], features: FeatureMatrix) -> np.ndarray:
    _require(features)
    caps = np.full(len(features.names), _UNCAPPED)
    for name, most in limits.items():
        chosen = (
            slice(None)
            if name is None
            else [features.names.index(name)]
            if name in features.names
            else _column(name, features)[1]
        )
        caps[chosen] = np.minimum(caps[chosen], min(most, _UNCAPPED))
    return caps


def _require(features: FeatureMatrix) -> None:
    if not len(features.names):
        raise InputError("where and cap need item features. Train with --item-features or with_features(items=...).")
