"""`oodit audit`."""

import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

from oodit.cli import options as o
from oodit.cli.display import print_json, print_table, print_text, print_written
from oodit.files import check_page_output


@o.with_options(*o.all_but("alpha", "ambiguous_ratio", "calibration_method", "examples"))
def audit(
    options: dict[str, Any],
    data: o.KnownData,
    unknown: o.Unknown = None,
    output: Annotated[Path | None, o.output("Also write an HTML report.")] = None,
    table: o.Table = None,
    query: o.Query = None,
    json: o.Json = False,
    sweep: Annotated[
        bool,
        typer.Option("--sweep", help="Train hybrid at six weights: accuracy against detection."),
    ] = False,
    label_file: o.LabelFile = None,
    calibration: o.CalibrationData = None,
) -> None:
    """Compare views on your data: has a representation forgotten the unknown?"""
    inputs = [data, calibration, *(unknown or ()), *o.files_of_fit(options, label_file)]
    if output is not None:
        check_page_output(output, inputs)
    from oodit.report.audit import audit, for_shell

    sets, (source,) = o.named_sets(unknown), o.located([data], table, query)
    found = audit(source, label_file, unknown=sets, sweep=sweep, calibration=calibration, **options)
    report = for_shell(found)
    if output is not None:
        report.to_html(output)
    print_written(output)
    (print_json if json else print_audit)(report.to_dict())


def _rows(entries: list[dict[str, Any]], keys: list[str]) -> list[list[str]]:
    def cell(entry: dict[str, Any], key: str) -> str:
        if key == "density_spearman" and entry.get("is_reference"):
            return "(ref.)"
        value = entry[key]
        return "" if value is None else f"{value:.3f}" if isinstance(value, float) else value

    return [[cell(entry, key) for key in keys] for entry in entries]


def print_audit(found: dict[str, Any]) -> None:
    from oodit.jobs.verdict import verdict_in_words

    columns = {"auroc": "AUROC", "probe_auroc": "probe"} if found["n_unknown"] else {}
    columns |= {"proxy_auroc": "proxy", "density_spearman": "density", "accuracy": "accuracy"}
    keys = ["view", *columns, "diagnosis"]
    print_table(["view", *columns.values(), "diagnosis"], _rows(found["views"], keys), "Audit")
    if found["layers"]:
        measures = {"density_spearman": "density", "neighbours_kept": "neighbours"}
        measures |= {"probe_auroc": "probe"} if found["n_unknown"] else {}
        layers = [layer | {"layer": layer["layer"] or "(last)"} for layer in found["layers"]]
        rows = _rows(layers, ["layer", *measures])
        print_table(["layer", *measures.values()], rows, "What each layer of your network keeps")
    if found["sweep"]:
        columns.pop("probe_auroc", None)
        rows = _rows(found["sweep"], ["weight", *columns])
        print_table(
            ["weight", *columns.values()], rows, "hybrid:knn, from classifying to reconstructing"
        )
    strangest = ", ".join(item["id"] for item in found["strangest_training"][:6])
    print_text(f"\nThe strangest training inputs: {strangest}. To review them all, run oodit scan.")
    print_text(f"\n{verdict_in_words(found)}")
    for sentence in found["advice"]:
        print_text(textwrap.fill(sentence, 96, break_long_words=False, break_on_hyphens=False))
    print_text(f"\nRecommended:\n  {found['remedy']}")
