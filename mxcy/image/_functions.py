"""Functions of one image.

`interp` is 0 nearest, 1 linear, 2 cubic, 3 area, 4 Lanczos, 9 whichever suits the change of size, or 10 any at random.
Crops draw from Python's `random`, and rotations from NumPy's, as in MXNet.
"""

import math
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mxcy import _codecs
from mxcy import ndarray as nd
from mxcy._files import StrPath
from mxcy.base import host_values
from mxcy.context import cpu
from mxcy.dense.kernels import pixels
from mxcy.ndarray import NDArray
from mxcy.util import as_chosen

__all__ = [
    "center_crop",
    "color_normalize",
    "copyMakeBorder",
    "fixed_crop",
    "imdecode",
    "imread",
    "imresize",
    "imrotate",
    "random_crop",
    "random_rotate",
    "random_size_crop",
    "resize_short",
    "scale_down",
]

Size = Sequence[int]
Cropped = tuple[NDArray, tuple[int, int, int, int]]
_BORDERS = ("constant", "edge", "symmetric", "wrap", "reflect")
_CROP_ATTEMPTS = 10


def _result(values: np.ndarray, ctx: Any, out: NDArray | None) -> NDArray:
    array = nd.array(values, ctx, values.dtype)
    return as_chosen(array) if out is None else array.copyto(out)


def _decoded(encoded: Any, source: object, flag: int, to_rgb: bool, out: NDArray | None) -> NDArray:
    values = _codecs.decode(encoded, _codecs.COLOR if flag else _codecs.GREY, source)
    return _result(values if to_rgb else _codecs.swap_red_and_blue(values), cpu(), out)


def imdecode(buf: Any, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None) -> NDArray:
    """Return the uint8 image in a file's bytes: RGB, without `to_rgb` BGR, or with `flag` 0 grey."""
    return _decoded(buf.asnumpy() if isinstance(buf, NDArray) else buf, "The data", flag, to_rgb, out)


def imread(filename: StrPath, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None) -> NDArray:
    """Return the image in a file, as `imdecode` does."""
    return _decoded(Path(filename).read_bytes(), filename, flag, to_rgb, out)


def chosen_method(interp: int, old: tuple[int, ...], new: tuple[int, ...]) -> int:
    if interp == pixels.SUITABLE:
        return pixels.suitable_method(old, new)
    return random.randint(0, 4) if interp == pixels.ANY else interp


def imresize(src: NDArray, w: int, h: int, interp: int = 1, out: NDArray | None = None) -> NDArray:
    """Scale an image to the width `w` and the height `h`."""
    return src._alike(nd.image.resize(src, (w, h), False, chosen_method(interp, src.shape[-3:-1], (h, w)), out))


