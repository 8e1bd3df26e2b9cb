"""Whether a graph gives the scores that its model gives."""

from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.data.source import Records
from oodit.data.table.schema import TableSchema
from oodit.data.vector.schema import VectorSchema
from oodit.errors import InputError, warn
from oodit.export.inputs import column_inputs
from oodit.pipeline.model import Model

_PROBES = 5
_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(string)": object}


def check_graph(model: Model, session: Any) -> None:
    """A backbone may preprocess in a way that the graph does not know. That must not go unseen."""
    random, ends = np.random.default_rng(0), session.get_inputs()
    items: Any
    if isinstance(model.schema, TableSchema):
        cells = _table_probes(model, model.schema, random)
        feed = {end.name: cells[end.name].astype(_TYPES[end.type]) for end in ends}
        items = {
            c.name: (feed[n] * 864e8).astype("datetime64[us]") if c.type == "date" else feed[n]
            for n, c in column_inputs(model.schema).items()
        }
    else:
        items = _array_probes(model, ends[0], random)
        feed = {ends[0].name: items}
    expected = model.score(model.schema.prepare(Records(items))).scores
    found = session.run(["score"], feed)[0]
    slack = 0.02 * np.ptp(np.quantile(model.calibration.scores, [0.1, 0.9]))
    if not np.allclose(found, expected, rtol=0.02, atol=slack + 1e-6):
        parts, worst = model.ensemble.representations.values(), np.abs(found - expected).argmax()
        raise InputError(
            f"The graph of {', '.join(part.spec for part in parts)} does not reproduce the model's "
            f"scores ({found[worst]:.4g} against {expected[worst]:.4g}), so nothing was written."
            + " Try the backbone with crop=false."
            * any(part.frozen for part in parts)
        )


def _table_probes(
    model: Model, schema: TableSchema, random: np.random.Generator
) -> dict[str, Array]:
    features = model.ensemble.features
    assert features is not None
    spread = random.normal(size=(_PROBES, len(features.ordered))) * features.scale
    numbers = iter((features.centre + spread).T)
    return {
        name: next(numbers) if column.is_ordered else random.choice(column.categories, _PROBES)
        for name, column in column_inputs(schema).items()
    }


def _array_probes(model: Model, end: Any, random: np.random.Generator) -> Array:
    shares = random.random((_PROBES, *end.shape[1:]))
    if end.type == "tensor(uint8)":
        return (256 * shares).astype(np.uint8)
    if not isinstance(model.schema, VectorSchema):
        return shares.astype(np.float32)
    parts: Any = model.ensemble.representations.values()
    standardising = next((p for p in parts if getattr(p, "scale", None) is not None), None)
    if standardising is None:
        return (shares * (255 if model.schema.scale == "bytes" else 1)).astype(np.float32)
    centre, scale = standardising.centre, standardising.scale
    if len(blurred := np.flatnonzero(1e4 * scale < np.abs(centre))):
        warn(
            f"The graph takes float32, which blurs column {blurred[0]}: it varies by "
            f"{scale[blurred[0]]:.3g} about {centre[blurred[0]]:.3g}. Its scores will differ from "
            "those of float64 data. Centre that column, or fit on a table."
        )
    return np.asarray(centre + 2 * shares * scale, np.float32)
