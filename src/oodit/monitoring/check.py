"""One verdict on a batch, and on each of its days or groups."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from oodit.arrays import Array
from oodit.data.cells import fold
from oodit.data.grouping import GroupReader
from oodit.data.source import Source
from oodit.errors import InputError, counted
from oodit.monitoring.comparisons import Comparison, compare, levels_for, percent
from oodit.monitoring.two_sample import Change
from oodit.pipeline.calibration import check_rate, is_flagged
from oodit.pipeline.model import Model, Scored
from oodit.pipeline.profile.data_profile import Tally
from oodit.pipeline.results import explain
from oodit.pipeline.splitting import sample_of

SIGNIFICANCE = 0.01
MOST_GROUPS = 1000
_MOST_CHARTED, _MOST_EXPLAINED = 12, 500
#: Fewer inputs than this show only gross faults.
_SMALL_BATCH = 30
_TOO_OLD = (
    "This model is older than check, so only its flags and unreadable inputs were counted. Fit it "
    "again to compare each column, the mix of classes and the latent too."
)


@dataclass(frozen=True)
class Check:
    model: Model
    alpha: float
    significance: float = SIGNIFICANCE
    #: It takes the place of the tests of how many inputs are unknown or unreadable.
    max_unknown: float | None = None
    by: str | None = None

    def __post_init__(self) -> None:
        check_rate(self.significance, "significance")
        limit: Any = self.max_unknown
        if limit is not None and not (isinstance(limit, Real) and 0 <= float(limit) <= 1):
            raise InputError(
                f"max_unknown must be a share from 0 to 1, such as 0.1; got {limit!r}."
            )

    def new_tally(self) -> Tally:
        return Tally(self.model.profile, len(self.model.class_names), levels_for(self.alpha))

    def run(self, sources: Sequence[Source]) -> dict[str, Any]:
        whole, groups = self._count(sources)
        # So that it bounds the chance that any verdict on a clean batch is a failure.
        significance = self.significance / (1 + len(groups))
        found = self.verdict(whole, significance)
        found["sources"] = [source.name for source in sources if source.name]
        found["groups"] = []
        for name in sorted(groups, key=_natural_order):
            verdict = self.verdict(groups[name], significance)
            kept = ("passed", "n", "n_unknown", "n_unreadable", "findings")
            found["groups"].append(
                {"name": name or "(empty)"} | {key: verdict[key] for key in kept}
            )
            # A fault of one day is lost among the others, so that day's columns are charted.
            found["charts"] += [
                chart | {"group": name or "(empty)"} for chart in verdict["charts"][:1]
            ]
        del found["charts"][_MOST_CHARTED:]
        failed = sum(not group["passed"] for group in found["groups"])
        found["passed"] &= not failed
        found["headline"] = self._headline(found, failed)
        found["advice"] = [_TOO_OLD] * (self.model.profile is None)
        if found["passed"] and len(whole) < _SMALL_BATCH:
            found["advice"].append("So few inputs show only gross faults.")
        return found

    def _count(self, sources: Sequence[Source]) -> tuple[Tally, dict[str, Tally]]:
        model, whole, groups = self.model, self.new_tally(), dict[str, Tally]()
        for place, source in enumerate(sources):
            model = model.after(sources[place - 1]) if place else model
            reader = None if self.by is None else GroupReader(source, self.by)
            for scored in model.stream(source):
                whole.add(observed := model.observe(scored, self._blame(model, scored)))
                if reader is None:
                    continue
                codes, names = pd.factorize(reader.take(len(scored.scores)))
                if len(groups.keys() | set(names)) > MOST_GROUPS:
                    raise InputError(
                        f"The column {self.by!r} makes over {MOST_GROUPS:,} groups. Check by a "
                        "column of dates, or of a few names."
                    )
                for code, name in enumerate(names):
                    if name not in groups:
                        groups[name] = self.new_tally()
                    groups[name].add(observed.take(codes == code))
        return whole, groups

    def _blame(self, model: Model, scored: Scored) -> Array | None:
        """The columns at fault. A sample of the flags tells that well enough."""
        p_values = model.calibration.p_values(scored.scores[scored.batch.rows])
        flagged = np.flatnonzero(is_flagged(p_values, self.alpha))
        if not len(flagged) or not model.schema.variables():
            return None
        sample = scored.take(sample_of(flagged, _MOST_EXPLAINED, model.seed))
        views = [model.ensemble.views[place] for place in sample.evidence.argmax(axis=1)]
        found = explain(model.schema, model.ensemble, model.explainer, sample.batch, views)
        blamed = np.full(len(scored.scores), "", object)
        blamed[sample.batch.rows] = [each.column for each in found]
        return blamed

    def verdict(self, tally: Tally, significance: float) -> dict[str, Any]:
        """As plain data, with the findings in the order of `Comparison.rank`."""
        comparisons = self._comparisons(tally)
        comparisons.sort(key=lambda each: each.rank(significance))
        findings = [each for each in comparisons if each.fails(significance)]
        return {
            "passed": not findings,
            "n": len(tally),
            "n_unknown": int(tally.flagged[0]),
            "n_unreadable": tally.unreadable,
            "alpha": self.alpha,
            "expected_unknown_share": self.model.chance(self.alpha),
            "significance": self.significance,
            "max_unknown": self.max_unknown,
            "by": self.by,
            "findings": [each.to_dict() for each in findings],
            "columns": [
                each.to_dict() | {"changed": each.fails(significance)}
                for each in comparisons
                if each.test == "column"
            ],
            "charts": [
                {"name": each.name, "words": each.words, "bars": each.bars, "group": None}
                for each in findings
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

    def _headline(self, found: dict[str, Any], failed: int) -> str:
        inputs = counted(found["n"], "input")
        if found["passed"]:
            return f"Passed: no change that matters in {inputs}"
        if failed:
            return f"Failed: {failed:,} of {counted(len(found['groups']), 'group')} changed"
        if not found["n"]:
            return "Failed: the batch is empty"
        return f"Failed: {counted(len(found['findings']), 'finding')} in {inputs}"


def _natural_order(name: str) -> list[Any]:
    """Store 2 comes before store 10."""
    parts = re.split(r"([0-9]{1,18})", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
