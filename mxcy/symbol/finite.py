"""The checks for overflow. A symbol has no `out` with an earlier verdict, so they always start from 1."""

from collections.abc import Mapping
from typing import Any

from mxcy.ops.precision import AllFinite, MultiAllFinite
from mxcy.symbol.symbol import Symbol

__all__ = ["all_finite", "multi_all_finite"]


def all_finite(
    data: Symbol | None = None,
    init_output: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Symbol:
    """Return 1 if every value is finite, and else 0."""
    return Symbol._create(AllFinite(init_output), (data,), "all_finite", name, attr, out, kwargs)


def multi_all_finite(
    *data: Symbol, num_arrays: int = 1, init_output: bool = True, name: str | None = None, **kwargs: Any
) -> Symbol:
    """`all_finite` over `num_arrays` arrays."""
    op = MultiAllFinite(num_arrays, init_output)
    return Symbol._create(op, data, "multi_all_finite", name, kwargs.pop("attr", None), None, kwargs)
