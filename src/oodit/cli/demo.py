"""`oodit demo`."""

from pathlib import Path
from typing import Annotated, Any

from oodit.cli import options as o
from oodit.cli.display import print_table
from oodit.files import check_output, output_folder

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
    from oodit.evaluation import metrics
    from oodit.report import result_files
    from oodit.report.audit import audit
    from oodit.report.scoring import score_report

    digits = load_digits()
    images, labels = np.rint(digits.images * 255 / 16).astype(np.uint8), digits.target
    known = labels < _KNOWN_DIGITS
    training = known & (np.random.default_rng(0).random(len(labels)) < 2 / 3)
    print(f"Fitting on {training.sum()} images of the digits 0 to 5 (scikit-learn's, 8 x 8).")
    running: dict[str, Any] = {"device": device, "threads": threads, "verbose": True}
    detector = Detector(**running)
    detector.fit(images[training], labels[training])
    table = detector.inspect(images[~training])
    flagged, scores = (table["verdict"] == "unknown").to_numpy(), table["score"].to_numpy()
    unseen = {"digits 6 to 9": images[~known]}
    findings = audit(
        images[training], labels[training], unknown=unseen, architecture="mlp", **running
    )
    known, labels = known[~training], labels[~training]

    rows = []
    for digit in range(10):
        share = flagged[labels == digit].mean()
        seen = "known" if digit < _KNOWN_DIGITS else "never seen"
        rows.append(
            (digit, seen, np.sum(labels == digit), f"{share:4.0%} {'#' * round(30 * share)}")
        )
    print_table(["digit", "", "images", "flagged"], rows, f"Screening {len(table):,} new images")
    low, high = detector.info()["false_alarm_range"]
    print(
        f"\nCaught {flagged[~known].mean():.1%} of the digits that it never saw "
        f"(AUROC {metrics.auroc(scores[known], scores[~known]):.3f}).\n"
        f"Its real false-alarm rate is {flagged[known].mean():.1%}. We asked for 5%; with this "
        f"little data, expect {low:.1%} to {high:.1%}."
    )
    detector.save(folder / "digits.oodit")
    np.save(folder / "new.npy", images[~training])
    result_files.write_results([table], folder / "scores.csv", numbered=True, class_names=[])
    score_report(detector, images[~training]).to_html(folder / "scores.html")
    findings.to_html(folder / "audit.html")
    print(f"\nOpen {folder / 'scores.html'} to see what it caught, and why.")
    print(f"Open {folder / 'audit.html'} to see which networks forget the unknown. Then try:")
    print(f"  oodit score {folder / 'digits.oodit'} {folder / 'new.npy'} --alpha 0.01")
