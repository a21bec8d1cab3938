"""`python -m mxcy.run SCRIPT [ARGUMENT ...]`, or `-m MODULE`: run a program in which `import mxnet` gives mxcy."""

import os
import runpy
import sys

from mxcy._alias import alias_mxnet

__all__: list[str] = []


def _main(arguments: list[str]) -> None:
    is_module = arguments[:1] == ["-m"]
    sys.argv = arguments[is_module:]
    if not sys.argv or sys.argv[0].startswith("-"):
        sys.exit("usage: python -m mxcy.run (SCRIPT | -m MODULE) [ARGUMENT ...]")
    if not is_module and not os.path.exists(sys.argv[0]):
        sys.exit(f"mxcy: there is no file {sys.argv[0]}.")
    alias_mxnet()
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        # As for `python SCRIPT`, the script's folder takes the place of the working one.
        sys.path[: 0 if sys.flags.safe_path else 1] = [os.path.dirname(os.path.realpath(sys.argv[0]))]
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _main(sys.argv[1:])
