"""A log of the operators that one thread runs, from which a plain `forward` is compiled.

Dispatch and the ways to an array's values look at `open_books` first, so they pay nothing while it is empty.
"""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

# By thread. A book has `run(op, inputs, out)`, which stands in for `invoke_all`, and `spoil(reason)`.
open_books: dict[int, Any] = {}


def current() -> Any:
    """Return this thread's book, or None."""
    return open_books.get(threading.get_ident())


def spoil(reason: str) -> None:
    """Say that this thread has done something that running the logged operators again would not repeat."""
    if (book := current()) is not None:
        book.spoil(reason)


@contextlib.contextmanager
def kept_in(book: Any) -> Iterator[None]:
    """Log in `book`, or with None nowhere."""
    thread = threading.get_ident()
    outer = open_books.pop(thread, None)
    if book is not None:
        open_books[thread] = book
    try:
        yield
    finally:
        open_books.pop(thread, None)
        if outer is not None:
            open_books[thread] = outer
