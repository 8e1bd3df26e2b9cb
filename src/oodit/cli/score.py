"""`oodit score`."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oodit.cli import options as o
from oodit.cli.display import print_table
from oodit.errors import InputError
from oodit.files import check_output, check_page_output

if TYPE_CHECKING:
    import pandas as pd

_ROWS_SHOWN = 20


def score(
    model: o.ModelFile,
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="The inputs to screen.")],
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
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Also write an HTML report.")
    ] = None,
    engine: Annotated[
        str, typer.Option(metavar="local|ray", help="ray spreads the work over cores or a cluster.")
    ] = "local",
    ray_address: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A cluster to join. [default: start one]")
    ] = None,
    backbone: o.MovedBackbone = None,
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Give each input a verdict, a p-value and a reason."""
    from oodit import runtime
    from oodit.persistence.model_file import read_model
    from oodit.pipeline import results
    from oodit.report import result_files

    if engine not in ("local", "ray"):
        raise InputError(f"--engine must be local or ray, not {engine!r}.")
    on_ray = engine == "ray" or ray_address is not None
    if output is not None:
        check_output(output, [model, *data])
        result_files.check_suffix(output)
    if report is not None:
        check_page_output(report, [model, *data])
        if output is not None and output.resolve() == report.resolve():
            raise InputError(f"{report} is named for both the results and the report.")
    counts: Counter[str] = Counter()

    def counted(tables: Iterable["pd.DataFrame"]) -> Iterator["pd.DataFrame"]:
        for table in tables:
            counts.update(table["verdict"].value_counts().to_dict())
            yield table

    with runtime.using(device="cpu" if ray_address else device, threads=threads, verbose=True):
        loaded = read_model(model).model
        loaded.attach((), backbone)
        rate = results.chosen_rate(loaded, alpha, fdr)
        sources = [loaded.open(name) for name in data]
        if on_ray:
            from oodit.engines import ray_scoring

            found = ray_scoring.findings(loaded, sources, rate, ray_address, device)
        else:
            found = results.findings(loaded, sources, rate)
        if report is not None:
            from oodit.report.scoring import Collector

            collector = Collector(loaded, sources)
            found = collector.watching(found)
        tables = counted(results.tables(loaded, found, rate, fdr is not None))
        if output is not None:
            named = loaded.schema.id_column() is not None or any(s.named for s in sources)
            result_files.write_results(tables, output, not named, loaded.class_names)
        elif sys.stdout.isatty():
            print_strangest(tables, _ROWS_SHOWN)
        else:
            result_files.write_csv(tables, sys.stdout)
        tally = ", ".join(f"{counts[name]:,} {name}" for name in results.VERDICTS if counts[name])
        readable = counts.total() - counts["unreadable"]
        chance = f"chance alone would flag about {loaded.calibration.chance(rate) * readable:,.0f}"
        control = f"At alpha = {rate:g}, {chance}" if fdr is None else f"FDR held to {rate:g}"
        runtime.say(f"{counts.total():,} inputs: {tally or 'none'}. {control}.")
        if report is not None:
            collector.report(rate, fdr is not None).to_html(report)
        for written in filter(None, [output, report]):
            runtime.say(f"Wrote {written}.")


def print_strangest(tables: Iterable["pd.DataFrame"], count: int) -> None:
    import pandas as pd

    top = None
    for table in tables:
        both = table if top is None else pd.concat([top, table])
        top = both.sort_values("score", ascending=False, na_position="first", kind="stable")[:count]
    rows = [
        (row.id, row.verdict, "" if pd.isna(row.p_value) else f"{row.p_value:.2g}", row.reason)
        for row in ([] if top is None else top.itertuples())
    ]
    print_table(["id", "verdict", "p_value", "reason"], rows, "The strangest inputs (-o saves all)")
