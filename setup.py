"""Build every `.pyx` file under `mxcy/` as an extension module."""

import os
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Neither errno nor floating-point traps are ever read, and both keep loops from being vectorised.
FLAGS = ["-std=c++17", "-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fwrapv", "-pthread"]
# `x != x` finds NaN, also in the integer forms of fused functions.
FLAGS += ["-Wno-tautological-compare"]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
    "binding": False,
    "annotation_typing": False,
}


class BuildExtensions(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def run(self) -> None:
        if self.inplace:
            # pip builds an editable install in a new folder each time, which would recompile everything.
            self.build_lib, self.build_temp = "build/inplace", "build/objects"
        super().run()


def extension(source: Path) -> Extension:
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        language="c++",
        include_dirs=["mxcy/_core", numpy.get_include()],
        depends=["mxcy/_core/platform.h"],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=FLAGS,
        extra_link_args=["-pthread"],
    )


if __name__ == "__main__":
    extensions = [extension(source) for source in sorted(Path("mxcy").rglob("*.pyx"))]
    modules = cythonize(extensions, build_dir="build/cython", nthreads=os.cpu_count(), compiler_directives=DIRECTIVES)
    setup(ext_modules=modules, cmdclass={"build_ext": BuildExtensions})
