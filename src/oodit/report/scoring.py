"""The report on a batch of scored inputs. Its size does not grow with the batch."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from oodit.core import Array, is_flagged
from oodit.core.cells import as_text
from oodit.errors import counted
from oodit.jobs.check.check import SIGNIFICANCE
from oodit.jobs.check.comparisons import compare_flags
from oodit.jobs.groups.flags import FlagSample, FlagSampler
from oodit.jobs.groups.groups import FlagGroups
from oodit.jobs.score import results
from oodit.jobs.score.results import Findings
from oodit.jobs.score.stream import ResultStream
from oodit.kinds.abilities import Previews
from oodit.kinds.loading import read_again
from oodit.model.model import Model
from oodit.report.batch import BatchReport
from oodit.report.cards import cards_of
from oodit.report.timeline import Timeline

_STRANGEST, _UNREADABLE, _POINTS = 24, 50, 1500
_SLIDER = (0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3)


class Collector:
    """Watches a stream's findings go by, and keeps counts and a bounded sample."""

    def __init__(self, stream: ResultStream) -> None:
        stream.observers.append(self._add)
        stream.sampler, self.flags = FlagSampler(stream.model, stream.rate), FlagSample()
        self.stream = stream
        self.model = stream.model
        self.tally = self.model.calibrator.tally(np.zeros(0))
        self.doubted = self.tally.copy()
        self.read: Counter[str] = Counter()
        self.unreadable: list[dict[str, str]] = []
        extra = {"row": np.zeros(0, int), "draw": np.zeros(0)}
        self.strangest = self.sample = results.blank(0) | extra
        self.timeline = None if stream.episodes is None else Timeline(stream)
        self._random = np.random.default_rng(0)

    def _add(self, piece: Findings) -> None:
        count = len(piece["score"])
        name = piece["source"][0]
        self.flags.add(piece["flag"])
        tally = self.model.calibrator.tally
        self.tally += tally(piece["p_value"])
        self.doubted += tally(piece["p_value"][piece["doubt"] != ""])
        unreadable = np.isnan(piece["score"])
        for row in np.flatnonzero(unreadable)[: _UNREADABLE - len(self.unreadable)]:
            self.unreadable.append(
                {"id": as_text(piece["id"][row]), "source": name, "reason": piece["problem"][row]}
            )
        extra = {"row": self.read[name] + np.arange(count), "draw": self._random.random(count)}
        readable = {key: values[~unreadable] for key, values in {**piece, **extra}.items()}
        self.strangest = _highest([self.strangest, readable], "score", _STRANGEST)
        self.sample = _highest([self.sample, readable], "draw", _POINTS)
        self.read[name] += count

    def report(self) -> BatchReport:
        """Once the stream has ended."""
        model, calibration = self.model, self.model.calibrator
        rate, fdr, examples = self.stream.rate, self.stream.is_fdr, model.explaining.examples
        cutoff = calibration.fdr_cutoff(self.tally, rate) if fdr else rate
        readable, now = int(self.tally.sum()), self._at(cutoff)
        with self.stream.running():
            cards, counts = self._cards(), (readable, now["flagged"])
            groups = FlagGroups.of(model, self.stream.given, self.flags, counts, cutoff)
            episodes = self.stream.episodes.strangest() if self.stream.episodes else []
            timelines = self.timeline.charts(episodes) if self.timeline else []
        reachable = {alpha for alpha in _SLIDER if alpha >= calibration.resolution}
        stops = [self._at(alpha) for alpha in sorted(reachable | {cutoff})]
        shift = _shift(model, self.tally, rate)
        headline = f"{now['flagged']:,} of {readable:,} inputs are flagged as unknown"
        advice = [_on_chance(now, rate, fdr), _on_shift(shift)]
        if calibration.summary(rate)["forward_false_alarm_rate"] is not None:
            advice[0] += " That is an estimate, measured forward in time."
        if self.stream.episodes is not None:
            headline += f", in {counted(self.stream.episodes.count, 'episode')}"
            # In a series, a long fault is within what a check allows for. That is no all-clear.
            advice = advice[: 1 + shift["shifted"]]
        unsure = np.column_stack(
            [self.sample[key] for key in ("epistemic", "aleatoric", "p_value")]
        )
        unsure = unsure[np.isfinite(unsure).all(axis=1)]
        bins = np.minimum(np.ceil(calibration.levels * 20 - 1e-9).astype(int) - 1, 19)
        data = {
            "headline": headline,
            "advice": advice,
            **now,
            "fdr": rate if fdr else None,
            "n": self.read.total(),
            "n_unreadable": self.read.total() - readable,
            "shift": shift,
            "sources": [source.name for source in self.stream.given if source.name],
            "kind": model.kind.name,
            "views": [view.name for view in model.ensemble.views],
            "n_calibration": len(calibration),
            "n_examples": len(examples.previews) if examples else 0,
            "n_episodes": self.stream.episodes.count if self.stream.episodes else None,
            "episodes": self.timeline.listed(episodes) if self.timeline else [],
            "groups": groups.listed(),
            "strangest": cards,
            "unreadable": self.unreadable,
        }
        charts = {
            "preview_style": Previews.of(model.kind).preview_style,
            "timelines": timelines,
            "stops": stops,
            "start": stops.index(now),
            "p_values": (np.bincount(bins, self.tally, 20) / max(readable, 1)).tolist(),
            "even": np.bincount(bins, np.diff(calibration.levels, prepend=0), 20).tolist(),
            "uncertainty": unsure.tolist(),
        }
        return BatchReport("scores.html", data, charts, groups)

    def _at(self, alpha: float) -> dict[str, Any]:
        within = is_flagged(self.model.calibrator.levels, alpha)
        return {
            "alpha": alpha,
            "flagged": int(self.tally[within].sum()),
            "by_chance": round(self.model.calibrator.chance(alpha) * int(self.tally.sum())),
            "ambiguous": int(self.doubted[~within].sum()),
        }

    def _cards(self) -> list[dict[str, Any]]:
        """The strangest inputs are read again, so that none had to be held in memory."""
        wanted, cards = defaultdict(list), []
        for name, row in zip(self.strangest["source"], self.strangest["row"], strict=True):
            wanted[name].append(row)
        for source in self.stream.sources:
            rows = np.array(wanted.pop(source.name, []), int)
            for _, batch in read_again(source, self.model.kind, rows):
                if len(batch):
                    scored = self.model.score(batch)
                    found = results.examine(self.model, scored, source.name, rate=1.0)
                    cards += cards_of(self.model, scored, found)
        return sorted(cards, key=lambda card: -card["score"])


