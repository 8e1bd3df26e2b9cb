"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _option(flag: str, metavar: str, meaning: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=meaning, show_default=False)


def output(meaning: str) -> Any:
    return typer.Option("-o", "--output", metavar="PATH", help=meaning)


ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file made by oodit fit.")]
KnownData = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="Known inputs: a table, images, text or an array. - is standard input."
    ),
]
Label = Annotated[str | None, _option("--label", "COLUMN", "The column of class labels.")]
LabelFile = Annotated[
    Path | None, _option("--label-file", "FILE", "One label for each input: text, .npy or IDX.")
]
Text = Annotated[str | None, _option("--text", "COLUMN", "Fit on the text in this column.")]
Ignore = Annotated[list[str] | None, _option("--ignore", "COLUMN", "Leave it out. Repeatable.")]
Keep = Annotated[
    list[str] | None, _option("--keep", "COLUMN", "Use it though it looks like an id. Repeatable.")
]
Types = Annotated[
    list[str] | None,
    _option(
        "--type",
        "COLUMN=TYPE",
        "number, category, date, time, duration, text, vector or image. Repeatable.",
    ),
]
Sheet = Annotated[str | None, _option("--sheet", "NAME", "The sheet of a workbook.")]
Id = Annotated[str | None, _option("--id", "COLUMN", "The column that names each row in results.")]
Time = Annotated[
    str | None, _option("--time", "COLUMN", "The rows are in time: judge each by its past.")
]
Series = Annotated[
    str | None, _option("--series", "COLUMN", "With --time: it tells the machines apart.")
]
Group = Annotated[
    str | None, _option("--group", "COLUMN", "Rows that share it are held out together.")
]
Kind = Annotated[str | None, _option("--kind", "KIND", "vectors, images, table or text.")]
Views = Annotated[
    list[str] | None,
    _option("--view", "SPEC", "REPRESENTATION:SCORER; see oodit methods. Repeatable."),
]
CalibrationData = Annotated[
    str | None, _option("--calibration", "DATA", "Known inputs that nothing was trained on.")
]
Contamination = Annotated[
    float | None, _option("--contamination", "SHARE", "Up to this share of DATA may be anomalies.")
]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same result.")]
Backbone = Annotated[
    str | None, _option("--backbone", "NAME", "A Hugging Face model's name or folder, or an .onnx.")
]
Network = Annotated[
    str | None,
    _option("--network", "DIR_OR_FILE", "Your classifier: a Hugging Face folder, or an .onnx."),
]
AmbiguousRatio = Annotated[
    float | None,
    _option(
        "--ambiguous-ratio",
        "RATIO",
        "Ambiguous means a second class this likely, beside the first. [default: 1/3]",
    ),
]
MovedBackbone = Annotated[
    str | None,
    typer.Option(
        "--backbone",
        "--network",
        metavar="PATH",
        help="Where the model's backbone or network is now, if it has moved.",
        show_default=False,
    ),
]
ImageSize = Annotated[
    int | None, _option("--image-size", "N", "The side that a backbone resizes photos to.")
]
Precision = Annotated[
    str | None, _option("--precision", "float32|int8", "Of a backbone. [default: the faster]")
]
Architecture = Annotated[str | None, _option("--architecture", "mlp|cnn", "For trained networks.")]
LatentDim = Annotated[int | None, _option("--latent-dim", "N", "The width of each latent.")]
Epochs = Annotated[int | None, _option("--epochs", "N", "For trained networks.")]
Alpha = Annotated[
    float | None,
    _option("--alpha", "RATE", "The share of known inputs to flag. [default: the fit's, 0.05]"),
]
Unknown = Annotated[
    list[str] | None, _option("--unknown", "DATA", "Inputs that should be flagged. Repeatable.")
]
Device = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda or mps.")]
Threads = Annotated[int | None, _option("--threads", "N", "[default: every core]")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Report = Annotated[Path | None, _option("--report", "OUT.html", "Also write an HTML report.")]
