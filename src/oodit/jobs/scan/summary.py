"""What a scan found, as plain data: counts, and the worst of each kind beside its evidence."""

import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from oodit.core import Array, Reason
from oodit.core.cells import as_text
from oodit.errors import counted, joined
from oodit.jobs.scan.findings import SCAN_COLUMNS, Scan
from oodit.jobs.verdict import verdict_of

_SHOWN, _UNREADABLE = 200, 50
_LISTED = ["id", "source", "verdict", "p_value", "score", "reason", *SCAN_COLUMNS]
_FAULTS = {
    "n_outliers": "outlier",
    "n_wrong_labels": "likely wrong label",
    "n_duplicates": "duplicate",
    "n_unreadable": "unreadable input",
}
_COUNTS = (
    *("n", "n_outliers", "n_wrong_labels", "estimated_wrong_labels"),
    *("n_duplicates", "n_conflicts", "n_unreadable"),
)


def tally(scan: Scan, table: pd.DataFrame) -> dict[str, Any]:
    """Of one block."""
    inputs, check = scan.inputs, scan.check
    readable = table.iloc[inputs.training.batch.rows].reset_index(drop=True)
    unreadable = table.set_index(inputs.rows)[(table.verdict == "unreadable").to_numpy()]
    flagged = np.flatnonzero(scan.outliers.is_flagged)
    return {
        "n": len(table),
        "n_outliers": len(flagged),
        "n_wrong_labels": None if check is None else len(scan.wrong_labels),
        "estimated_wrong_labels": None if check is None else round(np.nansum(check.wrong)),
        "n_duplicates": len(scan.copies),
        "n_conflicts": int(_conflicts(scan).sum()),
        "n_unreadable": len(unreadable),
        "shared": _shared(scan),
        "columns": Counter(filter(None, readable.column)),
        "names": inputs.names,
        "kind": inputs.training.kind.name,
        "views": [view.name for view in scan.outliers.cross.folds[0].ensemble.views],
        "has_labels": inputs.labels is not None,
        **_cards(scan, readable, flagged),
        "listed": _listed(scan, table),
        "unreadable": [
            (row.Index, {"id": as_text(row.id), "source": row.source, "reason": row.reason})
            for row in unreadable[:_UNREADABLE].itertuples()
        ],
    }


def _listed(scan: Scan, table: pd.DataFrame) -> pd.DataFrame:
    """Each record with a finding, by its place among all, and where it is in its source."""
    batch = scan.inputs.training.batch
    listed = table[_LISTED].assign(line=batch.records.lines, is_wrong=False, is_copy=False)
    listed.loc[batch.rows[scan.wrong_labels], "is_wrong"] = True
    listed.loc[batch.rows[scan.copies], "is_copy"] = True
    if (lines := batch.records.lines) is not None and not scan.inputs.training.kind.id_column():
        rows, firsts = batch.rows[scan.copies], batch.rows[scan.originals[scan.copies]]
        listed.loc[rows, "reason"] = [  # a page names an input by its line
            reason.replace(f"a copy of {as_text(first)}", f"a copy of line {line}")
            for reason, first, line in zip(
                table.reason[rows], table.duplicate_of[rows], lines[firsts], strict=True
            )
        ]
    if (past := batch.past) is not None:
        when = {"time": past.times, "local": past.local, "series": past.names}
        listed = listed.join(pd.DataFrame(when, batch.rows))
    is_found = listed.is_wrong | listed.is_copy | listed.verdict.isin(["unknown", "unreadable"])
    return listed.set_index(scan.inputs.rows)[is_found.to_numpy()]


def summarise(tallies: list[dict[str, Any]]) -> dict[str, Any]:
    def each(key: str) -> list[Any]:
        return [found[key] for found in tallies if found[key] is not None]

    def worst(key: str, by: Callable[[Any], Any]) -> list[Any]:
        """Each block's are in order, and that order is kept."""
        return list(itertools.islice(heapq.merge(*each(key), key=by), _SHOWN))

    first = tallies[0]
    data = {key: sum(each(key)) if each(key) else None for key in _COUNTS} | {
        "leaks": _leaks(np.sum(each("shared"), axis=0), first["names"]),
        "columns": dict(sum(each("columns"), Counter()).most_common()),
        "sources": [name for name in first["names"] if name],
        "kind": first["kind"],
        "views": first["views"],
        "outliers": worst("outliers", lambda card: -card["score"]),
        "wrong_labels": worst("wrong_labels", lambda card: -card["label_score"]),
        "duplicates": worst("duplicates", lambda card: card["label"] == card["others"][0]["label"]),
        "unreadable": [row for _, row in heapq.merge(*each("unreadable"))][:_UNREADABLE],
    }
    has_faults = any(data[key] for key in _FAULTS)
    verdict = verdict_of(
        has_faults, is_sure=data["n_wrong_labels"] is not None or not first["has_labels"]
    )
    said = {"headline": _headline(data), **verdict, "advice": _advice(data, first["has_labels"])}
    return said | data | {"listed": pd.concat(each("listed"))}


