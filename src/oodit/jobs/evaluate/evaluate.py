"""A fitted model measured on inputs known to be known, and known to be unknown."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from oodit.core import Array, Source, is_flagged
from oodit.core.cells import as_text, map_distinct
from oodit.errors import InputError
from oodit.jobs.evaluate import metrics
from oodit.jobs.evaluate.masks import Masks, open_masks
from oodit.jobs.evaluate.metrics import PixelTally
from oodit.jobs.score import results
from oodit.model.model import Model
from oodit.sources.labels import UNLABELLED, LabelReader, class_numbers

_SHARES_HANDED_OVER = np.array([0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5])


@dataclass
class Evaluation:
    model: Model
    alpha: float
    ambiguous_ratio: float

    def run(
        self, known: Source, labels: Any, unknown: Mapping[str, Source], masks: Any
    ) -> dict[str, Any]:
        """Unreadable inputs are counted and left out. Shares are fractions."""
        model, calm = self.model, None
        if masks is not None:
            model.check_maps()
            calm = PixelTally()
        mask_sets = open_masks(masks, list(unknown))
        table, truth = self._results_and_labels(known, labels, calm)
        readable = _readable(table["score"].to_numpy(), known)
        table = table[readable]
        report: dict[str, Any] = {
            "alpha": self.alpha,
            "false_alarm_rate": float(np.mean(table["verdict"] == "unknown")),
            "n_known": len(table),
            "n_unreadable": int(np.sum(~readable)),
        }
        truth, names = None if truth is None else truth[readable], model.classes.names
        if truth is not None and (labelled := class_numbers(truth, names) != UNLABELLED).any():
            report |= _by_class(table[labelled], truth[labelled])
            if names:
                report |= _accuracy(table[labelled], truth[labelled], names)
        elif names:
            report |= _by_class(table, None)
        report["unknown"] = {
            name: self._detection(table["score"].to_numpy(), source, mask_sets.get(name), calm)
            for name, source in unknown.items()
        }
        return report

    def _results_and_labels(
        self, source: Source, given: Any, tally: PixelTally | None
    ) -> tuple[pd.DataFrame, Array | None]:
        pieces, labels, reader = [], [], LabelReader(given, [source])
        for scored in self.model.stream(source):
            # At a rate of 0 nothing is explained, which saves time.
            pieces.append(results.examine(self.model, scored, "", 0.0, self.ambiguous_ratio))
            if (found := reader.take(scored.batch.records, source.title)) is not None:
                labels.append(found)
            if tally is not None:
                for heat_map in self.model.heat_maps(scored):
                    tally.add(heat_map.pixels(), np.zeros(heat_map.size, bool))
        table = results.as_table(results.decide(results.join(pieces), self.alpha))
        return table, np.concatenate(labels) if labels else None

    def _detection(
        self, known: Array, source: Source, masks: Masks | None, calm: PixelTally | None
    ) -> dict[str, float]:
        """`calm` has counted the pixels of the known images, if there are masks."""
        pieces, tally, count = [np.zeros(0)], copy.deepcopy(calm), 0
        for scored in self.model.stream(source):
            pieces.append(scored.scores)
            if masks is not None and tally is not None:
                maps, batch = self.model.heat_maps(scored), scored.batch
                for row, id_, heat_map in zip(batch.rows, batch.ids, maps, strict=True):
                    tally.add(heat_map.pixels(), masks.of(count + row, id_, heat_map.size))
            count += len(scored.scores)
        scores = np.concatenate(pieces)
        kept = scores[_readable(scores, source)]
        flagged = is_flagged(self.model.calibrator.p_values(kept), self.alpha)
        found = metrics.detection_metrics(known, kept) | {
            "detection_rate": float(flagged.mean()),
            "n": len(kept),
            "n_unreadable": len(scores) - len(kept),
        }
        if masks is not None and tally is not None:
            masks.check_count(count)
            found |= tally.metrics()
        return found


def _by_class(table: pd.DataFrame, truth: Array | None) -> dict[str, Any]:
    given = table["prediction"].to_numpy(object) if truth is None else truth
    classes = map_distinct(given, as_text, object)
    flagged = (table["verdict"] == "unknown").to_numpy()
    return {
        "classes_are": "predicted" if truth is None else "given",
        "false_alarm_rate_by_class": {
            name: float(flagged[classes == name].mean()) for name in sorted(set(classes))
        },
    }


def _accuracy(table: pd.DataFrame, truth: Array, names: list[Any]) -> dict[str, Any]:
    predicted = table["prediction"].to_numpy(object)
    wrong = class_numbers(truth, names) != class_numbers(predicted, names)
    by_verdict = {}
    for verdict in ("known", "ambiguous", "unknown"):
        rows = (table["verdict"] == verdict).to_numpy()
        if rows.any():
            share, error_rate = float(rows.mean()), float(wrong[rows].mean())
            by_verdict[verdict] = {"share": share, "error_rate": error_rate}
    report = {"accuracy": float(1 - wrong.mean()), "by_verdict": by_verdict}
    risks = table["error_risk"].to_numpy()
    return report if np.isnan(risks).any() else report | {"handed_over": _handed_over(risks, wrong)}


def _handed_over(risks: Array, wrong: Array) -> list[dict[str, float]]:
    """If a person takes each input whose risk is above a limit, the accuracy on the rest. Inputs
    that tie stay together, so a share may fall short of the one that was asked for."""
    found = []
    for limit in np.unique(np.quantile(risks, 1 - _SHARES_HANDED_OVER, method="higher"))[::-1]:
        kept = risks <= limit
        share, accuracy = float(np.mean(~kept)), float(1 - wrong[kept].mean())
        found.append({"share": share, "error_risk": float(limit), "accuracy": accuracy})
    return found


def _readable(scores: Array, source: Source) -> Array:
    readable: Array = ~np.isnan(scores)
    if not readable.any():
        raise InputError(f"{source.title} has no readable input to evaluate on.")
    return readable
