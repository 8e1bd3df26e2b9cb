"""How quick a report's table is at 100,000 rows, in Chromium."""

import argparse
import shutil
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright

import oodit
from benchmarks.markdown import print_table

ROWS, ROUNDS = 100_000, 5
_PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def write_report(data: Path, path: Path) -> None:
    folder = data / "cells" / "taxis"
    rows = pd.concat(pd.read_csv(folder / f"{name}.csv") for name in ("known", "unknown"))
    batch = rows.sample(ROWS, replace=True, random_state=0)
    batch["distance"] += pd.RangeIndex(ROWS).to_numpy() / ROWS / 100  # so that no two are equal
    batch.to_csv(path.with_suffix(".csv"), index=False)
    detector = oodit.Detector().fit(folder / "train.csv")
    oodit.score_report(detector, path.with_suffix(".csv")).to_html(path)


def measure(path: Path) -> dict[str, float]:
    """The median seconds of each step, until the page is painted. Each round starts afresh."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        table = page.locator("#results-table")

        def download() -> None:
            with page.expect_download() as started:
                table.get_by_text("Download CSV").dispatch_event("click")
            started.value.path()

        def press(name: str) -> Callable[[], None]:
            return lambda: table.locator(f"button:text-is('{name}')").dispatch_event("click")

        steps: dict[str, Callable[[], object]] = {
            "open": lambda: page.goto(path.as_uri()),
            "turn a page": press("Next"),
            "sort by rarity": press("how rare"),
            "sort by reason": press("why"),
            "download": download,
            "filter, the first key": lambda: table.get_by_placeholder("Filter").fill("t"),
            "the next key": lambda: table.get_by_placeholder("Filter").fill("ti"),
        }
        seconds: dict[str, list[float]] = {name: [] for name in steps}
        for name, step in [*steps.items()] * ROUNDS:
            start = time.perf_counter()
            step()
            page.evaluate(_PAINTED)
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(each) for name, each in seconds.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    warnings.simplefilter("ignore", oodit.OoditWarning)
    with tempfile.TemporaryDirectory() as scratch:
        write_report(parser.parse_args().data, report := Path(scratch, "scores.html"))
        found, size = measure(report), f"{report.stat().st_size / 1e6:.1f} MB"
    print_table(["file", *found], [[size, *(f"{each:.2f} s" for each in found.values())]])
