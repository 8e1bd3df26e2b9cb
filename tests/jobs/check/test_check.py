import json
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import birds, blobs, digits, rides, sentences
from sensors import cut, sensors

import oodit

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")


def shop(count, random):
    size = random.lognormal(size=count)
    return pd.DataFrame(
        {
            "size": size.round(2),
            "price": (3 * size + random.standard_t(3, count)).round(1),
            "rating": np.where(random.random(count) < 0.05, np.nan, random.integers(1, 6, count)),
            "town": np.char.add("town ", random.integers(100, size=count).astype(str)),
        }
    )


def texts_of(report):
    return [finding["text"] for finding in report.to_dict()["findings"]]


@pytest.mark.slow
@pytest.mark.parametrize(("known", "new"), [(100, 50), (100, 5000), (1000, 5), (1000, 500)])
def test_clean_batches_fail_no_more_than_the_significance(known, new):
    random, passed = np.random.default_rng(0), []
    for _ in range(25):
        detector = oodit.Detector("raw:knn").fit(shop(known, random))
        passed += [detector.check(shop(new, random), significance=0.05).passed for _ in range(4)]
    assert np.mean(passed) >= 0.95


def test_a_trifle_passes_however_large_the_batch():
    random = np.random.default_rng(0)
    detector = oodit.Detector("raw:mahalanobis").fit(random.normal(size=(50_000, 3)))
    assert detector.check(random.normal(size=(200_000, 3)) + 0.05)
    found = detector.check(random.normal(size=(500, 3)) + np.array([0, 0.4, 0]))
    assert not found
    assert found.to_dict()["columns"][0]["name"] == "column 1"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"island": None}, "island: 100% empty (known: 0%)"),
        ({"island": "Biscoe"}, "island: 100% Biscoe (known: 3"),
        ({"island": "Atlantis"}, "island: 100% rare or new (known: 0%)"),
        ({"bill_mm": 40.0}, "bill_mm: always 40 (known: 3"),
        ({"bill_mm": "broken"}, "bill_mm: 100% of another type (known: 0%)"),
        ({"version": 0}, "version: always 0 (known: 1)"),
        ({"hatched": "1970-01-01"}, "hatched: always 1970-01-01 (known: a plausible value)"),
    ],
)
def test_a_fault_is_named_first_and_in_words(bird_detector, change, words):
    found = bird_detector.check(birds(200, seed=1).assign(**change))
    first = found.to_dict()["columns"][0]
    assert not found.passed
    assert (first["name"], first["changed"]) == (*change, True)
    assert first["text"].startswith(words)
    assert first["text"] in repr(found)
    json.dumps(found.to_dict(), allow_nan=False)


def test_a_column_comes_before_the_flags_that_it_sets_off_and_they_name_it():
    random = np.random.default_rng(0)
    size = random.normal(size=(1500, 1))
    rows = pd.DataFrame(size + random.normal(0, 0.05, (1500, 4)), columns=list("abcd"))
    detector, batch = oodit.Detector().fit(rows[:1000]), rows[1000:]
    column, flags = detector.check(batch.assign(c=batch.c + 0.6)).to_dict()["findings"][:2]
    assert (column["name"], flags["name"]) == ("c", "unknown inputs")
    assert column["effect"] < flags["effect"]
    shuffled = batch.assign(b=random.permutation(batch.b))  # its distribution is as it was
    assert texts_of(detector.check(shuffled))[0].endswith(", most often odd in b")


def test_the_quoted_share_is_the_batchs_own(bird_detector):
    batch = birds(1000, seed=1).assign(bill_mm=lambda rows: rows.bill_mm + 3)
    _, share, side, edge = bird_detector.check(batch).to_dict()["columns"][0]["text"].split()[:4]
    assert side == "over"
    assert share == f"{np.mean(batch.bill_mm > float(edge)):.0%}"


def test_32_bits_change_no_column():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.choice([0.1, 9.4, 9.7], (2000, 3)), columns=list("abc"))
    assert oodit.Detector("raw:knn").fit(rows[:1000]).check(rows[1000:].astype(np.float32))


@pytest.mark.slow
def test_a_shift_that_no_input_and_no_column_shows():
    random = np.random.default_rng(0)
    detector = oodit.Detector().fit(random.normal(size=(2000, 300)))
    batch = random.normal(size=(1000, 300))
    assert detector.check(batch)
    assert [each["test"] for each in detector.check(batch + 0.07).to_dict()["findings"]] == [
        "latent"
    ]


