"""What a watch tells a person. An event is plain data, with a sentence in its `text`."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from oodit.core.cells import shortened
from oodit.errors import counted
from oodit.jobs.check.comparisons import Comparison, percent
from oodit.jobs.watch.alerts import UNREADABLE, Alert, Why

Event = dict[str, Any]
_MOST_NAMED, _LONGEST = 3, 500


@dataclass
class Move:
    """How the latest inputs differ from the known ones."""

    start: Any
    end: Any
    #: The share of them that the fit flags, and of known inputs.
    flagged: float
    expected: float
    columns: list[Comparison]
    #: Each column's median and spread.
    levels: dict[str, tuple[float, float]]
    #: Of one that is flagged.
    example: Why

    def why(self) -> Why:
        words = [f"{each.name}: {each.words}" for each in self.columns[:_MOST_NAMED]]
        if more := self.columns[_MOST_NAMED:]:
            words.append(f"{counted(len(more), 'more column')} moved")
        share = f"the fit flags {percent(self.flagged)} (known: {percent(self.expected)})"
        if words:
            return Why(self.columns[0].name, "; ".join([*words, share]))
        example = f", as in: {self.example.reason}" if self.example.reason else ""
        return Why(self.example.column, share + example)


def event(name: str, why: Why, text: str, alert: Alert | None = None, **span: Any) -> Event:
    series = None if alert is None or alert.series in ("", UNREADABLE) else alert.series
    return {
        "event": name,
        "episode": None if alert is None else alert.episode,
        "series": series,
        "start": None if alert is None else alert.start,
        "end": None if alert is None or name == "opened" else alert.end,
        "column": why.column or None,
        "reason": shortened(why.reason, _LONGEST),
        "text": f"{text}: {shortened(why.reason, _LONGEST)}",
    } | span


def of_alert(name: str, alert: Alert, is_gone: bool = False) -> Event:
    """`name` is opened or closed. The series of an alert that `is_gone` sends no more inputs."""
    start, end = _place(alert.start), _place(alert.end)
    if name == "opened":
        unread = ", with inputs that cannot be read" * (alert.series == UNREADABLE)
        return event(name, alert.why, f"{_title(alert)} opened at {start}{unread}", alert)
    how = " The inputs have not gone back: they now count as normal." * alert.is_absorbed
    how = " Its series has gone quiet." if is_gone else how
    if alert.has_raised_bar:
        how += " Such brief episodes exceed the budget, so weaker ones go untold for a while."
    flags = counted(alert.flagged, "flag")
    text = f"{_title(alert)} closed. It ran from {start} to {end}, with {flags}.{how} The strangest"
    return event(name, alert.why, text, alert)


def of_move(move: Move, alert: Alert | None) -> Event:
    cause = "The inputs have drifted by " + _place(move.end)
    if alert is not None:
        cause = f"{_title(alert)} has lasted {counted(alert.inputs, 'input')}"
    text = f"{cause}, so from now on they are judged by the recent ones. What moved"
    span = {} if alert else {"start": move.start, "end": move.end}
    return event("rebased", move.why(), text, alert, **span)


def with_id(found: Event, number: int) -> Event:
    """The same inputs give the same ids, so a receiver can drop what is sent or replayed again."""
    content = json.dumps([number, found], sort_keys=True).encode()
    return found | {"id": hashlib.sha256(content).hexdigest()[:20]}


def _title(alert: Alert) -> str:
    series = [] if alert.series in ("", UNREADABLE) else [shortened(alert.series, 100)]
    return " of ".join([f"Episode {alert.episode}", *series])


def _place(moment: Any) -> str:
    return f"input {moment:,}" if isinstance(moment, int) else shortened(str(moment), 200)
