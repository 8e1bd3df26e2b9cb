"""`oodit score`."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oodit.cli import options as o
from oodit.cli.display import print_table, print_text, print_written
from oodit.errors import InputError, counted, noting_warnings
from oodit.files import check_new_folder, check_output, check_page_output

if TYPE_CHECKING:
    import pandas as pd

    from oodit.jobs.score.stream import ResultStream

_ROWS_SHOWN = 20


@o.with_model("ambiguous_ratio", "sheet", "device", "threads")
@noting_warnings
def score(
    model: o.SavedModel,
    data: Annotated[
        list[str],
        typer.Argument(metavar="DATA...", help="The inputs to screen. - is standard input."),
    ],
    output: Annotated[
        Path | None, o.output("A .csv, .parquet or .jsonl file. [default: print]")
    ] = None,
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
    engine: Annotated[
        str, typer.Option(metavar="local|ray", help="ray spreads the work over cores or a cluster.")
    ] = "local",
    ray_address: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A cluster to join. [default: start one]")
    ] = None,
) -> None:
    """Give each input a verdict, a p-value and a reason."""
    from oodit.report.map_files import MapWriter
    from oodit.report.scoring import Collector

    if engine not in ("local", "ray"):
        raise InputError(f"--engine must be local or ray, not {engine!r}.")
    check_outputs(output, report, [model.path, model.backbone, *data])
    if groups is not None:
        check_new_folder(groups)
    # A cluster's device need not exist on this machine.
    device = model.options["device"]
    detector = model.load(device="cpu" if ray_address else device)
    stream = detector.inspect_batches(*data, alpha=alpha, fdr=fdr)
    if engine == "ray" or ray_address is not None:
        from oodit.engines.ray_engine import RayEngine

        stream.engine = RayEngine(ray_address, device)
    collector = None if report is None and groups is None else Collector(stream)
    if maps is not None:
        MapWriter(stream, maps)

    counts: Counter[str] = Counter()
    _write(stream, _counting(stream, counts), output)
    print_text(_summary(stream, counts), stderr=True)
    if collector is not None:
        found = collector.report()
        print_text(found.verdict, stderr=True)
        if report is not None:
            found.to_html(report)
        if groups is not None:
            found.save_groups(groups)
    print_written(output, report, maps, groups)


def check_outputs(
    output: Path | None, report: Path | None, inputs: list[Path | str | None]
) -> None:
    from oodit.report.result_files import check_suffix

    if output is not None:
        check_output(output, inputs)
        check_suffix(output)
    if report is not None:
        check_page_output(report, inputs)
        if output is not None and output.resolve() == report.resolve():
            raise InputError(f"{report} is named for both the results and the report.")


def _counting(tables: Iterable["pd.DataFrame"], counts: Counter[str]) -> Iterator["pd.DataFrame"]:
    for table in tables:
        counts.update(table["verdict"].value_counts().to_dict())
        yield table


def _write(stream: "ResultStream", tables: Iterable["pd.DataFrame"], output: Path | None) -> None:
    from oodit.report import result_files

    if output is not None:
        model = stream.model
        named = model.kind.id_column() is not None or any(s.named for s in stream.given)
        known = model.explaining.known_inputs
        has_numbers = known is not None and known.are_numbered
        examples = {"id": [0] * (not named), "nearest": [0] * has_numbers}
        result_files.write_results(tables, output, examples | {"prediction": model.classes.names})
    elif sys.stdout.isatty():
        _print_strangest(tables)
    else:
        result_files.write_csv(tables, sys.stdout)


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
