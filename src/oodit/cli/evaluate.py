"""`oodit evaluate`."""

import os
from typing import Annotated, Any

import typer

from oodit.cli import options as o
from oodit.cli.display import print_json, print_table
from oodit.errors import InputError

_CLASSES_SHOWN = 20
_HEADINGS = {
    "detection_rate": "caught",
    "auroc": "AUROC",
    "fpr95_unknown_positive": "FPR95\nunknown+",
    "fpr95_known_positive": "FPR95\nknown+",
    "aupr_unknown_positive": "AUPR\nunknown+",
    "aupr_known_positive": "AUPR\nknown+",
}


@o.with_scoring_model
def evaluate(
    model: o.SavedModel,
    known: Annotated[str, typer.Option(metavar="DATA", help="Held-out inputs like the training.")],
    unknown: o.Unknown = None,
    masks: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR", help="Where the defects are, for each --unknown of images."),
    ] = None,
    label_file: o.LabelFile = None,
    alpha: o.Alpha = None,
    json: o.Json = False,
) -> None:
    """Measure false alarms on known inputs, and detection on unknown ones."""
    detector = model.load()
    if missing := [folder for folder in masks or () if not os.path.isdir(folder)]:
        raise InputError(f"There is no folder of masks {missing[0]}.")
    sets = o.named_sets(unknown)
    report = detector.evaluate(known, sets, label_file, alpha, masks or None)
    if json:
        print_json(report)
    else:
        print_evaluation(report)


def print_evaluation(report: dict[str, Any]) -> None:
    print(
        f"False alarms: {report['false_alarm_rate']:.2%} of {report['n_known']:,} known inputs, "
        f"at alpha = {report['alpha']:g}."
    )
    sets = report["unknown"]
    if unreadable := report["n_unreadable"] + sum(s["n_unreadable"] for s in sets.values()):
        print(f"Left out as unreadable: {unreadable:,}.")
    if sets:
        rows = [(name, *(f"{s[key]:.4f}" for key in _HEADINGS)) for name, s in sets.items()]
        print_table(["unknown", *_HEADINGS.values()], rows, "Detection (+ marks the positive side)")
    if mapped := {name: found for name, found in sets.items() if "aupro" in found}:
        rows = [
            (name, f"{s['pixel_auroc']:.4f}", f"{s['aupro']:.4f}") for name, s in mapped.items()
        ]
        print_table(["unknown", "AUROC by pixel", "AUPRO"], rows, "Maps")
    if by_class := report.get("false_alarm_rate_by_class"):
        worst = sorted(by_class.items(), key=lambda item: -item[1])[:_CLASSES_SHOWN]
        title = f"False alarms by {report['classes_are']} class"
        title += f" (the highest {len(worst)} of {len(by_class)})" * (len(worst) < len(by_class))
        print_table(["", ""], [(name, f"{rate:.1%}") for name, rate in worst], title)
    if "by_verdict" in report:
        verdicts = report["by_verdict"].items()
        rows = [(name, f"{v['share']:.1%}", f"{v['error_rate']:.1%}") for name, v in verdicts]
        print_table(
            ["verdict", "share", "misclassified"], rows, f"Accuracy {report['accuracy']:.1%}"
        )
    if steps := report.get("handed_over"):
        rows = [
            (f"{s['share']:.1%}", f"{s['error_risk']:.4f}", f"{s['accuracy']:.1%}") for s in steps
        ]
        header = ["handed over", "error_risk above", "accuracy on the rest"]
        print_table(header, rows, "If a person takes the riskiest inputs")
