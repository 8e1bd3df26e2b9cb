"""What can be read only once, such as a generator or a query, made fit to be read again."""

import itertools
import threading
from collections.abc import Iterable, Iterator
from typing import TypeVar

from oodit.core.shelf import Place, Shelf
from oodit.errors import InputError

Item = TypeVar("Item")


class Spool(Iterable[Item]):
    """An item is taken only when a reader first asks for it. It then waits on disk."""

    def __init__(self, items: Iterator[Item]) -> None:
        self._items, self._shelf, self._lock = items, Shelf(), threading.Lock()
        self._places: list[Place] = []
        self._failure: BaseException | None = None

    def __iter__(self) -> Iterator[Item]:
        for number in itertools.count():
            with self._lock:
                is_new = number == len(self._places)
                found = self._take() if is_new else [self._shelf.get(self._places[number])]
            if not found:
                return
            yield found.pop()

    def _take(self) -> list[Item]:
        # A generator that has failed looks like one that has ended.
        if self._failure is not None:
            raise InputError(f"The data broke off as it was read ({self._failure!r}).")
        try:
            found = list(itertools.islice(self._items, 1))
            self._places += map(self._shelf.put, found)
        except BaseException as error:
            self._failure = error
            raise
        return found
