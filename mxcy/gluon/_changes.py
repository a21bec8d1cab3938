"""How whatever is precomputed from blocks and parameters learns that they have changed.

Changes are rare and calls are frequent, so a change tells its watchers, and a call checks nothing.
"""

import os
import threading
import weakref
from contextvars import ContextVar
from typing import Any

# Held while a block is traced or parameters get their deferred values. One lock, since blocks share parameters.
SETUP = threading.RLock()
os.register_at_fork(before=SETUP.acquire, after_in_parent=SETUP.release, after_in_child=SETUP.release)

# The blocks that the trace running on this thread has passed through, or None if there is no trace.
traced_blocks: ContextVar[list[Any] | None] = ContextVar("traced blocks", default=None)


class Watchers(weakref.WeakSet[Any]):
    """Objects with a `_forget` method. A copy of a watched object starts with none."""

    def notify(self) -> None:
        if self:
            with SETUP:
                for watcher in list(self):
                    watcher._forget()
                self.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return Watchers, ()
