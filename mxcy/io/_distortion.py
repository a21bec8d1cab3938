"""How `ImageRecordIter` changes an image."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxcy.dense.kernels import pixels

_CROP_ATTEMPTS = 10


@dataclass(frozen=True)
class Distortion:
    """MXNet's settings, in the order in which they apply. docs/data.md describes them."""

    inter_method: int = pixels.LINEAR
    fill_value: int = 255
    resize: int = -1

    rotate: float = -1
    rotate_list: Any = ""
    max_rotate_angle: int = 0
    max_shear_ratio: float = 0
    min_random_scale: float = 1
    max_random_scale: float = 1
    min_aspect_ratio: float | None = None
    max_aspect_ratio: float = 0
    min_img_size: float = 0
    max_img_size: float = 1e10

    pad: int = 0
    random_resized_crop: bool = False
    min_random_area: float = 1
    max_random_area: float = 1
    min_crop_size: int = -1
    max_crop_size: int = -1
    rand_crop: bool = False

    brightness: float = 0
    contrast: float = 0
    saturation: float = 0
    random_h: int = 0
    random_s: int = 0
    random_l: int = 0
    pca_noise: float = 0

    def __post_init__(self) -> None:
        if self.inter_method not in (*range(5), pixels.SUITABLE, pixels.ANY):
            raise ValueError(f"inter_method is from 0 to 4, 9 or 10, not {self.inter_method}.")

    def apply(self, image: np.ndarray, size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Return a uint8 image of `size`, (height, width)."""
        if self.resize > 0:
            image = self._scaled(
                image, [length * self.resize // min(image.shape[:2]) for length in image.shape[:2]], rng
            )
        image = self._warped(image, rng)
        if self.pad > 0:
            image = np.pad(image, [(self.pad, self.pad)] * 2 + [(0, 0)], constant_values=self.fill_value)
        return self._recoloured(self._scaled(self._cropped(image, size, rng), size, rng), rng)

    def _scaled(self, image: np.ndarray, size: Any, rng: np.random.Generator) -> np.ndarray:
        method = int(rng.integers(5)) if self.inter_method == pixels.ANY else self.inter_method
        method = pixels.suitable_method(image.shape, size) if method == pixels.SUITABLE else method
        return pixels.resized(image, size[0], size[1], method)

    def _aspect(self, rng: np.random.Generator) -> float:
        if self.min_aspect_ratio is None:
            return 1 + rng.uniform(-1, 1) * self.max_aspect_ratio
        return rng.uniform(self.min_aspect_ratio, self.max_aspect_ratio)

    def _warped(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        angle = self.rotate if self.rotate > 0 else rng.integers(-self.max_rotate_angle, self.max_rotate_angle + 1)
        if len(self.rotate_list):
            angle = rng.choice(self.rotate_list.split(",") if isinstance(self.rotate_list, str) else self.rotate_list)
        shear, scale = rng.uniform(-1, 1) * self.max_shear_ratio, np.ones(2)
        if not self.random_resized_crop:
            aspect = self._aspect(rng)
            scale = np.array([aspect, 1]) * 2 / (1 + aspect) * rng.uniform(self.min_random_scale, self.max_random_scale)
        width, height = (scale * image.shape[1::-1]).clip(max(1, self.min_img_size), self.max_img_size).astype(int)
        if not float(angle) and not shear and (scale == 1).all() and (height, width) == image.shape[:2]:
            return image
        forward = np.array([[scale[0], shear], [0, scale[1]]]) @ pixels.rotation(-float(angle))
        return pixels.warped(image, np.linalg.inv(forward), (height, width), self.fill_value, 0)

    def _cropped(self, image: np.ndarray, size: Any, rng: np.random.Generator) -> np.ndarray:
        if self.random_resized_crop:
            for _ in range(_CROP_ATTEMPTS):
                area = rng.uniform(self.min_random_area, self.max_random_area) * image.shape[0] * image.shape[1]
                aspect = self._aspect(rng) ** rng.choice([-1.0, 1.0])
                wanted = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
                if all(0 < length <= limit for length, limit in zip(wanted, image.shape)):
                    return _window(image, wanted, rng)
        elif self.max_crop_size > 0 or self.min_crop_size > 0:
            if not 0 < self.min_crop_size <= self.max_crop_size <= min(image.shape[:2]):
                raise ValueError(f"crops from {self.min_crop_size} to {self.max_crop_size} do not fit {image.shape}")
            side = int(rng.integers(self.min_crop_size, self.max_crop_size + 1))
            return _window(image, (side, side), rng if self.rand_crop else None)
        for axis, least in enumerate(size):
            if (found := image.shape[axis]) < least:
                image = self._scaled(image, [length * least // found for length in image.shape[:2]], rng)
        return _window(image, size, rng if self.rand_crop else None)

    def _recoloured(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        image = pixels.jittered(image, rng, self.brightness, self.contrast, self.saturation, 0)
        if self.random_h or self.random_s or self.random_l:
            hue, saturation, lightness = rng.uniform(-1, 1, 3) * (self.random_h, self.random_s, self.random_l)
            shifted = _shifted(pixels.with_hue(pixels.real(image), hue / 180) / 255, saturation / 255, lightness / 255)
            image = pixels.rounded(shifted * 255, image.dtype)
        if self.pca_noise:
            lit = pixels.with_lighting(pixels.real(image), rng.normal(0, self.pca_noise, 3))
            image = pixels.rounded(lit, image.dtype)
        return image


def _window(image: np.ndarray, size: Any, rng: np.random.Generator | None) -> np.ndarray:
    spare = np.subtract(image.shape[:2], size)
    top, left = spare // 2 if rng is None else rng.integers(spare + 1)
    return image[top : top + size[0], left : left + size[1]]


def _shifted(colours: np.ndarray, saturation: float, lightness: float) -> np.ndarray:
    """Add to the S and L of colours in [0, 1]. Their chroma is S * (1 - |2L - 1|)."""
    top, bottom = colours.max(-1, keepdims=True), colours.min(-1, keepdims=True)
    level, chroma = (top + bottom) / 2, np.maximum(top - bottom, 1e-6)
    share = (chroma / np.maximum(1 - abs(2 * level - 1), 1e-6) + saturation).clip(0, 1)
    new_level = (level + lightness).clip(0, 1)
    return new_level + (colours - level) / chroma * share * (1 - abs(2 * new_level - 1))
