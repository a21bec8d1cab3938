"""Run tests under a sanitizer of gcc's: `python -m tools.sanitize {address,thread} [pytest's arguments]`.

Each sanitizer has a copy of the package in build/, and leaves the normal build as it is.
"""

import argparse
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from Cython.Build import cythonize
from setuptools import setup

from setup import DIRECTIVES, extension

FLAGS = ["-O1", "-g1", "-fno-omit-frame-pointer", "-fno-sanitize-recover=all", "-Wno-maybe-uninitialized"]
# These only shorten the build: no clones for instruction sets, no forced inlining, no checks in the code that Cython
# writes to set a module up, and none that AddressSanitizer makes anyway.
FLAGS += ["-Dtarget_clones(...)=unused", "-Dflatten=unused", "--param=asan-instrumentation-with-call-threshold=0"]
FLAGS += ['-DCYTHON_SMALL_CODE=__attribute__((no_sanitize("address,undefined"), optimize("O0")))']
FLAGS += ["-fno-sanitize=null,pointer-overflow,object-size,vptr"]


@dataclass(frozen=True)
class Sanitizer:
    checks: str
    library: str
    # The Cython modules to compile with the checks. The others come from the normal build.
    modules: tuple[str, ...]
    tests: tuple[str, ...]
    environment: dict[str, str]


SANITIZERS = {
    "address": Sanitizer(
        "address,undefined",
        "libasan.so",
        modules=("**/*.pyx",),
        tests=(
            *("tests/operators", "tests/sparse", "tests/graph", "tests/odd", "tests/test_engine.py"),
            # The parsers, the id table and the routing of rows.
            *("tests/test_libsvm.py", "tests/test_libffm.py", "tests/test_tables.py", "tests/test_fuzz.py"),
            *("tests/clicks/test_reading.py", "tests/gluon/test_growing.py", "tests/distributed/test_parts.py"),
        ),
        # The interpreter frees little at its exit, and mxcy answers a refused allocation with an error.
        environment={
            "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
            "UBSAN_OPTIONS": "print_stacktrace=1",
        },
    ),
    "thread": Sanitizer(
        "thread",
        "libtsan.so",
        modules=("_core/*.pyx", "dense/kernels/elementwise.pyx"),
        tests=("tests/test_engine.py",),
        environment={"TSAN_OPTIONS": "halt_on_error=1:allocator_may_return_null=1", "MXCY_NUM_THREADS": "4"},
    ),
}


def build(sanitizer: Sanitizer, folder: Path) -> None:
    sources = sorted(source for pattern in sanitizer.modules for source in Path("mxcy").glob(pattern))
    extensions = [extension(source) for source in sources]
    for module in extensions:
        module.extra_compile_args = [*module.extra_compile_args, f"-fsanitize={sanitizer.checks}", *FLAGS]
        module.extra_link_args = [*module.extra_link_args, f"-fsanitize={sanitizer.checks}"]
    setup(
        ext_modules=cythonize(extensions, build_dir="build/cython", compiler_directives=DIRECTIVES),
        script_args=["--quiet", "build_ext", f"--build-lib={folder}/modules", f"--build-temp={folder}/objects"],
    )


def assemble(folder: Path) -> Path:
    """Return a checkout in `folder` that has the sanitized modules in place of the normal ones."""
    checkout = folder / "checkout"
    shutil.rmtree(checkout, ignore_errors=True)
    for name in ("mxcy", "tests", "examples", "fuzz", "docs"):
        shutil.copytree(name, checkout / name)
    shutil.copy("pyproject.toml", checkout)
    shutil.copytree(folder / "modules", checkout, dirs_exist_ok=True)
    return checkout


def run_tests(sanitizer: Sanitizer, checkout: Path, arguments: list[str]) -> int:
    # The sanitizer must load first, and must find C++'s own library then, or it cannot follow an exception.
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in (sanitizer.library, "libstdc++.so")
    ]
    environment = os.environ | sanitizer.environment | {"LD_PRELOAD": " ".join(libraries)}
    # A report goes to the process's standard error just before its end, so pytest must not hold that back.
    command = [sys.executable, "-m", "pytest", "-q", "--capture=sys", *(arguments or sanitizer.tests)]
    return subprocess.run(command, cwd=checkout, env=environment, check=False).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sanitizer", choices=SANITIZERS)
    options, arguments = parser.parse_known_args()
    sanitizer, folder = SANITIZERS[options.sanitizer], Path("build") / f"{options.sanitizer}-sanitizer"
    build(sanitizer, folder)
    return run_tests(sanitizer, assemble(folder), arguments)


if __name__ == "__main__":
    sys.exit(main())
