"""What a page shows of one input: its result, itself, and the known inputs nearest to it."""

from typing import Any

from oodit.data.cells import as_text
from oodit.data.previews import shortened
from oodit.pipeline.maps import decoder, patch_view
from oodit.pipeline.model import Model, Scored
from oodit.pipeline.results import Findings

_NEAREST = 3


def cards_of(model: Model, scored: Scored, found: Findings) -> list[dict[str, Any]]:
    """One for each input of the batch. `found` covers all its records."""
    batch, rows = scored.batch, scored.batch.rows
    latent = scored.encodings[model.ensemble.views[0].key].latent
    nearest = model.examples.nearest(latent, _NEAREST) if model.examples else [[]] * len(rows)
    shown = zip(rows, model.schema.previews(batch), nearest, _pictures(model, scored), strict=True)
    return [
        {
            "id": as_text(found["id"][row]),
            "source": found["source"][row],
            "p_value": float(found["p_value"][row]),
            "score": float(found["score"][row]),
            "reason": found["suspicion"][row],
            "view": found["view"][row],
            "column": found["column"][row],
            "cell": shortened(found["cell"][row], 30),
            "expected": found["expected"][row],
            "prediction": found["prediction"][row],
            "preview": preview,
            "pictures": pictures,
            "nearest": near,
        }
        for row, preview, near, pictures in shown
    ]


def _pictures(model: Model, scored: Scored) -> list[list[tuple[str, str]]]:
    """For each image, what to show of it, with captions. Other kinds get none."""
    batch = scored.batch
    if model.map_scale is not None:
        grids = [heat_map.grid for heat_map in model.heat_maps(scored)]
        shown = model.schema.map_previews(batch, grids)
        found = [list(zip(("input", "where"), each, strict=True)) for each in shown]
    elif model.schema.has_maps:
        found = [[("input", str(preview))] for preview in model.schema.previews(batch)]
    else:
        return [[]] * len(batch)
    if (part := decoder(model.ensemble)) is None or patch_view(model.ensemble) is not None:
        return found
    for each, decoded in zip(
        found, model.schema.reconstruction_previews(batch, part.reconstruct), strict=True
    ):
        each += list(zip(("rebuilt", "error"), decoded, strict=True))[: 3 - len(each)]
    return found
