"""What the real CuPy and NVRTC can check with no card."""

import contextlib
import inspect
import os
import re

import cupy
import pytest

from mxcy.gpu.kernels import formulas
from mxcy.gpu.source import FOLDER, NUMBERS, OPTIONS, SOURCES, read
from tests.gpu.emulation import library
from tests.gpu.emulation.arrays import signature_of

IS_THOROUGH = bool(os.environ.get("MXCY_EVERY_GPU_CASE"))


def _every_primitive(dtype):
    """Return the elementwise kernel with one step for each primitive that can compute in `dtype`."""
    names = sorted(formulas.INTEGER_PRIMITIVES if dtype == "int64" else formulas.PRIMITIVES)
    parameters = (read("primitives.cuh").partition(f" f_{name}(")[2].partition(")")[0] for name in names)
    steps = [(name, *range(text.count("A "))) for name, text in zip(names, parameters)]
    for step in range(3, 3 + len(names) - 1):
        steps.append(("add", step, len(steps) + 2))
    return formulas.function_of(steps, [len(steps) - 1], T=dtype, RANK=4, INPUTS=2, SCALARS=1).text


TEXTS = {f"elementwise.cu-{dtype}": _every_primitive(dtype) for dtype in NUMBERS}
for number, source in enumerate(SOURCES):
    TEXTS |= {f"{source.filename}-{number}-{at}": text for at, text in enumerate(source.variants())}


def test_every_file_is_declared():
    assert {path.name for path in FOLDER.glob("*.cu")} == {name.partition("-")[0] for name in TEXTS}


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("architecture", ["75", "80", "90", "100"] if IS_THOROUGH else ["75"])
def test_nvrtc_compiles(name, architecture):
    """With the options of a launch, and so optimised. 7.5 is the oldest architecture for CUDA 13."""
    nvrtc = cupy.cuda.nvrtc
    program = nvrtc.createProgram(TEXTS[name], name.partition("-")[0], (), ())
    # CuPy adds the first three. The last only silences the notes on what a variant does not use.
    added = "-ftz=true", f"-arch=sm_{architecture}", "--device-as-default-execution-space", "--diag-suppress=177"
    try:
        with contextlib.suppress(nvrtc.NVRTCError):
            nvrtc.compileProgram(program, (*OPTIONS, *added))
        assert nvrtc.getProgramLog(program).strip() == ""
        assert nvrtc.getCUBIN(program)
    finally:
        nvrtc.destroyProgram(program)


def test_a_formula_rounds_each_product():
    """The emulation does, and so do the same operators when they are not fused."""
    steps = [("subtract", ("multiply", 0, 0), ("multiply", 1, 1))]
    text = formulas.function_of(steps, [0], T="float32", RANK=4, INPUTS=2, SCALARS=0).text
    nvrtc = cupy.cuda.nvrtc
    program = nvrtc.createProgram(text, "elementwise.cu", (), ())
    try:
        nvrtc.compileProgram(program, (*OPTIONS, "-default-device", "-arch=compute_80"))
        # Only instructions that name their rounding are safe from being fused later.
        assert set(re.findall(rb"\b(?:fma|mul|sub)\S*f32", nvrtc.getPTX(program))) == {b"mul.rn.f32", b"sub.rn.f32"}
    finally:
        nvrtc.destroyProgram(program)


def _members(fake, real, path):
    for name, member in vars(fake).items():
        # cuBLAS cannot be loaded without its library.
        if name in ("cublas", "ndarray") or (name.startswith("_") and name not in ("__init__", "__call__")):
            continue
        if name == "__init__":
            yield path, member, real
        elif inspect.isfunction(member) or inspect.isclass(member) or hasattr(member, "__dict__"):
            yield from _one(member, getattr(real, name), f"{path}.{name}")
        elif isinstance(member, int) and not isinstance(member, bool):
            assert member == getattr(real, name)


def _one(fake, real, path):
    if inspect.isroutine(fake):
        yield path, fake, real
    else:
        yield from _members(fake, real, path)


def test_the_emulation_takes_only_what_cupy_takes():
    members = [*_members(library.cupy, cupy, "cupy"), *_members(library.RawKernel, cupy.RawKernel, "")]
    assert len(members) > 25
    for path, fake, real in members:
        if path and inspect.isroutine(real):
            ours, theirs = (
                [name for name in signature(each).parameters if name != "self"]
                for signature, each in ((inspect.signature, fake), (signature_of, real))
            )
            assert ours == theirs[: len(ours)], path
