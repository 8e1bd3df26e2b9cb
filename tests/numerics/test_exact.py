"""The exact pass against float32, and against itself on other processors."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from samples import fabric, needs_hub, tiny_image_model
from scipy.spatial.distance import cdist
from sklearn.datasets import load_sample_images
from spies import encode

import oodit
from oodit import Detector, InputError
from oodit.numerics.backbones.exact import passes
from oodit.numerics.backbones.exact.formula import Read
from oodit.numerics.backbones.exact.weights import Weights
from oodit.numerics.backbones.hub_images import HubImageModel
from oodit.numerics.byte_products import ByteSearch

CPU, READ = torch.device("cpu"), Read(True, 1, 64)
pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")


def network():
    """Its weights are whole numbers over a power of two, and so the same everywhere."""
    sizes = {"hidden_size": 128, "num_attention_heads": 2, "num_hidden_layers": 2}
    built = transformers.Dinov2Model(
        transformers.Dinov2Config(image_size=15, patch_size=3, **sizes)
    )
    random = np.random.RandomState(0)
    norms = [part.weight for part in built.modules() if isinstance(part, torch.nn.LayerNorm)]
    for weights in sorted(built.parameters(), key=lambda each: each.shape):
        drawn = random.randint(-99, 100, weights.shape) / 512
        weights.data = torch.tensor(drawn + any(weights is norm for norm in norms)).float()
    return built.eval()


def weights_of(built):
    return Weights(built, np.full(3, -2.0), np.full(3, 2.0))


def picture(rows, columns):
    return np.random.RandomState(1).randint(256, size=(3 * rows, 3 * columns, 3)).astype(np.uint8)


def digest():
    found = passes.exact_outputs(weights_of(network()), picture(9, 11), READ, CPU)
    return hashlib.sha256(b"".join((each + 0).tobytes() for each in found)).hexdigest()[:16]


@given(st.integers(1, 200), st.integers(1, 200), st.integers(1, 70), st.sampled_from([63, 127]))
def test_a_search_of_bytes_is_exact(count, queries, width, reach):
    random = np.random.default_rng(count)
    rows, new = (
        random.integers(-r, r + 1, (n, width)) for n, r in ((count, reach), (queries, 127))
    )
    rows[0], new[0] = reach, 127  # the largest sums
    found = ByteSearch(rows.astype(np.int8)).squared_distances(new.astype(np.int8))
    np.testing.assert_array_equal(found, cdist(new, rows, "sqeuclidean").min(axis=1))


@pytest.mark.slow
@pytest.mark.parametrize("grid", [(1, 1), (5, 5), (7, 9), (8, 8), (33, 32)])
def test_the_kernels_give_the_bits_of_the_formula_and_nearly_the_floats(grid, monkeypatch):
    built, pixels = network(), picture(*grid)
    found = []
    for is_fast in (True, False):
        monkeypatch.setattr(passes, "has_fast_products", lambda is_fast=is_fast: is_fast)
        found.append(passes.exact_outputs(weights_of(built), pixels, READ, CPU))
    for compiled, by_formula in zip(*found, strict=True):
        np.testing.assert_array_equal(compiled, by_formula)
    with torch.no_grad():
        given_ = torch.tensor(pixels * 4.0 / 255 - 2).float().permute(2, 0, 1)[None]
        output = built(given_, output_hidden_states=True)
    tokens = sum(output.hidden_states[1][0, 1:].split(64, dim=1))
    expected = output.pooler_output, tokens - tokens.mean(dim=1, keepdim=True)
    for ours, theirs in zip(found[0], expected, strict=True):
        assert torch.cosine_similarity(torch.tensor(ours), theirs).min() > 0.998


@pytest.mark.slow
def test_a_plain_picture_gives_finite_numbers():
    for level in (0, 255):
        found = passes.exact_outputs(weights_of(network()), picture(4, 4) * 0 + level, READ, CPU)
        assert all(np.isfinite(each).all() for each in found)


@pytest.mark.slow
def test_its_bits_never_change():
    """They are part of the model format: a stored model's scores depend on each one."""
    assert digest() == "509c02f13c229227"


@pytest.mark.slow
@pytest.mark.parametrize("features", ["+avx2,+fma", ""])
def test_another_processor_gives_the_same_bits(features, tmp_path):
    if features and torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        pytest.skip("this processor has no AVX2")
    narrower = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    narrower |= {"ATEN_CPU_CAPABILITY": "default", "NUMBA_CACHE_DIR": str(tmp_path)}
    here = Path(__file__).parent
    program = f"import sys; sys.path += {[str(here), str(here.parent)]}; import test_exact as t"
    line = [sys.executable, "-c", f"{program}; print(t.digest())"]
    assert subprocess.check_output(line, env=os.environ | narrower, text=True).strip() == digest()


@pytest.mark.slow
def test_a_model_keeps_its_scores_alone_and_without_the_kernels(tmp_path, monkeypatch):
    tiny_image_model(tmp_path / "net", width=128)
    detector = Detector(backbone=tmp_path / "net", precision="exact", threads=2)
    detector.fit([fabric(seed) for seed in range(6)]).save(tmp_path / "m")
    new = [fabric(seed) for seed in range(10, 15)]
    together = detector.outlier_score(new)
    monkeypatch.setattr(passes, "has_fast_products", lambda: False)
    moved = oodit.load(tmp_path / "m", threads=1)
    assert moved.info()["backbones"][0]["precision"] == "exact"
    np.testing.assert_allclose([moved.outlier_score([one])[0] for one in new], together, rtol=1e-12)


@pytest.mark.slow
def test_the_default_backbone_loses_little():
    needs_hub("images")
    photos = np.stack(load_sample_images().images)
    plain, exact = (
        encode(f"pretrained(precision={p})", photos).latent for p in ("float32", "exact")
    )
    assert 0.97 < (1 - cdist(plain, exact, "cosine")).diagonal().min() < 1 - 1e-5


@pytest.mark.slow
def test_one_pass_gives_what_two_would(tmp_path, monkeypatch):
    tiny_image_model(tmp_path, width=128)
    views, photos = ["pretrained(detail=[32,32]):defects"], [fabric(seed) for seed in range(8)]
    detector = Detector(views, backbone=tmp_path, precision="exact").fit(photos[:4])
    in_one = detector.outlier_score(photos[4:])
    monkeypatch.setattr(HubImageModel, "is_one_pass", False)
    np.testing.assert_array_equal(detector.outlier_score(photos[4:]), in_one)


def test_another_network_is_refused(tmp_path):
    tiny_image_model(tmp_path)
    with pytest.raises(InputError, match="float32 or int8"):
        Detector(backbone=tmp_path, precision="exact").fit([fabric(0), fabric(1)])
