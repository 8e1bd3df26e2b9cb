"""The rows of a page's table of inputs. templates/inputs.js shows them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from oodit.core import Array, Kind
from oodit.core.cells import as_text, map_distinct
from oodit.kinds.abilities import InTime

#: So that a page opens and sorts at once. It says so when there were more.
MOST_ROWS = 100_000
_TEXTS = ("source", "series", "verdict", "reason", "doubt", "prediction")
_SCANNED = ("label", "suggested_label", "duplicate_of")
_NUMBERS = ("p_value", "score", "line", "label_score")


def listed(kind: Kind, found: Mapping[str, Any]) -> dict[str, list[Any]]:
    """By column, from those of some findings. An id stays a number only if it is a row's."""
    rows: dict[str, Any] = {"id": ids_of(kind, np.asarray(found["id"]))}
    for name in (*_TEXTS, *_SCANNED):
        if name in found and any(texts := map_distinct(np.asarray(found[name]), as_text, object)):
            rows[name] = texts.tolist()
    for name in _NUMBERS:
        if name in found and not pd.isna(values := np.asarray(found[name], float)).all():
            rows[name] = [_short(value) for value in values.tolist()]
    if isinstance(kind, InTime) and "time" in found:
        times = zip(found["time"].tolist(), found["local"].tolist(), strict=True)
        rows["time"] = [kind.show_time(*each) if np.isfinite(each[0]) else "" for each in times]
    return rows


def ids_of(kind: Kind, ids: Array) -> list[int | str]:
    are_own = kind.id_column() is not None
    given = ids.tolist() if ids.dtype.kind in "iu" else ids
    return [id_ if isinstance(id_, int) and not are_own else as_text(id_) for id_ in given]


def _short(value: float) -> float | None:
    if not np.isfinite(value):
        return None
    return int(value) if value.is_integer() else float(f"{value:.6g}")