def _highest(pieces: list[Findings], key: str, count: int) -> dict[str, Array]:
    joined = results.join(pieces)
    rows = np.argsort(-joined[key], kind="stable")[:count]
    return {name: values[rows] for name, values in joined.items()}


def _shift(model: Model, tally: Array, alpha: float) -> dict[str, Any]:
    """By the test that a check gives the flags."""
    if not tally.any():
        return {"shifted": False, "p_value": 1.0, "excess": 0.0}
    found = compare_flags(model, tally, alpha)
    return {
        "shifted": found.fails(SIGNIFICANCE),
        "p_value": min(found.change.p_value, 1.0),
        "excess": max(found.change.new - found.change.known, 0.0),
    }


def _on_chance(now: dict[str, Any], rate: float, fdr: bool) -> str:
    if fdr and not now["flagged"]:
        return f"No p-value is small enough to hold the false discovery rate to {rate:g}."
    if fdr:
        return (
            f"With the false discovery rate held to {rate:g}, p-values up to "
            f"{now['alpha']:.2g} are flagged."
        )
    return f"At alpha = {rate:g}, chance alone would flag about {now['by_chance']:,}."


def _on_shift(shift: dict[str, Any]) -> str:
    p_value = f"p = {shift['p_value']:.2g}" if shift["p_value"] >= 1e-6 else "p < 0.000001"
    if not shift["shifted"]:
        return f"The batch as a whole shows no clear shift from the known data ({p_value})."
    return (
        f"The batch as a whole has shifted ({p_value}): about {shift['excess']:.0%} of it is "
        "stranger than known data would be."
    )
