"""A source that has gone quiet. That is an episode with no number, timed by the wall's clock."""

import time
from datetime import UTC, datetime
from typing import Any

from oodit.core import Kind
from oodit.jobs.watch.alerts import Why
from oodit.jobs.watch.events import Event, event
from oodit.jobs.watch.state import State
from oodit.kinds.abilities import InTime
from oodit.sources.parsing.times import format_duration

_USUAL_SECONDS, _STEPS = 3600, 10


class Silence:
    def __init__(self, state: State, seconds: float | None) -> None:
        self._state, self._seconds = state, seconds
        saved = state.read("silence").get("")
        #: When the last input came, or else when the first watch began.
        self.since: float = saved["since"] if saved else time.time()
        self._is_told: bool = saved["is_told"] if saved else False
        state.write(self._entries())

    def _entries(self) -> dict[str, Any]:
        return {"silence": {"since": self.since, "is_told": self._is_told}}

    def check(self, kind: Kind) -> list[Event]:
        """For when nothing is new."""
        is_dated = isinstance(kind, InTime) and kind.rows_per_second() is not None
        steps = _STEPS * kind.time_channels().step if isinstance(kind, InTime) and is_dated else 0
        limit = max(_USUAL_SECONDS, steps) if self._seconds is None else self._seconds
        if self._is_told or time.time() - self.since < limit:
            return []
        self._is_told, start = True, _shown(self.since)
        why = Why(reason=f"no input for {format_duration(time.time() - self.since)}, since {start}")
        told = event("opened", why, "The source is silent", start=start)
        return self._state.write(self._entries(), [told])

    def end(self) -> list[Event]:
        """For when an input has come."""
        if not self._is_told:
            return []
        start, now = self.since, time.time()
        self.since, self._is_told = now, False
        why = Why(reason=f"it was silent for {format_duration(now - start)}")
        told = event("closed", why, "Inputs arrive again", start=_shown(start), end=_shown(now))
        return self._state.write(self._entries(), [told])

    def heard(self) -> dict[str, Any]:
        """The entries to save with an input."""
        self.since = time.time()
        return self._entries()


def _shown(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(" ", "seconds")
