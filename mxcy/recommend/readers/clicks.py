"""Reading a click log from wherever it is."""

import operator
from collections.abc import Sequence
from typing import Unpack

from numpy.typing import ArrayLike

from mxcy.recommend.data.clicks import ClickLog
from mxcy.recommend.data.layout import LIBSVM, TABLE, Layout
from mxcy.recommend.data.rows import Rows
from mxcy.recommend.data.spool import Spool
from mxcy.recommend.messages import InputError, counted, refuse
from mxcy.recommend.readers.click_columns import choose_split_columns, find_columns, match_columns
from mxcy.recommend.readers.click_tables import ClickTable
from mxcy.recommend.readers.entries import LAYOUTS, read_entries, read_matrix
from mxcy.recommend.readers.headers import open_table
from mxcy.recommend.readers.matrices import holds_matrix, matrix_in
from mxcy.recommend.readers.roles import Choice, Roles
from mxcy.recommend.readers.sources import Dialect, Source
from mxcy.recommend.readers.tables import Name


def read_clicks(
    source: object,
    label: Name | ArrayLike | None = None,
    *,
    ignore: Sequence[Name] = (),
    time: Choice = None,
    user: Choice = None,
    weight: Choice = None,
    part: tuple[int, int] = (0, 1),
    kvstore: str | None = None,
    **dialect: Unpack[Dialect],
) -> ClickLog:
    """Read labelled rows from a table, a LibSVM, libffm or Vowpal Wabbit file, or a SciPy matrix, in bounded memory.

    Columns go by name, or by number from 1. `label` is by default the one that is named like a label, or else the
    first; for a matrix, it is an array of the labels. `time` and `user` are for `split`, and are found as for
    `read_interactions`, which has the other options. With `part=(r, n)`, only every n-th row from row r on is kept.
    With the name of a dist store as `kvstore`, all ranks call this, and each parses and keeps only its part.
    """
    index, parts = map(operator.index, part)
    if not 0 <= index < parts:
        raise InputError(f"part is an index and a number of parts, such as (0, 2), not {part}.")
    opened = Source.of(source, kvstore, **dialect)
    if opened.team.is_distributed and parts > 1:
        raise InputError("With kvstore each rank reads its own part, so part does not apply.")
    ignore = [ignore] if isinstance(ignore, str | int) else ignore
    given = {"weight": weight, "time": time, "user": user}
    named = {role: None if choice is False else choice for role, choice in given.items()}
    if holds_matrix(opened):
        refuse("a matrix, which has no columns to name", ignore=ignore or None, **named)
        return read_matrix(matrix_in(opened), label, (index, parts))
    if opened.format in LAYOUTS:
        refuse(f"{opened.title}, which has no columns to name", label=label, ignore=ignore or None, **named)
        return read_entries(opened, None, True, (index, parts))
    if not isinstance(label, str | int | None):
        raise TypeError(f"For a table, label is the name or the number of a column, not a {type(label).__name__}.")
    roles = Roles(open_table(opened, [label, *ignore, *given.values()]), {"label": label, **given})
    layout = find_columns(roles, ignore)
    choose_split_columns(roles)
    advice = "" if label else ". If that is another column, name it as the label"
    clicks = ClickTable(roles, layout, known=False, labelled=True).read(advice, (index, parts))
    roles.report(f" The features are in {counted(len(clicks.columns), 'column')}.")
    return clicks


def read_like(like: Layout, source: Source, labelled: bool) -> ClickLog:
    """Read rows of the kind that a model was trained on."""
    if isinstance(source.origin, list | tuple) and not source.origin and not labelled:
        return ClickLog(Spool(list[Rows]()), like, source.name, labelled)
    if holds_matrix(source):
        if like.format != LIBSVM:
            raise InputError(f"The rows are a matrix, and the model was trained on {like.format}.")
        return read_matrix(matrix_in(source), None)
    if like.format == TABLE and source.format not in LAYOUTS:
        expected = [field.name for field in (*like.fields, like.label) if field and like.named]
        roles = Roles(open_table(source, expected, usual=False), {})
        layout = match_columns(roles.table, like, labelled)
        if labelled:
            choose_split_columns(roles)
        return ClickTable(roles, layout, known=True, labelled=labelled).read()
    # Lines that have a label alone look like a table of one column.
    if LAYOUTS.get(str(source.format)) != like.format and (source.format != "csv" or "sep" in source.dialect):
        raise InputError(f"{source.name} is {source.title}, and the model was trained on {like.format}.")
    return read_entries(source, like, labelled)
