"""The surroundings of a test."""

import contextlib
import functools
import os
import platform
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from mxcy import context
from mxcy.context import Context
from mxcy.ndarray import waitall

__all__ = [
    "assert_exception",
    "default_context",
    "default_dtype",
    "discard_stderr",
    "environment",
    "has_tvm_ops",
    "is_aarch64_run",
    "is_cd_run",
    "is_op_runnable",
    "list_gpus",
    "retry",
    "set_default_context",
]


def default_context() -> Context:
    """Return the context that tests run on, which is the current one."""
    return context.current_context()


def set_default_context(ctx: Context) -> None:
    """Make `ctx` this thread's current context, until the end of the innermost `with context:`, if there is one."""
    context._entered.set((*context._entered.get()[:-1], ctx))


def default_dtype() -> type:
    """Return the data type of arrays for which none is given."""
    return np.float32


def list_gpus() -> range:
    """Return the ids of the GPUs."""
    return range(context.num_gpus())


def is_aarch64_run() -> bool:
    """Whether the processor is a 64-bit ARM."""
    return platform.machine() in ("aarch64", "arm64")


def is_cd_run() -> bool:
    """Whether the variable CD_JOB is 1, which marks a release job."""
    return os.getenv("CD_JOB") == "1"


def has_tvm_ops() -> bool:
    """Whether there are operators compiled by TVM, which mxcy never uses."""
    return False


def is_op_runnable() -> bool:
    """Whether all operators can run: MXNet's answer for builds without TVM."""
    return not has_tvm_ops()


def assert_exception(f: Callable[..., Any], exception_type: Any, *args: Any, **kwargs: Any) -> None:
    """Fail unless `f(*args, **kwargs)`, or an operator that it starts, raises `exception_type`."""
    try:
        f(*args, **kwargs)
        waitall()
    except exception_type:
        return
    raise AssertionError(f"{f} did not raise {exception_type}.")


def retry(n: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorate a test that depends on chance, so that it fails only if `n` tries raise AssertionError."""
    if n < 1:
        raise ValueError(f"n must be at least 1, not {n}.")

    def decorate(test: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(test)
        def tried(*args: Any, **kwargs: Any) -> Any:
            for _ in range(n - 1):
                with contextlib.suppress(AssertionError):
                    return test(*args, **kwargs)
            return test(*args, **kwargs)

        return tried

    return decorate


@contextlib.contextmanager
def environment(*args: Any) -> Iterator[None]:
    """Set environment variables for a block or a function: a name and a value, or a dict. None removes one."""
    if len(args) != 2 and not (len(args) == 1 and isinstance(args[0], Mapping)):
        raise ValueError(f"environment takes a name and a value, or a dict of them, and not {args}.")
    wanted = args[0] if len(args) == 1 else {args[0]: args[1]}
    before = {name: os.getenv(name) for name in wanted}
    try:
        _set_variables(wanted)
        yield
    finally:
        _set_variables(before)


def _set_variables(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextlib.contextmanager
def discard_stderr() -> Iterator[None]:
    """Drop what Python and native code write to standard error within the block."""
    sys.stderr.flush()
    with open(os.devnull, "w") as nowhere, open(os.dup(2), "w") as original, contextlib.redirect_stderr(nowhere):
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 2)