def resize_short(src: NDArray, size: int, interp: int = 2) -> NDArray:
    """Scale an image so that its shorter edge has the length `size`."""
    height, width, _ = src.shape
    return imresize(src, width * size // min(height, width), height * size // min(height, width), interp)


def scale_down(src_size: Size, size: Size) -> tuple[int, int]:
    """Return `size`, shrunk in proportion until it fits into `src_size`."""
    width, height = map(float, size)
    if height > src_size[1]:
        width, height = width * src_size[1] / height, src_size[1]
    if width > src_size[0]:
        width, height = src_size[0], height * src_size[0] / width
    return int(width), int(height)


def copyMakeBorder(
    src: NDArray,
    top: int,
    bot: int,
    left: int,
    right: int,
    type: int = 0,
    value: float = 0,
    values: Sequence[float] = (),
    out: NDArray | None = None,
) -> NDArray:
    """Put a border around an image.

    `type` 0 fills it with `value`, or `values` by channel. 1 repeats the edge, 2 mirrors the image, 3 wraps it around,
    and 4 mirrors it without the edge.
    """
    if type not in range(len(_BORDERS)):
        raise ValueError(f"type is from 0 to 4, not {type}.")
    source = host_values(src, "image.copyMakeBorder")
    padded = np.pad(source, ((top, bot), (left, right), (0, 0)), _BORDERS[type])  # type: ignore[call-overload]
    if type == 0:
        padded[:] = [*values, 0, 0, 0][: src.shape[2]] if len(values) else value
        padded[top : top + src.shape[0], left : left + src.shape[1]] = source
    return _result(padded, src.context, out)


def fixed_crop(src: NDArray, x0: int, y0: int, w: int, h: int, size: Size | None = None, interp: int = 2) -> NDArray:
    """Cut out a rectangle, and scale it to `size` if that is given."""
    part = src._alike(nd.image.crop(src, x0, y0, w, h))
    return part if size is None or tuple(size) == (w, h) else imresize(part, size[0], size[1], interp)


def _crop(src: NDArray, width: int, height: int, size: Size, interp: int, at_random: bool) -> Cropped:
    spare = src.shape[1] - width, src.shape[0] - height
    x, y = (random.randint(0, room) if at_random else room // 2 for room in spare)
    return fixed_crop(src, x, y, width, height, size, interp), (x, y, width, height)


def center_crop(src: NDArray, size: Size, interp: int = 2) -> Cropped:
    """Return the middle of an image, and its (x, y, width, height). From too small an image, less is cut and scaled."""
    return _crop(src, *scale_down(src.shape[1::-1], size), size, interp, at_random=False)


def random_crop(src: NDArray, size: Size, interp: int = 2) -> Cropped:
    """Like `center_crop`, at a random place."""
    return _crop(src, *scale_down(src.shape[1::-1], size), size, interp, at_random=True)


def random_size_crop(
    src: NDArray, size: Size, area: Any, ratio: Sequence[float], interp: int = 2, *, min_area: float | None = None
) -> Cropped:
    """Like `random_crop`, with a share of the image within `area`, and a width over height within `ratio`.

    One number as `area`, or as its old name `min_area`, is the least share. If ten tries do not fit, the middle is cut.
    """
    area = area if min_area is None else min_area
    height, width, _ = src.shape
    for _ in range(_CROP_ATTEMPTS):
        wanted = random.uniform(*(area if np.iterable(area) else (area, 1.0))) * width * height
        aspect = math.exp(random.uniform(*map(math.log, ratio)))
        new_width, new_height = round(math.sqrt(wanted * aspect)), round(math.sqrt(wanted / aspect))
        if 0 < new_width <= width and 0 < new_height <= height:
            return _crop(src, new_width, new_height, size, interp, at_random=True)
    return center_crop(src, size, interp)


def color_normalize(src: NDArray, mean: Any, std: Any = None) -> NDArray:
    """Return `(src - mean) / std`, where either may be None. Integer images become float32."""
    src = src if np.dtype(src.dtype).kind == "f" else src.astype(np.float32)
    if mean is not None:
        src = src - nd.array(mean, src.context, src.dtype)
    return src if std is None else src / nd.array(std, src.context, src.dtype)


def imrotate(src: NDArray, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False) -> NDArray:
    """Turn an image with the channels first anticlockwise, or a batch by one angle or an array of one for each.

    Uncovered corners are 0. `zoom_in` enlarges until there are none, and `zoom_out` shrinks until nothing is cut off.
    """
    if zoom_in and zoom_out:
        raise ValueError("zoom_in and zoom_out cannot both be set.")
    angles = np.ravel(rotation_degrees.asnumpy() if isinstance(rotation_degrees, NDArray) else rotation_degrees)
    if src.ndim not in (3, 4) or len(angles) not in (1, math.prod(src.shape[:-3])) or not np.isfinite(angles).all():
        raise ValueError(
            f"Expected (C, H, W) or (N, C, H, W) with 1 or N finite angles, and got {src.shape}, {angles}."
        )
    images = host_values(src, "image.imrotate").reshape(-1, *src.shape[-3:])
    height, width = src.shape[-2:]
    for image, angle in zip(images, np.broadcast_to(angles, len(images))):
        matrix = pixels.rotation(float(angle))
        growth = (abs(matrix) @ (width, height) / (width, height)).max()
        matrix *= 1 / growth if zoom_in else growth if zoom_out else 1
        image[:] = pixels.warped(image.transpose(1, 2, 0), matrix, (height, width), 0, 1).transpose(2, 0, 1)
    return _result(images.reshape(src.shape), src.context, None)


def random_rotate(
    src: NDArray, angle_limits: Sequence[float], zoom_in: bool = False, zoom_out: bool = False
) -> NDArray:
    """`imrotate` each image by an angle of its own, between two limits."""
    return imrotate(src, np.random.uniform(angle_limits[0], angle_limits[1], src.shape[:-3]), zoom_in, zoom_out)
