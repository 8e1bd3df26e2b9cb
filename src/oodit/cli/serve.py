"""`oodit serve`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from oodit.cli import options as o
from oodit.cli.process import logging_to_stderr


@o.with_model("device", "threads")
def serve(
    model: o.SavedModel,
    host: o.Host = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")
    ] = 8000,
    window: Annotated[
        int, typer.Option(metavar="N", min=20, max=20_000, help="Check every N inputs as a batch.")
    ] = 500,
    recent: Annotated[
        int, typer.Option(metavar="N", min=0, help="Flags to keep for the page. 0 keeps no input.")
    ] = 100,
    state: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Keep series, flags and marks there, and adapt to a drift."
        ),
    ] = None,
) -> None:
    """Answer HTTP requests, with a page to try the model. OODIT_TOKEN sets a token."""
    from oodit.jobs.watch.state import State
    from oodit.service.app import Service
    from oodit.service.server import run_server

    warm = partial(model.load, warm=True, verbose=False)
    store = None if state is None else State(state)
    with logging_to_stderr():
        run_server(lambda: Service(model.path, warm, window, recent, store), host, port)
