"""What a watch asks of its source."""

import threading
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from oodit.core import Source
from oodit.errors import InputError
from oodit.jobs.watch.feed import Refused
from oodit.jobs.watch.state import State
from oodit.model.model import Model


class Arrival(NamedTuple):
    #: None if only the places have moved.
    source: Source | Refused | None
    #: How many records it holds. Asking for fewer gives the first of the same ones, and more than
    #: were asked for only if those cannot be parted.
    size: int
    #: What changes in the tail's `places` once it is scored. None removes one.
    places: dict[str, Any]
    #: Whether they are the rows of one table, and so not of any form that their writer chose.
    shares_columns: bool = False


class UnavailableError(InputError):
    """The source does not answer now, and may later."""


class Tail:
    """Reading changes nothing: the same records come again until the watch has `moved` on."""

    #: Whether nothing more can ever come, and whether `--once` must wait for that.
    has_ended = False
    comes_to_an_end = False

    def __init__(self, state: State, key: str) -> None:
        self.state, self._prefix = state, f"source/{key}/"
        saved = state.read(self._prefix)
        self.places = {unquote(name, errors="surrogateescape"): saved[name] for name in saved}

    def read(self, model: Model, most: int) -> Arrival | None:
        """None if nothing is new."""
        raise NotImplementedError

    def entries(self, places: dict[str, Any]) -> dict[str, Any]:
        """Quoted, since a file's name need not be Unicode."""
        return {self._prefix + quote(n, errors="surrogateescape"): places[n] for n in places}

    def moved(self, places: dict[str, Any]) -> None:
        """Those have been saved."""
        for name, place in places.items():
            self.places[name] = place
            if place is None:
                del self.places[name]

    def wait(self, seconds: float, stop: threading.Event) -> None:
        stop.wait(seconds)

    def give_up(self) -> None:
        """The watch stops, because the model takes none of what has come."""

    def close(self) -> None:
        """The watch stops, because it was asked to or has done."""
