"""Which columns of a table of clicks are the label and the features."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from mxcy.recommend.data.layout import NUMBERS, TABLE, Field, Layout
from mxcy.recommend.messages import InputError, counted, log, shown
from mxcy.recommend.readers.cells import filled, numbers_of
from mxcy.recommend.readers.roles import Roles, best_of
from mxcy.recommend.readers.tables import Name, Table


def find_columns(roles: Roles, ignore: Sequence[Name]) -> Layout:
    """Return the layout of a table that is like no other. The kinds of its fields are still open."""
    table = roles.table
    ignored = {table.position(name) for name in ignore}
    _choose_label(roles, ignored)
    if roles.is_required("weight"):
        roles.choose("weight", roles.by_name("weight"))
        roles.require("weight")
    for role in "label", "weight":
        if roles.get(role) in ignored:
            raise InputError(f"{table.name}: {table.title(roles[role])} is the {role}, and cannot be ignored.")
    names = table.keys or [f"{at + 1}" for at in range(table.width)]
    label, weight = (Field(names[roles[role]], roles[role]) if role in roles else None for role in ("label", "weight"))
    others = ignored | {roles["label"], roles.get("weight")}
    fields = [Field(names[at], at) for at in range(table.width) if at not in others]
    # In the order of their names, so that the order of the columns makes no difference to a model.
    fields.sort(key=lambda field: field.name if table.names else "")
    return Layout(TABLE, fields, table.width, bool(table.names), label, weight)


def choose_split_columns(roles: Roles) -> None:
    """Find the user and the time, which only splits need. They stay features."""
    if roles.given.get("user") is not False and (len(users := roles.by_name("user")) == 1 or roles.is_required("user")):
        roles.choose("user", users)
    if roles.given.get("time") is not False:
        roles.choose_time()
    for role in filter(roles.is_required, ("user", "time")):
        roles.require(role)


def _choose_label(roles: Roles, ignored: set[int]) -> None:
    """A column that is named like a label goes before the first, unless only the first can be one."""
    table, ranks = roles.table, roles.ranks("label")
    named = {at: rank for at, rank in ranks.items() if at not in ignored}
    usable = {at: rank for at, rank in named.items() if roles.holds_labels(at)}
    if "label" not in roles:
        best = best_of(usable or ({} if roles.holds_labels(0) else named))
        roles.choose("label", sorted({*best, *({0} & usable.keys())}) or [0])
        for at in usable.keys() - {roles["label"]}:
            advice = "Ignore it if it is not known at the time of a prediction"
            log.warning(f"{table.name}: {table.title(at)} is named like a label, and is a feature. {advice}.")


def match_columns(table: Table, like: Layout, labelled: bool) -> Layout:
    """Return where a table has another's fields, and its label if that is needed or would show a misplaced column."""
    assert like.label
    keys = table.keys
    if like.named and keys:
        places = {key: at for at, key in enumerate(keys)}
        # Later rows may come without weights.
        weighted = like.weight if like.weight and like.weight.name in places else None
        for field in [*like.fields, *(filter(None, (like.label, weighted)) if labelled else ())]:
            if field.name not in places:
                raise table.fault(f"the column {shown(field.name)} of the training file is missing")
            if len(places) < len(keys):
                table.position(field.name)
        fields = [Field(each.name, places[each.name], each.kind, each.month_first) for each in like.fields]
        if not labelled:
            return Layout(TABLE, fields, table.width, True)
        label, weight = (each and Field(each.name, places[each.name]) for each in (like.label, weighted))
        return Layout(TABLE, fields, table.width, True, label, weight)
    if table.width == like.width:
        layout = dataclasses.replace(like, weight=like.weight if labelled else None)
    elif labelled or table.width != like.width - 1:
        cause = f"the row has {counted(table.width, 'cell')}, and the training file had {like.width} with the label"
        raise table.fault(cause)
    else:
        gap = like.label.position
        fields = [dataclasses.replace(each, position=each.position - (each.position > gap)) for each in like.fields]
        layout = Layout(TABLE, fields, table.width)
    tops = [filled(table.sample(field.position).take(slice(1))) for field in layout.fields if field.kind == NUMBERS]
    if tops and all(len(top) and np.isnan(numbers_of(top)[0][0]) for top in tops):
        cause = "is neither a column of the training file nor the number that belongs there"
        raise table.fault(f"{shown(tops[0].word(0))} {cause}")
    return layout
