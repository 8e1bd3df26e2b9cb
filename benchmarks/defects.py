"""Defects in photos: from all the good photos and from a few, on another day, and on a device."""

import argparse
import io
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

import oodit
from benchmarks.caching import CACHE, cache_embeddings, kept
from benchmarks.markdown import print_table
from oodit.calibration.few import FewCalibrator
from oodit.core import Encoding
from oodit.jobs.evaluate.metrics import PixelTally
from oodit.methods.scorers.defects import Defects
from oodit.numerics.backbones.tiles import detail_size
from oodit.numerics.ranking import auroc

SETS = ("grid", "commutator", "transistor", "bottle")
ALL, ALPHA, CHANGED = 120, 0.05, 21
#: For each number of photos, how often they are drawn.
DRAWS = {4: 15, 8: 8, 16: 4}
CRACKS = {"no crack": None, "10 x 100 pixels": (10, 100), "3 x 60": (3, 60), "3 x 10": (3, 10)}


def compressed(image: Image.Image) -> Image.Image:
    image.save(buffer := io.BytesIO(), "jpeg", quality=60)
    return Image.open(buffer)


def moved(image: Image.Image) -> Image.Image:
    """The top left moves by 7 pixels, and the rest by less, so that no pixel is made up."""
    return image.resize(image.size, Image.Resampling.BICUBIC, (7, 7, *image.size))


def padded(image: Image.Image) -> Image.Image:
    levels = np.asarray(image)
    margins = [(7, 0), (7, 0), (0, 0)][: levels.ndim]
    return Image.fromarray(np.pad(levels, margins, "reflect")[: image.height, : image.width])


CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "as they are": lambda image: image,
    "15% lighter": lambda image: image.point(lambda level: min(255, 1.15 * level)),
    "15% darker": lambda image: image.point(lambda level: 0.85 * level),
    "moved by up to 7 pixels": moved,
    "moved by 7, with a mirrored edge": padded,
    "JPEG at quality 60": compressed,
}


