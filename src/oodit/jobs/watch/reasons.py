"""Why an input is strange beside the recent ones, where the fit would only blame the drift."""

from collections.abc import Sequence

import numpy as np

from oodit.calibration.adaptive import AdaptiveReference
from oodit.core import Array, Reason
from oodit.kinds.abilities import Variable

VIEW = "recent"
_UNLIKE = Reason("combination", "unlike the recent inputs", view=VIEW)
#: In standard deviations of the recent inputs.
_FAR = 4.0


def beside_recent(
    reference: AdaptiveReference, points: Array, variables: Sequence[Variable]
) -> list[Reason]:
    quantities = np.flatnonzero(~reference.is_category)
    if not variables or not len(quantities):
        return [_UNLIKE] * len(points)
    offsets = np.abs(reference.whitening.standardised(points)[:, : len(quantities)])
    found = []
    for cells, offset in zip(points, offsets, strict=True):
        place = quantities[offset.argmax()]
        recent, cell = reference.recent.points[:, place], float(cells[place])
        recent, (name, _, show, _) = np.sort(recent[np.isfinite(recent)]), variables[place]
        if offset.max() < _FAR or not len(recent):
            found.append(_UNLIKE)
            continue
        low, high = recent[np.array([1, 99]) * len(recent) // 100].tolist()
        shown = show(cell) if np.isfinite(cell) else "a word"
        text = f"{name} = {shown} (lately: {show(low)} to {show(high)})"
        found.append(Reason("cell", text, name, shown, None, VIEW))
    return found
