"""From requests to replies, under one model."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from oodit.core import Array, is_flagged, runtime
from oodit.core.cells import object_array
from oodit.detector import Detector
from oodit.errors import without_warnings
from oodit.jobs.check.check import Check, WindowedCheck
from oodit.jobs.score import results
from oodit.jobs.score.feed import Feed
from oodit.jobs.score.results import Findings
from oodit.kinds.abilities import JsonForm
from oodit.model.model import Model, Scored
from oodit.model.profile.data_profile import Observed
from oodit.report.cards import cards_of, most_cards
from oodit.report.inputs import listed
from oodit.service.bodies import Body
from oodit.service.flags import Flag, Flags
from oodit.service.metrics import Metrics

Reply = dict[str, Any]
#: Scores a request's inputs. It takes the changes of `Feed.columns`, and gives the result columns.
Scoring = Callable[..., dict[str, Any]]


@dataclass
class Job:
    body: Body
    #: None takes the model's own.
    alpha: float | None
    #: Whether the page asks.
    is_trial: bool


def _described(
    model: Model, scored: Scored, found: Findings, places: Array, alpha: float
) -> list[Flag]:
    """Those of the readable inputs, as rows of a page that can be marked."""
    if not len(places):
        return []
    batch, roles = scored.batch, model.kind.read_plan().roles
    own = {name: values[batch.rows[places]] for name, values in found.items()}
    columns = listed(model.kind, own | results.decide(own, alpha))
    columns["evidence"] = cards_of(model, scored.take(places), found)
    for_model = model.outside.cells(batch) if model.outside else {}
    flags = []
    for at, place in enumerate(places):
        record = JsonForm.of(model.kind).as_record(batch.records, batch.rows[place])
        record = record and record | {name: cells[place] for name, cells in for_model.items()}
        flags.append(Flag.of({name: each[at] for name, each in columns.items()}, record, roles))
    return flags


@dataclass
class _Traffic:
    """Gathers what the service keeps of each chunk. That counts only if the request succeeds."""

    model: Model
    alpha: float
    most_flags: int
    #: Of the next input in the whole stream, by which a watch's events and results name it.
    position: int
    observed: list[Observed] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    flagged: int = 0

    def __call__(self, scored: Scored, found: Findings) -> None:
        self.observed.append(self.model.observe(scored, found["column"]))
        places = np.flatnonzero(is_flagged(found["p_value"][scored.batch.rows], self.alpha))
        self.flagged += len(places)
        if self.most_flags:
            places = places[-self.most_flags :]
            flags = _described(self.model, scored, found, places, self.alpha)
            for flag, row in zip(flags, scored.batch.rows[places].tolist(), strict=True):
                flag.row["position"] = self.position + row
            self.flags = (self.flags + flags)[-self.most_flags :]
        self.position += len(scored.scores)


@dataclass
class _Trial:
    """Gathers all the findings, and describes the strangest inputs."""

    model: Model
    alpha: float
    pieces: list[Findings] = field(default_factory=list)
    #: Each with its score and its row.
    strangest: list[tuple[float, int, Flag]] = field(default_factory=list)
    count: int = 0

    def __call__(self, scored: Scored, found: Findings) -> None:
        rows, most = scored.batch.rows, most_cards(self.model)
        scores, least = scored.scores[rows], self.strangest[most - 1 :]
        places = np.argsort(-scores, kind="stable")[:most]
        places = places[scores[places] > least[0][0]] if least else places
        flags = _described(self.model, scored, found, places, self.alpha)
        self.strangest += zip(scores[places], self.count + rows[places], flags, strict=True)
        self.strangest = sorted(self.strangest, key=lambda each: -each[0])[:most]
        self.pieces.append(found)
        self.count += len(scored.scores)


class ServedModel:
    def __init__(self, detector: Detector, metrics: Metrics, flags: Flags, window: int) -> None:
        self.metrics, self.flags, self.stream = metrics, flags, detector.inspect_batches([])
        self.model, self.alpha, self.info = self.stream.model, self.stream.rate, detector.info()
        self.check = WindowedCheck(Check(self.model, self.alpha), window)

    @contextmanager
    def _opened(
        self, body: Body, alpha: float | None, feed: Feed
    ) -> Iterator[tuple[Scoring, float, list[str]]]:
        with ExitStack() as files, runtime.using(follows_paths=False), without_warnings() as warned:
            alpha = self.model.calibrator.reachable(alpha or self.alpha, "alpha")
            yield partial(feed.columns, body.sources(self.model, files)), alpha, warned

    def answer(self, jobs: list[Job], feed: Feed, counts: bool = True) -> list[Reply]:
        """Several jobs must have one alpha, and inputs from JSON alone."""
        first, inputs = jobs[0], [given for job in jobs for given in job.body.inputs]
        body = first.body if len(jobs) == 1 else Body(inputs)
        with self._opened(body, first.alpha, feed) as (scoring, alpha, warned):
            found = self.score(scoring, feed.state.count, alpha) if counts else scoring(rate=alpha)
        columns = {name: _as_json(values) for name, values in found.items()}
        if body.refused:
            refused = results.decide(_unreadable(body.refused), alpha)
            for name, values in columns.items():
                values += _as_json(refused.get(name, refused["p_value"]))
            self.metrics.count_verdicts(Counter(unreadable=len(body.refused) * counts))
        lengths = [len(job.body.inputs) for job in jobs] if len(jobs) > 1 else [len(columns["id"])]
        if len(jobs) > 1 and self.model.kind.id_column() is None:
            columns["id"] = [row for length in lengths for row in range(length)]
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        said = list(dict.fromkeys(warned))
        return [{"results": [next(rows) for _ in range(n)], "warnings": said} for n in lengths]

    def trial(self, job: Job, feed: Feed) -> Reply:
        """The rows of the page's table. Nothing is counted."""
        with self._opened(job.body, job.alpha, feed) as (scoring, alpha, warned):
            scoring(rate=alpha, on_scored=(trial := _Trial(self.model, alpha)))
        found = results.join([*trial.pieces, _unreadable(job.body.refused)])
        self.flags.offer([flag for _, _, flag in trial.strangest[::-1]])
        keys, evidence = ([None] * len(found["id"]) for _ in range(2))
        for _, row, flag in trial.strangest:
            keys[row], evidence[row] = flag.row["key"], flag.row["evidence"]
        rows = listed(self.model.kind, {**found, **results.decide(found, alpha)})
        return {
            "rows": rows | {"key": keys, "evidence": evidence},
            "chance": self.model.calibrator.chance(alpha),
            "warnings": list(dict.fromkeys(warned)),
        }

    def score(self, scoring: Scoring, start: int, alpha: float | None = None) -> dict[str, Any]:
        """The result columns of real traffic, which must come from one thread only. `start` inputs
        came before."""
        traffic = _Traffic(self.model, alpha or self.alpha, self.flags.most, start)
        columns = scoring(rate=traffic.alpha, on_scored=traffic)
        self.metrics.count(columns)
        for observed in traffic.observed:
            if self.check.add(observed):
                self.metrics.show_check(self.check.verdict)
        self.flags.add(traffic.flags, traffic.flagged)
        return columns


def _unreadable(files: list[tuple[str, str]]) -> Findings:
    names, causes = (object_array([each[at] for each in files]) for at in (0, 1))
    return results.blank(len(files)) | {"id": names, "source": names, "problem": causes}


def _as_json(values: Any) -> list[Any]:
    """A gap becomes None."""
    array = values if isinstance(values, np.ndarray) else values.to_numpy(object, na_value=None)
    plain = (each.item() if isinstance(each, np.generic) else each for each in array.tolist())
    return [None if isinstance(each, float) and not math.isfinite(each) else each for each in plain]
