"""`oodit demo`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from oodit.cli import options as o
from oodit.cli.display import print_table
from oodit.files import check_output, output_folder

if TYPE_CHECKING:
    from numpy.random import Generator

    from oodit.core import Array

_KNOWN_DIGITS = 6
#: A rate that is counted on a few hundred inputs is often off by half. So each of scikit-learn's
#: 1,797 digits is scanned many times, as a stream would bring it.
_TRAINING, _CALIBRATION, _NEW = 2000, 10_000, 15_000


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

    digits, random = load_digits(), np.random.default_rng(0)
    images, labels = np.rint(digits.images * 255 / 16).astype(np.uint8), digits.target
    known = labels < _KNOWN_DIGITS
    training = known & (random.random(len(labels)) < 2 / 3)

    def scans(among: "Array", count: int) -> tuple["Array", "Array"]:
        rows = random.choice(np.flatnonzero(among), count)
        return _scanned_again(images[rows], random), labels[rows]

    running: dict[str, Any] = options | {"verbose": False}
    has_networks = find_spec("torch") is not None

    _say(f"1. Learning the digits 0 to 5, from {_TRAINING:,} simulated scans of {training.sum()}.")
    learnt, classes = scans(training, _TRAINING)
    held_out = scans(known & ~training, _CALIBRATION)[0]
    # With labels, the default views of small images train a network.
    detector = Detector(**running).fit(learnt, classes if has_networks else None, held_out)
    detector.save(folder / "digits.oodit")

    new, truth = scans(~training, _NEW)
    _say(f"2. Screening {_NEW:,} scans of other digits, 0 to 9, and asking for 5% false alarms.")
    table = detector.inspect(new)
    _print_flags(truth, (table["verdict"] == "unknown").to_numpy())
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


def _scanned_again(images: "Array", random: "Generator") -> "Array":
    """Each a little shifted, turned and stretched."""
    import numpy as np
    from scipy.ndimage import affine_transform

    centre = np.full(2, 3.5)
    matrices = np.eye(2) + random.normal(0, 0.03, (len(images), 2, 2))
    offsets = centre - matrices @ centre + random.normal(0, 0.12, (len(images), 2))
    moves = zip(images, matrices, offsets, strict=True)
    return np.stack([affine_transform(*each, order=1, mode="grid-constant") for each in moves])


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
        f"{flagged[known].mean():.1%} false alarms on the others.\n"
    )
