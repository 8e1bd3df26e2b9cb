"""The commands that write a model: `oodit fit`, `recalibrate`, `update` and `export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oodit import stores
from oodit.cli import options as o
from oodit.cli.display import print_table, print_text
from oodit.cli.info import print_summary
from oodit.files import check_output

if TYPE_CHECKING:
    from oodit.detector import Detector


@o.with_options(*o.all_but())
def fit(
    options: dict[str, Any],
    data: o.KnownData,
    output: Annotated[Path, o.output("The model file to write.")],
    table: o.Table = None,
    query: o.Query = None,
    label_file: o.LabelFile = None,
    calibration: o.CalibrationData = None,
    calibration_label_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The labels of --calibration, likewise.")
    ] = None,
) -> None:
    """Learn what is known, and write a model file."""
    check_output(
        output, [data, calibration, calibration_label_file, *o.files_of_fit(options, label_file)]
    )
    from oodit.detector import Detector

    detector, (source,) = Detector(**options), o.located([data], table, query)
    _save(detector.fit(source, label_file, calibration, None, calibration_label_file), output)


@o.with_scoring_model
def recalibrate(
    model: o.SavedModel,
    data: o.KnownData,
    output: Annotated[Path, o.output("The new model file.")],
    table: o.Table = None,
    query: o.Query = None,
    label_file: o.LabelFile = None,
) -> None:
    """Take a model's p-values from new known inputs, without retraining."""
    check_output(output, [model.path, model.backbone, data, label_file])
    _save(model.load().recalibrate(o.located([data], table, query)[0], label_file), output)


@o.with_scoring_model
def update(
    model: o.SavedModel,
    output: Annotated[Path, o.output("The new model file.")],
    known: Annotated[
        str | None, typer.Option(metavar="DATA", help="False alarms, or inputs of new classes.")
    ] = None,
    unknown: Annotated[
        str | None, typer.Option(metavar="DATA", help="Bad inputs, whose kind should be flagged.")
    ] = None,
    label_file: o.LabelFile = None,
) -> None:
    """Teach a model from feedback, without its training data."""
    check_output(output, [model.path, model.backbone, known, unknown, label_file])
    _save(model.load().update(known, label_file, unknown), output)


@o.with_model()
def export(
    model: o.SavedModel, output: Annotated[Path, o.output("The .onnx file to write.")]
) -> None:
    """Write the whole detector as one ONNX graph, which needs neither oodit nor torch."""
    check_output(output, [model.path, model.backbone])
    model.load(device="cpu", verbose=False).export(output)
    from oodit.export.checking import open_graph

    graph = open_graph(stores.content(output))
    sides = {"input": graph.get_inputs(), "output": graph.get_outputs()}
    rows = [(side, p.name, p.type, p.shape) for side, ports in sides.items() for p in ports]
    print_table(["", "name", "type", "shape"], rows)
    _print_size(output)


def _save(detector: "Detector", output: Path) -> None:
    detector.save(output)
    print_summary(detector.info(), brief=True)
    _print_size(output)


def _print_size(output: Path) -> None:
    print_text(f"Wrote {stores.shown(output)} ({stores.size(output) / 1e6:,.2f} MB).")
