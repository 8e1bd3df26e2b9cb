"""The false-alarm rate at an alpha that the calibration scores are too few to count."""

import argparse
import warnings
from pathlib import Path

import numpy as np

import oodit
from benchmarks.markdown import print_table

#: For each number of training rows, the alphas to try.
CASES = {12: (0.05, 0.01), 40: (0.01,), 150: (0.01, 0.001)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    # The shape of the tail was chosen on the other half.
    files = sorted((parser.parse_args().data / "oddbench").glob("*.npz"))[1::2]
    warnings.simplefilter("ignore")
    rows = []
    for count, alphas in CASES.items():
        found = []
        for table in map(np.load, files):
            train = table["train"][np.random.default_rng(0).permutation(len(table["train"]))]
            detector = oodit.Detector().fit(train[:count])
            sets = table["known"][:2000], table["unknown"][:500]
            found.append([np.mean(detector.p_value(x)[:, None] <= alphas, axis=0) for x in sets])
        for alpha, (known, unknown) in zip(alphas, np.transpose(found), strict=True):
            shares = alpha, known.mean(), np.median(known), unknown.mean()
            rows.append([str(count), *(f"{share:.2%}" for share in shares)])
    print_table(["rows", "alpha", "false alarms, mean", "median", "caught, mean"], rows)


if __name__ == "__main__":
    main()
