"""What the service counts, for Prometheus and for its page."""

import math
import time
from collections import Counter as Tally
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from oodit.jobs.score.results import VERDICTS

MINUTES = 60
_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_P_VALUES = (0.001, 0.01, 0.05, *(tenth / 10 for tenth in range(1, 11)))
_MOST_FINDINGS = 10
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
        self._minutes: dict[int, Tally[str]] = {}
        self.show_check(None)

    def count(self, verdicts: list[str], p_values: list[float | None]) -> None:
        tally, now = Tally(verdicts), int(time.time() // 60)
        for verdict, count in tally.items():
            self._inputs[verdict].inc(count)
        for p_value in filter(None, p_values):
            self._p_values.observe(p_value)
        if now not in self._minutes:
            recent = {at: each for at, each in self._minutes.items() if at > now - MINUTES}
            self._minutes = recent | {now: Tally(dict.fromkeys(VERDICTS, 0))}
        self._minutes[now].update(tally)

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
