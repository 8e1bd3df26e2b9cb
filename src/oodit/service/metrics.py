"""What the service counts, for Prometheus and for its page."""

import math
import time
from collections import Counter as Tally
from collections.abc import Callable, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from oodit.core import is_flagged
from oodit.jobs.score.results import VERDICTS
from oodit.jobs.watch.feed import DurableFeed

MINUTES = 60
_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_P_VALUES = (0.001, 0.01, 0.05, *(tenth / 10 for tenth in range(1, 11)))
_MOST_FINDINGS, _MOST_NOTICES = 10, 5
_STATUSES = (200, 400, 408, 413, 415, 422, 429, 500)


class Metrics:
    """No label comes from a request, so their number is bounded."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours: dict[str, Any] = {"namespace": "oodit", "registry": self.registry}
        self.requests = Counter("requests", "Requests to /score, by status.", ["status"], **ours)
        self.seconds = Histogram("request_seconds", "Their latency.", buckets=_SECONDS, **ours)
        self.reloads = Counter("reloads", "Changes of the model file.", ["outcome"], **ours)
        inputs = Counter("inputs", "Inputs, by verdict.", ["verdict"], **ours)
        self._inputs = {verdict: inputs.labels(verdict) for verdict in VERDICTS}
        self._p_values = Histogram("p_value", "Even, on known inputs.", buckets=_P_VALUES, **ours)
        self._windows = Counter("check_windows", "Windows, by verdict.", ["verdict"], **ours)
        self._passed = Gauge("check_passed", "Of the last window: 1, 0, or NaN if none.", **ours)
        self._findings = Gauge("check_finding", "Its findings' effects.", ["name"], **ours)
        # Prometheus sees no increase in a counter's first event unless it has seen the 0 before.
        for counter, labels in (
            (self.requests, _STATUSES),
            (self.reloads, ("loaded", "refused")),
            (self._windows, ("passed", "failed")),
        ):
            for label in labels:
                counter.labels(label)
        self._feed: DurableFeed | None = None
        self._minutes: dict[int, Tally[str]] = {}
        self._notices: dict[str, float] = {}
        self.show_check(None)

    def watch(self, feed: DurableFeed) -> None:
        """Adds those of a feed with a state."""
        ours: dict[str, Any] = {"namespace": "oodit", "registry": self.registry}
        self._feed = feed
        self._frozen = Counter("frozen_flags", "Inputs that the fit alone would flag.", **ours)
        gauges: dict[tuple[str, str], Callable[[], float]] = {
            ("open_episodes", "Alerts that have not closed."): lambda: len(feed.store.still_open()),
            ("adapting", "1 while recent inputs are the reference."): lambda: (
                feed.monitor.baseline.reference is not None
            ),
            ("unsent_events", "Events that a receiver still lacks."): feed.store.backlog,
        }
        for described, read in gauges.items():
            Gauge(*described, **ours).set_function(read)
        self._events = Counter("events", "Events, by their sort.", ["event"], **ours)
        for name in ("opened", "closed", "rebased"):
            self._events.labels(name)

    def count(self, columns: Mapping[str, Any]) -> None:
        """Of some results."""
        self.count_verdicts(Tally(columns["verdict"]))
        for p_value in columns["p_value"][columns["p_value"] > 0].tolist():
            self._p_values.observe(p_value)
        if self._feed is not None:
            frozen = is_flagged(columns["frozen_p_value"], self._feed.template.rate)
            self._frozen.inc(int(frozen.sum()))
            for event in self._feed.events:
                self._events.labels(event["event"]).inc()

    def count_verdicts(self, tally: Tally[str]) -> None:
        now = int(time.time() // 60)
        for verdict, count in tally.items():
            self._inputs[verdict].inc(count)
        if now not in self._minutes:
            recent = {at: each for at, each in self._minutes.items() if at > now - MINUTES}
            self._minutes = recent | {now: Tally(dict.fromkeys(VERDICTS, 0))}
        self._minutes[now].update(tally)

    def notice(self, text: str) -> None:
        """A warning or a refusal that a program got. It may well have passed it over."""
        others = [each for each in self._notices.items() if each[0] != text]
        self._notices = dict([*others, (text, time.time())][-_MOST_NOTICES:])

    def notices(self) -> list[str]:
        """Of the last hour, the latest first."""
        since = time.time() - 60 * MINUTES
        return [text for text, at in self._notices.items() if at > since][::-1]

    def show_check(self, verdict: dict[str, Any] | None) -> None:
        self._passed.set(math.nan if verdict is None else verdict["passed"])
        self._findings.clear()
        if verdict is not None:
            self._windows.labels("passed" if verdict["passed"] else "failed").inc()
            for finding in verdict["findings"][:_MOST_FINDINGS]:
                self._findings.labels(finding["name"]).set(finding["effect"])

    def last_hour(self) -> list[dict[str, int]]:
        """The counts by verdict in each minute, the oldest first."""
        now, none = int(time.time() // 60), dict.fromkeys(VERDICTS, 0)
        return [dict(self._minutes.get(at, none)) for at in range(now - MINUTES + 1, now + 1)]