def _conflicts(scan: Scan) -> Array:
    """For each of the copies, whether its label is not its original's."""
    if (labels := scan.inputs.labels) is None:
        return np.zeros(len(scan.copies), bool)
    own, first = labels[scan.copies], labels[scan.originals[scan.copies]]
    return np.asarray((own != first) & (own >= 0) & (first >= 0))


def _shared(scan: Scan) -> Array:
    """(sources, sources): how many inputs of the second the first has too. Of itself it has all."""
    sources, count = scan.inputs.sources[scan.inputs.training.batch.rows], len(scan.inputs.names)
    are_shared = (np.isin(scan.originals, scan.originals[sources == at]) for at in range(count))
    return np.array([np.bincount(sources[each], minlength=count) for each in are_shared])


def _leaks(shared: Array, names: list[str]) -> list[dict[str, Any]]:
    """For each pair of sources, how many of the later one's inputs the earlier one has too."""
    return [
        {"from": names[first], "into": names[at], "n": n, "share": float(n / shared[at, at])}
        for first, at in itertools.combinations(range(len(names)), 2)
        if (n := int(shared[first, at]))
    ]


def _cards(scan: Scan, table: pd.DataFrame, flagged: Array) -> dict[str, list[dict[str, Any]]]:
    """A copy of an input that is already shown is left for the copies."""

    def once(places: Array) -> list[int]:
        firsts = np.unique(scan.originals[places], return_index=True)[1]
        return list(places[np.sort(firsts)][:_SHOWN].tolist())

    sources = scan.inputs.sources[scan.inputs.training.batch.rows]
    is_leak = sources[scan.copies] != sources[scan.originals[scan.copies]]
    worst = flagged[np.argsort(-scan.outliers.scores[flagged], kind="stable")]
    # The columns take turns, so that one odd column does not fill the page.
    turns = table.iloc[worst].groupby("column").cumcount().to_numpy()
    outliers = once(worst[np.argsort(turns, kind="stable")])
    copies = once(scan.copies[np.lexsort((~is_leak, ~_conflicts(scan)))])
    examples = np.zeros((0, 2), int) if scan.check is None else scan.check.examples
    evidence: dict[str, dict[int, Sequence[int]]] = {
        "outliers": {place: [scan.outliers.cross.nearest[place]] for place in outliers},
        "wrong_labels": {place: list(examples[place, ::-1]) for place in once(scan.wrong_labels)},
        "duplicates": {place: [scan.originals[place]] for place in copies},
    }
    pairs = [pair for each in evidence.values() for pair in each.items()]
    places = sorted({at for place, others in pairs for at in (place, *others) if at >= 0})
    previews = dict(zip(places, scan.inputs.training.previews(np.array(places, int)), strict=True))

    batch = scan.inputs.training.batch

    def shown(place: int) -> dict[str, Any]:
        row = table.iloc[place]
        label = None if row.label is None else str(row.label)
        preview = previews[place]
        record = batch.rows[place]
        line = None if batch.records.lines is None else int(batch.records.lines[record])
        where = {"source": row.source, "row": int(scan.inputs.rows[record]), "line": line}
        return {"id": as_text(row.id), **where, "label": label, "preview": preview}

    def card(place: int, others: Sequence[int]) -> dict[str, Any]:
        row = table.iloc[place]
        return shown(place) | {
            "reason": row.reason,
            "column": row.column,
            "cell": scan.reasons.get(place, Reason()).cell,
            "expected": row.expected,
            "score": float(row.score),
            "label_score": None if np.isnan(row.label_score) else float(row.label_score),
            "suggested_label": None if row.suggested_label is None else str(row.suggested_label),
            "others": [shown(other) for other in others if other >= 0],
        }

    return {kind: [card(*pair) for pair in each.items()] for kind, each in evidence.items()}


def _headline(data: dict[str, Any]) -> str:
    found = [counted(data[key], thing) for key, thing in _FAULTS.items() if data[key]]
    return f"Among {data['n']:,} inputs, the scan found {joined(found) if found else 'no fault'}"


def _advice(data: dict[str, Any], has_labels: bool) -> list[str]:
    advice = [
        f"{leak['into']} shares {counted(leak['n'], 'input')} with {leak['from']}, which is "
        f"{leak['share']:.1%} of it."
        for leak in data["leaks"]
    ]
    if columns := list(data["columns"].items())[:3]:
        named = joined([f"{name} ({count:,})" for name, count in columns])
        advice.append(f"The outliers are most often odd in {named}.")
    if data["estimated_wrong_labels"]:
        advice.append(
            f"With the doubtful cases weighed in, about {data['estimated_wrong_labels']:,} of the "
            "labels may be wrong."
        )
    if has_labels and data["n_wrong_labels"] is None:
        advice.append("The labels were not checked, since that takes two classes of five inputs.")
    if data["n_conflicts"]:
        advice.append(
            f"The label differs from the original's in {counted(data['n_conflicts'], 'duplicate')}."
        )
    return advice
