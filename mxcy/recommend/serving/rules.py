"""Business rules: which items a ranking may have. They apply before the top k is cut."""

import collections
import re
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import NamedTuple, TypedDict, Unpack

import numpy as np
from scipy.sparse import csr_array

from mxcy.recommend.data._products import SparseRows
from mxcy.recommend.data.features import FeatureMatrix
from mxcy.recommend.data.histories import Histories
from mxcy.recommend.data.ids import Id, Ids, id_text, several
from mxcy.recommend.data.matrices import row_numbers
from mxcy.recommend.messages import InputError, listed, shown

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
    """What the queries of a batch may get: the `allowed` items, less those in their `rows` of `seen`, or only those."""

    rows: np.ndarray
    seen: SparseRows | None = None
    allowed: np.ndarray | None = None
    only_seen: bool = False
    matrix: csr_array | None = None

    def seen_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the query and the item of each pair that is seen."""
        if self.matrix is None:
            return np.empty(0, np.int32), np.empty(0, np.int32)
        seen = self.matrix[self.rows]
        return row_numbers(seen.indptr), seen.indices


class Filter(NamedTuple):
    """Rules in a model's codes. An item's `categories` are the features that have `caps`."""

    allowed: np.ndarray | None = None
    keep_seen: bool = False
    only_seen: bool = False
    categories: csr_array | None = None
    caps: np.ndarray | None = None

    def mask(self, histories: Histories) -> Mask:
        if self.keep_seen and not self.only_seen:
            return Mask(histories.rows, None, self.allowed)
        return Mask(histories.rows, histories.past.rows, self.allowed, self.only_seen, histories.past.seen)

    def best(
        self, best: Callable[[int, Mask], tuple[np.ndarray, np.ndarray]], k: int, mask: Mask
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return what `best` gives, within the caps. It is asked for more until each list is full or has all items."""
        if self.categories is None:
            return best(k, mask)
        wanted, items = 4 * k, self.categories.shape[0]
        while True:
            codes, scores = best(min(wanted, items), mask)
            kept = [self._within_caps(row, k) for row in codes.tolist()]
            if wanted >= items or all(len(own) == k or row[-1] < 0 for own, row in zip(kept, codes)):
                break
            wanted *= 8
        places = np.array([own + [-1] * (min(k, items) - len(own)) for own in kept], int).reshape(len(kept), -1)
        codes, scores = np.take_along_axis(codes, places, 1), np.take_along_axis(scores, places, 1)
        return np.where(places < 0, np.int32(-1), codes), scores

    def _within_caps(self, codes: list[int], k: int) -> list[int]:
        assert self.categories is not None and self.caps is not None
        indptr, indices, counts, places = (
            self.categories.indptr,
            self.categories.indices,
            collections.Counter[int](),
            [],
        )
        for place, code in enumerate(codes):
            if code < 0 or len(places) == k:
                break
            own = indices[indptr[code] : indptr[code + 1]].tolist()
            if all(counts[each] < self.caps[each] for each in own):
                counts.update(own)
                places.append(place)
        return places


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
        self._options, self._prepared = options, options.get("rules")
        self._items, self._exclude = _kept(options.get("items")), _kept(options.get("exclude"))
        self._latest: tuple[Ids, FeatureMatrix, Filter] | None = None

    def filter(self, items: Ids, features: FeatureMatrix) -> Filter:
        """Return the rules for a model's items. They are worked out again only after those have changed."""
        if not ((latest := self._latest) and latest[0] is items and latest[1] is features):
            latest = self._latest = items, features, self._filter(items, features)
        return latest[2]

    def _filter(self, items: Ids, features: FeatureMatrix) -> Filter:
        found, options = self._prepared.filter(items, features) if self._prepared else UNSEEN, self._options
        masks = [] if found.allowed is None else [found.allowed]
        for ids, is_wanted in (self._items, True), (self._exclude, False):
            if ids is not None:
                # The last place takes the ids that are unknown.
                (mask := np.full(len(items) + 1, not is_wanted))[items.find(ids)] = is_wanted
                masks.append(mask[:-1])
        if (where := options.get("where")) is not None:
            masks += [features.matrix @ _marks(features, names) != 0 for names in _alternatives(where, features)]
        if (cap := options.get("cap")) is not None:
            caps = np.minimum(_caps(cap, features), np.inf if found.caps is None else found.caps)
            (categories := features.matrix.multiply(np.isfinite(caps)).tocsr()).eliminate_zeros()
            found = found._replace(categories=categories, caps=caps)
        return found._replace(
            allowed=masks[0] if len(masks) == 1 else np.logical_and.reduce(masks) if masks else None,
            keep_seen=found.keep_seen or bool(options.get("keep_seen")),
            only_seen=found.only_seen or bool(options.get("only_seen")),
        )


def filter_of(options: RuleOptions, items: Ids, features: FeatureMatrix) -> Filter:
    if len(options) == 1 and (prepared := options.get("rules")):
        return prepared.filter(items, features)
    return Rules(**options).filter(items, features) if options else UNSEEN


def checked_k(k: int) -> int:
    if not (type(k) is int or isinstance(k, Integral)) or k < 1:
        raise InputError(f"k must be a whole number of at least 1, not {k!r}.")
    return min(int(k), 2**62)


def _kept(ids: Iterable[Id] | None) -> Iterable[Id] | None:
    return None if ids is None else np.array(ids) if isinstance(ids, np.ndarray) else list(several(ids))


def _alternatives(where: Where, features: FeatureMatrix) -> list[list[str]]:
    """Return lists of features, of each of which an item needs one."""
    _require(features)
    if not isinstance(where, Mapping):
        names = [id_text(name) for name in ([where] if isinstance(where, str) else where)]
        for name in names:
            if name not in features.names:
                _column(name.partition("=")[0], features)
        return [[name] for name in names]
    values = {
        key: [each] if isinstance(each, str) or not isinstance(each, Iterable) else each for key, each in where.items()
    }
    return [[_column(key, features) + _value(value) for value in each] for key, each in values.items()]


def _value(value: Id | bool) -> str:
    return (
        str(value).lower()
        if isinstance(value, bool)
        else f"{value:.15g}"
        if isinstance(value, float)
        else id_text(value)
    )


def _column(name: str, features: FeatureMatrix) -> str:
    """Return what the features of a column begin with."""
    for start in f"{name}=", re.sub(r"[\s_]", "", name).casefold() + "=":
        if any(feature.startswith(start) for feature in features.names):
            return start
    raise InputError(f"No item has the feature or the column {shown(name)}.")


def _marks(features: FeatureMatrix, names: list[str]) -> np.ndarray:
    (marks := np.zeros(len(features.names) + 1, np.float32))[features.names.find(names)] = 1
    return marks[:-1]


def _caps(cap: Mapping[str, int] | int, features: FeatureMatrix) -> np.ndarray:
    _require(features)
    caps = np.full(len(features.names), np.inf)
    for name, most in cap.items() if isinstance(cap, Mapping) else [(None, cap)]:
        if not isinstance(most, Integral) or most < 0:
            raise InputError(f"A cap is a whole number, not {most!r}.")
        if name is None or name in features.names:
            chosen: slice | list[int] = slice(None) if name is None else [features.names.index(name)]
        else:
            start = _column(name, features)
            chosen = [at for at, feature in enumerate(features.names) if feature.startswith(start)]
        caps[chosen] = np.minimum(caps[chosen], min(most, 2**31))
    return caps


def _require(features: FeatureMatrix) -> None:
    if not len(features.names):
        raise InputError("where and cap need item features. Train with --item-features or with_features(items=...).")
