"""The operators on images that count their inputs themselves."""

from collections.abc import Mapping
from typing import Any

from mxcy.ops import resizing
from mxcy.symbol.symbol import Symbol

__all__ = ["Crop", "UpSampling"]


def _create(cls: type[resizing.Counting], data: tuple[Symbol, ...], name: str | None, attr: Any, kwargs: Any) -> Symbol:
    known = {key: kwargs.pop(key) for key in (*cls.inputs, *cls.fields) if key in kwargs}
    return Symbol._create(*cls.from_call(data, known), None, name, attr, kwargs.pop("out", None), kwargs)


def UpSampling(*data: Symbol, name: str | None = None, attr: Mapping[str, str] | None = None, **kwargs: Any) -> Symbol:
    """See `nd.UpSampling`. A missing `weight` becomes a variable that starts out as linear interpolation."""
    return _create(resizing.UpSampling, data, name, attr, kwargs)


def Crop(*data: Symbol, name: str | None = None, attr: Mapping[str, str] | None = None, **kwargs: Any) -> Symbol:
    """See `nd.Crop`."""
    return _create(resizing.Crop, data, name, attr, kwargs)
