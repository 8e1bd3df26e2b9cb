"""Classifiers with held-out labelled inputs, and later batches on which their accuracy is known."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance, ImageFilter
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.tasks import near_intents

BATCH = 500
UNKNOWN_SHARES = (0.1, 0.2, 0.35, 0.5)
#: The label of an input of no known class. Every prediction for it is wrong.
NO_CLASS = -1
Labelled = tuple[Any, np.ndarray]


@dataclass
class ShiftedTask:
    #: None stands for oodit's own predictor.
    network: Any
    train: Labelled
    reference: Labelled
    #: By name, in order.
    batches: dict[str, Labelled]


def _boosted(rows: pd.DataFrame) -> Any:
    model = make_pipeline(StandardScaler(), HistGradientBoostingClassifier(random_state=0))
    return model.fit(rows.drop(columns="label"), rows.label)


def _apart(rows: pd.DataFrame) -> Labelled:
    return rows.drop(columns="label"), rows.label.to_numpy()


def drift(name: str, data: Path) -> ShiftedTask:
    """Of the first quarter of the periods, 60% trains and 40% is the reference."""
    rows = pd.read_parquet(data / "drift" / f"{name}.parquet")
    period = rows.pop("period")
    is_early = period < period.nunique() // 4
    train, reference = train_test_split(rows[is_early], train_size=0.6, random_state=0)
    batches = {f"period {n}": _apart(each) for n, each in rows[~is_early].groupby(period)}
    return ShiftedTask(_boosted(train), _apart(train), _apart(reference), batches)


def picked(inputs: Any, rows: np.ndarray) -> Any:
    return inputs.iloc[rows] if isinstance(inputs, pd.DataFrame) else np.asarray(inputs)[rows]


def _batches(
    known: Labelled, shifts: dict[str, Callable[[Any], Any]], unknown: dict[str, Any]
) -> dict[str, Labelled]:
    """Each has inputs of its own, drawn at random: shifted, or mixed with unknown ones."""
    random, found = np.random.default_rng(0), {}

    def drawn(count: int) -> Labelled:
        rows = random.choice(len(known[1]), count, replace=False)
        return picked(known[0], rows), known[1][rows]

    for name, shift in shifts.items():
        inputs, labels = drawn(BATCH)
        found[name] = shift(inputs), labels
    for name, others in unknown.items():
        for share in UNKNOWN_SHARES:
            count = round(share * BATCH)
            inputs, labels = drawn(BATCH - count)
            pieces = [inputs, picked(others, random.choice(len(others), count, replace=False))]
            join = pd.concat if isinstance(inputs, pd.DataFrame) else np.concatenate
            found[f"{share:.0%} {name}"] = join(pieces), np.append(labels, [NO_CLASS] * count)
    return found


def _jpeg(image: Image.Image, quality: int) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def cifar(data: Path) -> ShiftedTask:
    from benchmarks.repair import resnet

    task, random = resnet(data), np.random.default_rng(0)
    faults: dict[str, tuple[Callable[..., Any], tuple[float, ...]]] = {
        "noise": (lambda i, s: np.asarray(i) + random.normal(0, s, (32, 32, 3)), (5, 10, 20)),
        "blur": (lambda i, s: i.filter(ImageFilter.GaussianBlur(s)), (0.5, 0.8, 1.2)),
        "contrast": (lambda i, s: ImageEnhance.Contrast(i).enhance(s), (0.6, 0.4, 0.2)),
        "brightness": (lambda i, s: ImageEnhance.Brightness(i).enhance(s), (1.3, 1.7, 2.2)),
        "JPEG": (_jpeg, (50, 25, 10)),
        "turned": (lambda i, s: i.rotate(s, Image.BILINEAR), (5, 15, 30)),
    }

    def spoilt(fault: Callable[..., Any], size: float, images: np.ndarray) -> np.ndarray:
        found = [np.asarray(fault(Image.fromarray(each), size)) for each in images]
        return np.stack(found).clip(0, 255).astype(np.uint8)

    shifts = {f"{n} {s}": partial(spoilt, f, s) for n, (f, sizes) in faults.items() for s in sizes}
    unknown = {name: task.unknown[name] for name in ("CIFAR-100", "clothes")}
    batches = _batches((task.known, task.known_labels), shifts, unknown)
    reference = task.calibration, task.calibration_labels
    return ShiftedTask(task.network, (task.train, task.labels), reference, batches)


def clinc150(data: Path) -> ShiftedTask:
    """Every fourth intent is unknown, and so are the queries that are out of scope."""
    task, random = near_intents(data), np.random.default_rng(0)
    names = sorted(set(task.train.label))
    # Its training queries are cleaner than its test queries, so the reference is of the latter.
    train, reference, known = (
        (np.array(each.text, object), np.searchsorted(names, each.label))
        for each in (task.train, *train_test_split(task.known, train_size=1000, random_state=0))
    )

    def mistyped(share: float, text: str) -> str:
        letters = list("abcdefghijklmnopqrstuvwxyz")
        return "".join(random.choice(letters) if random.random() < share else c for c in text)

    def thinned(share: float, text: str) -> str:
        return " ".join(word for word in text.split() if random.random() >= share) or text

    def cut(share: float, text: str) -> str:
        return text[: round((1 - share) * len(text))]

    def chatty(words: int, text: str) -> str:
        return " ".join([*["hi there", "sorry to bother you", "one more thing"][:words], text])

    faults: dict[Callable[..., str], tuple[float, ...]] = {
        mistyped: (0.02, 0.05, 0.1),
        thinned: (0.1, 0.25, 0.4),
        cut: (0.15, 0.3, 0.5),
        chatty: (1, 2, 3),
    }
    shifts = {
        f"{fault.__name__} {size}": np.vectorize(partial(fault, size), [object])
        for fault, sizes in faults.items()
        for size in sizes
    }
    outside = pd.read_csv(data / "tasks" / "clinc150" / "unknown.csv")
    unknown = {"new intents": task.unknown[""].text, "out of scope": outside.text}
    return ShiftedTask(None, train, reference, _batches(known, shifts, unknown))


def table(name: str, data: Path) -> ShiftedTask:
    train, known, unknown = (
        pd.read_csv(data / "tasks" / name / f"{part}.csv") for part in ("train", "known", "unknown")
    )
    rows, random = pd.concat([train, known]), np.random.default_rng(0)
    rows["label"] = pd.factorize(rows.label, sort=True)[0]
    train, rest = train_test_split(rows, train_size=0.4, random_state=0)
    reference, known = train_test_split(rest, train_size=0.5, random_state=0)
    columns = train.columns.drop("label")
    spread = train[columns].std()

    def noisy(size: float, batch: pd.DataFrame) -> pd.DataFrame:
        return batch + random.normal(0, size, batch.shape) * spread.to_numpy()

    def moved(count: int, batch: pd.DataFrame) -> pd.DataFrame:
        return batch + spread * columns.isin(random.choice(columns, count, replace=False))

    shifts = {f"noise {size}": partial(noisy, size) for size in (0.05, 0.1, 0.25, 0.5)}
    shifts |= {f"{count} columns moved": partial(moved, count) for count in (1, 2, 3, 4)}
    batches = _batches(_apart(known), shifts, {"new classes": unknown[columns]})
    return ShiftedTask(_boosted(train), _apart(train), _apart(reference), batches)


TASKS: dict[str, Callable[[Path], ShiftedTask]] = {
    **{name: partial(drift, name) for name in ("census", "electricity", "gas")},
    "cifar": cifar,
    "clinc150": clinc150,
    **{name: partial(table, name) for name in ("letter", "dry-bean")},
}
