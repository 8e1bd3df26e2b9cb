"""`oodit check`."""

from typing import Annotated, Any

import typer

from oodit.cli import options as o
from oodit.cli.display import print_json, print_table, print_text, print_written
from oodit.files import check_new_folder, check_page_output

_VERDICTS = {"ok": "passed", "caution": "caution", "alarm": "FAILED"}
_ACCURACIES = {"estimate": "estimated accuracy", "low": "from", "high": "to", "actual": "real"}


@o.with_model("sheet", "device", "threads", *o.ENGINE)
def check(
    model: o.SavedModel,
    data: Annotated[
        list[str], typer.Argument(metavar="DATA...", help="The batch. - is standard input.")
    ],
    table: o.Table = None,
    query: o.Query = None,
    significance: Annotated[
        float, typer.Option(metavar="RATE", help="At most this share of clean batches fail.")
    ] = 0.01,
    max_unknown: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="A plain limit on the unknown and unreadable share."),
    ] = None,
    max_drop: Annotated[
        float | None,
        typer.Option(metavar="POINTS", help="Pass any shift that costs less accuracy than this."),
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The true classes, for the real accuracy.")
    ] = None,
    label_file: o.LabelFile = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A verdict for each day or group too.")
    ] = None,
    alpha: o.Alpha = None,
    json: o.Json = False,
    report: o.Report = None,
    groups: o.Groups = None,
) -> None:
    """Pass or fail a batch as a whole. The exit code is 0 or 1."""
    o.check_one_label(label, label_file)
    if report is not None:
        check_page_output(report, [model.path, model.backbone, label_file, *data])
    if groups is not None:
        check_new_folder(groups)
    detector = model.load()
    found = detector.check(
        *o.located(data, table, query),
        significance=significance,
        max_unknown=max_unknown,
        max_drop=max_drop,
        by=by,
        label=label or label_file,
        alpha=alpha,
    )
    if report is not None:
        found.to_html(report)
    if json:
        print_json(found.to_dict())
    else:
        if by is not None:
            _print_groups(by, found.to_dict()["groups"])
        print_text(repr(found))
    if groups is not None:
        found.save_groups(groups)
    print_written(report, groups)
    raise typer.Exit(0 if found.passed else 1)


def _print_groups(by: str, groups: list[dict[str, Any]]) -> None:
    accuracies = [group["accuracy"] or {} for group in groups]
    shown = [key for key in _ACCURACIES if any(each.get(key) is not None for each in accuracies)]
    rows = (
        (
            group["name"],
            _VERDICTS[group["status"]],
            *(f"{group[key]:,}" for key in ("n", "n_unknown", "n_unreadable")),
            *("" if accuracy.get(key) is None else f"{accuracy[key]:.1%}" for key in shown),
        )
        for group, accuracy in zip(groups, accuracies, strict=True)
    )
    print_table(
        [by, "verdict", "inputs", "unknown", "unreadable", *map(_ACCURACIES.__getitem__, shown)],
        rows,
    )
