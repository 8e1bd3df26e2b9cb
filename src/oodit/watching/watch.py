"""The loop of a watch. An arrival's place, state, events and results are saved as one."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from oodit.core import Source
from oodit.core.cells import valid_text
from oodit.errors import InputError, printable, without_warnings
from oodit.jobs.watch.events import Event
from oodit.jobs.watch.feed import DurableFeed, Keep, Refused
from oodit.watching.delivery import Delivery
from oodit.watching.output import AnyOutput
from oodit.watching.silence import Silence
from oodit.watching.tails.base import Arrival, Tail, UnavailableError

_MOST_RECORDS, _MOST_WARNINGS = 16_384, 200
_log = logging.getLogger("oodit")


@dataclass
class Watch:
    feed: DurableFeed
    tail: Tail
    output: AnyOutput
    silence: Silence
    deliveries: Sequence[Delivery]
    #: Has the feed use the latest model.
    refresh: Callable[[], None]
    #: `feed.columns`, or what a service puts around that.
    score: Callable[[Sequence[Source] | Refused, Keep], dict[str, Any]]
    stop: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        #: Of this run.
        self.verdicts, self.events = Counter[str](), Counter[str]()
        self._most, self._warned = _MOST_RECORDS, dict[str, None]()
        #: Of the last two refusals, if nothing was scored since.
        self._problems: list[str] = []

    def run(self, every: float, once: bool) -> None:
        try:
            while not self.stop.is_set():
                self.refresh()
                if self._step_unless_unavailable(once):
                    continue
                self._tell(self.silence.check(self.feed.template.model.kind))
                if self.tail.has_ended or (once and not self.tail.comes_to_an_end):
                    break
                self.tail.wait(every, self.stop)
            self.tail.close()
        finally:
            for delivery in self.deliveries:
                delivery.finish()

    def _step_unless_unavailable(self, once: bool) -> bool:
        with without_warnings() as warnings:
            try:
                is_new = self._step()
            except UnavailableError as error:
                if once:
                    self._tell(self.silence.check(self.feed.template.model.kind))
                    raise
                is_new = False
                warnings.append(f"{error} It will be asked again.")
        for warning in warnings:
            if warning not in self._warned and len(self._warned) < _MOST_WARNINGS:
                _log.warning("warning: %s", warning)
                self._warned[warning] = None
        return is_new

    def _step(self) -> bool:
        """Whether anything was new."""
        self.output.flush()  # a database may have been down
        with self.feed.template.running():
            arrival = self.tail.read(self.feed.template.model, self._most)
        if arrival is None:
            return False
        if arrival.source is None:
            self.feed.store.write(self.tail.entries(arrival.places))
        else:
            self._tell(self.silence.end())
            try:
                self._take(arrival, arrival.source)
            except InputError as error:
                if (refused := self._refusal(arrival, arrival.source, error)) is None:
                    return True
                self._take(arrival, refused)
            self._tell(self.feed.events)
        self.tail.moved(arrival.places)
        self.output.flush()
        return True

    def _refusal(
        self, arrival: Arrival, source: Source | Refused, error: InputError
    ) -> Refused | None:
        """None if fewer records should be tried, to close in on the one at fault."""
        if not self.feed.is_proven and (arrival.size > 1 or arrival.shares_columns):
            self.tail.give_up()
            raise error  # the source does not suit the model
        # If one row after another fails alike, then their header is at fault.
        is_general = arrival.shares_columns and self._problems == [str(error)] * 2
        if 1 < arrival.size <= self._most and not is_general:
            self._most = arrival.size // 2
            return None
        self._problems = [*self._problems[-1:], str(error)]
        self._most = _MOST_RECORDS if is_general else 1
        name = next(iter(arrival.places)) if source.named else None
        return Refused(source.name, str(error), name and valid_text(name), arrival.size)

    def _take(self, arrival: Arrival, source: Source | Refused) -> None:
        start = self.feed.state.count

        def keep(columns: dict[str, Any]) -> dict[str, Any]:
            results = self.output.entries(self.feed.numbered(columns, source.named, start))
            return results | self.tail.entries(arrival.places) | self.silence.heard()

        columns = self.score(source if isinstance(source, Refused) else [source], keep)
        self.verdicts.update(columns["verdict"])
        if not isinstance(source, Refused):
            self._most, self._problems = min(2 * self._most, _MOST_RECORDS), []

    def _tell(self, events: list[Event]) -> None:
        for event in events:
            self.events[event["event"]] += 1
            _log.info("%s", printable(event["text"]).replace("\n", " "))
        for delivery in self.deliveries if events else ():
            delivery.wake()
