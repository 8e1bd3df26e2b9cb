"""Small defects in photos, beside a plain PatchCore."""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import oodit
from benchmarks.caching import cache_embeddings, kept
from benchmarks.markdown import print_table
from benchmarks.patchcore import PatchCore
from oodit.jobs.evaluate.metrics import PixelTally
from oodit.numerics.ranking import auroc

DEALS = 7
#: Each row's name, its number of training photos, and its options.
VARIANTS = [
    ("**oodit's default**", 120, {}),
    ("from 20 photos", 20, {}),
    ("`precision=float32`", 120, {"precision": "float32"}),
    ("`image_size=448`", 120, {"image_size": 448}),
    ("`backbone=microsoft/resnet-50`", 120, {"backbone": "microsoft/resnet-50"}),
]


def photos(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.jpg"))


def ours(task: Path, count: int, options: dict[str, Any]) -> dict[str, float]:
    detector = oodit.Detector(**options).fit(photos(task / "train")[:count])
    masks = task / "masks" if (task / "masks").is_dir() else None
    report = detector.evaluate(task / "known", {"": task / "unknown"}, masks=masks)
    return report["unknown"][""] | {"false_alarms": report["false_alarm_rate"]}


def peer(task: Path) -> dict[str, float]:
    model, tally = PatchCore(photos(task / "train")), PixelTally()
    known, unknown = (list(map(model.score, photos(task / name))) for name in ("known", "unknown"))
    found = {"auroc": auroc(*(np.array([score for score, _ in each]) for each in (known, unknown)))}
    if not (task / "masks").is_dir():
        return found
    masks = [np.asarray(Image.open(path)) > 0 for path in sorted((task / "masks").iterdir())]
    unit = np.median([score for score, _ in known])  # the tally's bins are finest near 1
    for (_, heat), mask in zip(
        known + unknown, [masks[0] & False] * len(known) + masks, strict=True
    ):
        tally.add(heat / unit, mask)
    return found | tally.metrics()


def rows(grid: Path, bottle: Path) -> Iterator[list[str]]:
    def row(name: str, measure: Any, *arguments: Any) -> list[str]:
        first, second = (
            kept(f"{task.name} {name.strip('*`')}", lambda task=task: measure(task, *arguments))
            for task in (grid, bottle)
        )
        areas = [first["auroc"], first["pixel_auroc"], first["aupro"], second["auroc"]]
        alarms = [
            f"{each['false_alarms']:.0%}" for each in (first, second) if "false_alarms" in each
        ]
        return [name, *(f"{100 * area:.2f}" for area in areas), ", ".join(alarms)]

    for name, count, options in VARIANTS:
        yield row(name, ours, count, options)
    yield row("a plain PatchCore", peer)


def false_alarms_when_exchangeable(task: Path) -> str:
    """Is a high rate the detector's fault, or is `known` drawn unlike `train`? Pool them, and hold
    out each part in turn."""
    pooled = np.random.default_rng(0).permutation(photos(task / "train") + photos(task / "known"))
    flags = [
        oodit.Detector().fit(list(np.delete(pooled, held))).is_outlier(list(pooled[held]))
        for held in np.array_split(np.arange(len(pooled)), DEALS)
    ]
    return f"{np.concatenate(flags).sum()} of {len(pooled)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    grid, bottle = (parser.parse_args().data / "defects" / name for name in ("grid", "bottle"))
    warnings.simplefilter("ignore")
    cache_embeddings()
    header = ["", "grid", "grid, by pixel", "grid, AUPRO", "bottle", "false alarms"]
    print_table(header, list(rows(grid, bottle)))
    print(f"\nGood photos of grid that are flagged: {false_alarms_when_exchangeable(grid)}")


if __name__ == "__main__":
    main()
