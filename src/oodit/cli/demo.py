"""`oodit demo`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from oodit.cli import options as o
from oodit.cli.display import print_table
from oodit.files import check_output, output_folder

if TYPE_CHECKING:
    from oodit.core import Array

_KNOWN_DIGITS = 6


@o.with_options("device", "threads")
def demo(
    options: dict[str, Any],
    output: Annotated[Path, o.output("The folder for its files.")] = Path("oodit-demo"),
) -> None:
    """Learn the digits 0 to 5, then screen all ten. Needs no network."""
    folder = output_folder(output)
    check_output(folder / "digits.oodit")
    import numpy as np
    from sklearn.datasets import load_digits

    from oodit.detector import Detector, score_report
    from oodit.report.audit import audit

    digits = load_digits()
    images = np.rint(digits.images * 255 / 16).astype(np.uint8)
    labels = digits.target
    known = labels < _KNOWN_DIGITS
    training = known & (np.random.default_rng(0).random(len(labels)) < 2 / 3)
    running: dict[str, Any] = options | {"verbose": False}
    has_networks = find_spec("torch") is not None

    _say(f"1. Learning the digits 0 to 5 from {training.sum()} small images.")
    # With labels, the default views of small images train a network.
    detector = Detector(**running).fit(images[training], labels[training] if has_networks else None)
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

    if has_networks:
        _say("3. Training a few networks, to see which forget what the unknown looks like.")
        known_data, unseen = (images[training], labels[training]), {"digits 6 to 9": images[~known]}
        found = audit(*known_data, unknown=unseen, architecture="mlp", **running)
        found.to_html(folder / "audit.html")
        print(f"\nOpen {folder / 'audit.html'} to see how the networks compare.")
    else:
        print('To audit some networks too, run pip install ".[deep]" in a clone of oodit.')
    print(f"Open {folder / 'scores.html'} to see what was flagged, and why. Then try:")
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
