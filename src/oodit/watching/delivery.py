"""Sending events to a receiver: in order, at least once, and without holding up the watch."""

import logging
import math
import threading
import time
from contextlib import suppress

from oodit.errors import InputError, counted
from oodit.jobs.watch.events import Event
from oodit.jobs.watch.state import State, StateError
from oodit.watching.http import RequestError
from oodit.watching.receivers import Receiver

_FIRST_PAUSE, _LONGEST_PAUSE, _REMINDER = 0.25, 60.0, 60.0
#: At the end, it waits so long for a receiver that takes nothing.
_LAST_WAIT = 5.0
#: A receiver that refuses more events in a row is taken to refuse all.
_MOST_REFUSED = 5
_log = logging.getLogger("oodit")


class Delivery:
    def __init__(self, receiver: Receiver, state: State) -> None:
        self._receiver, self._state = receiver, state
        state.add_receiver(receiver.key)
        self._news, self._is_ending = threading.Event(), False
        self._sent, self._reminded = 0, -math.inf
        #: The number of the last event whose body was refused.
        self._refused = 0
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._news.set()

    def finish(self) -> None:
        """What cannot be sent now stays in the state, for the next run."""
        self._is_ending, before = True, None
        self.wake()
        while self._thread.is_alive() and before != self._sent:
            before = self._sent
            self._thread.join(_LAST_WAIT)
        if left := len(self._state.unsent(self._receiver.key)):
            _log.warning("warning: The state keeps %s for the next run.", counted(left, "event"))

    def _run(self) -> None:
        pause = _FIRST_PAUSE
        with suppress(InputError, StateError):  # the state was closed, or the watch will say why
            while True:
                self._news.clear()
                is_last = self._is_ending
                try:
                    self._send_all()
                except RequestError as error:
                    if pause == _FIRST_PAUSE:
                        _log.warning("warning: %s. Its events wait, and will be sent again.", error)
                    self._news.wait(min(pause, 1.0) if is_last else pause)
                    pause = min(2 * pause, _LONGEST_PAUSE)
                    continue
                if is_last:
                    return
                pause = _FIRST_PAUSE
                self._news.wait(_REMINDER)

    def _send_all(self) -> None:
        receiver, state = self._receiver, self._state
        while unsent := state.unsent(receiver.key):
            self._send(unsent)
        if time.monotonic() - self._reminded >= _REMINDER:
            receiver.remind(state.still_open())
            self._reminded = time.monotonic()

    def _send(self, unsent: list[tuple[int, Event]]) -> None:
        """One event that the receiver will never take must not block the others. But a wrong
        address refuses all, so one is given up only if it was refused twice and a later is taken.
        """
        refusals: list[str] = []
        for place, (number, event) in enumerate(unsent, 1):
            later = [each for _, each in unsent[place:]]
            try:
                self._receiver.send(event, later)
            except RequestError as error:
                if not error.may_be_about_body or len(refusals) == _MOST_REFUSED:
                    raise
                is_first, self._refused = number > self._refused, max(number, self._refused)
                if is_first or not later:
                    raise
                refusals.append(f"{error} to the event {event['id']}, but takes later ones")
                continue
            self._state.mark_sent(self._receiver.key, number)
            self._sent += 1
            for refusal in refusals:
                _log.warning("warning: %s. It will not be sent again.", refusal)
            refusals.clear()
