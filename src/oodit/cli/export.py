"""`oodit export`."""

from pathlib import Path
from typing import Annotated

from oodit.cli import options as o
from oodit.cli.display import print_table, print_text
from oodit.files import check_output


def export(
    model: o.ModelFile,
    output: Annotated[Path, o.output("The .onnx file to write.")],
    backbone: o.MovedBackbone = None,
) -> None:
    """Write the whole detector as one ONNX graph, which needs neither oodit nor torch."""
    check_output(output, [model, backbone])
    from oodit.detector import load

    load(model, backbone=backbone, device="cpu").export(output)
    from oodit.export.protobuf import describe_ports

    print_table(["", "name", "type", "shape"], describe_ports(output))
    print_text(f"Wrote {output} ({output.stat().st_size / 1e6:,.2f} MB).")
