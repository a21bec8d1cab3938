"""Running a user's operator on arrays."""

from typing import Any

from mxcy._core.dispatch import invoke
from mxcy.dense import NDArray
from mxcy.ops import custom

__all__ = ["Custom"]


def Custom(*data: NDArray, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Run the operator that `mx.operator.register` has named `op_type`, on its arguments and then its states.

    Arrays may also come by name. The other keywords go to its `CustomOpProp`, as strings.
    """
    named = {key: kwargs.pop(key) for key, value in list(kwargs.items()) if isinstance(value, NDArray)}
    op = custom.Custom.from_attributes(kwargs)
    inputs = tuple(each for each in op.arrange(data, named) if each is not None)
    return invoke(op, inputs, out)
