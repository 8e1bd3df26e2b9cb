"""The report on a batch of scored inputs. Its size is bounded, however large the batch."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from oodit.core import Array, is_flagged
from oodit.core.cells import as_text
from oodit.errors import counted, without_warnings
from oodit.jobs.check.check import SIGNIFICANCE, Check
from oodit.jobs.check.comparisons import compare_flags
from oodit.jobs.check.wording import what_failed
from oodit.jobs.groups.flags import FlagSample, FlagSampler
from oodit.jobs.groups.groups import FlagGroups
from oodit.jobs.score import results
from oodit.jobs.score.results import Findings
from oodit.jobs.score.stream import ResultStream
from oodit.jobs.verdict import verdict_of
from oodit.kinds.abilities import Previews
from oodit.kinds.loading import read_again
from oodit.model.model import Model, Scored
from oodit.options import Options
from oodit.report import inputs
from oodit.report.batch import BatchReport
from oodit.report.cards import cards_of, most_cards
from oodit.report.page import described
from oodit.report.timeline import Timeline

#: Of each list in the JSON. The page has all.
_STRANGEST, _UNREADABLE, _EPISODES = 24, 50, 30
_POINTS = 1500
_SLIDER = (0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3)
_BULKY = ("flag", "counts", "map")


def _examined(
    examine: Callable[..., Findings],
    check: Check,
    sampler: FlagSampler,
    model: Model,
    scored: Scored,
    source: str,
    *settings: Any,
) -> Findings:
    """Runs where the inputs are scored. A chunk's first row carries what a check counts of it."""
    found, counts = examine(model, scored, source, *settings), check.new_counts()
    counts.add(model.observe(scored, found["column"]))
    carried = np.full(len(scored.scores), None, object)
    carried[0] = counts
    return {**found, "counts": carried, "flag": sampler.flags_of(scored, source)}


