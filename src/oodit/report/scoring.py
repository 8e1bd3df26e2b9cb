"""The report on a batch of scored inputs. Its size does not grow with the batch."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.data.cells import as_text
from oodit.data.loading import read_again
from oodit.detector import Detector
from oodit.errors import counted
from oodit.pipeline import results
from oodit.pipeline.calibration import Calibration, is_flagged
from oodit.pipeline.model import Model, Scored
from oodit.pipeline.results import Findings
from oodit.pipeline.stream import ResultStream
from oodit.report.cards import cards_of
from oodit.report.page import Report
from oodit.report.timeline import Timeline

_STRANGEST, _UNREADABLE, _POINTS = 24, 50, 1500
_SLIDER = (0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3)
#: A shift is announced only on evidence this strong, and if it moves this share of the batch.
_SHIFT_P_VALUE, _SHIFT_SIZE = 0.01, 0.02


def score_report(
    detector: Detector, X: Any, alpha: float | None = None, fdr: float | None = None
) -> Report:
    """Score `X` and describe it: how many were flagged, whether it has shifted, what is strangest.

    Args:
        detector: A fitted detector.
        X: New inputs, in any form that `Detector.inspect` takes.
        alpha: As for `Detector.inspect`.
        fdr: As for `Detector.inspect`.
    """
    stream = detector.inspect_batches(X, alpha=alpha, fdr=fdr)
    collector = Collector(stream)
    for _ in stream:
        pass
    return collector.report()


class Collector:
    """Watches a stream's findings go by, and keeps counts and a bounded sample."""

    def __init__(self, stream: ResultStream) -> None:
        stream.observers.append(self._add)
        self.stream = stream
        self.model = stream.model
        self.sources = stream.sources
        self.tally = self.model.calibration.tally(np.zeros(0))
        self.doubted = self.tally.copy()
        self.read: Counter[str] = Counter()
        self.unreadable: list[dict[str, str]] = []
        self.strangest = self.sample = {
            **results.join([]),
            "row": np.zeros(0, int),
            "draw": np.zeros(0),
        }
        self.timeline = None if stream.episodes is None else Timeline(stream)
        self._random = np.random.default_rng(0)

    def _add(self, piece: Findings) -> None:
        count = len(piece["score"])
        name = piece["source"][0]
        tally = self.model.calibration.tally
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

    def report(self) -> Report:
        """Once the stream has ended."""
        model, calibration = self.model, self.model.calibration
        rate, fdr = self.stream.rate, self.stream.is_fdr
        with self.stream.running():
            cards = self._cards()
            episodes = self.stream.episodes.strangest() if self.stream.episodes else []
            timelines = self.timeline.charts(episodes) if self.timeline else []
        cutoff = calibration.fdr_cutoff(self.tally, rate) if fdr else rate
        readable = int(self.tally.sum())
        stops = [
            self._at(alpha)
            for alpha in sorted({cutoff, *(a for a in _SLIDER if a >= calibration.levels[0])})
        ]
        now, shift = self._at(cutoff), _shift(calibration, self.tally)
        headline = f"{now['flagged']:,} of {readable:,} inputs are flagged as unknown"
        advice = [_on_chance(now, rate, fdr), _on_shift(shift)]
        if model.forward is not None:
            advice[0] += " That is an estimate, measured forward in time."
        if self.stream.episodes is not None:
            headline += f", in {counted(self.stream.episodes.count, 'episode')}"
            # The test for a shift needs rows that are independent.
            advice, shift = advice[:1], shift | {"shifted": False, "p_value": None}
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
            "sources": [source.name for source in self.sources if source.name],
            "kind": model.schema.kind,
            "views": [view.name for view in model.ensemble.views],
            "n_calibration": len(calibration),
            "n_examples": len(model.examples.previews) if model.examples else 0,
            "n_episodes": self.stream.episodes.count if self.stream.episodes else None,
            "episodes": self.timeline.listed(episodes) if self.timeline else [],
            "strangest": cards,
            "unreadable": self.unreadable,
        }
        charts = {
            "preview_style": model.schema.preview_style,
            "timelines": timelines,
            "stops": stops,
            "start": stops.index(now),
            "p_values": (np.bincount(bins, self.tally, 20) / max(readable, 1)).tolist(),
            "even": (np.bincount(bins, minlength=20) / len(bins)).tolist(),
            "uncertainty": unsure.tolist(),
        }
        return Report("scores.html", data, charts)

    def _at(self, alpha: float) -> dict[str, Any]:
        within = is_flagged(self.model.calibration.levels, alpha)
        return {
            "alpha": alpha,
            "flagged": int(self.tally[within].sum()),
            "by_chance": round(self.model.chance(alpha) * int(self.tally.sum())),
            "ambiguous": int(self.doubted[~within].sum()),
        }

    def _cards(self) -> list[dict[str, Any]]:
        """The strangest inputs are read again, so that none had to be held in memory."""
        wanted, cards = defaultdict(list), []
        for name, row in zip(self.strangest["source"], self.strangest["row"], strict=True):
            wanted[name].append(row)
        for place, source in enumerate(self.sources):
            rows = np.array(wanted.pop(source.name, []), int)
            for _, batch in read_again(source, self.stream.model_for(place).schema, rows):
                if len(batch):
                    cards += _describe(self.model, self.model.score(batch), source.name)
        return sorted(cards, key=lambda card: -card["score"])


def _highest(pieces: list[Findings], key: str, count: int) -> dict[str, Array]:
    joined = results.join(pieces)
    rows = np.argsort(-joined[key], kind="stable")[:count]
    return {name: values[rows] for name, values in joined.items()}


def _describe(model: Model, scored: Scored, source: str) -> list[dict[str, Any]]:
    return cards_of(model, scored, results.examine(model, scored, source, rate=1.0))


def _shift(calibration: Calibration, tally: Array) -> dict[str, Any]:
    """A one-sided Kolmogorov-Smirnov test of the batch against the calibration scores. It counts
    both sample sizes, since all the p-values share one calibration set."""
    batch, known = int(tally.sum()), len(calibration)
    excess = float(np.max(np.cumsum(tally) / max(batch, 1) - calibration.levels, initial=0))
    p_value = float(np.exp(-2 * excess**2 * batch * known / (batch + known)))
    return {
        "shifted": p_value < _SHIFT_P_VALUE and excess > _SHIFT_SIZE,
        "p_value": p_value,
        "excess": excess,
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