def test_a_mix_of_classes_that_changed_in_many_small_ways():
    (X, y), (new, labels) = blobs(4000, 20, classes=80), blobs(2000, 20, seed=1, classes=80)
    detector = oodit.Detector("raw:knn").fit(X, y)
    assert detector.check(new)
    assert any("predicted classes: " in text for text in texts_of(detector.check(new[labels < 45])))


@pytest.mark.slow
@pytest.mark.parametrize("views", [None, "pca:knn", "classifier(epochs=20):knn"])
def test_images(views):
    data = digits(images=True)
    detector = oodit.Detector(views, epochs=20).fit(data.train, data.labels)
    assert detector.check(data.known)
    assert not detector.check(data.known[data.known_labels < 3])


def test_text_and_a_column_of_text():
    (texts, _), (new, labels) = sentences(400), sentences(300, seed=1)
    rows, later = (pd.DataFrame({"note": t, "x": np.arange(len(t)) % 7}) for t in (texts, new))
    detector = oodit.Detector("raw:knn").fit(texts)
    assert detector.check(new)
    assert not detector.check(list(np.array(new)[labels == "bank"]))
    detector = oodit.Detector("raw:knn", types={"note": "text"}).fit(rows)
    assert detector.check(later)
    assert texts_of(detector.check(later[labels == "bank"]))[0].startswith("note, as a whole")


def test_a_series_may_wander_but_not_go_empty():
    train, later = cut(sensors(4000), 3000)
    detector = oodit.Detector(time="time").fit(train)
    assert detector.check(later, by="time")
    assert texts_of(detector.check(later.assign(heat=None)))[0] == "heat: 100% empty (known: 0%)"


def test_days_may_differ_as_the_known_days_did():
    random = np.random.default_rng(0)
    times = pd.date_range("2025-01-01", periods=60 * 400, freq="216s")
    levels = np.repeat(random.normal(0, 0.3, (60, 2)), 400, axis=0)
    rows = pd.DataFrame(levels + random.normal(size=levels.shape), columns=["a", "b"]).assign(
        at=times
    )
    known, later = rows[:16_000], rows[16_000:]

    def failed(detector, batch):
        return sum(not day["passed"] for day in detector.check(batch, by="at").to_dict()["groups"])

    timed = oodit.Detector("raw:mahalanobis").fit(known)
    assert failed(timed, later) <= 1
    assert failed(timed, later.assign(a=later.a + 3)) == 20
    assert failed(oodit.Detector("raw:mahalanobis").fit(known[["a", "b"]]), later) >= 8


def wandering_days(days, seed=0):
    """Each day has a level of its own, far wider than the movement within it. So does `rate`,
    which is set once a day."""
    random = np.random.default_rng(seed)
    levels = np.repeat(random.normal(size=(days, 3)), 48, axis=0)
    levels[:, :2] += random.normal(0, 0.1, (len(levels), 2))
    at = pd.date_range("2025-01-01", periods=len(levels), freq="30min")
    return pd.DataFrame(levels, columns=["a", "b", "rate"]).assign(at=at)


def test_however_the_known_days_varied_none_passes_half_flagged_or_frozen():
    rows = wandering_days(100)
    detector, later = oodit.Detector("raw:mahalanobis").fit(rows[:3840]), rows[3840:].copy()
    later.loc[later.index[:48:2], "a"] += 9
    later.loc[later.index[48:96], "b"] = later.loc[later.index[96:144], "a"] = 0.1
    days = detector.check(later, by="at").to_dict()["groups"]
    assert days[0]["findings"][0]["text"].startswith("unknown inputs: 50% flagged")
    assert days[1]["findings"][0]["text"].startswith("b: always 0.1")
    assert days[2]["findings"][0]["text"].startswith("a: always 0.1")
    assert "b" in detector.info()["drifting_columns"]  # so its values are hidden from the views
    assert [day["passed"] for day in days[3:]] == [day["n_unknown"] < 24 for day in days[3:]]


def test_a_finding_gives_its_size_in_the_columns_units(bird_detector):
    batch = birds(1000, seed=1).assign(bill_mm=lambda rows: rows.bill_mm + 3)
    text = bird_detector.check(batch[:300], batch[300:]).to_dict()["columns"][0]["text"]
    means = map(float, re.search(r"a mean of ([\d.]+) \(known: ([\d.]+)", text).groups())
    assert [*means] == pytest.approx([batch.bill_mm.mean(), birds(300).bill_mm.mean()], abs=0.01)


