"""`oodit info`."""

from collections import defaultdict
from typing import Any

from oodit.cli import options as o
from oodit.cli.display import print_json, print_table, shortened
from oodit.errors import counted


def info(model: o.ModelFile, json: o.Json = False) -> None:
    """Describe a model: its views, its guarantee, and what its file reveals."""
    from oodit.model.summary import summarise
    from oodit.persistence.model_file import read_model

    # Not `load`, which would ask for any objects of the user's that the model uses.
    saved = read_model(model)
    summary = summarise(saved.model, saved.parameters["alpha"], saved.format_version)
    if json:
        print_json(summary)
    else:
        print_summary(summary, brief=False)


def print_summary(summary: dict[str, Any], brief: bool) -> None:
    rows = [("input", f"{summary['input']}; fitted on {summary['n_training']:,}")]
    if summary["n_sampled"]:
        rows.append(("  sampled", f"{summary['n_sampled']:,} of them, to bound the memory"))
    if summary["contamination"]:
        allowed = f"for a contamination of up to {summary['contamination']:g}"
        rows.append(("  set aside", f"the strangest {summary['n_set_aside']:,}, {allowed}"))
    by_type = defaultdict(list)
    for name, type_ in summary.get("columns", {}).items():
        by_type[type_].append(name)
    rows += [(f"  {type_}", shortened(names, 30)) for type_, names in by_type.items()]
    if left_out := [f"{name} ({why})" for name, why in summary.get("left_out", {}).items()]:
        rows.append(("  left out", shortened(left_out, 30)))
    channels = summary.get("channels", {})
    traits = {
        "  drifting": [n for n, c in channels.items() if c["drifts"]] or summary["drifting_columns"]
    }
    for cycle in ("daily", "weekly"):
        traits[f"  {cycle} cycle"] = [n for n, c in channels.items() if c["cycle"] == cycle]
    rows += [(trait, shortened(names, 30)) for trait, names in traits.items() if names]
    rows.append(("classes", shortened(summary["classes"]) or "none: no labels were given"))
    if summary["added"]:
        rows.append(("added", "\n".join(_additions(summary["added"]))))
    if summary["network"]:
        rows.append(("guards", summary["network"]))
    if known := summary["accuracy"]:
        rows.append(("accuracy", f"{known['reference']:.1%} of {known['n']:,} held-out inputs"))
    if summary["views_chosen_for"]:
        rows.append(("chosen for", summary["views_chosen_for"]))
    rows.append(("views", "\n".join(map(_weighted, summary["views"], summary["view_weights"]))))
    for backbone in summary["backbones"]:
        revision = f" at {backbone['revision'][:12]}" if backbone["revision"] else ""
        rows.append(("backbone", f"{backbone['location']}{revision}, in {backbone['precision']}"))
    low, high = summary["false_alarm_range"]
    rate = f"{low:.1%} to {high:.1%} (90% interval)"
    if (measured := summary["forward_false_alarm_rate"]) is not None:
        rate = f"{measured:.1%}, measured forward in time"
    smallest = f"p-values are counted down to {summary['smallest_counted_p_value']:.2g}"
    rows += [
        ("calibration", f"{summary['n_calibration']:,} held-out scores; {smallest}"),
        ("false alarms", f"at alpha {summary['alpha']:g}: {rate}"),
        ("guarantee", summary["guarantee"].partition(":")[0] if brief else summary["guarantee"]),
        ("file holds", "\n".join(summary["reveals"])),
    ]
    if not brief:
        rows += [("seed", summary["seed"]), ("format", summary["format_version"])]
    print_table(["", ""], rows)


def _additions(added: dict[str, Any]) -> list[str]:
    classes = [f"{each['name'] or '(no label)'} ({each['n']:,})" for each in added["classes"]]
    lines = [f"with a calibration of their own: {shortened(classes)}"] * bool(classes)
    for key, thing in (("n_false_alarms", "false alarm"), ("n_bad_examples", "bad example")):
        lines += [counted(added[key], thing)] * bool(added[key])
    return lines or ["nothing: the inputs were known already"]


def _weighted(view: str, weight: float) -> str:
    return f"{view}, weighted {weight:.2f}" if "trust=auto" in view else view
