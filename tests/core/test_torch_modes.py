"""A caller's `inference_mode` or `autocast` changes no fit and no score."""

import numpy as np
import pytest
import torch
from samples import blobs, fixed_module, photo, sentences, tiny_image_model, tiny_text_model

import oodit
from oodit import Detector, TorchModule, View

MODES = {"inference": torch.inference_mode, "autocast": lambda: torch.autocast("cpu")}
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::oodit.OoditWarning")]


def case(name, folder):
    """The detector's arguments, its inputs, and what `load` must be given."""
    if name in ("int8", "float32"):
        tiny_image_model(folder, width=128)
        return {"backbone": folder, "precision": name}, [photo(seed) for seed in range(30)], []
    if name == "text":
        tiny_text_model(folder, width=128)
        return {"backbone": folder, "precision": "int8"}, sentences(30)[0], []
    if name == "module":
        module = fixed_module()
        return {"views": [View(TorchModule(module), "knn")]}, blobs(60)[0], [module]
    return (
        {"views": ["autoencoder(epochs=2):reconstruction", "raw:flow(epochs=2)"]},
        blobs(60)[0],
        [],
    )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["int8", "float32", "text", "module", "trained"])
def test_the_scores_are_the_same(name, mode, tmp_path):
    options, inputs, own = case(name, tmp_path / "net")
    given = inputs[15:], None, inputs[5:15]
    detector = Detector(**options).fit(*given)
    detector.save(tmp_path / "m")
    expected = detector.outlier_score(inputs[:5])
    with MODES[mode]():
        inside = [detector, oodit.load(tmp_path / "m", *own), Detector(**options).fit(*given)]
        found = [each.inspect(inputs[:5]).score for each in inside]
        assert torch.is_inference_mode_enabled() or torch.is_autocast_enabled("cpu")
    for scores in [*found, *(each.outlier_score(inputs[:5]) for each in inside)]:
        np.testing.assert_array_equal(scores, expected)
