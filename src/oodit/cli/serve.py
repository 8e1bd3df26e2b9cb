"""`oodit serve`."""

from functools import partial
from typing import Annotated

import typer

from oodit.cli import options as o


@o.with_model("device", "threads")
def serve(
    model: o.SavedModel,
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS", help="Where to listen. Beyond loopback, callers need a token."
        ),
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")
    ] = 8000,
    window: Annotated[
        int, typer.Option(metavar="N", min=20, max=20_000, help="Check every N inputs as a batch.")
    ] = 500,
    recent: Annotated[
        int, typer.Option(metavar="N", min=0, help="Flags to keep for the page. 0 keeps no input.")
    ] = 100,
) -> None:
    """Answer HTTP requests, with a page to try the model. OODIT_TOKEN sets a token."""
    import python_multipart  # noqa: F401  # Starlette would miss it only at the first upload

    from oodit.service.app import Service
    from oodit.service.server import run_server

    warm = partial(model.load, warm=True, verbose=False)
    run_server(lambda: Service(model.path, warm, window, recent), host, port)
