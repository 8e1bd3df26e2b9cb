"""Whether a graph gives the scores and the verdicts that its model gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime

from oodit.core import Array, Calibrator
from oodit.errors import InputError
from oodit.export.converters import graph_probes
from oodit.export.graphs.builder import Port
from oodit.kinds.table.features import TableFeatures
from oodit.methods.representations.pretrained import Pretrained
from oodit.methods.representations.raw import Raw
from oodit.model.ensemble import ViewEnsemble
from oodit.model.model import Model
from oodit.numerics.geometry.scaling import Scaling

_PROBES = 5
_TOLERANCE = 0.02
#: The graph may give another verdict on at most this share of the known inputs.
_MOST_CHANGED = 0.005
#: So much of a score is rounding, however far out a made-up input lies.
_ROUNDING = 1e-5


def open_graph(content: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


def check_graph(model: Model, content: bytes, ports: Sequence[Port], alpha: float) -> None:
    """A backbone may preprocess in a way that the graph does not know, or magnify its rounding.
    That must not go unseen."""
    random = np.random.default_rng(0)
    feed, records = graph_probes(model.kind, ports, _scaling(model.ensemble), _PROBES, random)
    expected = model.score(model.kind.prepare(records)).scores
    found = open_graph(content).run(["score"], feed)[0]
    usual_spread = np.ptp(np.quantile(model.calibrator.scores, [0.1, 0.9]))
    parts, gaps = model.ensemble.representations.values(), np.abs(found - expected)
    networks = [part for part in parts if part.frozen and part is not model.outside]
    if not np.allclose(found, expected, rtol=_TOLERANCE, atol=_TOLERANCE * usual_spread + 1e-6):
        worst = gaps.argmax()
        fault = f"scores ({found[worst]:.4g} against {expected[worst]:.4g})"
    else:
        share = share_changed(model.calibrator, gaps - _ROUNDING * np.abs(expected), alpha)
        if not networks or share <= _MOST_CHANGED:
            return
        fault = f"verdicts (about {share:.1%} would differ, and {_MOST_CHANGED:.1%} may)"
    hint = " Try the backbone with crop=false." if networks else ""
    if any(isinstance(part, Pretrained) and part.arithmetic == "int8" for part in parts):
        hint = " A backbone in int8 magnifies rounding. Fit again without that precision."
    raise InputError(
        f"The graph of {', '.join(part.spec for part in parts)} does not reproduce the model's "
        f"{fault}, so nothing was written.{hint}"
    )


def share_changed(calibrator: Calibrator, gaps: Array, alpha: float) -> float:
    """Of the known inputs, those whose scores lie within such a gap of the threshold, on the side
    from which it would carry them across."""
    rates = (
        max(alpha / 2, calibrator.levels[0]),
        min(max(2 * alpha, 2 * calibrator.resolution), 0.9),
    )
    width = calibrator.threshold(rates[0]) - calibrator.threshold(rates[1])
    return float(min(1, gaps.clip(0).mean() * (rates[1] - rates[0]) / max(width, 1e-12)))


def _scaling(ensemble: ViewEnsemble) -> Scaling | None:
    """Of the training values, if anything standardises them."""
    owners: list[Any] = [ensemble.features, *ensemble.representations.values()]
    scaled: Any = (each for each in owners if isinstance(each, TableFeatures | Raw))
    return next((Scaling(e.centre, e.scale) for e in scaled if e.scale is not None), None)
