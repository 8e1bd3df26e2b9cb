"""Writes the fixtures that the current model format lacks: `python tests/make_fixtures.py`.

Files that exist are left alone, because they stand for the models that users have saved. For a new
stored type, or a new version of one, add a line to `main` under a new name.
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
from guarded import FixedRule, loans, with_outputs
from samples import (
    DistanceToMean,
    beers,
    birds,
    blobs,
    digits,
    every_column,
    fixed_module,
    photo,
    rides,
    sentences,
    thermal_images,
    with_rare_class,
)
from sensors import cut, fleet
from streams import eventful, readings

from oodit import Detector, TorchModule, View
from oodit.methods.representations import REPRESENTATIONS
from oodit.methods.representations.baseline import TimeRepresentation
from oodit.methods.scorers import SCORERS
from oodit.persistence.migrations import FORMAT_VERSION

SMALL = {
    "epochs": 3,
    "widths": [8],
    "hidden": [8],
    "n_trees": 5,
    "members": 3,
    "transforms": 1,
    "blocks": 1,
}


def every_part():
    trained = [name for name in REPRESENTATIONS.names() if not REPRESENTATIONS[name].frozen]
    trained = [n for n in trained if not issubclass(REPRESENTATIONS[n], TimeRepresentation)]
    hybrid = REPRESENTATIONS.build("hybrid", SMALL).spec
    return [f"{REPRESENTATIONS.build(name, SMALL).spec}:knn" for name in trained] + [
        f"{hybrid}:{SCORERS.build(name, SMALL).spec}"
        for name in SCORERS.names()
        if "patches" not in SCORERS[name].needs
    ]


def write(folder, name, detector, inputs):
    path = folder / f"{name}.oodit"
    if path.exists():
        return
    for part in detector._fitted.parts():
        if part.name == "pretrained":
            part.location = "backbone"  # no path of this machine
    detector.save(path)
    table, array = detector.inspect(inputs), isinstance(inputs, np.ndarray)
    expected = {
        "inputs": inputs.tolist() if array else inputs,
        "dtype": str(inputs.dtype) if array else None,
    }
    path.with_suffix(".json").write_text(
        json.dumps(expected | {"views": detector.info()["views"]} | table.to_dict("list")) + "\n"
    )


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    vectors = (blobs(6, seed=1)[0] * np.linspace(1, 2, 6)[:, None]).round(3)
    data, photos = digits(images=True), np.stack([photo(seed, (12, 10)) for seed in range(44)])
    rows = birds(5, seed=1).assign(
        mass_g=[3700, 4100, 3.7, 4500, 3900], site=["007", "x", "012", "", "105"]
    )
    write(folder, "vectors", Detector().fit(*blobs(60)), vectors)
    write(folder, "every-part", Detector(every_part()).fit(*blobs(100)), vectors)
    mine, own = TorchModule(fixed_module(), layer="1"), DistanceToMean()
    views = [View(mine, "knn"), View(mine, "energy"), View(own, own)]
    write(folder, "own", Detector(views).fit(*blobs(60), blobs(40, seed=2)[0]), vectors)
    guarded = Detector(network=fixed_module()).fit(blobs(60)[0], None, blobs(40, seed=2)[0])
    write(folder, "network", guarded, vectors)
    write(folder, "table", Detector().fit(birds(60), "species"), rows.to_dict("records"))
    write(
        folder,
        "text",
        Detector(["pca(latent_dim=8):knn"]).fit(*sentences(40)),
        ["will it rain in 3 days", "", "🙂"],
    )
    types = {"note": "text", "picture": "image"}
    every_type = Detector(["pca(latent_dim=4):knn"], types=types).fit(every_column(40))
    new_rows = every_column(4, seed=1).assign(picture=None).to_dict("records")
    write(folder, "every-column", every_type, new_rows)
    rare = Detector().fit(*with_rare_class(290, 10))
    write(folder, "rare-class", rare, with_rare_class(3, 3, seed=1)[0].round(3))
    wrong = rides(4, seed=1).assign(total=[9.5, 1, 30, 12]).to_dict("records")
    write(folder, "rides", Detector(contamination=0.02).fit(rides(100)), wrong)
    write(folder, "measurements", Detector().fit(blobs(60)[0]), vectors)
    updated = Detector().fit(rides(100)).update(unknown=rides(5, seed=2).assign(tip=50))
    known = pd.concat([rides(30, seed=3).assign(fare=300), rides(1, seed=1).assign(total=9.5)])
    write(folder, "updated", updated.update(known), wrong)
    train, later = cut(fleet(104, "ab").assign(time=lambda f: 1.7e9 + f.index // 2 * 3600), 200)
    later.loc[5, "flow"] += 30
    series = Detector(time="time", series="machine").fit(train)
    write(folder, "series", series, later.to_dict("records"))
    thermal = Detector(["raw:knn"]).fit(thermal_images(30, side=6))
    write(folder, "thermal", thermal, thermal_images(3, side=6, seed=1))
    images = Detector(latent_dim=8, epochs=20).fit(data.train[:100], data.labels[:100])
    write(folder, "images", images, np.concatenate([data.known[:3], data.unknown[:3]]))
    learnt = Detector(["classifier(epochs=3):knn"]).fit(*blobs(100))
    write(folder, "held-out", learnt.update(unknown=vectors[-2:]), vectors)
    sized = birds(60).assign(mass_g=lambda frame: frame.mass_g * 1e14)
    write(folder, "huge", Detector(["raw:knn"]).fit(sized), sized[:3].to_dict("records"))
    guard = Detector("raw:knn", network=FixedRule()).fit(loans(60), "outcome", loans(60, seed=1))
    write(folder, "estimator", guard, loans(4, seed=2).to_dict("records"))
    first, held, new = (with_outputs(loans(n, n), FixedRule()) for n in (60, 61, 4))
    guard = Detector("raw:knn", probabilities=["p_late", "p_paid"]).fit(first, "outcome", held)
    write(folder, "recorded", guard, new.to_dict("records"))
    regions = Detector(["raw:knn(exact=false)"], calibration_method="split")
    write(folder, "regions", regions.fit(blobs(4800)[0][:, :2]), vectors[:, :2])
    moved = beers(4, seed=1, breweries=40).assign(town=lambda frame: np.roll(frame.town, 1))
    looked_up = Detector(["relations(n_trees=2):extremes"]).fit(beers(160, breweries=40))
    write(folder, "lookups", looked_up, moved.to_dict("records"))
    os.chdir(folder.parent / "format-1")
    backbone = Detector(backbone="backbone").fit(photos[:40], np.arange(40) % 2)
    write(folder, "backbone", backbone, photos[40:])
    patches = Detector(["pretrained(crop=false):patch-knn(max_patches=99)"], backbone="backbone")
    write(folder, "patches", patches.fit(photos[:40]), photos[40:])
    defects = Detector(["pretrained(detail=[32,48]):defects"], backbone="backbone")
    write(folder, "defects", defects.fit(photos[:6]), photos[40:])


def write_watch(folder):
    """A state in the middle of an episode, with its model."""
    if not folder.exists():
        detector = Detector(["raw:knn"]).fit(readings(400))
        with detector.feed(state=folder) as feed:
            feed.inspect(eventful()[:2210])
        detector.save(folder / "model")


if __name__ == "__main__":
    write_watch(Path(__file__).resolve().parent / "fixtures" / "watch-1")
    main(Path(__file__).resolve().parent / "fixtures" / f"format-{FORMAT_VERSION}")
