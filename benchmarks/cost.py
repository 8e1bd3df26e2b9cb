"""What a million inputs cost under the default views, in oodit and as an ONNX graph."""

import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from PIL import Image

import oodit
from benchmarks.markdown import print_table
from benchmarks.speed import timed
from benchmarks.tasks import idx

#: The data, its detector, new inputs, and the same inputs as the graph takes them.
Case = tuple[str, oodit.Detector, Any, Any]
GRAPH_BATCH, PHOTO_BATCH = 256, 8


def cases(data: Path) -> Iterator[Case]:
    train, known = (data / "tasks" / "dry-bean" / f"{part}.csv" for part in ("train", "known"))
    rows = pd.concat([pd.read_csv(known)] * 20)
    yield "a table of 16 columns", oodit.Detector(label="label").fit(train), rows, rows

    vectors = np.random.default_rng(0).normal(size=(25_000, 384)).astype(np.float32)
    detector = oodit.Detector().fit(vectors[:15_000], vectors[:15_000, :10].argmax(axis=1))
    yield "embeddings of 384 values", detector, vectors[15_000:], {"vectors": vectors[15_000:]}

    (digits, y), new = idx(data, "mnist", "train"), idx(data, "mnist", "t10k")[0]
    # How long the network trains has no bearing on the cost of running it.
    detector = oodit.Detector(epochs=1).fit(digits, y)
    yield "grey images of 28 x 28", detector, new, {"images": new[..., None]}

    clinc = data / "tasks" / "clinc150"
    detector = oodit.Detector(label="label", text="text").fit(pd.read_csv(clinc / "train.csv")[::5])
    yield "short texts, through MiniLM", detector, clinc / "known.csv", None

    steel = data / "tasks" / "steel"
    detector = oodit.Detector().fit(steel / "unknown")
    mode = "L" if "grey" in detector.info()["input"] else "RGB"
    files = sorted((steel / "known").rglob("*.jpg"))
    pixels = np.stack([np.atleast_3d(Image.open(file).convert(mode)) for file in files])
    yield "photos, through DINOv2-small", detector, steel / "known", {"images": pixels}


def per_million(seconds: float, count: int) -> str:
    minutes = seconds * 1e6 / count / 60
    return f"{minutes:.2g} min" if minutes < 99 else f"{minutes / 60:.2g} h"


def in_onnx(detector: oodit.Detector, given: Any, expected: pd.DataFrame) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "m.onnx")
        detector.export(path)
        session = onnxruntime.InferenceSession(path)
        size = path.stat().st_size
    types = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(uint8)": np.uint8}
    feed = {end.name: np.asarray(given[end.name], types[end.type]) for end in session.get_inputs()}
    step = PHOTO_BATCH if detector.info()["backbones"] else GRAPH_BATCH
    batches = [
        {name: values[start : start + step] for name, values in feed.items()}
        for start in range(0, len(expected), step)
    ]
    seconds, found = timed(lambda: [session.run(["score"], batch)[0] for batch in batches])
    gap = np.max(np.abs(np.concatenate(found) - expected["score"]) / (1 + expected["score"].abs()))
    return [per_million(seconds, len(expected)), f"{size / 1e6:.2g} MB", f"{gap:.0e}"]


def row(name: str, detector: oodit.Detector, new: Any, given: Any) -> list[str]:
    seconds, table = timed(lambda: detector.inspect(new))
    graph = [""] * 3 if given is None else in_onnx(detector, given, table)
    return [name, f"{detector.info()['n_training']:,}", per_million(seconds, len(table)), *graph]


def main(data: Path) -> None:
    warnings.simplefilter("ignore", oodit.OoditWarning)
    header = ["inputs", "fitted on", "`inspect`", "ONNX", "graph", "largest gap"]
    print_table(header, (row(*case) for case in cases(data)))
    digits, y = (part[:10_000] for part in idx(data, "mnist", "train"))
    fashion = idx(data, "fashion-mnist", "t10k")[0]
    seconds = timed(lambda: oodit.audit(digits, y, unknown=fashion).to_html())[0]
    print(f"\nThe default audit of 10,000 MNIST images, against Fashion-MNIST: {seconds:.0f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
