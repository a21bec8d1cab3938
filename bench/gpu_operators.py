"""Eager operators in mxcy and in PyTorch, for `bench.gpu`. Both compute in float32, unless a case says otherwise."""

from collections.abc import Callable
from typing import NamedTuple

import mxcy as mx
from mxcy import nd

MATRIX, IMAGES = (65_536, 1024), (64, 64, 56, 56)


class Case(NamedTuple):
    """Both functions take arrays of `shapes`, and PyTorch's takes the package before those."""

    shapes: list[tuple[int, ...]]
    ours: Callable
    theirs: Callable
    differentiates: bool = False
    calls: int = 5
    dtype: str = "float32"

    def with_mxcy(self):
        arrays = [nd.random.normal(shape=shape, dtype=self.dtype) for shape in self.shapes]
        if not self.differentiates:
            return lambda number: self.ours(*arrays)
        head = nd.ones_like(self.ours(*arrays))
        for array in arrays:
            array.attach_grad()

        def step(number):
            with mx.autograd.record():
                out = self.ours(*arrays)
            out.backward(head)

        return step

    def with_torch(self, torch):
        torch.backends.cudnn.allow_tf32 = False
        options = {"device": "cuda", "dtype": getattr(torch, self.dtype), "requires_grad": self.differentiates}
        arrays = [torch.randn(shape, **options) for shape in self.shapes]
        if not self.differentiates:
            return lambda number: self.theirs(torch, *arrays)
        head = torch.ones_like(self.theirs(torch, *arrays))
        return lambda number: torch.autograd.grad(self.theirs(torch, *arrays), arrays, head)


def _losses(shapes, ours, scores):
    """Every label is the first class."""

    def theirs(torch, *arrays):
        labels = torch.zeros(shapes[0][0], dtype=torch.long, device="cuda")
        return torch.nn.functional.cross_entropy(scores(*arrays), labels, reduction="none")

    return Case(shapes, lambda *arrays: ours(*arrays, nd.zeros(shapes[0][0], dtype="int64")), theirs, True)


def _product_loss(width):
    return _losses([(4096, width), (50_000, width)], nd.contrib.linear_cross_entropy, lambda x, weight: x @ weight.T)


def _attention(batch, length, heads, width):
    def theirs(torch, *arrays):
        by_head = (each.view(batch, length, heads, width).transpose(1, 2) for each in arrays)
        return torch.nn.functional.scaled_dot_product_attention(*by_head, is_causal=True)

    shapes = [(batch, length, heads * width)] * 3
    return Case(shapes, lambda *arrays: nd.contrib.attention(*arrays, num_heads=heads, causal=True), theirs, True)


CASES = {
    "add 16 values": Case([(16,)] * 2, lambda a, b: a + b, lambda _, a, b: a + b, calls=500),
    "add": Case([MATRIX] * 2, lambda a, b: a + b, lambda _, a, b: a + b),
    "sum of rows": Case([MATRIX], lambda x: x.sum(axis=1), lambda _, x: x.sum(1)),
    "transpose": Case([MATRIX], lambda x: x.T, lambda _, x: x.T.contiguous()),
    "float16 dot": Case([(4096, 4096)] * 2, nd.dot, lambda _, a, b: a @ b, dtype="float16"),
    "topk, 10 of 100,000": Case([(512, 100_000)], lambda x: x.topk(k=10), lambda _, x: x.topk(10)),
    "argmax": Case([MATRIX], lambda x: x.argmax(axis=1), lambda _, x: x.argmax(1)),
    "sort": Case([(4096, 1024)], lambda x: x.sort(), lambda _, x: x.sort()),
    "softmax": Case([MATRIX], lambda x: x.softmax(), lambda _, x: x.softmax(1), True),
    "LayerNorm": Case(
        [MATRIX, MATRIX[1:], MATRIX[1:]],
        nd.LayerNorm,
        lambda torch, x, *weights: torch.nn.functional.layer_norm(x, MATRIX[1:], *weights),
        True,
    ),
    "cross_entropy": _losses([(4096, 32_768)], nd.contrib.cross_entropy, lambda scores: scores),
    "LinearCrossEntropy, 64": _product_loss(64),
    "LinearCrossEntropy, 512": _product_loss(512),
    "attention, heads of 32": _attention(128, 200, 2, 32),
    "attention, heads of 128": _attention(8, 1024, 8, 128),
    "Convolution": Case(
        [IMAGES, (64, 64, 3, 3)],
        lambda x, weight: nd.Convolution(x, weight, None, (3, 3), pad=(1, 1), num_filter=64, no_bias=True),
        lambda torch, x, weight: torch.nn.functional.conv2d(x, weight, padding=1),
        True,
    ),
}
