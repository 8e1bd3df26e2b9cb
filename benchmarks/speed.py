"""Speed beside each peer, in one run with the same threads. Needs the peers' environment."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import oodit
from benchmarks import plain_pipeline
from benchmarks.markdown import print_table
from benchmarks.tasks import idx
from oodit.core import runtime
from oodit.kinds import KINDS
from oodit.kinds.abilities import Networks
from oodit.numerics.geometry.density import log_density
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.ranking import auroc

#: The work, the peer, the peer's seconds, ours, and a remark.
Row = tuple[str, str, float, float, str]
THREADS = runtime.thread_count()
MINILM = Networks.of_type(KINDS["text"]).usual_backbone


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The median time, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result


def race(rounds: int, *sides: Callable[[], Any]) -> list[float]:
    """Each side's median time. They take turns, to share any noise."""
    return list(np.median([[timed(side)[0] for side in sides] for _ in range(rounds)], axis=0))


def pipeline(data: Path) -> Iterator[Row]:
    """The forests are timed on the plain pipeline's latent."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearnex.ensemble import RandomForestClassifier as IntelForest

    (train, y), (known, known_y) = idx(data, "mnist", "train"), idx(data, "mnist", "t10k")
    test = np.concatenate([known, idx(data, "fashion-mnist", "t10k")[0]])
    oodit.Detector(["pca:local-knn"]).fit(train[:99], y[:99]).inspect(test[:9])  # compile
    encoding, (Z, new) = timed(lambda: plain_pipeline.latents(train, test))
    growing, theirs = timed(
        lambda: RandomForestClassifier(200, n_jobs=THREADS, random_state=0).fit(Z, y)
    )
    looping, (entropy, _) = timed(lambda: plain_pipeline.measures_by_tree(theirs, new))

    def quality(probabilities: Any, scores: Any) -> str:
        accuracy = np.mean(probabilities[: len(known)].argmax(axis=1) == known_y)
        return f"{100 * accuracy:.2f} / {100 * auroc(*np.split(scores, 2)):.2f}"

    fitting, forest = timed(lambda: oodit.Forest().fit(Z, y), 3)
    found, probabilities = forest.uncertainty(new), theirs.predict_proba(new)
    remark = (
        f"accuracy / AUROC {quality(found.probabilities, found.epistemic)} against "
        f"{quality(probabilities, entropy)}"
    )
    yield "forest fit, 60,000 x 32, 200 trees", "scikit-learn", growing, fitting, remark
    intel = timed(lambda: IntelForest(200, n_jobs=THREADS, random_state=0).fit(Z, y))[0]
    yield "forest fit", "scikit-learn-intelex", intel, fitting, ""

    paper = oodit.Detector(["autoencoder:forest-entropy"], architecture="mlp")
    seconds, table = timed(lambda: paper.fit(train, y).inspect(test))
    alarms = np.mean(table["verdict"][: len(known)] == "unknown")
    remark = (
        f"AUROC {100 * auroc(*np.split(table['score'].to_numpy(), 2)):.2f}, {alarms:.1%} "
        "false alarms"
    )
    yield (
        "AE-MLP and forest, end to end",
        "PyTorch, scikit-learn",
        encoding + growing + looping,
        seconds,
        remark,
    )
    default = timed(lambda: oodit.Detector().fit(train, y))[0]
    yield "default fit on MNIST", "that pipeline's fit", encoding + growing, default, ""


def scoring(data: Path) -> Iterator[Row]:
    """On MNIST's first 32 principal components."""
    from sklearn.decomposition import PCA
    from sklearn.ensemble import RandomForestClassifier

    train, y = idx(data, "mnist", "train")
    test = np.concatenate([idx(data, name, "t10k")[0] for name in ("mnist", "fashion-mnist")])
    pca = PCA(32, random_state=0).fit(train.reshape(-1, 784)[:10_000])
    Z, new = (pca.transform(x.reshape(-1, 784)).astype(np.float32) for x in (train, test))
    ours, theirs = oodit.Forest().fit(Z, y), RandomForestClassifier(200, n_jobs=THREADS).fit(Z, y)
    sides = (
        ours.uncertainty,
        theirs.predict_proba,
        partial(plain_pipeline.measures_by_tree, theirs),
    )
    own, predicting, looping = race(9, *(partial(side, new) for side in sides))
    yield "forest, all measures, 20,000 rows", "`predict_proba`", predicting, own, ""
    yield "forest, all measures", "a loop over the trees", looping, own, ""


