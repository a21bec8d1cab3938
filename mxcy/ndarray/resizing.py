"""The operators on images that count their inputs themselves."""

from typing import Any

from mxcy._core.dispatch import invoke
from mxcy.dense import NDArray
from mxcy.ops import resizing

__all__ = ["Crop", "UpSampling"]


def UpSampling(*data: NDArray, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Make images `scale` times as high and as wide.

    `sample_type="nearest"` repeats pixels. It brings any further inputs to the same size, and joins their channels, or
    with `multi_input_mode="sum"` adds them. "bilinear" is a `Deconvolution` of each channel with the second input.
    """
    return invoke(*resizing.UpSampling.from_call(data, kwargs), out)


def Crop(*data: NDArray, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Cut images down to the size `h_w`, or to that of a second input, from `offset` on or with `center_crop`."""
    return invoke(*resizing.Crop.from_call(data, kwargs), out)
