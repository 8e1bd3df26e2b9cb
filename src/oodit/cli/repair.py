"""`oodit repair`."""

from pathlib import Path
from typing import Annotated, Any

from oodit.cli import options as o
from oodit.cli.display import print_json, print_table, print_text, print_written
from oodit.files import check_new_folder, check_page_output
from oodit.options import REPAIR_OPTIONS


@o.with_options(
    "network",
    *REPAIR_OPTIONS,
    network="The Hugging Face classifier to repair: its name or its folder.",
    epochs="How many passes the fine-tuning makes over DATA.",
)
def repair(
    options: dict[str, Any],
    data: o.KnownData,
    output: Annotated[Path, o.output("The new folder for the repaired classifier.")],
    label_file: o.LabelFile = None,
    calibration: o.CalibrationData = None,
    report: o.Report = None,
    json: o.Json = False,
) -> None:
    """Fine-tune a copy of a classifier, so that it is unsure of the unknown."""
    check_new_folder(output)
    if report is not None:
        check_page_output(report, [data, calibration, *o.files_of_fit(options, label_file)])
    from oodit.report.repair import repair

    done = repair(
        options.pop("network", None), data, label_file, calibration=calibration, **options
    )
    done.save(output)
    if report is not None:
        done.to_html(report)
    print_written(output, report)
    found = done.to_dict()
    if json:
        print_json(found)
        return
    rows = [
        (f"{each['strength']:g}", f"{each['accuracy']:.1%}", f"{each['detection']:.3f}")
        for each in found["trials"]
    ]
    print_table(["strength", "accuracy", "AUROC on made outliers"], rows)
    print_text(f"\n{done!r}")
