"""Checks of a batch, beside Evidently and alibi-detect. Needs the peers' environment."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import oodit
from benchmarks.markdown import print_table

TRIALS, PEER_TRIALS, FAULTY_ROWS = 200, 32, 500


def peers_fail(known: pd.DataFrame, batch: pd.DataFrame) -> list[bool]:
    """Evidently by its default, which asks for drift in half the columns, and by drift in any
    column. Then alibi-detect at 1%, which needs categories as codes, and gaps as numbers."""
    from alibi_detect.cd import TabularDrift
    from evidently import Report
    from evidently.metrics import DriftedColumnsCount

    try:
        found = Report([DriftedColumnsCount()]).run(batch, known).dict()["metrics"][0]["value"]
    except ValueError:  # it refuses an empty column, which stops a pipeline too
        found = {"share": 1, "count": 1}
    both, categories = pd.concat([known, batch]), {}
    for place, name in enumerate(both):
        if not pd.api.types.is_numeric_dtype(known[name]):
            both[name], categories[place] = pd.factorize(both[name])[0], None
    before, after = np.split(both.fillna(-1).to_numpy(float), [len(known)])
    drift = TabularDrift(before, p_val=0.01, categories_per_feature=categories).predict(after)
    return [found["share"] >= 0.5, found["count"] > 0, bool(drift["data"]["is_drift"])]


def peer_cells(known: pd.DataFrame, batches: list[pd.DataFrame]) -> list[str]:
    verdicts = [peers_fail(known, batch) for batch in batches[:PEER_TRIALS]]
    return [f"{count} of {len(verdicts)}" for count in np.sum(verdicts, axis=0)]


def names_first(report: dict[str, Any], column: str) -> bool:
    """Whether the first finding is of that column, or blames it."""
    return any(
        first["name"] == column or first["text"].endswith(f"odd in {column}")
        for first in report["findings"][:1]
    )


def tables(data: Path) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame, pd.DataFrame]]:
    """Known rows, further ones that were dealt at random, and unknown ones."""
    for name in ("dry-bean", "letter"):
        parts = [
            pd.read_csv(data / "tasks" / name / f"{p}.csv") for p in ("train", "known", "unknown")
        ]
        rows = pd.concat(parts[:2]).sample(frac=1, random_state=0).drop(columns="label")
        yield name, rows[:3000], rows[3000:], parts[2][rows.columns]


def simulated(count: int, random: np.random.Generator) -> pd.DataFrame:
    """Skewed and related numbers, gaps, and a long tail of categories."""
    size = random.lognormal(size=count)
    return pd.DataFrame(
        {
            "size": size.round(2),
            "price": (3 * size + random.standard_t(3, count)).round(1),
            "rating": np.where(random.random(count) < 0.05, np.nan, random.integers(1, 6, count)),
            "shop": np.char.add("shop ", random.zipf(1.5, count).astype(str)),
            "paid": random.choice(["cash", "card"], count, p=[0.3, 0.7]),
        }
    )


def clean(data: Path) -> Iterator[list[str]]:
    """Each of ten fits gets batches of its own, since the promise is over both."""
    random = np.random.default_rng(0)
    known = [simulated(2000, random) for _ in range(10)]
    detectors = [oodit.Detector().fit(rows) for rows in known]
    for size, trials in ((50, 1000), (500, 1000), (5000, 200), (50_000, 20)):
        failed = sum(not detectors[n % 10].check(simulated(size, random)) for n in range(trials))
        peers = peer_cells(known[0], [simulated(size, random) for _ in range(PEER_TRIALS)])
        yield [f"clean, {size:,} simulated rows", f"{failed} of {trials:,}", "", *peers]


def faults(data: Path) -> Iterator[list[str]]:
    random = np.random.default_rng(0)
    for name, known, rest, unknown in tables(data):
        detector = oodit.Detector().fit(known)
        batches = [rest.sample(FAULTY_ROWS, random_state=random) for _ in range(TRIALS)]
        columns = np.resize(known.columns, TRIALS)
        moved = [
            batch.assign(
                **{column: batch[column] + random.choice([-0.4, 0.4]) * known[column].std()}
            )
            for batch, column in zip(batches, columns, strict=True)
        ]
        fifth = FAULTY_ROWS // 5
        mixed = [
            pd.concat([b[fifth:], unknown.sample(fifth, random_state=random)]) for b in batches
        ]
        for fault, each in (
            ("clean", batches),
            ("one column moved", moved),
            ("a fifth unknown", mixed),
        ):
            found = [detector.check(batch).to_dict() for batch in each]
            failed = sum(not report["passed"] for report in found)
            first = np.mean(list(map(names_first, found, columns)))
            named = f"{first:.0%}" if each is moved else ""
            yield [f"{name}, {fault}", f"{failed} of {TRIALS}", named, *peer_cells(known, each)]


def taxis(data: Path) -> Iterator[list[str]]:
    rides = pd.read_csv(data / "files/tables/taxis.csv")
    known, later = rides[rides.pickup < "2019-03-22"], rides[rides.pickup >= "2019-03-22"]
    detector, days = (
        oodit.Detector().fit(known),
        [day for _, day in later.groupby(later.pickup.str[:10])],
    )
    faults: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
        "": lambda day: day,
        "pickup_zone": lambda day: day.assign(pickup_zone=None),
        "passengers": lambda day: day.assign(passengers=1),
        "payment": lambda day: day[day.payment == "cash"],
        "distance": lambda day: day.assign(distance=(day.distance * 1.609).round(2)),
    }
    titles = ("untouched", "an empty column", "a constant column", "cash only", "kilometres")
    for title, (column, spoil) in zip(titles, faults.items(), strict=True):
        batches = [spoil(day) for day in days]
        found = [detector.check(batch).to_dict() for batch in batches]
        failed = sum(not report["passed"] for report in found)
        first = np.mean([names_first(report, column) for report in found])
        untimed = [rows.drop(columns=["pickup", "dropoff"]) for rows in (known, *batches)]
        peers = peer_cells(untimed[0], untimed[1:])
        named = f"{first:.0%}" if column else ""
        yield [f"taxi days, {title}", f"{failed} of {len(days)}", named, *peers]


def main() -> None:
    groups = {group.__name__: group for group in (clean, faults, taxis)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="*", choices=groups, default=groups)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    header = [
        "batches that fail",
        "oodit",
        "right column first",
        "Evidently",
        "Evidently, any column",
        "alibi-detect",
    ]
    print_table(header, (row for name in arguments.only for row in groups[name](arguments.data)))


if __name__ == "__main__":
    main()
