"""When flags become an episode that a person should hear of, and when that is over.

Each input bets that its p-value is small. On clean inputs a CUSUM of those bets takes, on average,
at least e^bar inputs to reach its bar (an e-detector: Shin, Ramdas and Rinaldo 2023).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from oodit.core import Array
from oodit.core.past import WARM_UP
from oodit.jobs.watch.budget import Bar

#: Stands for a series, to count the inputs that cannot be read. No name has such padding.
UNREADABLE = " unreadable "
#: An episode with fewer strong flags than this is brief, and counts against the budget.
_BRIEF = 10
#: The bet of a strong flag, whose p-value is under about 2%; and the most that any can win.
_STRONG, _BEST = 1.0, 10.0
#: What a bet wins beyond this, as under a p-value of 0.001, counts even among inputs in runs.
_GROSS = 3.3
#: A mild change is held out of the reference for this share of the patience.
_MILD = 0.2
_MOST_SERIES = 20_000


def bets_on(p_values: Array) -> Array:
    """The logarithm of a density that keeps half of its stake back."""
    return np.asarray(np.log(0.5 + 0.5 * 0.15 * p_values ** (0.15 - 1)))


@dataclass
class Why:
    """An input's reason. That is worked out only after its chunk has been judged."""

    column: str = ""
    reason: str = ""


@dataclass
class Alert:
    episode: int
    series: str
    #: A series' time, or else an input's id.
    start: Any
    end: Any
    #: Of its strangest input.
    why: Why
    score: float
    #: Of the input that opened it, and the bar that this passed, if it was no spike.
    position: int
    bar: float | None
    inputs: int = 0
    flagged: int = 0
    strong: int = 0
    #: How many flags lay beyond all of the reference, and how many inputs have followed `end`.
    gross: int = 0
    calm: int = 0
    is_absorbed: bool = False


@dataclass
class Track:
    """Of one series."""

    evidence: float = 0.0
    #: Where that evidence began.
    start: Any = None
    #: Of its last input.
    position: int = 0
    p_value: float | None = None
    #: The episode that its next flag may join, and the time of its last flag.
    episode: int = 0
    flag_time: float = 0.0
    alert: Alert | None = None


class Rules(NamedTuple):
    period: float
    #: For a series: the time within which flags join, and the least score that alerts alone.
    reach: float | None
    spike: float


class Chunk(NamedTuple):
    """What is known of each record. Lists are quicker than arrays, one item at a time."""

    series: list[str]
    times: list[float]
    scores: list[float]
    moment: Callable[[int], Any]
    why: Callable[[int], Why]


@dataclass
class Alerts:
    tracks: dict[str, Track] = field(default_factory=dict)
    n_episodes: int = 0
    runs: Bar = field(default_factory=Bar)
    spikes: Bar = field(default_factory=Bar)

    @property
    def open(self) -> list[Alert]:
        return [track.alert for track in self.tracks.values() if track.alert]

    def add(
        self,
        track: Track,
        chunk: Chunk,
        row: int,
        name: str,
        bet: float,
        flag: tuple[bool, bool],
        rules: Rules,
        dependence: float,
    ) -> tuple[str, Alert] | None:
        """`flag` says whether the input is flagged, and grossly. Gives an event, if it is one.

        Inputs that resemble the one before count for less, by the factor `dependence`.
        """
        if (alert := track.alert) is not None:
            return self._go_on(track, alert, chunk, row, bet, flag)
        gain = min(bet, _GROSS) / dependence + max(bet - _GROSS, 0)
        track.evidence = max(track.evidence + gain, 0.0)
        if not track.evidence:
            track.start = None
        if not flag[0]:
            return None
        if track.start is None and bet >= _STRONG:
            track.start = chunk.moment(row)
        in_time = rules.reach is not None and name != UNREADABLE
        if in_time:
            self._join(track, chunk.times[row], rules.reach or 0)
        bar, score = math.log(3 * rules.period), chunk.scores[row]
        is_run = track.evidence >= bar and track.evidence >= (
            bar := self.runs.height(track.position, rules.period, bar)
        )
        is_spike = in_time and score > rules.spike
        if not is_run and not (
            is_spike and score > self.spikes.height(track.position, rules.period, rules.spike)
        ):
            return None
        if not in_time:
            track.episode = self.next_episode()
        now, passed = chunk.moment(row), bar if is_run else None
        start = now if track.start is None else track.start
        why = chunk.why(row)
        alert = Alert(track.episode, name, start, now, why, score, track.position, passed, 1, 1, 1)
        track.alert, track.evidence, alert.gross = alert, _BEST, int(flag[1])
        return "opened", replace(alert)

    def next_episode(self) -> int:
        self.n_episodes += 1
        return self.n_episodes

    def _join(self, track: Track, time: float, reach: float) -> None:
        if not track.episode or abs(time - track.flag_time) > reach:
            track.episode = self.next_episode()
        track.flag_time = time

    def _go_on(
        self,
        track: Track,
        alert: Alert,
        chunk: Chunk,
        row: int,
        bet: float,
        flag: tuple[bool, bool],
    ) -> tuple[str, Alert] | None:
        track.evidence = min(max(track.evidence + bet, 0.0), _BEST)
        alert.inputs += 1
        alert.calm = 0 if track.evidence == _BEST else alert.calm + 1
        if flag[0]:
            alert.flagged += 1
            alert.gross += flag[1]
            alert.strong += bet >= _STRONG
            if not alert.calm:
                alert.end = chunk.moment(row)
            if chunk.scores[row] > alert.score:
                alert.score, alert.why = chunk.scores[row], chunk.why(row)
        elif not track.evidence and alert.calm >= WARM_UP:
            return "closed", self._close(track, alert)
        return None

    def out_of_patience(self, patience: int) -> list[Alert]:
        """Those that are still going on, and have lasted so long that they are the new normal."""
        return [
            alert
            for alert in self.open
            if not alert.is_absorbed and alert.series != UNREADABLE and alert.calm < _BRIEF
            if alert.inputs >= patience * (1 if 2 * alert.gross > alert.flagged else _MILD)
        ]

    def _close(self, track: Track, alert: Alert) -> Alert:
        if alert.strong < _BRIEF and alert.bar is None:
            self.spikes.add(alert.position, alert.score)
        elif alert.strong < _BRIEF and alert.bar is not None:
            self.runs.add(alert.position, alert.bar + _BEST)
        track.alert, track.start, track.episode, track.evidence = None, None, 0, 0.0
        return alert

    def forget(self, before: float) -> list[Alert]:
        """The series that have had no input since that position. Gives their open alerts."""
        names = sorted(self.tracks, key=lambda name: -self.tracks[name].position)
        gone = (
            name
            for place, name in enumerate(names)
            if place >= _MOST_SERIES or self.tracks[name].position < before
        )
        return [alert for name in list(gone) if (alert := self.tracks.pop(name).alert)]

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Alerts":
        tracks = {name: Track(**each) for name, each in saved["tracks"].items()}
        for name, track in tracks.items():
            if alert := saved["tracks"][name]["alert"]:
                track.alert = Alert(**alert | {"why": Why(**alert["why"])})
        return cls(tracks, saved["n_episodes"], Bar(**saved["runs"]), Bar(**saved["spikes"]))
