"""`oodit export`."""

from pathlib import Path
from typing import Annotated

from oodit.cli import options as o
from oodit.cli.display import print_table
from oodit.errors import needing_extra
from oodit.files import check_output


def export(
    model: o.ModelFile,
    output: Annotated[Path, o.output("The .onnx file to write.")],
    backbone: o.MovedBackbone = None,
) -> None:
    """Write the whole detector as one ONNX graph, which needs neither oodit nor torch."""
    check_output(output, [model, backbone])
    with needing_extra("onnx"):
        from oodit.export.model_graph import write_onnx
    from oodit.persistence.model_file import read_model

    session = write_onnx(read_model(model).model, output, backbone)
    ends = {"input": session.get_inputs(), "output": session.get_outputs()}
    print_table(
        ["", "name", "type", "shape"], [(k, e.name, e.type, e.shape) for k in ends for e in ends[k]]
    )
    print(f"Wrote {output} ({output.stat().st_size / 1e6:,.2f} MB).")