class Collector:
    """Watches a stream's findings go by, and keeps counts and the strangest rows."""

    def __init__(self, stream: ResultStream) -> None:
        self.stream, self.model = stream, stream.model
        self.check = Check(self.model, Options.alpha if stream.is_fdr else stream.rate)
        self.counts, self.flags = self.check.new_counts(), FlagSample()
        sampler = FlagSampler(self.model, stream.rate)
        stream.examine = partial(_examined, stream.examine, self.check, sampler)
        stream.observers.append(self._add)
        self.tally = self.model.calibrator.tally(np.zeros(0))
        self.doubted = self.tally.copy()
        self.read: Counter[str] = Counter()
        extra = {"row": np.zeros(0, int), "draw": np.zeros(0), "rank": np.zeros(0)}
        self.sample = {k: v for k, v in results.blank(0).items() if k not in _BULKY} | extra
        self.pieces: list[Findings] = [self.sample]
        self.timeline = None if stream.episodes is None else Timeline(stream)
        self._random, self._held = np.random.default_rng(0), 0

    def _add(self, piece: Findings) -> None:
        count, name = len(piece["score"]), piece["source"][0]
        unreadable = np.isnan(piece["score"])
        # They come first, but may not crowd out every flag.
        has_room = self.counts.tally.unreadable + unreadable.cumsum() <= inputs.MOST_ROWS // 2
        rows = {key: values for key, values in piece.items() if key not in _BULKY} | {
            "row": self.read[name] + np.arange(count),
            "draw": self._random.random(count),
            "rank": np.where(unreadable, np.where(has_room, np.inf, -np.inf), piece["score"]),
        }
        self.flags.add(piece["flag"])
        self.counts.absorb(piece["counts"][0])
        tally = self.model.calibrator.tally
        self.tally += tally(piece["p_value"])
        self.doubted += tally(piece["p_value"][piece["doubt"] != ""])
        readable = {key: values[~unreadable] for key, values in rows.items()}
        self.sample = _highest([self.sample, readable], "draw", _POINTS)
        self.pieces.append(rows)
        self._held += count
        if self._held > 2 * inputs.MOST_ROWS:
            self.pieces = [_highest(self.pieces, "rank", inputs.MOST_ROWS)]
            self._held = inputs.MOST_ROWS
        self.read[name] += count

    def report(self) -> BatchReport:
        """Once the stream has ended."""
        model, calibration, episodes = self.model, self.model.calibrator, self.stream.episodes
        rate, fdr, examples = self.stream.rate, self.stream.is_fdr, model.explaining.examples
        cutoff = calibration.fdr_cutoff(self.tally, rate) if fdr else rate
        readable, now = int(self.tally.sum()), self._at(cutoff)
        kept = _highest(self.pieces, "rank", inputs.MOST_ROWS)
        strangest = episodes.strangest() if episodes else []
        if self.timeline:
            self.timeline.local = dict(zip(kept["time"], kept["local"], strict=True))
        with self.stream.running():
            cards, counts = self._cards(kept, now["flagged"]), (readable, now["flagged"])
            groups = FlagGroups.of(model, self.stream.given, self.flags, counts, cutoff)
            timelines = self.timeline.charts(strangest) if self.timeline else []
        listed_episodes = self.timeline.listed(strangest) if self.timeline else []
        reachable = {alpha for alpha in _SLIDER if alpha >= calibration.resolution}
        stops = [self._at(alpha) for alpha in sorted(reachable | {cutoff})]
        unsure = np.column_stack(
            [self.sample[key] for key in ("epistemic", "aleatoric", "p_value")]
        )
        bins = np.minimum(np.ceil(calibration.levels * 20 - 1e-9).astype(int) - 1, 19)
        data = {
            **self._verdict(now),
            **now,
            "fdr": rate if fdr else None,
            "n": self.read.total(),
            "n_unreadable": self.read.total() - readable,
            "model": described(model),
            "sources": [source.name for source in self.stream.given if source.name],
            "kind": model.kind.name,
            "views": [view.name for view in model.ensemble.views],
            "n_calibration": len(calibration),
            "n_examples": len(examples.previews) if examples else 0,
            "n_episodes": episodes.count if episodes else None,
            "episodes": listed_episodes[:_EPISODES],
            "groups": groups.listed(),
            "strangest": [*filter(None, cards)][:_STRANGEST],
            "unreadable": [
                {"id": as_text(kept["id"][row]), "source": kept["source"][row], "reason": problem}
                for row, problem in enumerate(kept["problem"][:_UNREADABLE])
                if problem
            ],
        }
        rows = inputs.listed(model.kind, kept | results.decide(kept, cutoff))
        charts = {
            "preview_style": Previews.of(model.kind).preview_style,
            "rows": rows | {"evidence": cards},
            "members": groups.members(),
            "episodes": listed_episodes,
            "timelines": timelines,
            "stops": stops,
            "start": stops.index(now),
            "p_values": (np.bincount(bins, self.tally, 20) / max(readable, 1)).tolist(),
            "uncertainty": unsure[np.isfinite(unsure).all(axis=1)].tolist(),
        }
        return BatchReport("scores.html", data, charts, groups)

    def _verdict(self, now: dict[str, Any]) -> dict[str, Any]:
        """It is that of `oodit check`."""
        stream, tally = self.stream, self.counts.tally
        checked = self.check.verdict(self.counts, SIGNIFICANCE)
        findings, shift = checked["findings"], _shift(self.model, self.tally, self.check.alpha)
        if shift["shifted"]:  # the advice says so, with a better estimate of how much
            findings = [each for each in findings if each["test"] != "latent"]
        with without_warnings() as cautions:
            self.model.calibrator.reachable(stream.rate, "fdr" if stream.is_fdr else "alpha")
        cautions = list(dict.fromkeys(cautions + checked["cautions"]))
        said = [f"{now['flagged']:,} of {tally.readable:,} inputs are flagged as unknown"]
        if stream.episodes is not None:
            said[0] += f", in {counted(stream.episodes.count, 'episode')}"
        if tally.unreadable:
            said.append(f"{tally.unreadable:,} more cannot be read")
        if unsaid := [each for each in findings if each["test"] not in ("unreadable", "unknown")]:
            said.append(what_failed(unsaid))
        found = verdict_of(not checked["passed"], cautions)
        advice = [_on_chance(now, stream.rate, stream.is_fdr)]
        if self.model.calibrator.summary(stream.rate)["forward_false_alarm_rate"] is not None:
            advice[0] += " That is an estimate, measured forward in time."
        if shift["shifted"]:
            advice.append(
                f"The batch as a whole has shifted: about {shift['excess']:.0%} of it is stranger "
                "than known data would be."
            )
        elif found["status"] == "ok":
            advice.append("The batch as a whole shows no clear change from the known data.")
        headline = ", and ".join(filter(None, [", ".join(said[:-1]), said[-1]]))
        return {
            "headline": headline,
            **found,
            "findings": findings,
            "advice": advice,
            "shift": shift,
        }

    def _at(self, alpha: float) -> dict[str, Any]:
        within = is_flagged(self.model.calibrator.levels, alpha)
        return {
            "alpha": alpha,
            "flagged": int(self.tally[within].sum()),
            "by_chance": round(self.model.calibrator.chance(alpha) * int(self.tally.sum())),
            "ambiguous": int(self.doubted[~within].sum()),
        }

    def _cards(self, kept: Findings, flagged: int) -> list[dict[str, Any] | None]:
        """For the first of the kept rows. They are read again, so that none had to be held."""
        most = most_cards(self.model)
        count = min(max(flagged, _STRANGEST, most // 10), most)
        places = np.flatnonzero(~np.isnan(kept["score"]))[:count]
        cards: list[dict[str, Any] | None] = [None] * int(places.max(initial=-1) + 1)
        for source in {source.name: source for source in self.stream.sources[::-1]}.values():
            own = places[kept["source"][places] == source.name]
            place_of = dict(zip(kept["row"][own].tolist(), own.tolist(), strict=True))
            for rows, batch in read_again(source, self.model.kind, kept["row"][own]):
                if len(batch):
                    scored = self.model.score(batch)
                    found = results.examine(self.model, scored, source.name, rate=1.0)
                    for row, card in zip(rows, cards_of(self.model, scored, found), strict=True):
                        cards[place_of[row]] = card
        return cards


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
        return f"No input is strange enough to flag, if only {100 * rate:g}% of flags may be false."
    if fdr:
        return f"On average, at most {100 * rate:g}% of these flags are false alarms (fdr)."
    return (
        f"At a false-alarm rate of {100 * rate:g}% (alpha), chance alone would flag about "
        f"{now['by_chance']:,}."
    )
