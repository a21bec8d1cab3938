"""Loggers whose lines start with the level's letter, the time, the process and the place in the code."""

import logging
from logging import CRITICAL, DEBUG, ERROR, INFO, NOTSET, WARNING

__all__ = ["CRITICAL", "DEBUG", "ERROR", "INFO", "NOTSET", "WARNING", "getLogger", "get_logger"]

_LINE = "%(levelname).1s%(asctime)s %(process)d %(pathname)s:%(funcName)s:%(lineno)d] %(message)s"
_prepared: set[str] = set()


def get_logger(
    name: str | None = None, filename: str | None = None, filemode: str | None = None, level: int = WARNING
) -> logging.Logger:
    """Return the logger `name`. The first call has it write to `filename`, or else to standard error, from `level` on.

    A file is appended to unless `filemode` says otherwise. Without a name, this returns the root logger as it is.
    """
    logger = logging.getLogger(name)
    if name is not None and name not in _prepared:
        handler = logging.FileHandler(filename, filemode or "a", "utf-8") if filename else logging.StreamHandler()
        handler.setFormatter(logging.Formatter(_LINE, "%m%d %H:%M:%S"))
        logger.addHandler(handler)
        logger.setLevel(level)
        _prepared.add(name)
    return logger


getLogger = get_logger
