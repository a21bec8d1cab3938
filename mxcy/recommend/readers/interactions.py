"""Reading rows of users and items."""

from collections.abc import Mapping
from typing import TypedDict, Unpack, cast

from mxcy.recommend.data.ids import id_text
from mxcy.recommend.data.interactions import Interactions
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError, listed, refuse
from mxcy.recommend.readers.files import suffix_of
from mxcy.recommend.readers.headers import open_table
from mxcy.recommend.readers.interaction_columns import ROLES, find_columns, unused_columns
from mxcy.recommend.readers.interaction_tables import InteractionTable
from mxcy.recommend.readers.lists import read_lists
from mxcy.recommend.readers.matrices import holds_matrix, matrix_in
from mxcy.recommend.readers.roles import Choice
from mxcy.recommend.readers.sources import SUFFIXES, Dialect, Source, is_matrix, names_in, paths_of
from mxcy.recommend.readers.tables import Name


class _Roles(TypedDict, total=False):
    user: Name | None
    item: Name | None
    rating: Name | bool | None
    time: Name | bool | None
    weight: Name | bool | None
    event: Name | bool | None
    event_weights: Mapping[str, float] | None
    min_rating: float | None


class Columns(_Roles, Dialect, total=False):
    """The options of `read_interactions`, other than `kvstore`."""


def read_interactions(
    source: object,
    *,
    user: Name | None = None,
    item: Name | None = None,
    rating: Name | bool | None = None,
    time: Name | bool | None = None,
    weight: Name | bool | None = None,
    event: Name | bool | None = None,
    event_weights: Mapping[str, float] | None = None,
    min_rating: float | None = None,
    kvstore: str | None = None,
    **dialect: Unpack[Dialect],
) -> Interactions:
    """Return the rows of a table, a SciPy matrix, a MatrixMarket file, or a file with a user's items on each line.

    Columns are found by their names, types and order. The arguments name others, by name or by number from 1. For
    all but `user` and `item`, True demands the column and False leaves it unread. A row weighs what its `weight` says,
    times what `event_weights` has for its `event`. Rows that lack a user or an item are left out and counted.

    `sep`, `quote`, `header`, `encoding` and `format` say how a file is written. With the name of a dist store as
    `kvstore`, all ranks call this: each parses a part of the source, and gets all rows.
    """
    given = Columns(user=user, item=item, rating=rating, time=time, weight=weight, event=event)
    given |= Columns(event_weights=event_weights, min_rating=min_rating)
    return _read(Source.of(source, kvstore, **dialect), given, keeps_all=False)


def read_like_training(
    origin: object, remembered: State, given: Columns, kvstore: str | None = None, keeps_all: bool = False
) -> Interactions:
    """Read with the `remembered` options where none are `given`. An error tells of those, since they may not fit.

    If it `keeps_all` rows, a missing id is one that no model knows.
    """
    remembered = _applicable(remembered, origin)
    if given.get("event") is False:
        remembered.pop("event_weights", None)
    options = dict(remembered)
    for name, value in given.items():
        # To demand a column does not undo the name that it had in training.
        if value is not None and (value is not True or remembered.get(name, False) is False):
            options[name] = value
            remembered.pop(name, None)
    dialect = cast(Dialect, {name: options.pop(name) for name in Dialect.__annotations__ if name in options})
    if unknown := options.keys() - Columns.__annotations__.keys():
        raise TypeError(f"A reader has no option {listed(map(repr, sorted(unknown)), 'or')}.")
    try:
        return _read(Source.of(origin, kvstore, **dialect), cast(Columns, options), keeps_all)
    except InputError as error:
        if used := [f"{name}={value!r}" for name, value in remembered.items()]:
            raise InputError(f"{error} It was read like the training file, with {', '.join(used)}.") from None
        raise


def _applicable(remembered: State, origin: object) -> State:
    """Return the options of training that can apply to another kind of source."""
    paths = names_in(origin)
    suffix = suffix_of(paths_of(paths[0])[0]) if paths else ""
    if is_matrix(origin) or suffix == ".mtx":
        return {}
    is_text = bool(paths) and suffix not in SUFFIXES
    kept = {name: value for name, value in remembered.items() if is_text or name not in Dialect.__annotations__}
    return {name: value for name, value in kept.items() if name != "format" or suffix != ".csv"}


def _read(source: Source, given: Columns, keeps_all: bool) -> Interactions:
    choices = {role: cast(Choice, given.get(role)) for role in ROLES}
    event_weights, min_rating = given.get("event_weights"), given.get("min_rating")
    if source.format in ("libsvm", "libffm", "vw"):
        raise InputError(f"{source.name} is {source.title}, without users and items. Use a click model, such as fm.")
    if (is_lists := source.format in ("lists", "sessions")) or holds_matrix(source):
        title = source.title if source.files else "a matrix"
        needless = {role: None if choice is False else choice for role, choice in choices.items()}
        needless["rating"] = None if choices["rating"] is True and not is_lists else needless["rating"]
        refuse(f"{title}, which has no such column", event_weights=event_weights, **needless)
        rows = read_lists(source, keeps_all) if is_lists else Interactions.from_matrix(matrix_in(source))
        rows.ratings = None if choices["rating"] is False else rows.ratings
    else:
        roles = find_columns(open_table(source, choices.values()), choices, bool(event_weights))
        rows = InteractionTable(roles, event_weights, keeps_all).read()
        roles.report(unused_columns(roles))
    if min_rating is not None and rows.ratings is None and choices["rating"] is not False:
        raise InputError(f"{source.name} has no ratings for min_rating to go by. Name their column.")
    rows.min_rating = min_rating
    said = {role: choice for role, choice in choices.items() if choice is not None and choice is not True}
    rows.columns = {role: choice if choice is False else str(choice) for role, choice in said.items()}
    rows.columns |= {role: True for role in ("weight", "event") if choices[role] is True}
    if event_weights:
        rows.columns["event_weights"] = {id_text(kind): float(weight) for kind, weight in event_weights.items()}
    rows.columns |= source.dialect
    return rows
