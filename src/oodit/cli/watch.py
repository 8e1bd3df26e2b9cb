"""`oodit watch`."""

import math
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oodit.cli import options as o
from oodit.cli.display import print_text
from oodit.cli.process import logging_to_stderr, stopping
from oodit.errors import counted

if TYPE_CHECKING:
    from oodit.watching.watch import Watch


def _address(variable: str, meaning: str) -> Any:
    return typer.Option(metavar="URL", envvar=variable, help=meaning, show_default=False)


@o.with_model("sheet", "device", "threads")
def watch(
    model: o.SavedModel,
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="A file that grows, a folder or bucket that receives files, a Prometheus server, "
            "a database, or - for standard input.",
        ),
    ],
    state: Annotated[
        Path, typer.Option(metavar="DIR", help="Where it keeps all that a restart needs.")
    ],
    output: Annotated[
        str | None,
        o.output("Append the results to a .csv or .jsonl file, or a table. [default: print]"),
    ] = None,
    webhook: Annotated[str | None, _address("OODIT_WEBHOOK", "Post each event there.")] = None,
    alertmanager: Annotated[
        str | None, _address("OODIT_ALERTMANAGER", "Raise each episode as an alert there.")
    ] = None,
    every: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.01, help="How often to look for new inputs.")
    ] = 2,
    once: Annotated[bool, typer.Option("--once", help="Take what is new, and exit.")] = False,
    query: Annotated[
        str | None, typer.Option(metavar="TEXT", help="In PromQL, or in SQL for a database.")
    ] = None,
    table: Annotated[
        str | None, typer.Option(metavar="NAME", help="The table to follow, of a database.")
    ] = None,
    key: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="One that rises as the table grows. [default: its serial key]"
        ),
    ] = None,
    alpha: o.Alpha = None,
    budget: Annotated[
        str | None,
        typer.Option(
            metavar="N|SPAN",
            help="How much data may bring one false alert. [default: 7d of a series, or 10000]",
        ),
    ] = None,
    patience: Annotated[
        int, typer.Option(metavar="N", help="After so many inputs, a lasting change is normal.")
    ] = 500,
    silence: Annotated[
        str | None,
        typer.Option(
            metavar="SPAN|never",
            help="Tell of a source that is quiet for so long. [default: 1h, or 10 steps]",
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=65535, help="Serve a page and metrics.")
    ] = None,
    host: o.Host = "127.0.0.1",
) -> None:
    """Follow a source for months: adapt to its drift, and alert once for each incident."""
    from oodit.jobs.watch.budget import seconds_of
    from oodit.jobs.watch.feed import DurableFeed, Tolerance
    from oodit.jobs.watch.reloading import Reloading
    from oodit.jobs.watch.state import State
    from oodit.watching.delivery import Delivery
    from oodit.watching.output import open_output
    from oodit.watching.receivers import Alertmanager, Receiver, Webhook
    from oodit.watching.silence import Silence
    from oodit.watching.tails import open_tail
    from oodit.watching.watch import Watch

    quiet = math.inf if silence == "never" else silence and seconds_of(silence, "--silence")
    tolerance, name = Tolerance(budget, patience), model.path.stem
    receivers: list[Receiver] = [Webhook(webhook, name)] if webhook else []
    receivers += [Alertmanager(alertmanager, name, state.resolve().name)] if alertmanager else []
    load = partial(
        model.load, warm=True, verbose=False, **({} if alpha is None else {"alpha": alpha})
    )
    with ExitStack() as stack:
        stack.enter_context(logging_to_stderr())
        stack.callback((store := State(state)).close)
        results = open_output(output, store, [model.path, model.backbone, source])
        ours = [state, model.path, *map(Path, filter(None, [output]))]
        tail = open_tail(source, store, ours, query=query, table=table, column=key)
        parts: dict[str, Any]
        if port is None:
            models = Reloading(model.path, lambda: load().inspect_batches([]))
            feed = DurableFeed(models.current, None, store, tolerance)

            def refresh() -> None:
                models.poll()
                feed.use(models.current)

            parts = {"refresh": refresh, "score": feed.columns}
        else:
            from oodit.service.app import Service
            from oodit.service.server import serving

            build = partial(Service, model.path, load, store=store, tolerance=tolerance)
            service = stack.enter_context(serving(partial(build, only_shows=True), host, port))
            assert isinstance(service.feed, DurableFeed)
            feed, parts = service.feed, {"refresh": service.refresh, "score": service.follow}
        deliveries = [Delivery(receiver, store) for receiver in receivers]
        running = Watch(feed, tail, results, Silence(store, quiet or None), deliveries, **parts)
        with stopping(running.stop):
            running.run(every, once)
    print_text(_summary(running), stderr=True)


def _summary(running: "Watch") -> str:
    from oodit.jobs.score.results import VERDICTS

    counts, events = running.verdicts, running.events
    tally = ", ".join(f"{counts[name]:,} {name}" for name in VERDICTS if counts[name])
    told = ", ".join(f"{count:,} {name}" for name, count in events.items())
    inputs = counted(counts.total(), "new input")
    return f"{inputs}{f': {tally}' * bool(tally)}. Events: {told or 'none'}."
