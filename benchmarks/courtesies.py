"""False alarms on CLINC150's messages, with a greeting and a sign-off around each."""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import oodit
from benchmarks.markdown import print_table
from oodit.numerics.ranking import auroc

#: Every greeting meets every sign-off. The last sign-off is a sentence of its own, which stays.
WRAPS = {
    "none": ([""], [""]),
    "usual ones": (
        [
            "Hi there, ",
            "Hello team,\n\n",
            "hi ",
            "Good morning! ",
            "Dear Mr. Jones, I hope this finds you well. ",
        ],
        [
            "? Thanks, John",
            "\n\nKind regards,\nSam Smith",
            " thanks",
            ". Thanks in advance!",
            " Best regards, Alex",
        ],
    ),
    "others": (
        [
            "Dear Sir or Madam,\n",
            "Dear Chris:\n",
            "Hello Steve, ",
            "Happy Monday! ",
            "Dear Ms. Graham,\n",
        ],
        [
            "\nThanks & Regards\n-Priya",
            ". All the best, Kim",
            ". Thanks for your help",
            "\nBest",
            ". See you at the meeting tomorrow.",
        ],
    ),
}


def wrapped(texts: list[str], greetings: list[str], closings: list[str]) -> list[str]:
    return [
        greetings[at % len(greetings)] + text + closings[at // len(greetings) % len(closings)]
        for at, text in enumerate(texts)
    ]


def rows(folder: Path) -> Iterator[list[str]]:
    train, known, unknown = (
        pd.read_csv(folder / f"{n}.csv") for n in ("train", "known", "unknown")
    )
    detector = oodit.Detector(label="label", text="text").fit(train)
    for name, wrap in WRAPS.items():
        inside, outside = (detector.p_value(wrapped(list(t.text), *wrap)) for t in (known, unknown))
        shares = (f"{np.mean(p_values <= 0.05):.1%}" for p_values in (inside, outside))
        yield [name, *shares, f"{100 * auroc(-inside, -outside):.2f}"]


if __name__ == "__main__":
    warnings.simplefilter("ignore", oodit.OoditWarning)
    header = ["courtesies", "false alarms", "unknown flagged", "AUROC"]
    print_table(header, rows(Path(sys.argv[1], "tasks", "clinc150")))
