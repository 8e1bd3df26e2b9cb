"""`oodit scan`."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

from oodit.cli import options as o
from oodit.cli.display import print_json, print_table, print_text, print_written
from oodit.cli.score import check_outputs
from oodit.errors import InputError

_ROWS_SHOWN = 5
_TITLES = {
    "outliers": "The strangest inputs",
    "wrong_labels": "The labels most likely wrong",
    "duplicates": "Duplicates",
    "unreadable": "Unreadable inputs",
}


@o.with_options(
    *o.all_but("calibration_method", "examples"),
    alpha="About this share of the outliers may be false.",
    contamination="About this share may be outliers without lying far off. By default it is 0.05.",
)
def scan(
    options: dict[str, Any],
    data: Annotated[
        list[str],
        typer.Argument(metavar="DATA...", help="The inputs. Several are checked for leaks too."),
    ],
    output: Annotated[
        str | None, o.output("A row for each input, to a file or a database as for score.")
    ] = None,
    table: o.Table = None,
    query: o.Query = None,
    report: o.Report = None,
    json: o.Json = False,
    label_file: o.LabelFile = None,
) -> None:
    """Find the outliers, wrong labels and duplicates in one data set."""
    sources = o.located(data, table, query)
    check_outputs(output, report, [*data, *sources, *o.files_of_fit(options, label_file)])
    if len(set(data)) < len(data):
        raise InputError(f"{max(data, key=data.count)} is named twice.")
    from oodit.report.outputs import shown, write_tables
    from oodit.report.scan import scan

    # A file goes by its own name, whatever its key.
    others = {str(place): name for place, name in enumerate(sources[1:])}
    found = scan(sources[0], label_file, others=others, **options)
    if output is not None:
        ids, classes = (_one_of_each_type(found.batches(), name) for name in ("id", "label"))
        examples = dict.fromkeys(("id", "nearest", "duplicate_of"), ids)
        examples |= dict.fromkeys(("prediction", "label", "suggested_label"), classes)
        write_tables(found.batches(), output, examples)
    if report is not None:
        found.to_html(report)
    (print_json if json else _print_findings)(found.to_dict())
    print_written(output and shown(output), report)


def _one_of_each_type(tables: Iterable[Any], column: str) -> list[Any]:
    values = (value for table in tables for value in table[column].dropna().tolist())
    return list({type(value): value for value in values}.values())


def _print_findings(found: dict[str, Any]) -> None:
    from oodit.jobs.verdict import verdict_in_words

    columns = ["source", "id", "reason"] if len(found["sources"]) > 1 else ["id", "reason"]
    for key, title in _TITLES.items():
        if items := found[key][:_ROWS_SHOWN]:
            print_table(columns, ([item[name] for name in columns] for item in items), title)
    print_text("\n".join([f"\n{verdict_in_words(found)}", *found["advice"]]))
