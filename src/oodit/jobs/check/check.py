"""One verdict on a batch, on each of its days or groups, or on each window of a stream."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from oodit.core import Array, Engine, Records, Source, StreamState, is_flagged
from oodit.core.cells import fold
from oodit.errors import InputError, counted
from oodit.jobs.check.comparisons import Comparison, compare, percent
from oodit.jobs.check.counts import Counts
from oodit.jobs.check.two_sample import Change
from oodit.jobs.check.wording import cautions_on_inputs, cautions_on_model, headline_of
from oodit.jobs.groups.flags import FlagSample, FlagSampler
from oodit.jobs.groups.groups import FlagGroups
from oodit.jobs.running import in_sequence, pieces_of
from oodit.jobs.score.reasons import reasons_for
from oodit.jobs.verdict import verdict_of
from oodit.kinds.abilities import Columns
from oodit.kinds.grouping import GroupReader
from oodit.model.model import Model, Scored
from oodit.model.profile.data_profile import Observed, Tally
from oodit.numerics.sampling import sample_of
from oodit.options import check_rate
from oodit.sources.labels import LabelReader, class_numbers

SIGNIFICANCE = 0.01
MOST_GROUPS = 1000
_MOST_CHARTED, _MOST_EXPLAINED = 24, 150
_DAY_OR_NUMBER = re.compile(r"[\d-]*")
_BLIND_SPOT = (
    "No estimate sees a change in the labels alone. When they come, pass --label or --label-file."
)
_OF_GROUPS = (
    *("passed", "status", "cautions", "n", "n_unknown", "n_unreadable"),
    *("accuracy", "findings", "tolerated"),
)

#: Of a chunk: the counts of each of its groups, and under None of all; and a sample of its flags.
_Piece = tuple[dict[str | None, Counts], Array]


@dataclass(frozen=True)
class Check:
    model: Model
    alpha: float
    significance: float = SIGNIFICANCE
    #: It takes the place of the tests of how many inputs are unknown or unreadable.
    max_unknown: float | None = None
    by: str | None = None
    #: In points of accuracy. With it, a change fails only if it costs more, or is a plain fault.
    max_drop: float | None = None

    def __post_init__(self) -> None:
        check_rate(self.significance, "significance")
        limit: Any = self.max_unknown
        if limit is not None and not (isinstance(limit, Real) and 0 <= float(limit) <= 1):
            raise InputError(
                f"max_unknown must be a share from 0 to 1, such as 0.1; got {limit!r}."
            )
        if self.max_drop is not None:
            self._check_max_drop(self.max_drop)

    def _check_max_drop(self, points: Any) -> None:
        if not (isinstance(points, Real) and 0 <= float(points) <= 100):
            raise InputError(f"max_drop is in points of accuracy, such as 5; got {points!r}.")
        if self.model.accuracy is None:
            raise InputError(f"max_drop needs an estimate. {self.model.why_no_accuracy()}")

    def new_counts(self) -> Counts:
        return Counts.empty(self.model, self.alpha)

    def run(
        self, sources: Sequence[Source], engine: Engine, labels: Any = None
    ) -> tuple[dict[str, Any], FlagGroups]:
        """`labels` are the name of a column, or a value for each record."""
        if labels is not None and not self.model.classes.names:
            raise InputError("The model predicts no classes, so labels show nothing of it.")
        whole, groups, flags = self._count(sources, engine, labels)
        # So that it bounds the chance that any verdict on a clean batch is a failure.
        significance = self.significance / (1 + len(groups))
        found = self.verdict(whole, significance)
        found["sources"] = [source.name for source in sources if source.name]
        found["groups"], charts = [], {chart["name"]: chart for chart in found["charts"]}
        for name in sorted(groups, key=_natural_order):
            verdict, shown = self.verdict(groups[name], significance, False), name or "(empty)"
            found["groups"].append({"name": shown} | {key: verdict[key] for key in _OF_GROUPS})
            # A fault of one day is lost among the others, so a column's first such day is charted.
            for chart in verdict["charts"]:
                if charts.get(chart["name"], {}).get("group") is None:
                    charts[chart["name"]] = chart | {"group": shown}
        found["charts"] = [*charts.values()][:_MOST_CHARTED]
        self._with_groups(found, all(map(_DAY_OR_NUMBER.fullmatch, groups)))
        found["headline"] = headline_of(found, found["groups"])
        found["advice"] = self._advice(found, whole, labels is not None)
        counts = whole.tally.readable, found["n_unknown"]
        of_flags = FlagGroups.of(self.model, sources, flags, counts, self.alpha)
        found["flag_groups"] = of_flags.listed()
        if self.by is None:
            found["groups"] = found["flag_groups"]
        return found, of_flags

    def _with_groups(self, found: dict[str, Any], are_in_order: bool) -> None:
        groups = found["groups"]
        failed = [group["name"] for group in groups if not group["passed"]]
        dated = (name for name in failed if are_in_order and name != "(empty)")
        found["first_changed"], found["passed"] = next(dated, None), found["passed"] and not failed
        changed = defaultdict(list)
        for group in groups:
            for each in (*group["findings"], *group["tolerated"]):
                changed[each["test"], each["name"]].append(group["name"])
        for column in found["columns"]:
            column["changed_in"] = changed["column", column["name"]]
        if failed:  # the other cautions are of a batch that passed
            found["cautions"] = cautions_on_model(self.model, self.alpha, found["n"])
        elif doubted := sum(group["status"] == "caution" for group in groups):
            found["cautions"].append(f"{counted(doubted, 'group')} passed only with caution.")
        found |= verdict_of(not found["passed"], found["cautions"])

    def _advice(self, found: dict[str, Any], whole: Counts, has_labels: bool) -> list[str]:
        model, accuracy = self.model, found["accuracy"] or {}
        advice = []
        if model.accuracy is None and model.guards:
            advice.append(model.why_no_accuracy())
        if has_labels and "actual" not in accuracy:
            advice.append("No readable input has a label.")
        if foreign := whole.accuracy.foreign:
            advice.append(
                f"Counted as wrong: {counted(foreign, 'label')} of no class of the model."
            )
        if self.max_drop is not None and found["passed"] and "actual" not in accuracy:
            advice.append(_BLIND_SPOT)
        return advice

    def _count(
        self, sources: Sequence[Source], engine: Engine, labels: Any
    ) -> tuple[Counts, dict[str, Counts], FlagSample]:
        tallies, state = defaultdict[str | None, Counts](self.new_counts), StreamState()
        reader = None if labels is None else LabelReader(labels, sources)
        if reader is not None and reader.is_sequence:
            sources = [source.stored(False) for source in sources]
        task = partial(self._task, reader is not None, FlagSampler(self.model, self.alpha))
        sources, flags = in_sequence(self.model, sources, state), FlagSample()
        annotate = partial(self._annotated, reader)
        for piece, flagged in pieces_of(self.model, sources, task, engine, state, annotate):
            flags.add(flagged)
            for name, tally in piece.items():
                tallies[name].absorb(tally)
            self._check_groups(len(tallies) - 1)
        groups = {name: each for name, each in tallies.items() if name is not None}
        return tallies[None], groups, flags

    def _annotated(
        self, labels: LabelReader | None, source: Source, chunks: Iterator[Records]
    ) -> Iterator[Records]:
        reader = None if self.by is None else GroupReader(source, self.by)
        for chunk in chunks:
            if labels is not None:
                chunk = replace(chunk, labels=labels.take(chunk, source.title))
            yield chunk if reader is None else replace(chunk, groups=reader.take(len(chunk)))

    def _task(
        self, has_labels: bool, sampler: FlagSampler, source: Source
    ) -> Callable[[Scored], _Piece]:
        def tallied(scored: Scored) -> _Piece:
            observed, batch = self.model.observe(scored, self._blame(scored)), scored.batch
            if has_labels and (given := batch.records.labels) is not None:
                observed.labels = class_numbers(given[batch.rows], self.model.classes.names)
            tallies = defaultdict[str | None, Counts](self.new_counts)
            tallies[None].add(observed)
            if self.by is not None:
                codes, names = pd.factorize(batch.records.groups)
                self._check_groups(len(names))
                for code, name in enumerate(names):
                    tallies[name].add(observed.take(codes == code))
            return dict(tallies), sampler.flags_of(scored, source.name)

        return tallied

    def _check_groups(self, count: int) -> None:
        if count > MOST_GROUPS:
            raise InputError(
                f"The column {self.by!r} makes over {MOST_GROUPS:,} groups. Check by a column of "
                "dates, or of a few names."
            )

    def _blame(self, scored: Scored) -> Array:
        """The columns at fault. A sample of the flags tells that well enough."""
        model, rows = self.model, scored.batch.rows
        blamed = np.full(len(scored.scores), "", object)
        if Columns.of(model.kind).variables():
            flagged = is_flagged(model.calibrator.p_values(scored.scores[rows]), self.alpha)
            places = sample_of(np.flatnonzero(flagged), _MOST_EXPLAINED, model.record.seed)
            blamed[rows[places]] = [each.column for each in reasons_for(model, scored, places)]
        return blamed

    def verdict(self, counts: Counts, significance: float, is_whole: bool = True) -> dict[str, Any]:
        """As plain data, with the findings in the order of `Comparison.rank`. A part of a batch
        does not repeat the cautions that hold for the whole."""
        tally = counts.tally
        comparisons = self._comparisons(tally)
        comparisons.sort(key=lambda each: each.rank(significance))
        findings = changes = [each for each in comparisons if each.fails(significance)]
        if self.max_drop is not None:
            drop = counts.accuracy.drop(self.max_drop)
            findings = [drop] if drop is not None and drop.fails(significance) else []
            findings += [each for each in changes if each.is_fault]
        chance = self.model.calibrator.chance(self.alpha)
        cautions = cautions_on_model(self.model, self.alpha, len(tally)) if is_whole else []
        if not findings and changes:
            cautions.append("The data has changed, though the limit on accuracy lets that pass.")
        elif not findings and self.max_unknown is None:
            cautions += cautions_on_inputs(tally, chance, significance)
        return {
            "passed": not findings,
            **verdict_of(bool(findings), cautions, is_whole=is_whole),
            "n": len(tally),
            "n_unknown": int(tally.flagged[0]),
            "n_unreadable": tally.unreadable,
            "alpha": self.alpha,
            "expected_unknown_share": chance,
            "significance": self.significance,
            "max_unknown": self.max_unknown,
            "max_drop": self.max_drop,
            "by": self.by,
            "accuracy": counts.accuracy.to_dict(),
            "findings": [each.to_dict() for each in findings],
            "tolerated": [each.to_dict() for each in changes if each not in findings],
            "columns": [
                each.to_dict() | {"changed": each.fails(significance)}
                for each in comparisons
                if each.test == "column"
            ],
            "charts": [
                {"name": each.name, "words": each.words, "bars": each.bars, "group": None}
                for each in changes
                if each.bars
            ],
        }

    def _comparisons(self, tally: Tally) -> list[Comparison]:
        if not len(tally):
            return [Comparison("empty", "the batch", Change(np.pi, 0), "it has no inputs")]
        found = compare(self.model, tally)
        if self.by is not None:  # each group has only one of its values
            found = [c for c in found if c.test != "column" or fold(c.name) != fold(self.by)]
        if self.max_unknown is None and tally.readable:
            return found
        share, limit = (tally.flagged[0] + tally.unreadable) / len(tally), self.max_unknown or 0
        found = [each for each in found if each.test not in ("unknown", "unreadable")]
        if not tally.readable:
            words = "none of the inputs can be read"
            found.append(Comparison("unreadable", "unreadable inputs", Change(np.pi, 0), words))
        elif share > limit:
            words = f"{percent(share)} (the limit: {percent(limit)})"
            name = "unknown or unreadable inputs"
            found.append(Comparison("limit", name, Change(np.pi, 0), words))
        return found


def _natural_order(name: str) -> list[Any]:
    """Store 2 comes before store 10."""
    parts = re.split(r"([0-9]{1,18})", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


class WindowedCheck:
    """Window k is checked at significance / (k (k + 1)). Those add up to the significance, so that
    bounds the chance that a clean stream ever fails, however long it runs."""

    def __init__(self, check: Check, size: int) -> None:
        self.check, self.size = check, size
        self.windows = 0
        self.waiting = 0
        #: Of the last whole window.
        self.verdict: dict[str, Any] | None = None
        self._pieces: list[Observed] = []
        self._so_far: tuple[Observed, dict[str, Any]] | None = None

    def add(self, observed: Observed) -> bool:
        """Whether that ended a window."""
        self._pieces.append(observed)
        self.waiting += len(observed.p_values)
        if self.waiting < self.size:
            return False
        self.verdict = self._judged(self._pieces, 1)
        self._pieces, self.waiting = [], 0
        self.windows += 1
        return True

    def so_far(self) -> dict[str, Any] | None:
        """Of the inputs since the last window. It may be asked after each, from any thread."""
        if not (pieces := list(self._pieces)):
            return None
        if self._so_far is None or self._so_far[0] is not pieces[-1]:
            self._so_far = pieces[-1], self._judged(pieces, self.size)
        return self._so_far[1]

    def _judged(self, pieces: list[Observed], looks: int) -> dict[str, Any]:
        counts, number = self.check.new_counts(), self.windows + 1
        counts.add(Observed.join(pieces))
        significance = self.check.significance / (number * (number + 1) * looks)
        return self.check.verdict(counts, significance, is_whole=looks == 1)
