"""Run as `python resnet_in_torch.py FOLDER`: ResNet-18's probabilities for images.npy, with weights.npz."""

import sys
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

folder = Path(sys.argv[1])
weights = {name: torch.from_numpy(values) for name, values in np.load(folder / "weights.npz").items()}


def layer(x, convolution, norm, stride=1):
    filters = weights[f"{convolution}.weight"]
    x = functional.conv2d(x, filters, None, stride, filters.shape[-1] // 2)
    parts = ("running_mean", "running_var", "weight", "bias")
    return functional.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))


x = functional.max_pool2d(layer(torch.from_numpy(np.load(folder / "images.npy")), "conv1", "bn1", 2).relu(), 3, 2, 1)
for block in (f"layer{stage}.{number}" for stage in (1, 2, 3, 4) for number in (0, 1)):
    shrinks = f"{block}.downsample.0.weight" in weights
    inner = layer(x, f"{block}.conv1", f"{block}.bn1", 1 + shrinks).relu()
    shortcut = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x
    x = (layer(inner, f"{block}.conv2", f"{block}.bn2") + shortcut).relu()
np.save(folder / "expected.npy", functional.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"]).softmax(1))
