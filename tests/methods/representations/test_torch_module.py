import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from samples import blobs, digits, fixed_module, photo, small_cnn
from spies import encode
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import oodit
from oodit import Detector, InputError, OoditWarning, TorchModule, View


def test_a_module_gives_its_layer_and_is_left_as_it_was(tmp_path):
    model, data = small_cnn().train(), digits(images=True)
    model[6].eval()
    twin, inputs = copy.deepcopy(model).eval(), torch.tensor(data.train[:, None] / 255).float()
    encoding = encode(TorchModule(model, layer="1"), data.train)
    with torch.no_grad():
        np.testing.assert_allclose(encoding.latent, twin[:2](inputs).mean(dim=(2, 3)), atol=1e-5)
        np.testing.assert_allclose(encoding.logits, twin(inputs), atol=1e-5)

    mine = TorchModule(model, layer="6")
    with pytest.warns(OoditWarning, match="--calibration"):
        detector = Detector([View(mine, "knn"), View(mine, "energy"), "pca:residual"]).fit(
            DataLoader(
                TensorDataset(inputs, torch.tensor(data.labels)), 50, shuffle=True, drop_last=True
            )
        )
    assert detector.info()["n_training"] == len(inputs)
    expected = detector.outlier_score(data.known)
    new = TensorDataset(torch.tensor(data.known[:, None] / 255).float())
    for same in (new, DataLoader(new, 7, shuffle=True)):
        np.testing.assert_allclose(detector.outlier_score(same), expected, rtol=1e-3, atol=1e-3)
    assert [part.training for part in model] == [True] * 6 + [False, True]
    assert not any(part._forward_hooks for part in model.modules())
    torch.testing.assert_close(model.state_dict(), twin.state_dict())

    detector.save(tmp_path / "m")
    np.testing.assert_array_equal(
        oodit.load(tmp_path / "m", twin).outlier_score(data.known), expected
    )
    with pytest.raises(InputError, match="Pass it again"):
        oodit.load(tmp_path / "m")
    twin[0].bias.data += 1
    with pytest.raises(InputError, match="other weights"):
        oodit.load(tmp_path / "m", twin)


def test_a_module_gets_a_tables_numbers_in_their_own_units():
    X, new = blobs(100)[0], blobs(20, seed=1)[0]
    views = [View(TorchModule(nn.Identity()), "knn")]
    from_table = Detector(views).fit(pd.DataFrame(X)).outlier_score(pd.DataFrame(new))
    np.testing.assert_allclose(from_table, Detector(["raw:knn"]).fit(X).outlier_score(new), 1e-6)


def test_a_wrong_layer_or_width_is_refused():
    model = nn.ModuleDict({"avgpool": nn.Identity(), "head": nn.Identity()})
    with pytest.raises(InputError, match="Did you mean 'avgpool'"):
        TorchModule(model, layer="avg_pool")
    with pytest.raises(InputError, match="each of the 3 classes"):
        Detector([View(TorchModule(nn.Linear(6, 5)), "msp")]).fit(*blobs(50))


@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
def test_a_transform_feeds_photos_of_any_size_to_a_module():
    mine = TorchModule(
        nn.Flatten(), transform=lambda image: np.asarray(image.resize((2, 2)), np.float32)
    )
    dataset = [(photo(seed, (30 + seed, 40)), seed % 2) for seed in range(30)]

    class Photos(torch.utils.data.Dataset):
        __len__, __getitem__ = dataset.__len__, dataset.__getitem__

    detector = Detector([View(mine, "knn")]).fit(Photos())
    assert detector.info()["classes"] == [0, 1]
    assert detector.is_outlier([photo(1, tint=(0, 1, 1))])[0]


def test_the_owner_may_run_a_module_while_it_is_borrowed():
    module, (X, new) = fixed_module(), np.split(blobs(120)[0], 2)
    detector = Detector([View(TorchModule(module, "1"), "knn")]).fit(X, calibration=new)
    expected, main = detector.outlier_score(new), threading.get_ident()

    def run_elsewhere(*_):
        if threading.get_ident() == main:
            with ThreadPoolExecutor() as pool:
                pool.submit(module, torch.full((60, 6), 99.0)).result()

    module[2].register_forward_hook(run_elsewhere)
    np.testing.assert_array_equal(detector.outlier_score(new), expected)
