import hashlib
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from samples import DistanceToMean, blobs, fixed_module

import oodit
from oodit import InputError
from oodit.data import limits

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
X, y = blobs(100)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.oodit"
    oodit.Detector(["raw:forest-entropy(n_trees=3,min_samples_leaf=9)", "pca:knn"]).fit(X, y).save(
        path
    )
    return path


def rewritten(path, edit, checksum=True):
    """A copy whose manifest and arrays went through `edit`."""
    with zipfile.ZipFile(path) as archive:
        manifest, digest = json.loads(archive.read("manifest.json")), archive.read("sha256")
        arrays = safetensors.numpy.load(archive.read("arrays.safetensors"))
    edit(manifest, arrays)
    text, packed = json.dumps(manifest).encode(), safetensors.numpy.save(arrays)
    with zipfile.ZipFile(path.with_name("edited"), "w") as archive:
        archive.writestr("manifest.json", text)
        archive.writestr("arrays.safetensors", packed)
        archive.writestr(
            "sha256", hashlib.sha256(text + packed).hexdigest() if checksum else digest
        )
    return path.with_name("edited")


def state(manifest, type_):
    return next(entry["state"] for entry in manifest["objects"] if entry["type"] == type_)


@pytest.mark.parametrize(
    "name",
    [
        "vectors",
        "images",
        "table",
        "text",
        "backbone",
        "own",
        "every-part",
        "flows-zuko-1.5",
        "table-options",
    ],
)
def test_a_format_1_file_opens_whole(name):
    """These files never change. A failure here needs a migration."""
    expected = json.loads((FIXTURES / f"{name}.json").read_text("utf-8"))
    own = fixed_module(), DistanceToMean()
    detector = oodit.load(FIXTURES / f"{name}.oodit", *own, backbone=FIXTURES / "backbone")
    inputs, dtype = expected["inputs"], expected["dtype"]
    inputs = np.array(inputs, dtype) if dtype else inputs
    table = detector.inspect(inputs)
    for column in ("score", "p_value", "aleatoric", "epistemic"):
        np.testing.assert_allclose(table[column], expected[column], rtol=2e-3, atol=2e-3)
    for column in ("verdict", "prediction", "reason"):
        assert list(table[column]) == expected[column]
    assert detector.info()["views"] == expected["views"]
    report = oodit.score_report(detector, inputs)
    assert report.to_dict()["strangest"][0]["nearest"][0]["caption"] in report.to_html()


@given(st.floats(0, 0.999), st.booleans())
def test_a_truncated_or_corrupted_file_is_refused_or_unharmed(saved, share, truncate):
    content = bytearray(saved.read_bytes())
    place = int(share * len(content))
    content[place] ^= 0xFF
    saved.with_name("bad").write_bytes(content[:place] if truncate else content)
    try:
        detector = oodit.load(saved.with_name("bad"))
    except InputError:
        return
    np.testing.assert_array_equal(
        detector.outlier_score(X + 1), oodit.load(saved).outlier_score(X + 1)
    )


def test_an_edited_or_newer_file_is_refused(saved):
    assert oodit.load(rewritten(saved, lambda manifest, _: None)).info()["n_training"] == 100
    with pytest.raises(InputError, match="checksum"):
        oodit.load(
            rewritten(saved, lambda m, _: state(m, "model").update(alpha=0.5), checksum=False)
        )
    with pytest.raises(InputError, match=r"version 3.*upgrade"):
        oodit.load(rewritten(saved, lambda m, _: m.update(format_version=3), checksum=False))
    with pytest.raises(InputError, match=r"os\.system"):
        oodit.load(rewritten(saved, lambda m, _: m["objects"][0].update(type="os.system")))


@pytest.mark.parametrize(
    ("type_", "field", "change"),
    [
        ("trees", "child", lambda a: a + 10**6),
        ("trees", "child", lambda a: 0 * a),
        ("trees", "child", lambda a: a - 10**6),
        ("trees", "feature", lambda a: a + 6),
        ("trees", "roots", lambda a: -a - 1),
        ("trees", "leaf_class", lambda a: a + 3),
        ("trees", "threshold", lambda a: a[:-1]),
        ("neighbours", "reference", lambda a: np.hstack([a, a])),
        ("subspace", "basis", lambda a: a[:-1]),
        ("calibration", "scores", lambda a: a[::-1]),
    ],
)
def test_bad_indices_and_shapes_never_reach_a_kernel(saved, type_, field, change):
    def edit(manifest, arrays):
        name = state(manifest, type_)[field]["$array"]
        arrays[name] = change(arrays[name]).copy()

    with pytest.raises(InputError, match="damaged"):
        oodit.load(rewritten(saved, edit))


def test_a_file_past_the_limit_is_refused_from_its_directory(saved, monkeypatch):
    monkeypatch.setattr(limits, "MODEL_BYTES", 1000)
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("unpacked"))
    with pytest.raises(InputError, match="unpacks to"):
        oodit.load(saved)


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_a_model_fitted_on_an_accelerator_loads_without_one(device, tmp_path):
    import torch

    if not getattr(torch, device).is_available():
        pytest.skip(f"no {device} device here")
    detector = oodit.Detector(["autoencoder(epochs=5):knn"], device=device).fit(X)
    detector.save(tmp_path / "m")
    on_cpu = oodit.load(tmp_path / "m", device="cpu")
    np.testing.assert_allclose(
        on_cpu.outlier_score(X + 1), detector.outlier_score(X + 1), rtol=1e-2
    )
