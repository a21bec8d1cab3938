"""Answering to the name `mxnet`."""

import importlib
import sys

_ROOT = __name__.partition(".")[0]


def alias_mxnet() -> None:
    """Make `import mxnet`, and the import of any module in it, give mxcy's own modules in this process.

    Call it before the first `import mxnet`. Calling it again does nothing. From then on `__version__` is "1.9.1",
    which libraries check, and mxcy's own version is `mxcy.base.__version__`.
    """
    if sys.modules.get("mxnet") is sys.modules[_ROOT]:
        return
    if sys.modules.get("mxnet") is not None:
        raise ImportError("MXNet itself is imported already. Call mxcy.alias_mxnet() before `import mxnet`.")
    # By name, because that package stands on all the others, and no other program loads it.
    importlib.import_module(f"{_ROOT}._mxnet").install()
