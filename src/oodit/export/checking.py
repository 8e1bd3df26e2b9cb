"""Whether a graph gives the scores that its model gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime

from oodit.errors import InputError
from oodit.export.converters import graph_probes
from oodit.export.graphs.builder import Port
from oodit.kinds.table.features import TableFeatures
from oodit.methods.representations.raw import Raw
from oodit.model.ensemble import ViewEnsemble
from oodit.model.model import Model
from oodit.numerics.geometry.scaling import Scaling

_PROBES = 5
_TOLERANCE = 0.02


def open_graph(content: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


def check_graph(model: Model, content: bytes, ports: Sequence[Port]) -> None:
    """A backbone may preprocess in a way that the graph does not know. That must not go unseen."""
    random = np.random.default_rng(0)
    feed, records = graph_probes(model.kind, ports, _scaling(model.ensemble), _PROBES, random)
    expected = model.score(model.kind.prepare(records)).scores
    found = open_graph(content).run(["score"], feed)[0]
    usual_spread = np.ptp(np.quantile(model.calibrator.scores, [0.1, 0.9]))
    if np.allclose(found, expected, rtol=_TOLERANCE, atol=_TOLERANCE * usual_spread + 1e-6):
        return
    parts = model.ensemble.representations.values()
    worst = np.abs(found - expected).argmax()
    hint = " Try the backbone with crop=false." if any(part.frozen for part in parts) else ""
    raise InputError(
        f"The graph of {', '.join(part.spec for part in parts)} does not reproduce the model's "
        f"scores ({found[worst]:.4g} against {expected[worst]:.4g}), so nothing was written.{hint}"
    )


def _scaling(ensemble: ViewEnsemble) -> Scaling | None:
    """Of the training values, if anything standardises them."""
    owners: list[Any] = [ensemble.features, *ensemble.representations.values()]
    scaled: Any = (each for each in owners if isinstance(each, TableFeatures | Raw))
    return next((Scaling(e.centre, e.scale) for e in scaled if e.scale is not None), None)
