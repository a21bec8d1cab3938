"""Annotations for Intel VTune, through ittapi. Without that package, or outside VTune, they do nothing."""

import functools
import importlib
from collections.abc import Callable
from typing import Any


@functools.cache
def _ittapi() -> Any:
    try:
        return importlib.import_module("ittapi.native")
    except ImportError:
        return None


def begin(domain: str | None, name: str) -> Callable[[], object]:
    """Begin a task in `domain`, or with no domain an event. Return the function that ends it."""
    if (itt := _ittapi()) is None:
        return lambda: None
    if domain is None:
        event = itt.Event(name)
        event.begin()
        return event.end
    handle = itt.Domain(domain)
    identity = itt.Id(handle)
    itt.task_begin_overlapped(handle, itt.StringHandle(name), identity)
    return functools.partial(itt.task_end_overlapped, handle, identity)


def mark(domain: str, name: str) -> None:
    """Note an instant. ittapi has neither markers nor counters, so this is a task of no length."""
    begin(domain, name)()
