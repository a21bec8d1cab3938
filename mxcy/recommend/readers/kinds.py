"""Whether a source holds a click log or interactions."""

import itertools
from collections.abc import Mapping

from mxcy.recommend.readers.entries import LAYOUTS
from mxcy.recommend.readers.headers import open_table
from mxcy.recommend.readers.roles import Roles
from mxcy.recommend.readers.sources import Source, is_matrix
from mxcy.recommend.readers.tables import Name

# Without a header, interactions have a user, an item, a rating and a time at most.
WIDEST_INTERACTIONS = 4


def holds_clicks(source: Source, columns: Mapping[str, Name]) -> bool:
    """Whether rows are to be read by `read_clicks`, given the `columns` that the user named.

    They are if they have a column of labels, unless all that is beside it is a user, an item and a time.
    """
    if source.format in (*LAYOUTS, "mtx", "lists") or is_matrix(source.origin) or "item" in columns:
        return source.format in LAYOUTS
    table = open_table(source, columns.values())
    roles = Roles(table, columns)
    labels = [roles["rating"]] if "rating" in roles else roles.by_name("label")
    if not table.names:
        return any(map(roles.holds_labels, labels)) or (roles.holds_labels(0) and _has_no_ids(roles))
    ids = [[roles["user"]] if "user" in roles else roles.by_name("user"), roles.by_name("item")]
    if not any(map(roles.holds_labels, labels or ([] if all(ids) else [0]))):
        return False
    others = set(roles.free).difference(labels, *ids, roles.by_name("time"), roles.by_name("rating"))
    return bool(others) or not all(ids)


def _has_no_ids(roles: Roles) -> bool:
    """A sorted file may begin with many rows of the users 0 and 1, but those do not take turns."""
    first = roles.table.sample(0).words()
    return roles.table.width > WIDEST_INTERACTIONS or sum(a != b for a, b in itertools.pairwise(first)) > 1
