"""The scan of one block of inputs, and its table of results."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from oodit.core import Array, Reason, StreamState, runtime
from oodit.core.cells import as_text, object_array
from oodit.fitting.copies import are_copies
from oodit.fitting.settings import Settings
from oodit.jobs.scan.inputs import Inputs, find_originals
from oodit.jobs.scan.labels import LabelCheck, check_labels
from oodit.jobs.scan.outliers import Outliers, explain_outliers, find_outliers, views_for_a_line
from oodit.jobs.score import results
from oodit.jobs.score.episodes import Episodes
from oodit.numerics.uncertainty.measures import ClassPrediction

#: After those of `results.COLUMNS`.
SCAN_COLUMNS = ["label", "label_score", "suggested_label", "duplicate_of"]
#: Another label is suggested where the given one is more likely wrong than right.
_LIKELY = 0.5


@dataclass
class Scan:
    """Its arrays have one value for each readable input."""

    inputs: Inputs
    originals: Array
    outliers: Outliers
    check: LabelCheck | None
    #: By place, for each outlier.
    reasons: dict[int, Reason]

    @classmethod
    def run(cls, inputs: Inputs, settings: Settings) -> "Scan":
        training = inputs.training
        if settings.views is None:
            settings = replace(settings, views=views_for_a_line(training))
        views, _ = training.views_for(settings.views)
        part = "" if inputs.is_whole else "a block of "
        runtime.say(f"Scanning {part}{len(training.batch):,} inputs: {training.kind.describe()}.")
        originals = find_originals(inputs)
        outliers = find_outliers(training, views, originals, settings)
        check = check_labels(inputs, outliers, originals)
        return cls(inputs, originals, outliers, check, explain_outliers(training, outliers))

    @property
    def copies(self) -> Array:
        """The places of the inputs that copy an earlier one."""
        return np.flatnonzero(are_copies(self.originals))

    @property
    def wrong_labels(self) -> Array:
        """Their places, the likeliest first."""
        if self.check is None:
            return np.zeros(0, np.int64)
        places = np.flatnonzero(self.check.wrong > _LIKELY)
        return np.asarray(places[np.argsort(-self.check.wrong[places], kind="stable")])

    def table(self, ambiguous_ratio: float) -> pd.DataFrame:
        """One row for each record, with the columns of a score and then `SCAN_COLUMNS`."""
        inputs, outliers = self.inputs, self.outliers
        batch, rows = inputs.training.batch, inputs.training.batch.rows
        count = len(batch.records)
        found = results.found_of(batch, np.full(count, np.nan), np.full(count, np.nan))
        found["source"] = object_array(inputs.names)[inputs.sources]
        found["score"][rows], found["p_value"][rows] = outliers.scores, outliers.p_values
        has_nearest = outliers.cross.nearest >= 0
        found["nearest"][rows[has_nearest]] = batch.ids[outliers.cross.nearest[has_nearest]]
        results.add_reasons(found, rows[list(self.reasons)], list(self.reasons.values()))
        added = {name: np.full(count, None, object) for name in SCAN_COLUMNS}
        added["label_score"] = np.full(count, np.nan)
        self._add_labels(found, added, ambiguous_ratio)
        self._add_copies(found, added)
        episodes = Episodes.of(inputs.training.kind, StreamState())
        table = results.as_table(results.decide(found, outliers.cutoff, episodes))
        return table.assign(**{name: pd.Series(v, dtype=v.dtype) for name, v in added.items()})

    def _add_labels(self, found: dict[str, Array], added: dict[str, Array], ratio: float) -> None:
        labels, check, training = self.inputs.labels, self.check, self.inputs.training
        if labels is None:
            return
        rows, names = training.batch.rows, object_array([*training.class_names, None])
        added["label"][rows] = names[labels]
        if check is None:
            return
        added["label_score"][rows] = check.wrong
        prediction = ClassPrediction(check.probabilities, check.aleatoric, check.epistemic)
        results.add_prediction(found, rows, prediction, training.class_names, ratio, check.classes)
        suggested = np.union1d(self.wrong_labels, np.flatnonzero(labels < 0))
        added["suggested_label"][rows[suggested]] = names[check.rival[suggested]]
        for place in self.wrong_labels:
            given, rival = names[labels[place]], names[check.rival[place]]
            found["note"][rows[place]] = f"labelled {given}, but it looks like {rival}"

    def _add_copies(self, found: dict[str, Array], added: dict[str, Array]) -> None:
        rows = self.inputs.training.batch.rows
        for row, first in zip(rows[self.copies], rows[self.originals[self.copies]], strict=True):
            added["duplicate_of"][row] = original = found["id"][first : first + 1].tolist()[0]
            note = f"a copy of {as_text(original)}"
            if found["source"][first] != found["source"][row]:
                note += f" in {found['source'][first]}"
            if added["label"][first] not in (None, added["label"][row]):
                note += f", which is labelled {added['label'][first]}"
            found["note"][row] = "; ".join(filter(None, [found["note"][row], note]))
