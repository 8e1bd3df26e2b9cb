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
#: An input that cannot be read is taken to be this rare, unless the known data had more.
_RARE = 0.001
_MOST_SERIES, _TURNS = 20_000, 128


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
    inputs: int = 1
    flagged: int = 1
    strong: int = 1
    #: How many flags lay beyond all of the reference, and how many inputs have followed `end`.
    gross: int = 0
    calm: int = 0
    is_absorbed: bool = False
    #: Whether it was one brief alert too many, so that weaker ones are no longer told.
    has_raised_bar: bool = False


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
    alpha: float
    period: float
    #: For a series: the time within which flags join, and the least score that alerts alone.
    reach: float | None
    spike: float
    #: The share of known inputs that could not be read.
    unreadable: float
    #: A p-value so small lies beyond all of the reference.
    gross: float = 0.0
    #: Inputs that resemble the one before count for less, by this factor.
    dependence: float = 1.0

    @property
    def least_run(self) -> float:
        """The evidence that chance reaches once in three periods, at the most."""
        return math.log(3 * self.period)


class Chunk(NamedTuple):
    """What is known of each record. Lists are quicker than arrays, one item at a time."""

    #: Of its first record, in the stream.
    position: int
    series: list[str]
    times: list[float]
    scores: list[float]
    moment: Callable[[int], Any]
    why: Callable[[int], Why]


class _Input(NamedTuple):
    chunk: Chunk
    row: int
    series: str
    bet: float
    is_flagged: bool
    is_gross: bool = False


class Followed(NamedTuple):
    #: For each input, or 0.
    episodes: list[int]
    #: For each readable one, as in `Seen`.
    previous: list[float | None]
    holders: list[int]
    #: "opened" or "closed", with the alert as it was then.
    told: list[tuple[str, Alert]]


