"""What the rows of a click log look like, and how a table's cells are kept.

A cell is one float64. A number is itself, a date is its seconds since 1970, and other text is a NaN that carries 51
bits of the text's digest. So a log can be read before anything is known about what its columns mean to a model.
"""

from dataclasses import dataclass, field

from mxcy.recommend.data._keys import text_tokens
from mxcy.recommend.data.state import State

TABLE, LIBSVM, LIBFFM, VOWPAL = "a table", "LibSVM", "libffm", "Vowpal Wabbit"
CATEGORIES, NUMBERS, DATES, BAGS = "categories", "numbers", "dates", "bags"
# The key of a feature of libffm or Vowpal Wabbit has its field above its index.
INDEX_BITS, MOST_FIELDS = 36, 1024
(EMPTY,) = text_tokens([""])


@dataclass
class Field:
    """A column of features. Without a header, its `name` is its number from 1."""

    name: str
    position: int
    kind: str = CATEGORIES
    month_first: bool = False


@dataclass
class Layout:
    """The `format` of a log, and for a table its columns. `fields` are in the order of the cells."""

    format: str
    fields: list[Field] = field(default_factory=list)
    width: int = 0
    named: bool = False
    label: Field | None = None
    weight: Field | None = None
    # Those of Vowpal Wabbit, each of which is a field.
    namespaces: list[str] = field(default_factory=list)

    @classmethod
    def stored(cls, state: State) -> "Layout":
        """Return a layout that came from a file, or raise ValueError."""
        roles = {role: state.get(role) and Field(**state[role]) for role in ("label", "weight")}
        layout = cls(**{**state, "fields": [Field(**each) for each in state["fields"]], **roles})
        columns = [*layout.fields, *filter(None, [layout.label, layout.weight])]
        placed = all(type(each.position) is int and 0 <= each.position < layout.width for each in columns)
        named = all(isinstance(name, str) for name in (*layout.namespaces, *(each.name for each in columns)))
        typed = all(
            each.kind in (CATEGORIES, NUMBERS, DATES, BAGS) and type(each.month_first) is bool for each in columns
        )
        whole = bool(layout.fields and layout.label) == (layout.format == TABLE)
        if not (placed and named and typed and whole and layout.format in (TABLE, LIBSVM, LIBFFM, VOWPAL)):
            raise ValueError("its columns make no sense")
        return layout
