"""The commands that write a model: `oodit fit`, `recalibrate` and `update`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oodit.cli import options as o
from oodit.cli.display import print_text
from oodit.cli.info import print_summary
from oodit.files import check_output

if TYPE_CHECKING:
    from oodit.detector import Detector


@o.with_options(*o.all_but())
def fit(
    options: dict[str, Any],
    data: o.KnownData,
    output: Annotated[Path, o.output("The model file to write.")],
    label_file: o.LabelFile = None,
    calibration: o.CalibrationData = None,
) -> None:
    """Learn what is known, and write a model file."""
    check_output(output, [data, label_file, calibration, *o.networks(options)])
    o.check_labels(options, label_file)
    from oodit.detector import Detector

    _save(Detector(**options).fit(data, label_file, calibration), output)


@o.with_scoring_model
def recalibrate(
    model: o.SavedModel,
    data: o.KnownData,
    output: Annotated[Path, o.output("The new model file.")],
) -> None:
    """Take a model's p-values from new known inputs, without retraining."""
    check_output(output, [model.path, model.backbone, data])
    detector = model.load()
    _save(detector.recalibrate(data), output)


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
    detector = model.load()
    _save(detector.update(known, label_file, unknown), output)


def _save(detector: "Detector", output: Path) -> None:
    detector.save(output)
    print_summary(detector.info(), brief=True)
    print_text(f"Wrote {output} ({output.stat().st_size / 1e6:,.2f} MB).")