def photos(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.jpg"))


@cache
def fitted(task: Path, count: int) -> oodit.Detector:
    path = CACHE / f"defects {task.name} {count}.oodit"
    if not path.exists():
        oodit.Detector().fit(photos(task / "train")[:count]).save(path)
    return oodit.load(path)


def ours(task: Path, count: int) -> dict[str, float]:
    detector, masks = fitted(task, count), task / "masks"
    with_masks = masks if masks.is_dir() and count == ALL else None
    report = detector.evaluate(task / "known", {"": task / "unknown"}, masks=with_masks)
    flagged = float(detector.is_outlier(task / "unknown").mean())
    return report["unknown"][""] | {"false_alarms": report["false_alarm_rate"], "flagged": flagged}


def peer(task: Path) -> dict[str, dict[str, float]]:
    from benchmarks.patchcore import PatchCore

    model = PatchCore(detail_size(Image.open(photos(task / "train")[0]).size[::-1], 14))
    train = [model.patches(file) for file in photos(task / "train")]
    banks = [model.bank(train), model.bank(train[:16])]
    known, unknown = (
        [[model.score(patches, bank) for bank in banks] for patches in map(model.patches, files)]
        for files in (photos(task / "known"), photos(task / "unknown"))
    )
    scores = [np.array([[score for score, _ in one] for one in each]) for each in (known, unknown)]
    found = [{"auroc": auroc(scores[0][:, at], scores[1][:, at])} for at in range(2)]
    if (task / "masks").is_dir():
        masks = [np.asarray(Image.open(path)) > 0 for path in sorted((task / "masks").iterdir())]
        tally, unit = PixelTally(), np.median(scores[0][:, 0])  # its bins are finest near 1
        every = [masks[0] & False] * len(known) + masks
        for ((_, heat), _), mask in zip(known + unknown, every, strict=True):
            tally.add(heat / unit, mask)
        found[0] |= tally.metrics()
    return {str(ALL): found[0], "16": found[1]}


def for_each(tasks: list[Path], name: str, measure: Callable[[Path], Any]) -> list[Any]:
    return [kept(f"defects {task.name} {name}", partial(measure, task)) for task in tasks]


def by_pixel(found: dict[str, float]) -> str:
    return " / ".join(f"{100 * found[key]:.1f}" for key in ("pixel_auroc", "aupro") if key in found)


def detection(tasks: list[Path]) -> Iterator[list[str]]:
    """The AUROC, the defects flagged, and the false alarms."""
    for count in (ALL, 16, 8, 4):
        found = for_each(tasks, str(count), partial(ours, count=count))
        cells = (
            f"{100 * f['auroc']:.1f}; {f['flagged']:.0%}; {f['false_alarms']:.0%}" for f in found
        )
        yield ["all" if count == ALL else f"the first {count}", *cells, by_pixel(found[0])]


def patchcore(tasks: list[Path]) -> Iterator[list[str]]:
    found = for_each(tasks, "patchcore", peer)
    for count, name in ((str(ALL), "all"), ("16", "the first 16")):
        yield [name, *(f"{100 * f[count]['auroc']:.1f}" for f in found), by_pixel(found[0][count])]


def next_day(tasks: list[Path]) -> Iterator[list[str]]:
    """False alarms after a fit on all the photos, and on the first 16."""

    def rates(task: Path, change: Callable[[Image.Image], Image.Image]) -> list[float]:
        changed = [change(Image.open(file)) for file in photos(task / "known")[:CHANGED]]
        return [float(fitted(task, count).is_outlier(changed).mean()) for count in (ALL, 16)]

    for name, change in CHANGES.items():
        found = for_each(tasks, name, partial(rates, change=change))
        yield [name, *("; ".join(f"{rate:.0%}" for rate in each) for each in found)]


def drawn(tasks: list[Path]) -> Iterator[list[str]]:
    """Fits on random good photos: the mean share of defects flagged, and of the other good ones.

    It does what a fit does with the scorer and the calibrator, on photos that are encoded once.
    """

    def measured(task: Path) -> dict[str, list[Any]]:
        model, random = fitted(task, 16)._fitted, np.random.default_rng(0)
        sets = photos(task / "train") + photos(task / "known"), photos(task / "unknown")
        good, bad = (
            Encoding.join(
                [e for s in model.chunks(model.open(files)) for e in s.encodings.values()]
            )
            for files in sets
        )

        def scores(learnt: Any, *others: Any) -> list[Any]:
            (scorer := Defects()).fit(good.take(learnt), None, 0)
            return [scorer.score(each) for each in others]

        def one_fit(count: int) -> list[list[float]]:
            """The scores of its own photos, of faulty ones, and of other good ones."""
            own, rest = np.split(random.permutation(len(good)), [count])
            held = [scores(own[own != row], good.take([row]))[0] for row in own]
            new = scores(own, bad.take(random.permutation(len(bad))[:15]), good.take(rest[:30]))
            return [each.tolist() for each in (np.concatenate(held), *new)]

        return {str(count): [one_fit(count) for _ in range(n)] for count, n in DRAWS.items()}

    def rates(held: list[float], *new: list[float]) -> list[float]:
        calibrator = FewCalibrator.fit([np.array(held)], "cross")
        return [np.mean(calibrator.p_values(np.array(each)) <= ALPHA) for each in new]

    found = for_each(tasks, "drawn", measured)
    for count in map(str, DRAWS):
        means = (np.mean([rates(*fit) for fit in f[count]], axis=0) for f in found)
        yield [f"{count} photos", *(f"{bad:.0%}; {good:.1%}" for bad, good in means)]


def on_device(tasks: list[Path]) -> Iterator[list[str]]:
    """The exported graph against oodit, on good and faulty photos of the commonest size."""

    def compared(task: Path) -> str:
        import onnxruntime

        detector = fitted(task, ALL)
        with tempfile.TemporaryDirectory() as folder:
            detector.export(path := Path(folder, "m.onnx"))
            session = onnxruntime.InferenceSession(path)
        _, height, width, channels = session.get_inputs()[0].shape
        files = photos(task / "known")[:10] + photos(task / "unknown")[:10]
        images = [Image.open(file).resize((width, height)) for file in files]
        feeds = ({"images": np.reshape(image, (1, height, width, channels))} for image in images)
        scores, p_values = np.hstack([session.run(["score", "p_value"], feed) for feed in feeds])
        table = detector.inspect(images)
        gap = np.abs(scores / table.score - 1).max()
        return f"{np.sum(p_values == table.p_value)} of {len(files)}; {gap:.0e}"

    yield ["equal p-values; largest gap", *for_each(tasks, "graph", compared)]


def plate(seed: int, crack: tuple[int, int] | None = None) -> Image.Image:
    """Made-up brushed metal of 12 megapixels. A crack has a width and a length."""
    random = np.random.default_rng(seed)
    grain = Image.fromarray(random.normal(150, 8, (750, 250)).astype(np.uint8))
    photo = grain.resize((4000, 3000), Image.Resampling.BICUBIC)
    if crack is not None:
        start, turn = random.uniform(200, 2800, 2), random.uniform(0, np.pi)
        end = start + crack[1] * np.array([np.cos(turn), np.sin(turn)])
        ImageDraw.Draw(photo).line([*start, *end], 90, crack[0])
    return photo


def large(tasks: list[Path]) -> Iterator[list[str]]:
    """How many of six plates are flagged, after a fit on eight."""

    def flagged() -> dict[str, int]:
        detector = oodit.Detector().fit([plate(seed) for seed in range(8)])
        return {
            name: int(detector.is_outlier([plate(10 * at + n, crack) for n in range(6)]).sum())
            for at, (name, crack) in enumerate(CRACKS.items(), 1)
        }

    for name, count in kept("defects large", flagged).items():
        yield [name, f"{count} of 6"]


def main() -> None:
    every = (detection, patchcore, next_day, drawn, on_device, large)
    tables = {each.__name__: each for each in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(tables), default=list(tables))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    cache_embeddings()
    tasks = [arguments.data / "defects" / name for name in SETS]
    for name in arguments.only:
        rows = list(tables[name](tasks))
        print(f"\n{name}\n")
        columns = ["flagged"] if name == "large" else [*SETS, "grid, by pixel / AUPRO"]
        print_table(["", *columns][: len(rows[0])], rows)


if __name__ == "__main__":
    main()
