"""`oodit demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from oodit.cli import options as o
from oodit.cli.display import print_table
from oodit.files import check_output, output_folder

if TYPE_CHECKING:
    from oodit.arrays import Array

_KNOWN_DIGITS = 6


def demo(
    output: Annotated[Path, o.output("The folder for its files.")] = Path("oodit-demo"),
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Learn the digits 0 to 5, then screen all ten. Needs no network."""
    folder = output_folder(output)
    check_output(folder / "digits.oodit")
    import numpy as np
    from sklearn.datasets import load_digits

    from oodit.detector import Detector
    from oodit.report.audit import audit
    from oodit.report.scoring import score_report

    digits = load_digits()
    images = np.rint(digits.images * 255 / 16).astype(np.uint8)
    labels = digits.target
    known = labels < _KNOWN_DIGITS
    training = known & (np.random.default_rng(0).random(len(labels)) < 2 / 3)
    running: dict[str, Any] = {"device": device, "threads": threads}

    _say(f"1. Learning the digits 0 to 5 from {training.sum()} small images.")
    detector = Detector(**running).fit(images[training], labels[training])
    detector.save(folder / "digits.oodit")

    new = images[~training]
    _say(f"2. Screening {len(new):,} new images of all ten digits, and asking for 5% false alarms.")
    table = detector.inspect(new)
    _print_flags(labels[~training], (table["verdict"] == "unknown").to_numpy())
    low, high = detector.info()["false_alarm_range"]
    usual = f"{low:.0%} to {high:.0%}"
    print(f"With so few images to learn from, that rate varies: most fits give {usual}.\n")
    np.save(folder / "new.npy", new)
    table.to_csv(folder / "scores.csv", index=False)
    score_report(detector, new).to_html(folder / "scores.html")

    _say("3. Training a few networks, to see which of them forget what the unknown looks like.")
    unseen = {"digits 6 to 9": images[~known]}
    found = audit(images[training], labels[training], unknown=unseen, architecture="mlp", **running)
    found.to_html(folder / "audit.html")

    print(f"\nOpen {folder / 'scores.html'} to see what was flagged, and why.")
    print(f"Open {folder / 'audit.html'} to see how the networks compare. Then try:")
    print(f"  oodit score {folder / 'digits.oodit'} {folder / 'new.npy'} --alpha 0.01")


def _say(step: str) -> None:
    print(step, flush=True)  # the step takes a while


def _print_flags(digits: "Array", flagged: "Array") -> None:
    rows = []
    for digit in range(10):
        share = flagged[digits == digit].mean()
        seen = "known" if digit < _KNOWN_DIGITS else "never seen"
        rows.append((digit, seen, f"{share:4.0%} {'#' * round(30 * share)}"))
    print()
    print_table(["digit", "", "flagged"], rows)
    known = digits < _KNOWN_DIGITS
    print(
        f"\nIt caught {flagged[~known].mean():.1%} of the digits that it never saw, with "
        f"{flagged[known].mean():.1%} false alarms on the others."
    )
