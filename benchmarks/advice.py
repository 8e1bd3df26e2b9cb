"""How well does an audit without unknown data predict the true AUROC?"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import oodit
from benchmarks.caching import cache_embeddings, kept
from benchmarks.markdown import print_table
from benchmarks.tasks import Task, all_tasks
from oodit.auditing.advice import best_view, diagnose
from oodit.auditing.diagnostics import spearman
from oodit.auditing.measuring import mean_of


def audited(task: Task) -> list[dict[str, Any]]:
    report = oodit.audit(
        task.train, task.labels, unknown=task.unknown, architecture="mlp", **task.options
    )
    return report.to_dict()["views"]


def judge(views: list[dict[str, Any]]) -> dict[str, Any]:
    """Hides each view's true AUROC, and sees what the audit would then have said."""
    truth = np.array([view["auroc"] for view in views])
    blind = [view | {"auroc": None, "probe_auroc": None} for view in views]
    blind = [view | {"diagnosis": diagnose(view, blind)} for view in blind]
    ranked = [i for i, view in enumerate(views) if not view["is_reference"]]
    warned = np.array([view["diagnosis"] == "forgotten" for view in blind])
    densities = np.array([views[i]["density_spearman"] or 0 for i in ranked])
    return {
        "proxy ~ truth": spearman(np.array([view["proxy_auroc"] for view in views]), truth),
        "density ~ truth": spearman(densities, truth[ranked]),
        "loss of the pick": truth.max() - truth[blind.index(best_view(blind, blind[-1]))],
        "loss at random": truth.max() - truth.mean(),
        "warned": {
            v["representation"]: v["diagnosis"] == "forgotten"
            for v, w in zip(views, warned, strict=True)
            if w
        },
        "missed": {
            v["representation"]
            for v, w in zip(views, warned, strict=True)
            if v["diagnosis"] == "forgotten" and not w
        },
    }


def main(data: Path) -> None:
    cache_embeddings()
    tasks = [task for task in all_tasks(data) if isinstance(task.train, Path)]
    judged = {
        task.name: judge(kept(f"{task.name} audit", partial(audited, task))) for task in tasks
    }
    keys = ["proxy ~ truth", "density ~ truth", "loss of the pick", "loss at random"]
    groups = {name: [found] for name, found in judged.items() if "/" not in name}
    groups["mean of those"] = [found for name, found in judged.items() if "/" not in name]
    groups["adbench, mean"] = [found for name, found in judged.items() if "/" in name]
    means = {
        name: [mean_of(found[key] for found in group) for key in keys]
        for name, group in groups.items()
    }
    print_table(
        ["task", *keys],
        [[name, *("" if m is None else f"{m:.3f}" for m in row)] for name, row in means.items()],
    )
    warnings = [right for found in judged.values() for right in found["warned"].values()]
    missed = sum(len(found["missed"]) for found in judged.values())
    print(
        f"\n{len(warnings)} representations were warned of, {sum(warnings)} rightly; "
        f"{missed} were missed."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
