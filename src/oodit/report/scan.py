"""`oodit.scan`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from oodit.core import Kind, runtime
from oodit.errors import InputError, noting_warnings
from oodit.fitting.settings import Settings
from oodit.jobs.scan.scan import scan_sets
from oodit.kinds.abilities import Previews
from oodit.options import Options, in_scope
from oodit.report import inputs
from oodit.report.page import Report

#: What would only distract in each table of the page.
_UNSAID = {
    "outliers": ["label_score"],
    "wrong_labels": ["p_value"],
    "duplicates": ["label_score", "p_value"],
    "unreadable": [],
}


@dataclass(frozen=True, repr=False, eq=False)
class ScanReport(Report):
    """A report that also has the result for each input."""

    _pieces: Iterable[pd.DataFrame]

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The table of `Detector.inspect`, with the further columns `label`, `label_score`,
        `suggested_label` and `duplicate_of`."""
        return pd.concat(self._pieces, ignore_index=True)

    def batches(self) -> Iterator[pd.DataFrame]:
        """`rows` a piece at a time, in bounded memory."""
        return iter(self._pieces)


@noting_warnings
def scan(
    X: Any,
    y: Any = None,
    *,
    others: Mapping[str, Any] | None = None,
    groups: Any = None,
    **options: Any,
) -> ScanReport:
    """Find the outliers, wrong labels and duplicates in one data set. Nothing is changed.

    Args:
        X: The inputs, in any form that `Detector.fit` takes.
        y: Their labels, as for `Detector.fit`. With `others`, it covers those inputs too.
        others: Further sets by name, such as `{"test": test}`. They are scanned together with `X`,
            and the report says what they share.
        groups: As for `Detector.fit`.
        **options: Any argument of `Detector`, such as `label`. Here `alpha` is about the share of
            the flags that may be false. `contamination` is the share of the inputs that may be
            outliers without lying far off, and is 0.05 unless it is given.
    """
    if others is not None and not isinstance(others, Mapping):
        raise InputError('others must be a dict of named sets, such as {"test": test}.')
    if "X" in (others or ()):
        raise InputError('The name "X" is that of the first set. Give the other set another.')
    sets = {"X": X} | {str(name): data for name, data in (others or {}).items()}
    settings = Settings.of(Options(**options), X, y, groups)
    with runtime.using(**in_scope(settings, "process")):
        kind, summary, pieces = scan_sets(sets, settings)
    charts = _tables(kind, summary.pop("listed"), summary)
    return ScanReport("scan.html", summary, charts, pieces)


def _tables(kind: Kind, listed: pd.DataFrame, summary: dict[str, Any]) -> dict[str, Any]:
    """Each has the inputs that come with evidence first, in their order."""
    tables = {}
    for name, rows in {
        "outliers": listed[listed.verdict == "unknown"].sort_values("score", ascending=False),
        "wrong_labels": listed[listed.is_wrong].sort_values("label_score", ascending=False),
        "duplicates": listed[listed.is_copy],
        "unreadable": listed[listed.verdict == "unreadable"],
    }.items():
        cards = {card["row"]: card for card in summary[name] if "row" in card}
        rows = pd.concat([rows.loc[list(cards)], rows.drop(list(cards))])[: inputs.MOST_ROWS]
        unsaid = ("verdict", *_UNSAID[name])
        columns = {key: rows[key].to_numpy() for key in rows if key not in unsaid}
        evidence = [_evidence(kind, card, len(summary["sources"]) > 1) for card in cards.values()]
        tables[name] = inputs.listed(kind, columns) | {"evidence": evidence}
    return tables


def _evidence(kind: Kind, card: dict[str, Any], has_sources: bool) -> dict[str, Any]:
    def caption(other: dict[str, Any]) -> str:
        name = f"line {other['line']}" if other["line"] and not kind.id_column() else other["id"]
        return ", ".join(filter(None, [other["label"], other["source"] * has_sources, name]))

    nearest = [{"name": caption(each), "preview": each["preview"]} for each in card["others"]]
    shown = {key: card[key] for key in ("preview", "column", "cell", "expected")}
    shown["isPicture"] = Previews.of(kind).preview_style == "picture"
    return shown | {
        "nearest": nearest,
        "expected": None if pd.isna(card["expected"]) else card["expected"],
    }
