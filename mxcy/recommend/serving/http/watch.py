"""The newest whole model of a folder."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mxcy.recommend import storage
from mxcy.recommend.messages import InputError

SECONDS_BETWEEN_LOOKS = 0.5
log = logging.getLogger("mxcy.serve")


class Watch:
    """Has the folder's `model`, which one assignment replaces once a newer one is loaded and ready to answer."""

    def __init__(self, folder: Path, load: Callable[[Path], Any]) -> None:
        self._folder, self._load = folder, load
        self.loads = self.failures = 0
        # The files when they last failed to load. It is tried again if any changes, as during a copy.
        self._refused: object = None
        self._take_up(self._stamps())

    def look(self) -> None:
        """Take up the folder's model if it is new. If it is damaged, keep the old one."""
        stamps = self._stamps()
        if stamps.get(storage.MODEL) == self._manifest or stamps == self._refused:
            return
        try:
            self._take_up(stamps)
        except Exception as error:
            self._refused, self.failures = stamps, self.failures + 1
            log.error(f"Keeping the old model: {error}")
        else:
            log.info(f"Took up the new {self.model.name} model in {self._folder}.")

    @contextlib.contextmanager
    def looking(self) -> Iterator[None]:
        """Call `look` now and then, on another thread."""
        done = threading.Event()

        def keep_looking() -> None:
            while not done.wait(SECONDS_BETWEEN_LOOKS):
                self.look()

        threading.Thread(target=keep_looking, name="mxcy-watch", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _take_up(self, stamps: dict[str, object]) -> None:
        model = self._load(self._folder)
        _warm_up(model)
        self.model, self._manifest = model, stamps.get(storage.MODEL)
        self.loads, self.loaded_at = self.loads + 1, time.time()

    def _stamps(self) -> dict[str, object]:
        try:
            found = {path.name: path.stat() for path in self._folder.iterdir()}
        except OSError:
            return {}
        return {name: (each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for name, each in found.items()}


def _warm_up(model: Any) -> None:
    """Let a model prepare what it serves from, so that no request waits for that."""
    users, items = (list(getattr(model, side, ())[:1]) for side in ("users", "items"))
    for name, asked in ("recommend", users), ("similar", items), ("recommend_for", [items]):
        if hasattr(model, name):
            with contextlib.suppress(InputError):
                getattr(model, name)(*asked)
