"""How well does an audit without unknown data predict the true AUROC?"""

import sys
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import oodit
from benchmarks.caching import cache_embeddings, kept
from benchmarks.markdown import print_table
from benchmarks.tasks import Task, all_tasks
from oodit.jobs.audit.diagnosis import Figures, best_view, diagnose
from oodit.jobs.audit.view_measures import mean_of, spearman

#: A representation detects badly if its best view trails the best of all by this much.
GAP = 0.1


def audited(task: Task) -> dict[str, Any]:
    return oodit.audit(task.train, task.labels, unknown=task.unknown, **task.options).to_dict()


def blinded(views: list[Figures]) -> list[Figures]:
    """What the audit would have said without the unknown data."""
    blind = [view | {"auroc": None, "probe_auroc": None} for view in views]
    return [view | {"diagnosis": diagnose(view, blind)} for view in blind]


def figures(found: dict[str, Any]) -> dict[str, float | None]:
    views, blind = found["views"], blinded(found["views"])
    truth = np.array([view["auroc"] for view in views])

    def agreement(values: list[float | None]) -> float | None:
        return None if None in values else spearman(np.array(values), truth)

    return {
        "proxy ~ AUROC": agreement([view["proxy_auroc"] for view in views]),
        "classes ~ AUROC": agreement([v["proxies"]["held_out_classes_auroc"] for v in views]),
        "shifts ~ AUROC": agreement([v["proxies"]["synthetic_shifts_auroc"] for v in views]),
        "a view at random": truth.mean(),
        "the proxies' pick": truth[blind.index(best_view(blind, blind[-1]))],
        "the best view": truth.max(),
        "the default": found["default_auroc"],
    }


def outcomes(views: list[Figures]) -> list[tuple[bool, bool, bool]]:
    """For each representation but the reference: warned of, detects badly, has forgotten."""
    best = max(view["auroc"] for view in views)
    by_name = {v["representation"]: (v, b) for v, b in zip(views, blinded(views), strict=True)}
    return [
        (
            blind["diagnosis"] == "forgotten",
            best - max(v["auroc"] for v in views if v["representation"] == name) > GAP,
            diagnose(view, views) == "forgotten",
        )
        for name, (view, blind) in by_name.items()
        if not view["is_reference"]
    ]


def main(data: Path) -> None:
    cache_embeddings()
    found = {t.name: kept(f"{t.name} audit", partial(audited, t)) for t in all_tasks(data)}
    labelled = {name: figures(audit) for name, audit in found.items() if "/" not in name}
    groups = {name: [row] for name, row in labelled.items()} | {
        "mean of those": list(labelled.values()),
        "adbench, mean": [figures(audit) for name, audit in found.items() if "/" in name],
    }
    keys = list(groups["adbench, mean"][0])

    def cell(key: str, group: list[dict[str, Any]]) -> str:
        mean = mean_of(row[key] for row in group)
        return "" if mean is None else f"{mean:.2f}" if "~" in key else f"{100 * mean:.1f}"

    print_table(["task", *keys], [[n, *(cell(k, g) for k in keys)] for n, g in groups.items()])
    counts: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
    for audit in found.values():
        for warned, bad, forgotten in outcomes(audit["views"]):
            counts[warned].update({"all": 1, "bad": int(bad), "forgotten": int(forgotten)})
    print_table(
        ["representations", "count", "detect badly", "have forgotten, by the probe"],
        [["warned of" if warned else "not warned of", *c.values()] for warned, c in counts.items()],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
