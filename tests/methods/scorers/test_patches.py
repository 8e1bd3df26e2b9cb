import numpy as np
import pytest
import transformers
from model_files import stored
from samples import fabric, photo, tiny_image_model
from scipy.ndimage import convolve1d
from scipy.spatial.distance import cdist

from oodit import Detector, InputError
from oodit.kinds.image.networks import are_alike
from oodit.methods.scorers import SCORERS
from oodit.numerics.geometry.coreset import coreset
from oodit.parts import Encoding


def patches(images, seed):
    vectors = np.random.default_rng(seed).normal(size=(images, 15, 20, 24))
    unit = vectors / np.linalg.norm(vectors, axis=3, keepdims=True)
    return Encoding(np.zeros((images, 1)), patches=np.rint(127 * unit).astype(np.int8))


def test_the_score_is_the_mean_cosine_distance_of_the_top_hundredth():
    train, new, scorer = patches(3, 0), patches(4, 1), SCORERS.build("patch-knn")
    scorer.fit(train, None, 0)
    rows, bank = (each.patches.reshape(-1, 24) for each in (new, train))
    grids = cdist(rows, bank, "cosine").min(axis=1).reshape(4, 15, 20)
    for axis in (1, 2):
        grids = convolve1d(grids, [0.1, 0.8, 0.1], axis, mode="nearest")
    distances = np.sort(grids.reshape(4, 300))
    np.testing.assert_allclose(scorer.score(new), distances[:, -3:].mean(axis=1), atol=0.005)


def test_the_bank_is_bounded():
    scorer = SCORERS.build("patch-knn(max_patches=50)")
    scorer.fit(patches(9, 0), None, 0)
    assert (scorer.bank.shape, scorer.bank.dtype) == ((50, 24), np.int8)


def test_a_coreset_covers_as_the_plain_greedy_one_does():
    random = np.random.default_rng(0)
    rows = random.standard_t(3, (4000, 6)).clip(-12, 12) * 10
    rows, picks = rows.astype(np.int8), [0]
    distances = cdist(rows, rows[:1])[:, 0]
    while len(picks) < 600:
        picks.append(distances.argmax())
        distances = np.minimum(distances, cdist(rows, rows[picks[-1:]])[:, 0])
    chosen = coreset(rows, 600, 0)
    assert len(set(chosen)) == 600
    assert cdist(rows, rows[chosen]).min(axis=1).max() < 1.15 * distances.max()


def test_photos_of_a_few_products_are_alike():
    random = np.random.default_rng(0)
    kinds, noise = random.normal(size=(5, 64)), random.normal(size=(100, 64))
    one_product, five_products = kinds[0] + noise / 2, np.tile(kinds, (20, 1)) + noise / 9
    varied = np.tile(kinds, (20, 1)) + noise
    assert list(map(are_alike, (one_product, five_products, varied))) == [True, True, False]


def resnet(folder):
    tiny_image_model(folder)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16, 32], depths=[1] * 3)
    transformers.set_seed(0)
    transformers.ResNetModel(config).save_pretrained(folder)


def vit_classifier(folder):
    tiny_image_model(folder)
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2}
    config = transformers.ViTConfig(image_size=32, patch_size=8, intermediate_size=16, **sizes)
    transformers.set_seed(0)
    transformers.ViTForImageClassification(config).save_pretrained(folder)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*--calibration")
@pytest.mark.parametrize(
    ("save", "cells"), [(tiny_image_model, 12), (vit_classifier, 12), (resnet, 6)]
)
def test_a_larger_input_gives_a_finer_grid_in_each_architecture(tmp_path, save, cells):
    save(tmp_path)
    detector = Detector(backbone=tmp_path, image_size=96).fit([fabric(n) for n in range(30)])
    assert stored(detector, "scorer/defects")["grid"] == [cells, cells]
    heat = detector.maps([fabric(50, flaw=(0.75, 0.25))])[0]
    np.testing.assert_allclose(np.argwhere(heat > heat.max() / 2).mean(axis=0), (20, 72), atol=8)


def test_a_view_without_patches_is_refused_with_the_remedy(tmp_path):
    tiny_image_model(tmp_path)
    photos = [photo(seed) for seed in range(20)]
    with pytest.raises(InputError, match="crop=false"):
        Detector(["pca:patch-knn"]).fit(photos)
    with pytest.raises(InputError, match="crop=false"):
        Detector(["pretrained:patch-knn"], backbone=tmp_path).fit(photos)
