"""What a page shows of one input: its result, itself, and the known inputs nearest to it."""

import math
from typing import Any

from oodit.core.cells import as_text
from oodit.jobs.score.results import Findings
from oodit.kinds.abilities import Columns, Maps, Previews
from oodit.model.maps import decoder, patch_view
from oodit.model.model import Model, Scored

_NEAREST = 3
_MOST_PICTURES, _MOST_CARDS, _MOST_CELLS = 300, 1000, 300_000


def most_cards(model: Model) -> int:
    """How many a page can hold, in some 10 MB."""
    if isinstance(model.kind, Maps):
        return _MOST_PICTURES
    width = Columns.of(model.kind).n_features() or 1
    return max(1, min(_MOST_CARDS, _MOST_CELLS // width))


def cards_of(model: Model, scored: Scored, found: Findings) -> list[dict[str, Any]]:
    """One for each input of the batch. `found` covers all its records."""
    batch, rows = scored.batch, scored.batch.rows
    latent = scored.encodings[model.ensemble.views[0].key].latent
    examples, previews = model.explaining.examples, Previews.of(model.kind).in_full(batch)
    nearest = examples.nearest(latent, _NEAREST) if examples else [[]] * len(rows)
    if not model.classes.names:  # their captions are ids
        nearest = [[o | {"name": f"known input {o['caption']}"} for o in each] for each in nearest]
    pictures, quotes = _pictures(model, scored, list(previews)), _quotes(model, scored)
    return [
        {
            "id": as_text(found["id"][row]),
            "source": found["source"][row],
            "p_value": float(found["p_value"][row]),
            "score": float(found["score"][row]),
            "reason": found["suspicion"][row],
            "view": found["view"][row],
            "column": found["column"][row],
            "expected": _plain(found["expected"][row]),
            "prediction": found["prediction"][row],
            "preview": None if pictures[place] else previews[place],
            "pictures": pictures[place],
            "nearest": nearest[place],
            "quote": quotes[place],
        }
        for place, row in enumerate(rows)
    ]


def _plain(expected: Any) -> Any:
    return None if isinstance(expected, float) and not math.isfinite(expected) else expected


def _quotes(model: Model, scored: Scored) -> list[str | None]:
    """The start of the nearest known text, which a flag's reason quotes too."""
    known = model.explaining.known_inputs
    if known is None or known.excerpts is None:
        return [None] * len(scored.batch)
    return [known.excerpts[place] for place in model.ensemble.nearest(scored.encodings)]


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