def test_a_shift_of_the_latent_is_given_as_the_least_share_of_inputs_that_changed():
    random = np.random.default_rng(0)
    detector = oodit.Detector("raw:knn").fit(random.normal(size=(1000, 4)))
    batch = random.normal(size=(1000, 4)) + 20 * (np.arange(1000) < 400)[:, None]
    share = re.search(r"at least (\d+)% of the inputs", repr(detector.check(batch)))
    assert 25 <= int(share[1]) <= 40


def test_related_inputs_count_for_less():
    def visits(patients, random):
        values = np.repeat(random.normal(size=(patients, 3)), 20, axis=0)
        rows = pd.DataFrame(values + random.normal(0, 0.3, values.shape), columns=list("abc"))
        return rows.assign(patient=np.repeat(np.arange(patients), 20))

    random = np.random.default_rng(0)
    detector = oodit.Detector("raw:mahalanobis", group="patient").fit(visits(150, random))
    assert np.mean([detector.check(visits(15, random)).passed for _ in range(40)]) >= 0.95


@pytest.mark.slow
def test_each_group_gets_the_verdict_of_its_own_rows():
    detector, later = oodit.Detector().fit(rides(3000)), rides(9000, seed=1)
    later.loc[later.start.str.startswith("2024-04-09"), "zone"] = None
    found = detector.check(later[:5000], later[5000:], by="start").to_dict()
    sizes = later.start.str[:10].value_counts().sort_index()
    assert [(day["name"], day["n"]) for day in found["groups"]] == list(sizes.items())
    assert [day["name"] for day in found["groups"] if not day["passed"]] == ["2024-04-09"]
    with pytest.raises(oodit.InputError, match="over 1,000 groups"):
        detector.check(later, by="total")
    with pytest.raises(oodit.InputError, match="Did you mean 'borough'"):
        detector.check(later, by="boroug")


def test_empty_and_unreadable_batches_fail(model):
    batch = blobs(300, seed=1)[0]
    assert repr(model.check(batch[:0])).startswith("Failed: the batch is empty")
    assert not model.check(np.full((1, 6), np.nan))
    batch[:45] = np.nan
    assert texts_of(model.check(batch)) == ["unreadable inputs: 15% cannot be read (known: 0%)"]
    assert model.check(batch, max_unknown=0.3)
    assert "(the limit: 10%)" in texts_of(model.check(batch, max_unknown=0.1))[0]


def test_recalibrating_moves_what_a_batch_is_compared_with(model):
    moved = blobs(1500, seed=1)[0] + 1.5
    assert not model.check(moved[1000:])
    assert model.recalibrate(moved[:1000]).check(moved[1000:])


def test_an_old_model_counts_flags_and_says_what_it_lacks():
    old = oodit.load(Path(__file__).parents[2] / "fixtures/format-1/vectors.oodit")
    assert "Fit it again" in repr(old.check(blobs(100, seed=1)[0]))
    assert texts_of(old.check(blobs(100, seed=1)[0] + 9))[0].startswith("unknown inputs: 100%")


@pytest.mark.slow
def test_memory_does_not_grow_with_the_batch(tmp_path):
    detector, peaks = oodit.Detector("raw:mahalanobis").fit(blobs(300)[0]), []
    for rows in (30_000, 300_000):
        np.save(tmp_path / "x.npy", blobs(rows)[0])
        tracemalloc.start()
        detector.check(tmp_path / "x.npy")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
@pytest.mark.parametrize(("shops", "rows"), [(300, 1000), (1500, 4000)])
def test_a_long_tail_passes_on_its_own_rows_on_fresh_ones_and_on_a_mix(shops, rows):
    random, chances = np.random.default_rng(0), np.arange(1, shops + 1) ** -0.8
    drawn = random.choice(shops, 2 * rows, p=chances / chances.sum())
    frame = pd.DataFrame({"x": random.normal(size=2 * rows), "shop": [f"s{n}" for n in drawn]})
    detector = oodit.Detector(["raw:knn"]).fit(frame[:rows])
    assert all(detector.check(frame[start:][:rows]).passed for start in (0, rows // 2, rows))
    assert not detector.check(frame[rows:][drawn[rows:] < 20]).passed
    assert not detector.check(frame[rows:][drawn[rows:] > 150]).passed
