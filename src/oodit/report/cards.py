"""What a page shows of one input: its result, itself, and the known inputs nearest to it."""

from typing import Any

from oodit.core.cells import as_text, shortened
from oodit.jobs.score.results import Findings
from oodit.kinds.abilities import Maps, Previews
from oodit.model.maps import decoder, patch_view
from oodit.model.model import Model, Scored

_NEAREST = 3


def cards_of(model: Model, scored: Scored, found: Findings) -> list[dict[str, Any]]:
    """One for each input of the batch. `found` covers all its records."""
    batch, rows = scored.batch, scored.batch.rows
    latent = scored.encodings[model.ensemble.views[0].key].latent
    examples, previews = model.explaining.examples, Previews.of(model.kind).previews(batch)
    nearest = examples.nearest(latent, _NEAREST) if examples else [[]] * len(rows)
    shown = zip(rows, previews, nearest, _pictures(model, scored, previews), strict=True)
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


def _pictures(model: Model, scored: Scored, previews: list[Any]) -> list[list[tuple[str, str]]]:
    """For each image, what to show of it, with captions. Other kinds get none."""
    batch, kind = scored.batch, model.kind
    if not isinstance(kind, Maps):
        return [[]] * len(batch)
    if model.explaining.map_scale is not None:
        grids = [heat_map.grid for heat_map in model.heat_maps(scored)]
        shown = kind.map_previews(batch, grids)
        found = [list(zip(("input", "where"), each, strict=True)) for each in shown]
    else:
        found = [[("input", preview)] for preview in previews]
    if (part := decoder(model.ensemble)) is None or patch_view(model.ensemble) is not None:
        return found
    rebuilt = kind.reconstruction_previews(batch, part.reconstruct(batch))
    for each, decoded in zip(found, rebuilt, strict=True):
        each += list(zip(("rebuilt", "error"), decoded, strict=True))[: 3 - len(each)]
    return found