def neighbours(data: Path) -> Iterator[Row]:
    import faiss
    from sklearn.neighbors import KernelDensity

    random = np.random.default_rng(0)
    faiss.omp_set_num_threads(THREADS)
    for rows, width in ((15_000, 384), (60_000, 32)):
        reference, queries = (
            random.normal(size=(n, width)).astype(np.float32) for n in (rows, 5000)
        )
        index, search = faiss.IndexFlatL2(width), Neighbours(reference)
        index.add(reference)
        sides = partial(index.search, queries, 5), partial(search.nearest, queries, 5)
        np.testing.assert_allclose(sides[1]()[0] ** 2, sides[0]()[0], rtol=1e-3)
        theirs, ours = race(5, *sides)
        yield f"exact `knn`, 5,000 queries of {rows:,} x {width}", "faiss, flat", theirs, ours, ""
    points, queries = random.normal(size=(2, 5000, 10))
    theirs, expected = timed(
        lambda: KernelDensity(bandwidth=0.632).fit(points).score_samples(queries)
    )
    ours, found = timed(lambda: log_density(queries, points, 0.632), 5)
    remark = f"largest difference {np.abs(found - expected).max():.0e}"
    yield "`kde`, 5,000 x 5,000 x 10", "`KernelDensity`", theirs, ours, remark


def latency(data: Path) -> Iterator[Row]:
    from pyod.models.iforest import IForest

    for name in ("penguins", "dry-bean"):
        train, known = (
            pd.read_csv(data / "tasks" / name / f"{part}.csv") for part in ("train", "known")
        )
        with tempfile.TemporaryDirectory() as folder:
            oodit.Detector().fit(train, "label").save(Path(folder, "m"))
            detector, row = oodit.load(Path(folder, "m")), known[:1]
        numbers = pd.get_dummies(train.drop(columns="label")).fillna(0).to_numpy(float)
        forest = IForest().fit(numbers)
        theirs, ours, whole = race(
            100,
            partial(forest.decision_function, numbers[:1]),
            partial(detector.p_value, row),
            partial(detector.inspect, row),
        )
        remark = f"`inspect`, with its class and reason: {theirs / whole:.1f}x"
        yield f"one row of {name}, `p_value`", "PyOD `IForest`", theirs, ours, remark
    commands = (
        [sys.executable, "-c", "import torch"],
        [Path(sys.executable).with_name("oodit"), "--help"],
    )
    theirs, ours = race(7, *(partial(subprocess.check_output, line) for line in commands))
    yield "`oodit --help`", "`import torch`", theirs, ours, ""


def texts(data: Path) -> Iterator[Row]:
    from sentence_transformers import SentenceTransformer

    train, known = (
        pd.read_csv(data / "tasks" / "clinc150" / f"{part}.csv") for part in ("train", "known")
    )
    detector = oodit.Detector(label="label", text="text").fit(train[::5])
    network, new = SentenceTransformer(MINILM), list(known.text)
    theirs, ours, whole = race(
        3, *(partial(side, new) for side in (network.encode, detector.p_value, detector.inspect))
    )
    remark = f"`inspect`, with its class and reason: {theirs / whole:.1f}x"
    yield f"{len(new):,} short texts, `p_value`", "sentence-transformers", theirs, ours, remark


def main() -> None:
    groups = {group.__name__: group for group in (scoring, neighbours, latency, texts, pipeline)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="*", choices=groups, default=groups)
    arguments = parser.parse_args()
    rows = (
        (work, peer, f"{theirs:.3g} s", f"{ours:.3g} s", f"{theirs / ours:.2f}x", remark)
        for name in arguments.only
        for work, peer, theirs, ours, remark in groups[name](arguments.data)
    )
    print_table(["work", "peer", "peer's time", "oodit's", "ratio", ""], rows)


if __name__ == "__main__":
    main()
