"""A model in any language, whose probabilities come in columns of the data."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from oodit.core import Array, Batch
from oodit.errors import InputError, listed
from oodit.methods.representations.outside.base import OutsideModel, are_probabilities
from oodit.sources.parsing.numbers import read_numbers

#: Rounded to two places, the probabilities of many classes add up to 1 within this.
_SUM_TOLERANCE = 0.1


@dataclass(eq=False)
class RecordedOutputs(OutsideModel):
    name = "recorded outputs"

    @classmethod
    def of(cls, columns: list[str], batch: Batch) -> Self:
        """`batch` holds some training inputs."""
        model = cls()
        model.title, model.reads = f"the model behind {listed(columns)}", columns
        # p_cat and p_dog stand for cat and dog.
        starts = (columns[0][: mark.end()] for mark in re.finditer(r"[\W_]", columns[0]))
        shared = max((s for s in starts if all(n.startswith(s) for n in columns)), default="")
        names = [name.removeprefix(shared) or name for name in columns]
        model.classes = [0, 1] if len(columns) == 1 else [*names]
        outputs = model.outputs(batch)
        outputs = outputs[~np.isnan(outputs).any(axis=1)]
        if not len(outputs) or np.mean(are_probabilities(outputs)) < 0.9:
            raise InputError(
                f"--probabilities needs numbers from 0 to 1 in {listed(columns)}. Divide "
                "percentages by 100, and turn logits into probabilities with a softmax."
            )
        if len(columns) > 1 and abs((total := np.median(outputs.sum(axis=1))) - 1) > _SUM_TOLERANCE:
            raise InputError(
                f"A row's probabilities must add up to 1, but in {listed(columns)} they usually "
                f"make {total:.2g}. Name one column for each class."
            )
        return model

    def outputs(self, batch: Batch) -> Array:
        cells = self.cells(batch).values()
        return np.column_stack([read_numbers(_with_points(each)) for each in cells])


def _with_points(cells: Array) -> Array:
    """A comma in a probability can only be a decimal mark."""
    if cells.dtype != object:
        return cells
    return np.array([c.replace(",", ".") if isinstance(c, str) else c for c in cells], object)
