import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_files import rewritten, state
from samples import DistanceToMean, birds, blobs, fixed_module
from sklearn.base import clone

import oodit
from oodit import InputError

X, y = blobs(100)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.oodit"
    oodit.Detector(["raw:forest-entropy(n_trees=3,min_samples_leaf=9)", "pca:knn"]).fit(X, y).save(
        path
    )
    return path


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
    with pytest.raises(InputError, match=r"version 99.*upgrade"):
        oodit.load(rewritten(saved, lambda m, _: m.update(format_version=99), checksum=False))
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


def test_a_file_past_the_limit_is_refused_from_its_directory(saved, tmp_path, monkeypatch):
    with zipfile.ZipFile(saved) as real, zipfile.ZipFile(tmp_path / "m", "w") as claiming:
        for name in real.namelist():
            claiming.writestr(name, real.read(name))
        claiming.getinfo("arrays.safetensors").file_size = 4 * 2**30
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("unpacked"))
    with pytest.raises(InputError, match=r"unpacks to 4\.0 GiB"):
        oodit.load(tmp_path / "m")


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


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ignore": "site", "calibration_method": "split", "alpha": 0.1, "examples": False},
        {"views": ["pca:knn(k=2)", "classifier:msp"], "latent_dim": 2, "epochs": 2},
        {"random_state": None},
        {"views": [oodit.View("raw", DistanceToMean()), "raw:knn"]},
    ],
)
def test_the_clone_of_a_loaded_detector_writes_the_same_file(options, tmp_path):
    table = birds(80)
    oodit.Detector(label="species", **options).fit(table).save(tmp_path / "first")
    clone(oodit.load(tmp_path / "first", DistanceToMean())).fit(table).save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_equal_modules_give_equal_bytes(tmp_path):
    modules = fixed_module(), fixed_module()  # both alive, so at two addresses
    for name, module in zip("ab", modules, strict=True):
        views = [oodit.View(oodit.TorchModule(module, "1"), "knn")]
        oodit.Detector(views).fit(X, calibration=X + 0.1).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_file_from_before_an_option_existed_opens(saved):
    older = rewritten(saved, lambda manifest, _: state(manifest, "scorer/knn").pop("average"))
    assert oodit.load(older).inspect(X + 1).equals(oodit.load(saved).inspect(X + 1))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda m, _: state(m, "scorer/knn").update(colour=1), "the field colour of scorer/knn"),
        (lambda m, _: m["objects"][-1].update(version=99), "version 99 of model"),
        (lambda m, _: m["parameters"]["$dict"].update(colour=1), "the parameter colour"),
    ],
)
def test_what_a_later_release_added_is_never_dropped_in_silence(saved, edit, cause):
    with pytest.raises(InputError, match=f"{cause}.*upgrade oodit"):
        oodit.load(rewritten(saved, edit))
