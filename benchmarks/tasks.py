"""The detection tasks, from a data folder laid out as docs/benchmarks.md says."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from oodit.sources.array_files import open_array_file
from oodit.sources.file import File


@dataclass
class Task:
    name: str
    train: Any
    known: Any
    unknown: dict[str, Any]
    labels: Any = None
    known_labels: Any = None
    #: For `Detector`.
    options: dict[str, Any] = field(default_factory=dict)
    labelled: bool = True


def read_array(path: Path) -> Any:
    opened = open_array_file(File(path, str(path)))
    assert opened is not None
    return opened[0].whole()


def idx(data: Path, collection: str, part: str) -> tuple[Any, Any]:
    names = (f"{part}-images-idx3-ubyte.gz", f"{part}-labels-idx1-ubyte.gz")
    images, labels = (read_array(data / collection / name) for name in names)
    return images, labels


def _small_images(data: Path) -> Iterator[Task]:
    mnist, fashion = partial(idx, data, "mnist"), partial(idx, data, "fashion-mnist")
    (digits, y), (test, test_y), (clothes, clothes_y) = (
        mnist("train"),
        mnist("t10k"),
        fashion("t10k"),
    )
    others = {name: data / "not-digits" / f"{name}.npz" for name in ("notmnist", "emnist-letters")}
    yield Task("mnist", digits, test, {"fashion": clothes} | others, y, test_y)
    train, labels = fashion("train")
    yield Task("fashion", train, clothes, {"mnist": test}, labels, clothes_y)
    low = test_y < 6
    yield Task("mnist-0-5", digits[y < 6], test[low], {"6-9": test[~low]}, y[y < 6], test_y[low])


def _in_folder(name: str, folder: Path, **fields: Any) -> Task:
    train, known, unknown = (
        next(folder.glob(f"{part}*")) for part in ("train", "known", "unknown")
    )
    return Task(name, train, known, {"": unknown}, **fields)


def near_intents(data: Path) -> Task:
    """CLINC150, with every fourth intent as the unknown."""
    train, test = (
        pd.read_csv(data / "tasks" / "clinc150" / f"{n}.csv") for n in ("train", "known")
    )
    hidden = sorted(set(train.label))[::4]
    is_hidden = test.label.isin(hidden)
    return Task(
        "clinc150-near",
        train[~train.label.isin(hidden)],
        test[~is_hidden],
        {"": test[is_hidden]},
        options={"label": "label", "text": "text"},
    )


def all_tasks(data: Path) -> list[Task]:
    labelled = {"label": "label"}
    options = {"cifar": {}, "steel": {}, "clinc150": labelled | {"text": "text"}}
    options |= dict.fromkeys(("penguins", "dry-bean", "letter"), labelled)
    return [
        *_small_images(data),
        *(
            _in_folder(name, data / "tasks" / name, options=given)
            for name, given in options.items()
        ),
        near_intents(data),
        *(
            _in_folder(f"adbench/{folder.name}", folder, labelled=False)
            for folder in sorted((data / "adbench").iterdir())
        ),
    ]
