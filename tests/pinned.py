"""Results that a restructuring must not change: `python tests/pinned.py` writes them again.

Do that only for a change that is meant to move them, and say in its commit what moved.
"""

import json
import re
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from samples import birds, blobs, fabric, fixed_module, sentences, tiny_text_model
from sensors import cut, fleet

import oodit

FIXTURES = Path(__file__).parent / "fixtures"
PINNED = FIXTURES / "pinned.json"
COLUMNS = ["verdict", "p_value", "score", "prediction", "reason", "view", "column", "episode"]


def rows(table):
    table = table[COLUMNS].astype(object)
    return table.where(table.notna(), None).to_dict("list")


def findings(report):
    return [finding["text"] for finding in report.to_dict()["findings"]]


def table():
    detector = oodit.Detector(label="species", keep=["hatched"]).fit(birds(300))
    new = birds(60, seed=1)
    new.loc[:19, "mass_g"] *= 2
    dirty = pd.concat([birds(200), new[:3], birds(200)[:2]], ignore_index=True)
    return {
        "inspect": rows(detector.inspect(new[10:30])),
        "check": findings(detector.check(new)),
        "updated": rows(detector.update(known=new[:3], unknown=new[3:9]).inspect(new[:24])),
        "scan": rows(oodit.scan(dirty, label="species").rows[-10:]),
    }


def series():
    train, later = cut(fleet(430, "ab"), 800)
    later.loc[20:30, "flow"] += 30
    detector = oodit.Detector(time="time", series="machine", alpha=0.01).fit(train)
    feed = detector.feed()
    return {
        "inspect": rows(detector.inspect(later)),
        "feed": rows(pd.concat([feed.inspect(later[:25]), feed.inspect(later[25:])])),
    }


def photos():
    backbone = FIXTURES / "format-1" / "backbone"
    detector = oodit.Detector(backbone=backbone, precision="float32")
    detector.fit([fabric(seed) for seed in range(40)])
    new = [fabric(50), fabric(51), fabric(52, flaw=(0.2, 0.2)), fabric(53, flaw=(0.6, 0.5))]
    found = rows(detector.inspect(new))
    del found["view"]  # it names the backbone's folder
    return {"inspect": found, "maps": [float(each.max()) for each in detector.maps(new)]}


def text():
    with tempfile.TemporaryDirectory() as folder:
        tiny_text_model(Path(folder))
        # The backbone knows no number, so whole sentences would tie, and rounding would rank them.
        words, random = re.findall("[a-z]+", " ".join(sentences(40)[0])), np.random.default_rng(0)
        texts = [" ".join(random.choice(words, 8)) for _ in range(126)]
        detector = oodit.Detector(backbone=folder, precision="float32").fit(texts[6:])
        found = rows(detector.inspect([*texts[:6], "zzz qqq", ""]))
    del found["view"]
    return {"inspect": found}


def network():
    detector = oodit.Detector(network=fixed_module())
    detector.fit(blobs(200)[0], calibration=blobs(100, seed=2)[0])
    new = blobs(12, seed=1)[0] * np.linspace(1, 3, 12)[:, None]
    return {"inspect": rows(detector.inspect(new))}


CASES = {case.__name__: case for case in (table, series, photos, text, network)}

if __name__ == "__main__":
    warnings.simplefilter("ignore", oodit.OoditWarning)
    PINNED.write_text(json.dumps({name: case() for name, case in CASES.items()}) + "\n")
