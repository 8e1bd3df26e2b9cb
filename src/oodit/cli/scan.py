"""`oodit scan`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from oodit.cli import options as o
from oodit.cli.display import print_json, print_table, print_text
from oodit.cli.fit import configured_detector
from oodit.cli.score import check_outputs
from oodit.errors import InputError

_ROWS_SHOWN = 5
_TITLES = {
    "outliers": "The strangest inputs",
    "wrong_labels": "The labels most likely wrong",
    "duplicates": "Duplicates",
    "unreadable": "Unreadable inputs",
}


def scan(
    context: typer.Context,
    data: Annotated[
        list[str],
        typer.Argument(metavar="DATA...", help="The inputs. Several are checked for leaks too."),
    ],
    output: Annotated[
        Path | None, o.output("A row for each input: a .csv, .parquet or .jsonl file.")
    ] = None,
    report: o.Report = None,
    json: o.Json = False,
    label: o.Label = None,
    label_file: o.LabelFile = None,
    text: o.Text = None,
    ignore: o.Ignore = None,
    keep: o.Keep = None,
    types: o.Types = None,
    sheet: o.Sheet = None,
    id: o.Id = None,
    group: o.Group = None,
    time: o.Time = None,
    series: o.Series = None,
    kind: o.Kind = None,
    network: o.Network = None,
    views: o.Views = None,
    contamination: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="About this share may be outliers. [default: 0.05]"),
    ] = None,
    alpha: Annotated[
        float, typer.Option(metavar="RATE", help="About this share of the outliers may be false.")
    ] = 0.05,
    ambiguous_ratio: o.AmbiguousRatio = None,
    seed: o.Seed = 0,
    backbone: o.Backbone = None,
    image_size: o.ImageSize = None,
    precision: o.Precision = None,
    architecture: o.Architecture = None,
    latent_dim: o.LatentDim = None,
    epochs: o.Epochs = None,
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Find the outliers, wrong labels and duplicates in one data set."""
    check_outputs(output, report, [*data, label_file, backbone, network])
    if len(set(data)) < len(data):
        raise InputError(f"{max(data, key=data.count)} is named twice.")
    from oodit.report.result_files import write_results
    from oodit.report.scan import scan_report

    detector = configured_detector(context.params)
    found = scan_report(detector, {name: name for name in data}, label_file, None)
    if output is not None:
        ids, classes = (found.rows[name].dropna().unique().tolist() for name in ("id", "label"))
        examples = dict.fromkeys(("id", "nearest", "duplicate_of"), ids)
        examples |= dict.fromkeys(("prediction", "label", "suggested_label"), classes)
        write_results([found.rows], output, examples)
    if report is not None:
        found.to_html(report)
    (print_json if json else _print_findings)(found.to_dict())
    for written in filter(None, [output, report]):
        print_text(f"Wrote {written}.", stderr=True)


def _print_findings(found: dict[str, Any]) -> None:
    columns = ["source", "id", "reason"] if len(found["sources"]) > 1 else ["id", "reason"]
    for key, title in _TITLES.items():
        if items := found[key][:_ROWS_SHOWN]:
            print_table(columns, ([item[name] for name in columns] for item in items), title)
    print_text("\n".join([f"\n{found['headline']}.", *found["advice"]]))
