"""Whether a graph gives the scores that its model gives."""

from collections.abc import Sequence

import numpy as np
import onnxruntime

from oodit.errors import InputError
from oodit.numerics.graphs.builder import Port
from oodit.pipeline.model import Model

_PROBES = 5
_TOLERANCE = 0.02


def check_graph(model: Model, content: bytes, ports: Sequence[Port]) -> None:
    """A backbone may preprocess in a way that the graph does not know. That must not go unseen."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    random = np.random.default_rng(0)
    feed, records = model.schema.graph_probes(ports, model.ensemble.scaling(), _PROBES, random)
    expected = model.score(model.schema.prepare(records)).scores
    found = session.run(["score"], feed)[0]
    usual_spread = np.ptp(np.quantile(model.calibration.scores, [0.1, 0.9]))
    if np.allclose(found, expected, rtol=_TOLERANCE, atol=_TOLERANCE * usual_spread + 1e-6):
        return
    parts = model.ensemble.representations.values()
    worst = np.abs(found - expected).argmax()
    hint = " Try the backbone with crop=false." if any(part.frozen for part in parts) else ""
    raise InputError(
        f"The graph of {', '.join(part.spec for part in parts)} does not reproduce the model's "
        f"scores ({found[worst]:.4g} against {expected[worst]:.4g}), so nothing was written.{hint}"
    )
