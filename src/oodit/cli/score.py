"""`oodit score`."""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oodit.cli import options as o
from oodit.cli.display import print_table, print_text, print_written
from oodit.errors import InputError, counted, noting_warnings
from oodit.files import check_new_folder, check_page_output

if TYPE_CHECKING:
    import pandas as pd

    from oodit.jobs.score.stream import ResultStream

_ROWS_SHOWN = 20


@o.with_model("ambiguous_ratio", "sheet", "device", "threads", *o.ENGINE)
@noting_warnings
def score(
    model: o.SavedModel,
    data: Annotated[
        list[str],
        typer.Argument(metavar="DATA...", help="The inputs to screen. - is standard input."),
    ],
    output: Annotated[
        str | None,
        o.output("A .csv, .parquet or .jsonl file, a new FOLDER/, or a database. [default: print]"),
    ] = None,
    table: o.Table = None,
    query: o.Query = None,
    alpha: o.Alpha = None,
    fdr: Annotated[
        float | None,
        typer.Option(
            metavar="RATE", help="Instead of --alpha: the share of flags that may be false."
        ),
    ] = None,
    report: o.Report = None,
    maps: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write a heat map of each image.")
    ] = None,
    groups: o.Groups = None,
) -> None:
    """Give each input a verdict, a p-value and a reason."""
    from oodit.jobs.verdict import verdict_in_words
    from oodit.report.map_files import MapWriter
    from oodit.report.outputs import shown, write_stream
    from oodit.report.scoring import Collector

    sources = o.located(data, table, query)
    check_outputs(output, report, [model.path, model.backbone, *data, *sources])
    if groups is not None:
        check_new_folder(groups)
    stream = model.load().inspect_batches(*sources, alpha=alpha, fdr=fdr)
    collector = None if report is None and groups is None else Collector(stream)
    if maps is not None:
        MapWriter(stream, maps)

    counts = _print(stream) if output is None else write_stream(stream, output)
    print_text(_summary(stream, counts), stderr=True)
    if collector is not None:
        found = collector.report()
        print_text(verdict_in_words(found.to_dict()), stderr=True)
        if report is not None:
            found.to_html(report)
        if groups is not None:
            found.save_groups(groups)
    print_written(output and shown(output), report, maps, groups)


def check_outputs(output: str | None, report: Path | None, inputs: list[Any]) -> None:
    from oodit.report.outputs import check_results_output

    if output is not None:
        check_results_output(output, inputs)
    if report is not None:
        check_page_output(report, [each for each in inputs if isinstance(each, str | Path)])
        if output is not None and Path(output).resolve() == report.resolve():
            raise InputError(f"{report} is named for both the results and the report.")


def _print(stream: "ResultStream") -> Counter[str]:
    from oodit.report.outputs import counting
    from oodit.report.result_files import write_csv

    counts: Counter[str] = Counter()
    if sys.stdout.isatty():
        _print_strangest(counting(stream, counts))
    else:
        write_csv(counting(stream, counts), sys.stdout)
    return counts


def _summary(stream: "ResultStream", counts: Counter[str]) -> str:
    from oodit.jobs.score.results import VERDICTS

    tally = ", ".join(f"{counts[name]:,} {name}" for name in VERDICTS if counts[name])
    if stream.episodes is not None and stream.episodes.count:
        tally += f". The flags form {counted(stream.episodes.count, 'episode')}"
    if stream.is_fdr:
        control = f"FDR held to {stream.rate:g}"
    else:
        readable = counts.total() - counts["unreadable"]
        by_chance = stream.model.calibrator.chance(stream.rate) * readable
        control = f"At alpha = {stream.rate:g}, chance alone would flag about {by_chance:,.0f}"
    return f"{counts.total():,} inputs: {tally or 'none'}. {control}."


def _print_strangest(tables: Iterable["pd.DataFrame"]) -> None:
    import pandas as pd

    top: Any = None  # there is at least one table
    for table in tables:
        top = pd.concat([top, table])
        top = top.sort_values("score", ascending=False, na_position="first", kind="stable")
        top = top[:_ROWS_SHOWN]
    rows = [
        (row.id, row.verdict, "" if pd.isna(row.p_value) else f"{row.p_value:.2g}", row.reason)
        for row in top.itertuples()
    ]
    print_table(["id", "verdict", "p_value", "reason"], rows, "The strangest inputs (-o saves all)")
