"""Which columns of a table are the user, the item, and what else a row of them may have."""

import re
from collections.abc import Mapping

from mxcy.recommend.messages import InputError, counted, shown
from mxcy.recommend.readers import names
from mxcy.recommend.readers.cells import filled
from mxcy.recommend.readers.roles import Choice, Roles
from mxcy.recommend.readers.tables import Table

ROLES = "user", "item", "rating", "time", "weight", "event"
_BY_POSITION = "Without a header, a row is user, item, and optionally rating and time. Otherwise name the columns"
# Such as `3 17 5`, `[3, 17]` and `a|b|c`.
_SEVERAL = re.compile(r"\d+(?:[ ,]+\d+)+|\[.*,.*\]|.*\|.*")


def find_columns(table: Table, given: Mapping[str, Choice], weighs_events: bool) -> Roles:
    roles = Roles(table, given)
    if roles.is_required("event") != weighs_events and (not weighs_events or given["event"] is False):
        raise InputError("A column of events goes with event_weights or --event-weights, such as view=1 purchase=5.")
    wanted = {"user": True, "item": True, "rating": given["rating"] is not False}
    wanted |= {"weight": roles.is_required("weight"), "event": weighs_events}
    for role in filter(wanted.get, wanted):
        roles.choose(role, roles.by_name(role))
    lacking = [role for role in ("user", "item") if role not in roles]
    roles.choose_time(0 if table.names else len(lacking))
    if not table.names:
        _choose_by_position(roles, lacking)
    elif len(lacking) == len(free := roles.free) == 1 and not names.is_known(name := table.names[free[0]]):
        roles.choose(lacking[0], free if names.is_like_id(name) else [])
    for role in ROLES:
        if given[role] is False and role not in lacking:
            roles.pop(role, None)
        elif role in lacking or roles.is_required(role) or (role == "event" and weighs_events):
            roles.require(role)
    _refuse_lists(roles)
    return roles


def unused_columns(roles: Roles) -> str:
    """Return a sentence about a column that could weigh the rows and does not, if there is one."""
    for role, option in ("event", "event_weights= or --event-weights"), ("weight", "weight= or --weight"):
        if not roles.keys() & {"weight", "event"} and roles.given[role] is None and (found := roles.by_name(role)):
            return f" All rows weigh the same, unless {option} puts {roles.table.title(found[0])} to use."
    return ""


def _choose_by_position(roles: Roles, lacking: list[str]) -> None:
    table, free = roles.table, roles.free
    others = [role for role in ("rating", "time") if role not in roles] if len(lacking) == 2 else []
    is_in_order = roles.get("user", 0) == 0 and roles.get("item", 1) == 1
    spare = len(others) if len(lacking) == 2 else 2 * is_in_order
    if lacking and table.width == 1:
        roles.require(lacking[-1])
    if lacking and not 0 <= len(free) - len(lacking) <= spare:
        raise table.fault(f"the row has {counted(table.width, 'cell')}, and needs a user and an item. {_BY_POSITION}")
    roles.update(zip(lacking + others, free))
    is_guess = "rating" in others and "rating" in roles and roles.given["rating"] is None
    if is_guess and roles.get("time", table.width) < roles["rating"]:
        order = (
            f"{table.title(roles['time'])} is the time, so the user, the item and the rating are not in their places"
        )
        raise table.fault(f"{order}. {_BY_POSITION}")


def _refuse_lists(roles: Roles) -> None:
    table, advice = roles.table, "Give each a row of its own"
    for role in "user", "item":
        if table.holds_lists(roles[role]):
            raise table.fault(f"{table.title(roles[role])} holds lists of {role}s. {advice}")
    if not roles.is_named("item"):
        words = filled(table.sample(roles["item"])).words()
        lists = [word for word in words if _SEVERAL.fullmatch(word[:1000])]
        if 2 * len(lists) > len(words) and len({len(re.split(r"[|,]|(?<=\d) ", word)) for word in lists}) > 1:
            cause = f"{shown(lists[0])} in {table.title(roles['item'])} may be a list of items, or one item"
            raise table.fault(f"{cause}. {advice}, or if it is one name the column with --item or item=")
