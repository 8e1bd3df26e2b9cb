import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from samples import fabric, stain
from sklearn.metrics import roc_auc_score

from oodit import Detector, InputError

SIZE, FLAWS = (40, 32), [(0.2, 0.2), (0.7, 0.5), (0.5, 0.8)]
KNOWN = [fabric(seed, SIZE) for seed in range(50, 55)]
UNKNOWN = [fabric(60 + seed, SIZE, flaw) for seed, flaw in enumerate(FLAWS)]
MASKS = [stain(SIZE, flaw) for flaw in FLAWS]


@pytest.fixture(scope="module")
def detector():
    return Detector(["pca:residual"]).fit([fabric(seed, SIZE) for seed in range(40)])


def test_the_known_images_count_as_good_pixels(detector):
    found = detector.evaluate(KNOWN, UNKNOWN, masks=MASKS)["unknown"]["unknown"]
    truth = np.concatenate([np.zeros((5, *MASKS[0].shape)), MASKS])
    expected = roc_auc_score(truth.ravel(), np.ravel(detector.maps(KNOWN + UNKNOWN)))
    assert found["pixel_auroc"] == pytest.approx(expected, abs=1e-4)
    assert expected > 0.95


@pytest.mark.parametrize("form", ["white", "ones", "palette", "transparent", "16 bits", "jpeg"])
def test_masks_as_labelling_tools_save_them(cli, detector, form):
    detector.save("m")
    np.save("known.npy", np.stack(KNOWN))
    Path("bad").mkdir()
    Path("masks").mkdir()
    for number, (image, mask) in enumerate(zip(UNKNOWN, MASKS, strict=True)):
        image.save(f"bad/{number}.png")
        ones, path = mask.astype(np.uint8), f"masks/{number}_mask.png"
        if form == "palette":  # whose background is not black
            saved = Image.fromarray(ones)
            saved.putpalette([68, 1, 84, 30, 60, 0])
        elif form == "transparent":
            saved = Image.fromarray(np.dstack([0 * ones + 255, 0 * ones, 0 * ones, 255 * ones]))
        elif form == "16 bits":
            saved = Image.fromarray(mask.astype(np.uint16) * 65535)
        else:
            saved = Image.fromarray(ones * (1 if form == "ones" else 255))
        saved.save(path.replace("png", "jpg") if form == "jpeg" else path)
    line = "evaluate m --known known.npy --unknown bad --masks masks"
    expected = detector.evaluate(KNOWN, UNKNOWN, masks=MASKS)["unknown"]["unknown"]
    assert json.loads(cli(line, "--json").out)["unknown"]["bad"] == pytest.approx(expected)
    assert "AUPRO" in cli(line).out


@pytest.mark.parametrize(
    ("masks", "cause"),
    [
        (MASKS[:2], "one for each"),
        (MASKS * 2, "one for each"),
        ([mask.T for mask in MASKS], "size"),
        ([0 * mask for mask in MASKS], "no pixel"),
        ("absent", "no folder"),
        (3, "one array for each"),
        ({"other": MASKS}, "no unknown set"),
    ],
)
def test_wrong_masks_are_refused(detector, masks, cause):
    with pytest.raises(InputError, match=cause):
        detector.evaluate(KNOWN, UNKNOWN, masks=masks)
