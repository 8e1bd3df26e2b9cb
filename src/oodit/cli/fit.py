"""The commands that write a model: `oodit fit`, `recalibrate` and `update`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oodit.cli import options as o
from oodit.cli.display import print_text
from oodit.cli.info import print_summary
from oodit.errors import InputError
from oodit.files import check_output

if TYPE_CHECKING:
    from oodit.detector import Detector


def fit(
    context: typer.Context,
    data: o.KnownData,
    output: Annotated[Path, o.output("The model file to write.")],
    label: o.Label = None,
    label_file: o.LabelFile = None,
    text: o.Text = None,
    ignore: o.Ignore = None,
    keep: o.Keep = None,
    types: o.Types = None,
    sheet: o.Sheet = None,
    id: o.Id = None,
    group: o.Group = None,
    time: o.Time = None,
    series: o.Series = None,
    kind: o.Kind = None,
    network: o.Network = None,
    views: o.Views = None,
    contamination: o.Contamination = None,
    calibration: o.CalibrationData = None,
    calibration_method: Annotated[
        str,
        typer.Option(metavar="auto|split|cross", help="split is exact; cross uses every input."),
    ] = "auto",
    examples: Annotated[
        bool, typer.Option(help="Keep a few small training examples in the file, for reports.")
    ] = True,
    alpha: Annotated[
        float, typer.Option(metavar="RATE", help="The false-alarm rate that score will use.")
    ] = 0.05,
    ambiguous_ratio: o.AmbiguousRatio = None,
    seed: o.Seed = 0,
    backbone: o.Backbone = None,
    image_size: o.ImageSize = None,
    precision: o.Precision = None,
    architecture: o.Architecture = None,
    latent_dim: o.LatentDim = None,
    epochs: o.Epochs = None,
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Learn what is known, and write a model file."""
    check_output(output, [data, label_file, calibration, backbone, network])
    detector = configured_detector(context.params).fit(data, label_file, calibration)
    _save(detector, output)


def configured_detector(given: dict[str, Any]) -> "Detector":
    """Each option sets the `Detector` argument of the same name."""
    from oodit.detector import Detector

    if given["label"] is not None and given["label_file"] is not None:
        raise InputError("Give either --label or --label-file, not both.")
    detector = Detector(random_state=given["seed"], verbose=True)
    named = {
        name: given[name] for name in detector.get_params() if given.get(name) not in (None, ())
    }
    if "types" in named:
        named["types"] = dict(map(_column_and_type, named["types"]))
    detector.set_params(**named)
    return detector


def _column_and_type(given: str) -> tuple[str, str]:
    column, equals, type_ = given.rpartition("=")
    if not equals:
        raise InputError(f"--type takes COLUMN=TYPE, as in ward=category, not {given!r}.")
    return column, type_.strip().lower()


def recalibrate(
    model: o.ModelFile,
    data: o.KnownData,
    output: Annotated[Path, o.output("The new model file.")],
    sheet: o.Sheet = None,
    backbone: o.MovedBackbone = None,
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Take a model's p-values from new known inputs, without retraining."""
    check_output(output, [model, data, backbone])
    from oodit.detector import load

    detector = load(model, backbone=backbone, device=device, threads=threads, verbose=True)
    detector.sheet = sheet or detector.sheet
    _save(detector.recalibrate(data), output)


def update(
    model: o.ModelFile,
    output: Annotated[Path, o.output("The new model file.")],
    known: Annotated[
        str | None, typer.Option(metavar="DATA", help="False alarms, or inputs of new classes.")
    ] = None,
    unknown: Annotated[
        str | None, typer.Option(metavar="DATA", help="Bad inputs, whose kind should be flagged.")
    ] = None,
    label_file: o.LabelFile = None,
    sheet: o.Sheet = None,
    backbone: o.MovedBackbone = None,
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Teach a model from feedback, without its training data."""
    check_output(output, [model, known, unknown, label_file, backbone])
    from oodit.detector import load

    detector = load(model, backbone=backbone, device=device, threads=threads, verbose=True)
    detector.sheet = sheet or detector.sheet
    _save(detector.update(known, label_file, unknown), output)


def _save(detector: "Detector", output: Path) -> None:
    detector.save(output)
    print_summary(detector.info(), brief=True)
    print_text(f"Wrote {output} ({output.stat().st_size / 1e6:,.2f} MB).")