@dataclass
class Alerts:
    tracks: dict[str, Track] = field(default_factory=dict)
    n_episodes: int = 0
    runs: Bar = field(default_factory=Bar)
    spikes: Bar = field(default_factory=Bar)

    @property
    def open(self) -> list[Alert]:
        return [track.alert for track in self.tracks.values() if track.alert]

    def follow(self, chunk: Chunk, rows: range, p_values: Array, rules: Rules) -> Followed:
        """A p-value is NaN if its input cannot be read."""
        found, tracks, alpha = Followed([], [], [], []), self.tracks, rules.alpha
        for row, p, bet in zip(rows, p_values.tolist(), bets_on(p_values).tolist(), strict=True):
            is_unread, position = math.isnan(p), chunk.position + row
            name = UNREADABLE if is_unread else chunk.series[row]
            track = tracks.get(name) or tracks.setdefault(name, Track())
            unread = tracks.get(UNREADABLE)
            if unread and (is_unread or unread.evidence or unread.alert):
                unread.position, rarity = position, max(rules.unreadable, _RARE) if is_unread else 1
                given = _Input(chunk, row, UNREADABLE, float(bets_on(np.array(rarity))), is_unread)
                found.told.extend(self._add(unread, given, rules._replace(dependence=1.0)))
            if not is_unread:
                track.position = position
                if p <= alpha or bet > 0 or track.evidence or track.alert:
                    given = _Input(chunk, row, name, bet, p <= alpha, p <= rules.gross)
                    found.told.extend(self._add(track, given, rules))
                is_held = track.alert is not None and not track.alert.is_absorbed
                found.holders.append(track.episode * is_held)
                found.previous.append(track.p_value)
                track.p_value = p
            found.episodes.append(track.episode * (is_unread or p <= alpha))
        return found

    def _add(self, track: Track, given: _Input, rules: Rules) -> list[tuple[str, Alert]]:
        if track.alert is not None:
            is_over = self._goes_by(track, track.alert, given)
            return [("closed", self._close(track, track.alert, rules))] if is_over else []
        gain = min(given.bet, _GROSS) / rules.dependence + max(given.bet - _GROSS, 0)
        track.evidence = max(track.evidence + gain, 0.0)
        if not track.evidence:
            track.start = None
        if not given.is_flagged or (alert := self._opened(track, given, rules)) is None:
            return []
        track.alert, track.evidence = alert, _BEST
        return [("opened", replace(alert))]

    def _opened(self, track: Track, flag: _Input, rules: Rules) -> Alert | None:
        chunk, row, position = flag.chunk, flag.row, track.position
        if track.start is None and flag.bet >= _STRONG:
            track.start = chunk.moment(row)
        reach, score = None if flag.series == UNREADABLE else rules.reach, chunk.scores[row]
        if reach is not None:
            if not track.episode or abs(chunk.times[row] - track.flag_time) > reach:
                track.episode = self._next_episode()
            track.flag_time = chunk.times[row]
        bar = self.runs.height(position, rules.period, rules.least_run)
        is_run = track.evidence >= bar
        if not is_run and (
            reach is None or score <= self.spikes.height(position, rules.period, rules.spike)
        ):
            return None
        if reach is None:
            track.episode = self._next_episode()
        now, why = chunk.moment(row), chunk.why(row)
        start, passed = now if track.start is None else track.start, bar if is_run else None
        alert = Alert(track.episode, flag.series, start, now, why, score, position, passed)
        return replace(alert, gross=int(flag.is_gross))

    def _next_episode(self) -> int:
        self.n_episodes += 1
        return self.n_episodes

    def _goes_by(self, track: Track, alert: Alert, given: _Input) -> bool:
        """Whether the alert is over."""
        chunk, row = given.chunk, given.row
        track.evidence = min(max(track.evidence + given.bet, 0.0), _BEST)
        alert.inputs += 1
        alert.calm = 0 if track.evidence == _BEST else alert.calm + 1
        if not given.is_flagged:
            return not track.evidence and alert.calm >= WARM_UP
        alert.flagged += 1
        alert.gross += given.is_gross
        alert.strong += given.bet >= _STRONG
        if not alert.calm:
            alert.end = chunk.moment(row)
        if chunk.scores[row] > alert.score:
            alert.score, alert.why = chunk.scores[row], chunk.why(row)
        return False

    def out_of_patience(self, patience: int) -> list[Alert]:
        """Those that are still going on, and have lasted so long that they are the new normal."""
        return [
            alert
            for alert in self.open
            if not alert.is_absorbed and alert.series != UNREADABLE and alert.calm < _BRIEF
            if alert.inputs >= patience * (1 if 2 * alert.gross > alert.flagged else _MILD)
        ]

    def _close(self, track: Track, alert: Alert, rules: Rules) -> Alert:
        if alert.strong < _BRIEF:
            bar = self.spikes if alert.bar is None else self.runs
            bar.add(alert.position, alert.score if alert.bar is None else alert.bar + _BEST)
            alert.has_raised_bar = bar.height(track.position, rules.period, -math.inf) > -math.inf
        track.alert, track.start, track.episode, track.evidence = None, None, 0, 0.0
        return alert

    def forget(self, position: int) -> list[Alert]:
        """The series that have missed many of their turns. Gives their open alerts."""
        before = position - max(_TURNS * len(self.tracks), 8 * _TURNS)
        names = sorted(self.tracks, key=lambda name: -self.tracks[name].position)
        gone = [
            name
            for place, name in enumerate(names)
            if place >= _MOST_SERIES or self.tracks[name].position < before
        ]
        return [alert for name in gone if (alert := self.tracks.pop(name).alert)]

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Alerts":
        tracks = {name: Track(**each) for name, each in saved["tracks"].items()}
        for name, track in tracks.items():
            if alert := saved["tracks"][name]["alert"]:
                track.alert = Alert(**alert | {"why": Why(**alert["why"])})
        return cls(tracks, saved["n_episodes"], Bar(**saved["runs"]), Bar(**saved["spikes"]))
