"""Kernels of the image operators."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mxcy._core.kernel import expansion
from mxcy.dense.kernels import pixels
from mxcy.dense.kernels.adapters import as_type, numpy_kernel
from mxcy.ops import image
from mxcy.ops.operator import Value
from mxcy.ops.shape import Transpose


@expansion(image.ToTensor)
def to_tensor(op: image.ToTensor, data: Value) -> Value:
    return as_type(Transpose((2, 0, 1) if len(data.shape) == 3 else (0, 3, 1, 2))(data), np.dtype(np.float32)) / 255


@expansion(image.CropImage)
@expansion(image.FlipLeftRight)
@expansion(image.FlipTopBottom)
def select(op: image.CropImage | image.Flip, data: Value) -> Value:
    return op.as_slice(data.shape, ())(data)


@numpy_kernel(image.Normalize)
def normalize(op: image.Normalize, data: np.ndarray) -> np.ndarray:
    values = pixels.real(data)
    mean, std = (np.array(each, values.dtype, like=data)[:, None, None] for each in (op.mean, op.std))
    return pixels.saturated((values - mean) / std, data.dtype)


@numpy_kernel(image.Resize)
def resize(op: image.Resize, data: np.ndarray) -> np.ndarray:
    return pixels.resized(data, *op.target(*data.shape[-3:-1]), op.interp)


@numpy_kernel(image.RandomFlipLeftRight)
def random_flip_left_right(op: image.RandomFlipLeftRight, data: np.ndarray, rng: Any) -> np.ndarray:
    return data[:, ::-1] if rng.random() < 0.5 else data


@numpy_kernel(image.RandomFlipTopBottom)
def random_flip_top_bottom(op: image.RandomFlipTopBottom, data: np.ndarray, rng: Any) -> np.ndarray:
    return data[::-1] if rng.random() < 0.5 else data


def _by_random_factor(change: Callable[..., np.ndarray], op: image.RandomFactor, data: np.ndarray, rng: Any) -> Any:
    factor = op.min_factor + (op.max_factor - op.min_factor) * float(rng.random())
    return pixels.saturated(change(pixels.real(data), factor), data.dtype)


numpy_kernel(image.RandomBrightness)(functools.partial(_by_random_factor, pixels.with_brightness))
numpy_kernel(image.RandomContrast)(functools.partial(_by_random_factor, pixels.with_contrast))
numpy_kernel(image.RandomSaturation)(functools.partial(_by_random_factor, pixels.with_saturation))
numpy_kernel(image.RandomHue)(functools.partial(_by_random_factor, pixels.with_hue))


@numpy_kernel(image.RandomColorJitter)
def random_color_jitter(op: image.RandomColorJitter, data: np.ndarray, rng: Any) -> np.ndarray:
    return pixels.jittered(data, rng, op.brightness, op.contrast, op.saturation, op.hue)


@numpy_kernel(image.AdjustLighting)
def adjust_lighting(op: image.AdjustLighting, data: np.ndarray) -> np.ndarray:
    return pixels.saturated(pixels.with_lighting(pixels.real(data), op.alpha), data.dtype)


@numpy_kernel(image.RandomLighting)
def random_lighting(op: image.RandomLighting, data: np.ndarray, rng: Any) -> np.ndarray:
    alpha = (op.alpha_std * rng.standard_normal(3)).tolist()
    return pixels.saturated(pixels.with_lighting(pixels.real(data), alpha), data.dtype)
