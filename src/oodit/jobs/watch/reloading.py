"""Picking up a model file that has been replaced."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from oodit.errors import printable

Loaded = TypeVar("Loaded")
_log = logging.getLogger("oodit")


class Reloading(Generic[Loaded]):
    """A new model is loaded and warmed beside the old one, and only then takes its place."""

    def __init__(self, path: Path, load: Callable[[], Loaded]) -> None:
        self._path, self._load = path, load
        self._seen = self._stamp()
        self.current = load()
        #: Why the file at the path is not the one in use.
        self.problem: str | None = None

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            found = os.stat(self._path)
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    def poll(self) -> bool:
        """Whether the file has changed."""
        if (stamp := self._stamp()) == self._seen:
            return False
        self._seen = stamp
        try:
            self.current, self.problem = self._load(), None
        except Exception as error:  # whatever is wrong with it, the old model must go on
            self.problem = printable(str(error))
            _log.warning("warning: %s The old model goes on serving.", self.problem)
        else:
            _log.info("Loaded %s again.", printable(str(self._path)))
        return True
