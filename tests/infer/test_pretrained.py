"""Real weights, against PyTorch. `MXCY_TORCH_PYTHON` names an interpreter that has it, if this one does not."""

import dataclasses
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mxcy import nd
from mxcy.gluon.model_zoo.vision import resnet18_v1
from mxcy.infer import IMAGENET, ImageClassifier

NORM = ("weight", "bias", "running_mean", "running_var")


def names_in_order_of_the_layers(weights):
    pairs = [("conv1", "bn1")]
    for block in (f"layer{stage}.{number}" for stage in (1, 2, 3, 4) for number in (0, 1)):
        ends = ("conv1", "bn1"), ("conv2", "bn2"), ("downsample.0", "downsample.1")
        pairs += [(f"{block}.{a}", f"{block}.{b}") for a, b in ends if f"{block}.{a}.weight" in weights]
    for convolution, norm in pairs:
        yield from (f"{convolution}.weight", *(f"{norm}.{part}" for part in NORM))
    yield from ("fc.weight", "fc.bias")


def as_in_training(path):
    """The model's card asks for bicubic scaling of the shorter side to 224 / 0.95, and the middle 224 x 224."""
    with Image.open(path) as image:
        width, height = (length * 235 // min(image.size) for length in image.size)
        pixels = np.asarray(image.convert("RGB").resize((width, height), Image.BICUBIC))
    top, left = round((height - 224) / 2), round((width - 224) / 2)
    values = (pixels[top : top + 224, left : left + 224] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return values.transpose(2, 0, 1).astype("float32")


@pytest.mark.download
def test_resnet18_gives_pytorchs_probabilities(tmp_path):
    import sklearn.datasets
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    if not (python := os.environ.get("MXCY_TORCH_PYTHON")) and not importlib.util.find_spec("torch"):
        pytest.skip("install torch, or set MXCY_TORCH_PYTHON")
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    photos = [Path(sklearn.datasets.__file__).parent / "images" / name for name in ("china.jpg", "flower.jpg")]
    np.savez(tmp_path / "weights.npz", **weights)
    np.save(tmp_path / "images.npy", [as_in_training(photo) for photo in photos])
    subprocess.run([python or sys.executable, Path(__file__).with_name("resnet_in_torch.py"), tmp_path], check=True)

    net = resnet18_v1()
    net.initialize("zeros")
    net.hybridize()
    net(nd.zeros((1, 3, 32, 32)))
    for parameter, name in zip(net.collect_params().values(), names_in_order_of_the_layers(weights), strict=True):
        parameter.set_data(nd.array(weights[name]))
    net.export(tmp_path / "resnet")
    preprocessing = dataclasses.replace(IMAGENET, crop=0.95, interpolation="bicubic")
    classifier = ImageClassifier.load(tmp_path / "resnet", preprocessing=preprocessing)

    expected = np.load(tmp_path / "expected.npy")
    logits = classifier.predict(np.load(tmp_path / "images.npy"))
    np.testing.assert_allclose(nd.array(logits).softmax().asnumpy(), expected, rtol=1e-4)
    for found, scores in zip(classifier.classify(photos), expected, strict=True):
        assert [each.label for each in found] == np.argsort(-scores)[:5].tolist()
        # Cropping while scaling rounds a few pixels the other way.
        assert [each.score for each in found] == pytest.approx(np.sort(scores)[:-6:-1], abs=1e-3)
