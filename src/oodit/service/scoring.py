"""From requests to replies, under one model."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from oodit.core import is_flagged, runtime
from oodit.detector import Detector
from oodit.errors import without_warnings
from oodit.jobs.check.check import Check, WindowedCheck
from oodit.jobs.score.feed import Feed
from oodit.jobs.score.results import Findings
from oodit.kinds.abilities import JsonForm
from oodit.model.model import Model, Scored
from oodit.model.profile.data_profile import Observed
from oodit.report.cards import cards_of
from oodit.service.bodies import Body
from oodit.service.flags import Flags
from oodit.service.metrics import Metrics

MOST_CARDS = 24


@dataclass
class Job:
    body: Body
    #: None takes the model's own.
    alpha: float | None
    #: Whether the page asks, and so wants the strangest inputs described.
    with_cards: bool


@dataclass
class Reply:
    results: list[dict[str, Any]]
    warnings: list[str]
    cards: list[dict[str, Any]]


@dataclass
class _Watcher:
    """Gathers what the service keeps of each chunk. That counts only if the request succeeds."""

    model: Model
    alpha: float
    most_flags: int
    with_cards: bool
    observed: list[Observed] = field(default_factory=list)
    cards: list[tuple[dict[str, Any], dict[str, Any] | None]] = field(default_factory=list)

    def __call__(self, scored: Scored, found: Findings) -> None:
        self.observed.append(self.model.observe(scored, found["column"]))
        batch = scored.batch
        flagged = is_flagged(found["p_value"][batch.rows], self.alpha)
        if self.with_cards:
            places = np.argsort(-scored.scores[batch.rows], kind="stable")[:MOST_CARDS]
        else:
            places = np.flatnonzero(flagged)[::-1][: self.most_flags][::-1]
        if not len(places):
            return
        cards = cards_of(self.model, scored.take(places), found)
        for_model = self.model.outside.cells(batch) if self.model.outside else {}
        for place, card in zip(places, cards, strict=True):
            row, record = batch.rows[place], None
            card |= {"verdict": "unknown", "number": None, "mark": None}
            if not flagged[place]:
                doubt = found["doubt"][row]
                card |= {"verdict": "ambiguous" if doubt else "known", "reason": doubt}
            elif self.most_flags:
                own = JsonForm.of(self.model.kind).as_record(batch.records, row)
                record = own and own | {name: cells[place] for name, cells in for_model.items()}
            self.cards.append((card, record))
        if self.with_cards:
            self.cards = sorted(self.cards, key=lambda each: -each[0]["score"])[:MOST_CARDS]
        else:
            del self.cards[: -self.most_flags]


class ServedModel:
    def __init__(self, detector: Detector, metrics: Metrics, flags: Flags, window: int) -> None:
        self.metrics, self.flags, self.stream = metrics, flags, detector.inspect_batches([])
        self.model, self.alpha, self.info = self.stream.model, self.stream.rate, detector.info()
        self.check = WindowedCheck(Check(self.model, self.alpha), window)

    def answer(self, jobs: list[Job], feed: Feed, counts: bool = True) -> list[Reply]:
        """Several jobs must have one alpha, and inputs from JSON alone."""
        first, inputs = jobs[0], [given for job in jobs for given in job.body.inputs]
        body = first.body if len(jobs) == 1 else Body(inputs)
        with ExitStack() as files, runtime.using(follows_paths=False), without_warnings() as warned:
            alpha = self.model.calibrator.reachable(first.alpha or self.alpha, "alpha")
            columns_of = partial(feed.columns, body.sources(self.model, files))
            found, cards = self.score(columns_of, alpha, first.with_cards, counts)
        columns = {name: _as_json(values) for name, values in found.items()}
        lengths = [len(job.body.inputs) for job in jobs] if len(jobs) > 1 else [len(columns["id"])]
        if len(jobs) > 1 and self.model.kind.id_column() is None:
            columns["id"] = [row for length in lengths for row in range(length)]
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        said = list(dict.fromkeys(warned))
        return [Reply([next(rows) for _ in range(length)], said, cards) for length in lengths]

    def score(
        self,
        columns_of: Callable[..., dict[str, Any]],
        alpha: float | None = None,
        with_cards: bool = False,
        counts: bool = True,
    ) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """The result columns and the cards. What `counts` must come from one thread only."""
        watcher = _Watcher(self.model, alpha or self.alpha, self.flags.most, with_cards)
        columns = columns_of(rate=watcher.alpha, on_scored=watcher)
        if counts:
            self.metrics.count(columns)
            for observed in watcher.observed:
                if self.check.add(observed):
                    self.metrics.show_check(self.check.verdict)
            flagged = [each for each in watcher.cards if each[0]["verdict"] == "unknown"]
            self.flags.add(flagged[:: -1 if with_cards else 1])
        return columns, [card for card, _ in watcher.cards]


def _as_json(values: Any) -> list[Any]:
    """A gap becomes None."""
    array = values if isinstance(values, np.ndarray) else values.to_numpy(object, na_value=None)
    plain = (each.item() if isinstance(each, np.generic) else each for each in array.tolist())
    return [None if isinstance(each, float) and not math.isfinite(each) else each for each in plain]
