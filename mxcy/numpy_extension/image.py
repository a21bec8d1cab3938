"""`nd.image` and `mx.image`, with `mx.np` arrays as the results of their functions."""

import inspect
from typing import Any

from mxcy import image as _image
from mxcy import ndarray as _nd
from mxcy.numpy_extension._operators import giving_numpy as _giving_numpy

_MEMBERS = {name: member for space in (_image, _nd.image) for name, member in vars(space).items() if name[0] != "_"}


def __getattr__(name: str) -> Any:
    if name not in _MEMBERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    member = _MEMBERS[name]
    return globals().setdefault(name, _giving_numpy(member) if inspect.isfunction(member) else member)


def __dir__() -> list[str]:
    return sorted(_MEMBERS)
