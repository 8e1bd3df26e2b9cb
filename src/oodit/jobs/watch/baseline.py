"""What a watch judges by: the fit's own calibration, until the stream is seen to have left it."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from oodit.calibration.adaptive import BLOCK, WINDOW, AdaptiveReference, Seen
from oodit.core import Array, is_flagged
from oodit.jobs.watch.drift import Dependence, DriftTest, null_rates
from oodit.kinds.abilities import Columns
from oodit.model.model import Model, Scored

#: An input waits for so many more before it joins the reference. The first inputs of a fault would
#: otherwise vouch for the rest, before an episode could open.
LAG = BLOCK // 2
_WIDEST = 1000


def _restored(saved: Mapping[str, Any], name: str) -> Any:
    return saved.get(name) and Seen(*saved[name])


class Baseline:
    """Inputs are `waiting`, and then `recent`, unless an open episode keeps them `held`."""

    def __init__(self, model: Model, alpha: float, saved: Mapping[str, Any]) -> None:
        self.model, self.alpha = model, alpha
        self.variables = Columns.of(model.kind).variables()[:_WIDEST]
        self._null = null_rates(model.calibrator, alpha)
        own = saved.get("baseline", {})
        self.test = DriftTest(**own.get("test", {}))
        self.dependence = Dependence(own["dependence"]) if own else Dependence.of(model.calibrator)
        self.waiting = _restored(saved, "waiting")
        self.recent = _restored(saved, "recent")
        self.held: Seen | None = _restored(saved, "held")
        self.reference: AdaptiveReference | None = None
        if (caution := own.get("caution")) is not None:
            self.reference = AdaptiveReference(self.recent, self._categories(), alpha, caution)

    def saved(self) -> dict[str, Any]:
        caution = None if self.reference is None else self.reference.caution
        own = {"test": asdict(self.test), "dependence": self.dependence.sums, "caution": caution}
        return {"baseline": own, "waiting": self.waiting, "held": self.held, "recent": self.recent}

    def _categories(self) -> Array:
        """Whether each axis of the points holds codes."""
        given = [bool(each.categories) for each in self.variables]
        return np.array(given or [False] * self.recent.points.shape[1])

    def points_of(self, scored: Scored) -> Array:
        if self.variables:
            points = Columns.of(self.model.kind).distinct_cells(scored.batch)[:, :_WIDEST]
        else:
            latent = scored.encodings[self.model.ensemble.views[0].key].latent
            points = latent[:, :: 1 + (latent.shape[1] - 1) // _WIDEST]
        return np.asarray(points, np.float64 if self.variables else np.float32)

    def judged(self, seen: Seen) -> Seen:
        if self.reference is None or not len(seen.scores):
            return seen
        seen = seen._replace(distances=self.reference.distances(seen.points))
        return seen._replace(p_values=self.reference.p_values(seen))

    def add(self, seen: Seen) -> None:
        self.waiting = Seen.latest(self.waiting, seen)

    def hold_start(self, episode: int, position: int) -> None:
        """Of an episode that opened there: the flags that led up to it."""
        if (waiting := self.waiting) is not None:
            is_before = (waiting.positions >= position - LAG) & (waiting.positions < position)
            leads = is_before & is_flagged(waiting.p_values, self.alpha) & (waiting.holders == 0)
            self.waiting = waiting._replace(holders=np.where(leads, episode, waiting.holders))

    def end_block(self, count: int, holding: list[int]) -> None:
        """`holding` are the open episodes that are not yet absorbed."""
        if self.waiting is None:
            return
        is_ready = self.waiting.positions < count - LAG
        ready, self.waiting = self.waiting.take(is_ready), self.waiting.take(~is_ready)
        free = ready.take(ready.holders == 0) if ready.holders.any() else ready
        if holding or self.held is not None:
            held = Seen.latest(self.held, ready.take(ready.holders > 0))
            self.held = held.take(np.isin(held.holders, holding)) if holding else None
        if not len(free.scores):
            return
        self.dependence.add(free.previous, free.p_values)
        if self.reference is None:
            self.recent = Seen.latest(self.recent, free)
            self.test.add(free.frozen, self._null, self.dependence.factor)
            return
        self.reference = self.reference.after(free)
        self.recent = self.reference.recent
        if self._is_back(self.recent):
            self.reference = None
            self.test.start_again()

    def _is_back(self, recent: Seen) -> bool:
        """By a margin, so that a stream on the border is not rebased again and again."""
        levels, rates = self._null
        shares = is_flagged(recent.frozen[:, None], levels).mean(axis=0)
        is_renewed = len(recent.scores) == WINDOW
        return is_renewed and bool(np.all(shares <= (levels + rates) / 2))

    @property
    def has_drifted(self) -> bool:
        is_enough = self.recent is not None and len(self.recent.scores) >= BLOCK
        return self.reference is None and self.test.has_moved and is_enough

    def held_by(self, episode: int) -> Seen | None:
        """Its inputs, if they are enough to judge others by."""
        found = None if self.held is None else self.held.take(self.held.holders == episode)
        return found if found is not None and len(found.scores) >= LAG // 2 else None

    def adapt(self, absorbed: Seen | None = None) -> None:
        """From now on inputs are judged by the recent ones, among which are these."""
        self.recent = Seen.latest(self.recent, absorbed)
        caution = 0.0 if self.reference is None else self.reference.caution
        self.reference = AdaptiveReference.of(self.recent, self._categories(), self.alpha, caution)
        self.recent, waiting = self.reference.recent, self.waiting
        holders = waiting.holders * (absorbed is None or waiting.holders != absorbed.holders[0])
        distances = self.reference.distances(waiting.points)
        self.waiting = waiting._replace(holders=holders, distances=distances)
