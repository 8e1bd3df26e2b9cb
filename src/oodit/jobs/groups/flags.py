"""A bounded random sample of the flagged inputs, with all that it takes to group and show them."""

from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from oodit.core import Array, Reason, is_flagged, pick
from oodit.core.cells import as_objects
from oodit.jobs.score.reasons import reasons_for
from oodit.kinds.abilities import Columns, Preview, Previews
from oodit.model.model import Model, Scored

MOST_FLAGS = 2000


class Flag(NamedTuple):
    #: The flags with the lowest draws stay.
    draw: int
    id: Any
    p_value: float
    #: In the model's first space.
    point: Array
    #: Its `variable_cells`, and the place of the one that its reason names.
    cells: Array
    blamed: int | None
    preview: Preview
    reason: Reason
    prediction: Any
    #: Its source's name, and its line there if that is a text file.
    source: str = ""
    line: int | None = None
    #: Among all the inputs of the batch.
    position: int = 0


@dataclass
class FlagSampler:
    """Works where the inputs are scored. It describes only flags that may still stay."""

    model: Model
    alpha: float
    _lowest: Array = field(default_factory=lambda: np.zeros(0, np.uint64))

    def flags_of(self, scored: Scored, source: str = "") -> Array:
        """For each record, a `Flag` or None."""
        model, found = self.model, np.full(len(scored.scores), None, object)
        scores, spaces = scored.scores[scored.batch.rows], model.spaces()
        p_values = model.calibrator.p_values(scores)
        places = np.flatnonzero(is_flagged(p_values, self.alpha))
        if not len(places) or not spaces:
            return found
        ids = np.asarray(scored.batch.records.ids)[scored.batch.rows]
        # By what each is, so that the sample does not depend on how the batch is cut up.
        keys = ids[places] if ids.dtype.kind in "iu" else ids[places].astype(str).astype(object)
        draws = pd.util.hash_array(keys, categorize=False)
        draws ^= pd.util.hash_array(np.arcsinh(scores[places]).round(3))
        self._lowest = np.sort(np.append(self._lowest, draws))[:MOST_FLAGS]
        places, draws = (each[draws <= self._lowest[-1]] for each in (places, draws))
        if not len(places):
            return found
        kept = scored.take(places)
        prediction, names = model.predict_classes(kept.encodings), model.classes.names
        classes = [None] * len(places)
        if prediction is not None and len(names) > 1:
            classes = [names[each] for each in prediction.probabilities.argmax(axis=1)]
        columns, reasons = Columns.of(model.kind), reasons_for(model, scored, places)
        # A vector's reason gives only the number in its column's name.
        order = {
            each.name.removeprefix("column "): at for at, each in enumerate(columns.variables())
        }
        lines = pick(kept.batch.records.lines, kept.batch.rows)
        flags = map(
            Flag,
            draws.tolist(),
            as_objects(ids[places]),
            p_values[places].tolist(),
            map(np.copy, spaces[0].reference.place(kept.encodings[spaces[0].key].latent)),
            map(np.copy, columns.variable_cells(kept.batch)),
            [order.get(reason.column.removeprefix("column ")) for reason in reasons],
            Previews.of(model.kind).previews(kept.batch),
            reasons,
            classes,
            repeat(source),
            repeat(None) if lines is None else lines.tolist(),
        )
        found[kept.batch.rows] = np.fromiter(flags, object)
        return found


@dataclass
class FlagSample:
    """Is given what `flags_of` gave, in the order of the inputs."""

    flags: list[Flag] = field(default_factory=list)
    records: int = 0

    def add(self, found: Array) -> None:
        rows = np.flatnonzero(found.astype(bool)).tolist()
        self.flags += [found[row]._replace(position=self.records + row) for row in rows]
        self.flags = sorted(self.flags, key=lambda flag: flag.draw)[:MOST_FLAGS]
        self.records += len(found)
