import functools
import gzip
import hashlib
import http.server
import json
import threading
from pathlib import Path

import numpy as np
import pooch
import pytest
import torch
from PIL import Image
from samples import digits, write_idx
from scipy import stats

from oodit import InputError
from oodit.paper import datasets, density, run
from oodit.paper.mixtures import Mixture

TINY = run.Size("QUICK RUN", 3, 1, 120, 500, 40, 40, 1, 90)


@pytest.fixture
def data_dir(tmp_path):
    for name, array in zip(datasets.FILES, digits(images=True), strict=True):
        images = (
            np.pad(array.repeat(3, 1).repeat(3, 2), [(0, 0), (2, 2), (2, 2)])
            if array.ndim == 3
            else array
        )
        write_idx(tmp_path / "data" / f"{name}.gz", images)
    return tmp_path / "data"


def test_the_exact_density_of_a_mixture():
    random = np.random.default_rng(0)
    mixture = Mixture.draw(random, 0.3, 2.0, 1.2)
    covariances = [
        A @ A.T + s**2 * np.eye(100) for A, s in zip(mixture.factors, mixture.noises, strict=True)
    ]
    points, labels = mixture.sample(random, 20_000)
    each = [
        stats.multivariate_normal(m, c).pdf(points[:50])
        for m, c in zip(mixture.means, covariances, strict=True)
    ]
    np.testing.assert_allclose(mixture.log_densities(points[:50])[0], np.log(np.mean(each, axis=0)))
    np.testing.assert_allclose(np.cov(points[labels == 2].T), covariances[2], atol=1.6)


@pytest.mark.slow
def test_every_figure_then_a_rerun_that_trains_nothing(cli, data_dir, monkeypatch):
    monkeypatch.setattr(run, "QUICK", TINY)
    outcome = cli("reproduce all --quick -o out --data-dir data")
    assert "0.975" in outcome.out
    assert "not the published" in outcome.err
    figures = sorted(Path("out").glob("*.png"))
    assert [path.name[:7] for path in figures] == [f"figure{number}" for number in range(1, 8)]
    assert {Image.open(path).info["Comment"] for path in figures} == {"QUICK RUN"}
    results = json.loads(Path("out/results.json").read_text())
    assert list(results["mnist"]) == ["mlp", "cnn", "ae-mlp", "ae-cnn"]
    for found in results["mnist"].values():
        assert all(
            0 <= found[key] <= 1
            for key in ("accuracy", "auroc_entropy", "auroc_variance", "forgotten")
        )
    assert results["mnist"]["mlp"]["auroc_entropy"] > 0.6
    assert list(results["density"]["variants"]) == list(density.VARIANTS)
    aleatoric, epistemic = (results["uncertainty"][key] for key in ("aleatoric", "epistemic"))
    assert aleatoric["overlap"] > 5 * aleatoric["class_cores"]
    assert epistemic["far_between_classes"] > 5 * epistemic["overlap"]

    monkeypatch.setattr(torch.Tensor, "backward", lambda *_: pytest.fail("trained again"))
    for experiment in ("density", "mnist --models cnn"):
        assert cli("reproduce", experiment, "--quick -o out --data-dir data").code == 0
    assert json.loads(Path("out/results.json").read_text()) == results


def test_the_first_figure_needs_no_data(cli):
    assert cli("reproduce uncertainty --quick -o out").code == 0
    assert Image.open("out/figure1-uncertainty.png").format == "PNG"
    aleatoric = json.loads(Path("out/results.json").read_text())["uncertainty"]["aleatoric"]
    assert aleatoric["overlap"] > 5 * aleatoric["class_cores"]


def test_missing_data_says_what_to_put_where(cli):
    cli("reproduce all -o out --data-dir nowhere").refused(
        "DIR/fashion-mnist/t10k-images-idx3-ubyte.gz"
    )
    cli("reproduce mnist -o out --models resnet").refused("ae-cnn")


def test_the_download_checks_falls_back_and_caches(data_dir, tmp_path, monkeypatch):
    digests = {
        n: hashlib.md5(gzip.decompress((data_dir / f"{n}.gz").read_bytes())).hexdigest()
        for n in datasets.FILES
    }
    for name in datasets.FILES:
        write_idx(data_dir / "wrong" / f"{name}.gz", np.zeros(3))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=data_dir)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(datasets, "FILES", digests)
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def use(*folders):
            urls = {
                n: [f"http://127.0.0.1:{server.server_port}/{f}/{n}/" for f in folders]
                for n in datasets.MIRRORS
            }
            monkeypatch.setattr(datasets, "MIRRORS", urls)

        use("absent", "wrong")
        with pytest.raises(InputError, match=r"(?s)404.*wrong checksum.*--data-dir"):
            datasets.load_images(None)
        assert not list((tmp_path / "cache").rglob("*.gz"))
        use("absent", "wrong", ".")
        assert datasets.load_images(None)[1]
        server.shutdown()
    use()
    np.testing.assert_array_equal(datasets.load_images(None)[0].train_labels, digits().labels)
