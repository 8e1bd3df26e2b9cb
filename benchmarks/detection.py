"""oodit's default against the paper's method and the peers, on every task."""

import argparse
import json
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import oodit
from benchmarks.caching import CACHE, cache_embeddings, kept
from benchmarks.markdown import print_table
from benchmarks.tasks import Task, all_tasks
from oodit.kinds.loading import batches
from oodit.methods.scorers.neighbours import MAX_REFERENCE, reference_rows
from oodit.sources.dispatch import open_source
from oodit.sources.labels import number_classes

PAPER = "autoencoder(architecture=mlp):forest-entropy"
PEER_DEFAULTS = ("PyOD auto", "pytorch-ood KNN", "cleanlab", "scikit-learn IsolationForest")


def measure(task: Task, views: Any = None) -> tuple[dict[str, Any], oodit.Detector]:
    start = time.process_time()
    detector = oodit.Detector(views, **task.options).fit(task.train, task.labels)
    seconds = time.process_time() - start
    report = detector.evaluate(task.known, task.unknown, task.known_labels)
    aurocs = {name: found["auroc"] for name, found in report.pop("unknown").items()}
    return report | {"auroc": aurocs, "fit_seconds": seconds}, detector


def features_path(task: Task) -> Path:
    return CACHE / f"{task.name.replace('/', '-')}.npz"


def measure_default(task: Task) -> dict[str, Any]:
    """Also saves what its first view reads, for the peers: embeddings or standardised columns."""
    result, detector = measure(task)
    model = detector._fitted

    def latents(data: Any) -> tuple[Any, list[Any]]:
        chunks = [
            (model.ensemble.encode(batch)[model.ensemble.views[0].key].latent, batch.records.labels)
            for batch in batches(model.open(data), model.kind)
        ]
        return np.concatenate([z for z, _ in chunks]), [y for _, y in chunks if y is not None]

    train, read = latents(task.train)
    given = np.concatenate(read) if read else task.labels
    labels = number_classes(given)[0] if task.labelled else np.zeros(len(train), int)
    rows = reference_rows(len(train), labels, MAX_REFERENCE, 0)
    sets = {f"unknown/{name}": latents(data)[0] for name, data in task.unknown.items()}
    np.savez(
        features_path(task),
        train=train[rows],
        labels=labels[rows],
        known=latents(task.known)[0],
        **sets,
    )
    return result | {
        "pretrained": any(part.frozen for part in model.ensemble.representations.values())
    }


def without_labels(task: Task) -> Task:
    if "label" in task.options:
        options = {key: value for key, value in task.options.items() if key != "label"}
        return replace(task, options=options | {"ignore": ["label"]})
    source = open_source(task.train)
    unlabelled = source.read_by(lambda: (replace(c, labels=None) for c in source.chunks()))
    return replace(task, train=unlabelled, labels=None, known_labels=None)


def on_embeddings(task: Task) -> Task:
    data = dict(np.load(features_path(task)))
    unknown = {name: data[f"unknown/{name}"] for name in task.unknown}
    return Task(task.name, data["train"], data["known"], unknown, data["labels"])


def run_peers(tasks: list[Task], python: str) -> list[dict[str, Any]]:
    results = {path: path.with_suffix(".peers.json") for path in map(features_path, tasks)}
    if missing := [path for path, result in results.items() if not result.exists()]:
        subprocess.run([python, "-m", "benchmarks.peers", *missing], check=True)
    return [json.loads(result.read_text()) for result in results.values()]


def run(task: Task) -> dict[str, Any]:
    found = {"default": kept(f"{task.name} default", lambda: measure_default(task))}
    if task.labelled:
        for_paper = on_embeddings(task) if found["default"]["pretrained"] else task
        found["no labels"] = kept(
            f"{task.name} unlabelled", lambda: measure(without_labels(task))[0]
        )
        found["paper"] = kept(f"{task.name} paper", lambda: measure(for_paper, [PAPER])[0])
    return found


def averaged(results: list[dict[str, Any]]) -> dict[str, Any]:
    """The methods that ran on all of them."""
    return {
        method: {"auroc": {"": np.mean([r[method]["auroc"][""] for r in results])}}
        | {
            key: np.mean([r[method][key] for r in results])
            for key in ("false_alarm_rate", "fit_seconds")
        }
        for method in results[0]
        if all(method in r for r in results)
    }


def best_peer(found: dict[str, Any], unknown: str) -> tuple[float, str]:
    ours = ("default", "no labels", "paper")
    return max((r["auroc"][unknown], method) for method, r in found.items() if method not in ours)


def report(results: dict[str, dict[str, Any]]) -> None:
    tables = {name: found for name, found in results.items() if name.startswith("adbench/")}
    shown = {name: found for name, found in results.items() if name not in tables}
    if tables:
        shown[f"adbench, mean of {len(tables)}"] = averaged(list(tables.values()))
    methods = ["default", "no labels", "paper", *PEER_DEFAULTS]

    def cells(found: dict[str, Any], show: Any) -> list[str]:
        return [show(found[method]) if method in found else "" for method in methods]

    rows = []
    for name, found in shown.items():
        for unknown in found["default"]["auroc"]:
            area, peer = best_peer(found, unknown)
            areas = cells(found, lambda r, unknown=unknown: f"{100 * r['auroc'][unknown]:.2f}")
            rows.append(
                [f"{name} > {unknown}" if unknown else name, *areas, f"{100 * area:.2f} {peer}"]
            )
    print_table(["AUROC", *methods, "best peer"], rows)

    def rates(result: dict[str, Any]) -> str:
        seconds = result["fit_seconds"]
        return f"{result['false_alarm_rate']:.1%}, {seconds:.{int(seconds < 10)}f} s"

    print_table(["false alarms, fit", *methods], [[n, *cells(f, rates)] for n, f in shown.items()])
    rows = []
    for name, found in tables.items():
        ours, (area, peer) = found["default"], best_peer(found, "")
        alarms = f"{ours['false_alarm_rate']:.1%} of {ours['n_known']:,}"
        rows.append(
            [
                name.removeprefix("adbench/"),
                f"{100 * ours['auroc']['']:.1f}",
                alarms,
                f"{100 * area:.1f} {peer}",
            ]
        )
    print_table(["adbench", "default", "false alarms", "best peer"], rows)
    if tables:
        print(
            "\nBest peer of each set, mean: "
            f"{100 * np.mean([best_peer(f, '')[0] for f in tables.values()]):.2f}"
        )
    rows = []
    for name, found in shown.items():
        if verdicts := found["default"].get("by_verdict"):
            sides = (verdicts.get(verdict) for verdict in ("known", "ambiguous"))
            errors = [f"{s['error_rate']:.1%} of {s['share']:.0%}" if s else "none" for s in sides]
            rows.append([name, f"{found['default']['accuracy']:.1%}", *errors])
    print_table(["task", "accuracy", "wrong among `known`", "wrong among `ambiguous`"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", required=True, help="the Python of the peers' environment")
    parser.add_argument("--tasks", nargs="*", default=[""], help="the beginnings of their names")
    arguments = parser.parse_args()
    cache_embeddings()
    tasks = [
        task for task in all_tasks(arguments.data) if task.name.startswith(tuple(arguments.tasks))
    ]
    ours = [run(task) for task in tasks]
    theirs = run_peers(tasks, arguments.peers)
    report({task.name: a | b for task, a, b in zip(tasks, ours, theirs, strict=True)})


if __name__ == "__main__":
    main()
