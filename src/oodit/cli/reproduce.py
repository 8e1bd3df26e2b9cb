"""`oodit reproduce`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from oodit.cli import options as o
from oodit.cli.display import print_table, print_text
from oodit.options import Options, checked, in_scope


@o.with_options("random_state", "device", "threads")
def reproduce(
    options: dict[str, Any],
    experiment: Annotated[str, typer.Argument(metavar="uncertainty|density|mnist|all")],
    output: Annotated[Path, o.output("The folder for figures and results.json. A rerun resumes.")],
    data_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Holds mnist/ and fashion-mnist/. [default: download]"),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Every figure, from a subset.")] = False,
    models: Annotated[
        str, typer.Option(metavar="LIST", help="The networks of the mnist experiment.")
    ] = "mlp,cnn,ae-mlp,ae-cnn",
) -> None:
    """Run the paper's experiments and draw its figures. In full: an hour on 2 cores."""
    from oodit.core import runtime
    from oodit.paper import reproduce as paper
    from oodit.paper.run import QUICK, Run, Size

    run = Run(output, QUICK if quick else Size(), checked(Options(**options), "random_state"))
    chosen = list(dict.fromkeys(name.strip().lower() for name in models.split(",")))
    with runtime.using(**in_scope(Options(**options), "process")):
        results = paper.reproduce(experiment, run, data_dir, chosen)
    print_table(["", "paper", "ours"], paper.comparison(results), results["size"]["mark"] or "")
    print_text(f"\nThe figures and results.json are in {output}.")
