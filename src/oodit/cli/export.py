"""`oodit export`."""

from pathlib import Path
from typing import Annotated

from oodit.cli import options as o
from oodit.cli.display import print_table, print_text
from oodit.files import check_output


@o.with_model()
def export(
    model: o.SavedModel,
    output: Annotated[Path, o.output("The .onnx file to write.")],
) -> None:
    """Write the whole detector as one ONNX graph, which needs neither oodit nor torch."""
    check_output(output, [model.path, model.backbone])
    model.load(device="cpu", verbose=False).export(output)
    from oodit.export.checking import open_graph

    graph = open_graph(output.read_bytes())
    sides = {"input": graph.get_inputs(), "output": graph.get_outputs()}
    rows = [(side, p.name, p.type, p.shape) for side, ports in sides.items() for p in ports]
    print_table(["", "name", "type", "shape"], rows)
    print_text(f"Wrote {output} ({output.stat().st_size / 1e6:,.2f} MB).")
