"""The arithmetic of images, on NumPy arrays whose last axes are (height, width, channels)."""

import functools
from typing import Any

import numpy as np

NEAREST, LINEAR, CUBIC, AREA, LANCZOS = range(5)
# Besides those, MXNet's functions take one code for the method that suits the change of size, and one for any.
SUITABLE, ANY = 9, 10
LUMA = (0.299, 0.587, 0.114)
# The principal components of the colours in ImageNet, as columns.
EIGENVALUES = np.array([55.46, 4.794, 1.148])
EIGENVECTORS = np.array([[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.814], [-0.5836, -0.6948, 0.4203]])


def real(pixels: np.ndarray) -> np.ndarray:
    return pixels.astype(np.result_type(pixels.dtype, np.float32), copy=False)


def saturated(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind in "iu":
        values = values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype, copy=False)


def rounded(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return saturated(values if dtype.kind == "f" else np.floor(values + 0.5), dtype)


def suitable_method(old: tuple[int, ...], new: tuple[int, ...]) -> int:
    changes = {np.sign(after - before) for before, after in zip(old, new)}
    return CUBIC if changes == {1} else AREA if changes == {-1} else LINEAR


@functools.lru_cache(maxsize=256)
def _taps(old: int, new: int, method: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the old positions that make each new one, and their weights, both of the shape (taps, new)."""
    scale, places = old / new, np.arange(new)
    if method == AREA:
        begin = places * scale
        sources = np.floor(begin) + np.arange(int(scale) + 2)[:, None]
        weights = (np.minimum(sources + 1, begin + scale) - np.maximum(sources, begin)).clip(0)
    else:
        reach, centre = {LINEAR: 1, CUBIC: 2, LANCZOS: 4}[method], (places + 0.5) * scale - 0.5
        sources = np.floor(centre) + np.arange(1 - reach, 1 + reach)[:, None]
        gap = abs(sources - centre)
        if method == CUBIC:  # Keys' kernel with a = -3/4.
            weights = np.where(gap <= 1, (1.25 * gap - 2.25) * gap**2 + 1, -0.75 * (gap - 1) * (gap - 2) ** 2)
        else:
            weights = 1 - gap if method == LINEAR else np.sinc(gap) * np.sinc(gap / reach)
    return sources.clip(0, old - 1).astype(np.intp), weights / weights.sum(0)


def resized(pixels: np.ndarray, height: int, width: int, method: int) -> np.ndarray:
    """Scale as OpenCV does. Pillow's filters widen when they shrink, which would change what trained models see."""
    result = pixels
    for axis, new in ((-3, height), (-2, width)):
        old = pixels.shape[axis]
        if old != new and method == NEAREST:
            result = result.take(np.arange(new, like=pixels) * old // new, axis)
        elif old != new:
            sources, weights = _taps(old, new, method)
            sources = np.array(sources, like=pixels)
            weights = np.array(weights, np.result_type(pixels.dtype, np.float32), like=pixels)
            weights = weights.reshape(-1, new, *(1,) * (-1 - axis))
            total = result.take(sources[0], axis) * weights[0]
            for source, weight in zip(sources[1:], weights[1:]):
                total += result.take(source, axis) * weight
            result = total
    return result if result.dtype == pixels.dtype else rounded(result, pixels.dtype)


def warped(pixels: np.ndarray, matrix: np.ndarray, size: tuple[int, int], fill: float, inset: int) -> np.ndarray:
    """Return an image of `size`, (height, width), interpolated linearly at the places that `matrix` maps it to.

    The matrix acts on (x, y), measured from the middle of each image, which is at `(length - inset) / 2`.
    """
    y, x = np.meshgrid(*(np.arange(length) - (length - inset) / 2 for length in size), indexing="ij", sparse=True)
    framed = np.pad(real(pixels), ((1, 2), (1, 2), (0, 0)), constant_values=fill)
    corners, shares = [], []
    for (along_x, along_y), length in zip(matrix[::-1], pixels.shape):
        place = (along_x * x + along_y * y + (length - inset) / 2 + 1).clip(0, length + 1)
        corners.append(place.astype(np.intp))
        shares.append((place % 1).astype(framed.dtype)[..., None])
    (top, left), (down, right) = corners, shares
    upper, lower = (framed[row, left] * (1 - right) + framed[row, left + 1] * right for row in (top, top + 1))
    return rounded(upper * (1 - down) + lower * down, pixels.dtype)


def rotation(degrees: float) -> np.ndarray:
    """Return the matrix with which `warped` turns an image anticlockwise."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def _grey(pixels: np.ndarray) -> Any:
    return pixels if pixels.shape[-1] == 1 else sum(pixels[..., at : at + 1] * part for at, part in enumerate(LUMA))


def with_brightness(pixels: np.ndarray, factor: float) -> np.ndarray:
    return pixels * factor


def with_contrast(pixels: np.ndarray, factor: float) -> np.ndarray:
    return pixels * factor + (_grey(pixels).mean() if pixels.size else 0) * (1 - factor)


def with_saturation(pixels: np.ndarray, factor: float) -> np.ndarray:
    return pixels * factor + _grey(pixels) * (1 - factor)


def with_hue(pixels: np.ndarray, turns: float) -> np.ndarray:
    """Move around the colour wheel, which keeps each pixel's largest and smallest value."""
    if pixels.shape[-1] == 1:
        return pixels
    red, green, blue = (pixels[..., at] for at in range(3))
    top = pixels.max(-1)
    chroma = top - pixels.min(-1)
    scaled = np.where(
        top == red, green - blue, np.where(top == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    )
    sixths = scaled / np.where(chroma > 0, chroma, 1) + 6 * turns
    return np.stack([top - chroma * (2 - abs((sixths + start) % 6 - 2)).clip(0, 1) for start in (5, 3, 1)], -1)


def with_lighting(pixels: np.ndarray, alpha: Any) -> np.ndarray:
    if pixels.shape[-1] == 1:
        return pixels
    return pixels + np.array(EIGENVECTORS @ (EIGENVALUES * alpha), pixels.dtype, like=pixels)


def jittered(pixels: np.ndarray, rng: Any, brightness: float, contrast: float, saturation: float, hue: float) -> Any:
    """Make each of the four changes by a random amount up to the one given, in a random order."""
    changes = (with_brightness, 1, brightness), (with_contrast, 1, contrast), (with_saturation, 1, saturation)
    for at in rng.random(4).argsort().tolist():
        change, neutral, amount = (*changes, (with_hue, 0, hue))[at]
        if amount:
            pixels = saturated(change(real(pixels), neutral + amount * (2 * float(rng.random()) - 1)), pixels.dtype)
    return pixels
