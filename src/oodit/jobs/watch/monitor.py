"""Takes a stream's scored inputs in order, and gives their p-values, episodes and events.

All that it judges by changes only after each `BLOCK` inputs. So its results do not depend on how
the stream is cut into chunks, nor on where it was stopped and restored.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from oodit.calibration.adaptive import BLOCK, WINDOW, Seen
from oodit.core import Array, Reason, is_flagged
from oodit.core.cells import as_text
from oodit.core.past import WARM_UP
from oodit.jobs.score import results
from oodit.jobs.score.results import Findings
from oodit.jobs.watch import events
from oodit.jobs.watch.alerts import UNREADABLE, Alert, Alerts, Chunk, Rules, Why
from oodit.jobs.watch.baseline import Baseline
from oodit.jobs.watch.budget import spike_score
from oodit.jobs.watch.drift import levels_of, moved_columns
from oodit.jobs.watch.events import Event, Move
from oodit.jobs.watch.reasons import beside_recent
from oodit.jobs.watch.timeline import Timeline
from oodit.kinds.abilities import InTime
from oodit.model.model import Model, Scored

#: A column that has been told of is told of again once it is so many standard deviations further.
_FURTHER = 10
#: A drift is described by so many of the latest inputs.
_DESCRIBED = WINDOW // 2


class Monitor:
    def __init__(
        self, model: Model, alpha: float, period: float, patience: int, saved: Mapping[str, Any]
    ) -> None:
        self.model, self.alpha, self.patience = model, alpha, patience
        kind, profile = model.kind, model.profile
        reach = WARM_UP * kind.time_channels().step if isinstance(kind, InTime) else None
        unreadable = profile.unreadable / ((profile.readable + profile.unreadable) or 1)
        self.rules = Rules(alpha, period, reach, spike_score(model.calibrator, period), unreadable)
        self.baseline = Baseline(model, alpha, saved)
        own = saved.get("monitor", {})
        self.count: int = own.get("count", 0)
        self.alerts = Alerts.from_dict(own["alerts"]) if own else Alerts()
        self.timeline = Timeline(**own.get("timeline", {}))
        #: The median of each column when it was said to move, and when that was last asked.
        self._told: dict[str, float] = own.get("told", {})
        self._asked: int = own.get("asked", 0)
        #: Of the latest flag; and where the last few blocks ended.
        self._example = Why(**own.get("example", {}))
        self._moments: list[Any] = own.get("moments", [])
        #: Whether inputs are numbered through the stream, for want of ids of their own.
        self.numbers_inputs = True
        self._events: list[Callable[[], Event]] = []

    def saved(self) -> dict[str, Any]:
        parts = {"alerts": self.alerts, "timeline": self.timeline, "example": self._example}
        own = {name: asdict(part) for name, part in parts.items()}  # type: ignore[call-overload]
        own |= {"count": self.count, "told": self._told, "asked": self._asked}
        return {"monitor": own | {"moments": self._moments}} | self.baseline.saved()

    @staticmethod
    def for_another_model(saved: Mapping[str, Any]) -> dict[str, Any]:
        """Episodes go on, but nothing that was learnt in the last model's terms."""
        own = saved["monitor"] | {"told": {}, "example": {}}
        own["alerts"]["spikes"] = {}
        return {"monitor": own}

    def take_events(self) -> list[Event]:
        found, self._events = [make() for make in self._events], []
        return found

    def examine(
        self, model: Model, scored: Scored, source: str, rate: float, ratio: float, with_maps: bool
    ) -> Findings:
        """As `results.examine`, with "frozen_p_value" and "episode" too."""
        batch, frozen = scored.batch, model.calibrator.p_values(scored.scores)
        found = results.found_of(batch, frozen.copy(), scored.scores)
        points = self.baseline.points_of(scored) if len(batch) else np.zeros((0, 0))

        def explained() -> dict[str, Array]:
            flagging = max(rate, self.alpha)
            p_values = found["p_value"]
            return dict(
                results.examine(model, scored, source, flagging, ratio, with_maps, p_values)
            )

        return self.judge(found, points, explained)

    def judge(
        self, found: Findings, points: Array, explained: Callable[[], dict[str, Array]]
    ) -> Findings:
        """It changes the p-values of `found`, whose readable rows have `points`."""
        frozen, whys, reasons = found["p_value"].copy(), dict[int, Why](), dict[int, Reason]()
        series, times, scores = (found[name].tolist() for name in ("series", "time", "score"))
        moment = partial(self._moment, found["id"], times, found["local"], self.count)
        chunk = Chunk(
            self.count, series, times, scores, moment, lambda row: whys.setdefault(row, Why())
        )
        readable, episodes, start = np.flatnonzero(~np.isnan(frozen)), list[int](), 0
        while start < len(frozen):
            stop = min(start + BLOCK - self.count % BLOCK, len(frozen))
            places = slice(*np.searchsorted(readable, [start, stop]))
            rows = readable[places]
            seen = self._seen(rows - start, found["score"][rows], frozen[rows], points[places])
            found["p_value"][rows] = seen.p_values
            reasons |= self._reasons(rows, seen)
            episodes += self._follow(chunk, range(start, stop), found["p_value"][start:stop], seen)
            if not self.count % BLOCK:
                self._end_block()
            start = stop
        whole = explained()
        results.add_reasons(whole, np.array(list(reasons), int), list(reasons.values()))
        for row, why in whys.items():
            why.column = whole["column"][row]
            why.reason = whole["problem"][row] or whole["suspicion"][row]
        return whole | {"frozen_p_value": frozen, "episode": np.array(episodes, np.int64)}

    def _moment(self, ids: Array, times: list[float], local: Array, first: int, row: int) -> Any:
        if isinstance(kind := self.model.kind, InTime) and not math.isnan(times[row]):
            return kind.show_time(times[row], local[row])
        if self.numbers_inputs:
            return first + row
        return int(ids[row]) if isinstance(ids[row], int | np.integer) else as_text(ids[row])

    def _seen(self, offsets: Array, scores: Array, frozen: Array, points: Array) -> Seen:
        unknown, holders = np.full(len(scores), np.nan), np.zeros(len(scores), np.int64)
        seen = Seen(self.count + offsets, scores, frozen, points, unknown, frozen, unknown, holders)
        return self.baseline.judged(seen)

    def _reasons(self, rows: Array, seen: Seen) -> dict[int, Reason]:
        if (reference := self.baseline.reference) is None:
            return {}
        is_ours = is_flagged(seen.p_values, self.alpha) & reference.are_ordinary(seen.scores)
        if not is_ours.any():
            return {}
        found = beside_recent(reference, seen.points[is_ours], self.baseline.variables)
        return dict(zip(rows[is_ours].tolist(), found, strict=True))

    def _follow(self, chunk: Chunk, rows: range, p_values: Array, seen: Seen) -> list[int]:
        """Gives each row's episode, or 0. The rows are of one block."""
        baseline, timeline = self.baseline, self.timeline
        gross = (baseline.reference or self.model.calibrator).resolution
        rules = self.rules._replace(gross=gross, dependence=baseline.dependence.factor)
        found = self.alerts.follow(chunk, rows, p_values, rules)
        self.count += len(rows)
        self._events += [partial(events.of_alert, *each) for each in found.told]
        if found.holders:
            previous, holders = np.array(found.previous, float), np.array(found.holders)
            baseline.add(seen._replace(previous=previous, holders=holders))
        opened = [alert for name, alert in found.told if name == "opened"]
        for alert in (each for each in opened if each.series != UNREADABLE):
            baseline.hold_start(alert.episode, alert.position)
        if len(flagged := np.flatnonzero(is_flagged(p_values, self.alpha))):
            self._example = chunk.why(rows[flagged[-1]])
        frozen = int(is_flagged(seen.frozen, self.alpha).sum())
        timeline.add(self.count - 1, [len(rows), len(flagged), frozen, len(opened), 0])
        timeline.first = chunk.moment(0) if timeline.first is None else timeline.first
        timeline.last = chunk.moment(rows[-1])
        return found.episodes

    def _end_block(self) -> None:
        baseline, alerts = self.baseline, self.alerts
        self._moments = [*self._moments[-_DESCRIBED // BLOCK :], self.timeline.last]
        if not self.count % WINDOW:
            for alert in alerts.forget(self.count):
                self._events.append(partial(events.of_alert, "closed", alert, is_gone=True))
        baseline.end_block(self.count, [a.episode for a in alerts.open if not a.is_absorbed])
        for alert in alerts.out_of_patience(self.patience):
            if (held := baseline.held_by(alert.episode)) is not None:
                alert.is_absorbed = True
                self._tell(self._move(held), replace(alert))
                baseline.adapt(held)
        if baseline.has_drifted:
            self._told = {}
            self._tell(self._move(baseline.recent))
            baseline.adapt()
        elif baseline.reference is not None and self.count - self._asked >= self.rules.period:
            # One drift must not hide the next.
            move, self._asked = self._move(baseline.recent), self.count
            if new := [each for each in move.columns if self._is_news(each.name, move)]:
                self._tell(replace(move, columns=new))

    def _move(self, seen: Seen) -> Move:
        seen, chance = seen.take(slice(-_DESCRIBED, None)), self.model.calibrator.chance(self.alpha)
        flagged = float(is_flagged(seen.frozen, self.alpha).mean())
        columns = moved_columns(self.model, seen, self.alpha)
        start = self._moments[0] if self.count > _DESCRIBED else self.timeline.first
        levels = levels_of(seen, self.baseline.variables)
        return Move(start, self.timeline.last, flagged, chance, columns, levels, self._example)

    def _is_news(self, column: str, move: Move) -> bool:
        median, spread = move.levels[column]
        return column not in self._told or abs(median - self._told[column]) > _FURTHER * spread

    def _tell(self, move: Move, alert: Alert | None = None) -> None:
        self._told |= {each.name: move.levels[each.name][0] for each in move.columns}
        self._asked = self.count
        self.timeline.add(self.count - 1, [0, 0, 0, 0, 1])
        self._events.append(partial(events.of_move, move, alert))
