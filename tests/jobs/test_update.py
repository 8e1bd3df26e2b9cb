import copy
from pathlib import Path

import numpy as np
import pytest
from samples import birds, blobs, fixed_module, sentences, with_rare_class
from sensors import sensors

import oodit
from oodit import Detector, InputError, OoditWarning

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")


def of_classes(rows, wanted, seed, width=6):
    X, y = blobs(rows, width, seed, classes=6)
    return X[np.isin(y, wanted)], y[np.isin(y, wanted)]


@pytest.fixture(scope="module")
def fitted():
    return Detector().fit(*of_classes(2000, [0, 1, 2], 0))


@pytest.fixture
def detector(fitted):
    return copy.copy(fitted)


@pytest.mark.slow
@pytest.mark.parametrize("labelled", [True, False])
def test_a_new_class_gets_the_false_alarm_rate_too(fitted, labelled):
    rates = []
    for seed in range(1, 31):
        X, y = of_classes(600, [3], seed)
        new = copy.copy(fitted).update(X, y if labelled else None)
        rates.append(new.is_outlier(of_classes(3000, [3], 100 + seed)[0]).mean())
    assert 0.03 <= np.mean(rates) <= 0.06
    assert new.is_outlier(of_classes(900, [4, 5], 99)[0]).mean() > 0.95
    old = of_classes(900, [0, 1, 2], 99)[0]
    assert np.all(new.p_value(old) >= fitted.p_value(old))


def test_new_classes_are_predicted_listed_saved_and_expected_by_a_check(detector, tmp_path):
    later, labels = of_classes(1200, [0, 1, 2, 3, 4], 9)
    assert not detector.check(later)
    assert detector.update(*of_classes(2000, [3], 1)) is detector
    detector.update(*of_classes(2000, [4], 2)).save(tmp_path / "m")
    table = oodit.load(tmp_path / "m").inspect(later)
    assert table.equals(detector.inspect(later))
    assert np.mean(table.prediction == labels) > 0.99
    np.testing.assert_allclose(detector.class_probabilities(later).sum(axis=1), 1)
    assert [each["name"] for each in detector.info()["added"]["classes"]] == ["3", "4"]
    assert detector.check(later)
    assert not detector.check(later[labels < 3])
    np.testing.assert_allclose(detector.outlier_score(later[:1]), table.score[:1], rtol=1e-5)


def test_related_members_of_a_new_class_are_held_out_together():
    def visits(species, count, seed):
        rows = birds(count, seed).assign(species=species, bird=np.arange(count))
        rows = rows.assign(bill_mm=rows.bill_mm + 30 * (species == "Gentoo")).iloc[
            np.arange(5 * count) // 5
        ]
        return rows.assign(wing_mm=rows.wing_mm + np.arange(5 * count) % 5 / 100)

    detector = Detector(label="species", group="bird").fit(visits("Adelie", 100, 0))
    assert (
        detector.update(visits("Gentoo", 150, 1)).is_outlier(visits("Gentoo", 300, 2)).mean() < 0.1
    )


def test_false_alarms_are_cleared_and_never_calibrate(detector, fitted):
    seen, labels = of_classes(1500, [0, 1, 2], 1)
    picked, unknown = fitted.is_outlier(seen), of_classes(1500, [0, 1, 2], 2)[0] + 2.5
    detector.update(seen[picked], labels[picked])
    assert detector.info()["added"] == {
        "n_known": picked.sum(),
        "classes": [],
        "n_false_alarms": picked.sum(),
        "n_bad_examples": 0,
    }
    assert detector.offset_ == fitted.offset_
    assert not detector.is_outlier(seen[picked]).any()
    assert detector.is_outlier(unknown).mean() > fitted.is_outlier(unknown).mean() - 0.03
    assert detector.is_outlier(seen[picked] + [0, 0, 9, 0, 0, 0]).mean() > 0.9


def test_an_added_class_stays_bounded(detector):
    with pytest.warns(OoditWarning, match="full refit"):
        detector.update(*of_classes(9000, [3], 1))
    assert detector.info()["added"]["classes"] == [{"name": "3", "n": 1000}]


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "width"), [(200, 4), (1500, 10), (150, 100)])
def test_bad_examples_keep_the_rate_and_catch_their_kind(rows, width):
    random, found = np.random.default_rng(0), []
    for _ in range(12):
        shift = np.full(width, 2.5 / width**0.5)
        old = Detector(calibration_method="split").fit(random.normal(size=(rows, width)))
        new = copy.copy(old).update(unknown=random.normal(size=(10, width)) + shift)
        known = random.normal(size=(1000, width))
        found.append(
            [
                [d.is_outlier(x).mean() for x in (known, known + shift, known * 3)]
                for d in (old, new)
            ]
        )
    (alarms, alike, others), after = np.mean(found, axis=0)
    assert after[0] <= max(0.055, alarms + 0.005)
    assert after[1] > alike + 0.05
    assert after[2] > others - 0.07


def test_more_bad_examples_cost_no_more_of_alpha(detector):
    bad = of_classes(600, [0], 1)[0] + [2.5, 0, 0, 0, 0, 0]
    threshold = detector.update(unknown=bad[:10]).offset_
    assert detector.update(unknown=bad[10:20]).offset_ == threshold
    assert detector.info()["added"]["n_bad_examples"] == 20
    assert "approximate until you recalibrate" in detector.info()["guarantee"]
    table = detector.inspect(bad[20:])
    assert set(table.reason[table.view == "bad-examples"]) == {
        "like the inputs that were confirmed bad"
    }
    detector.recalibrate(of_classes(2000, [0, 1, 2], 3)[0])
    assert "approximate" not in detector.info()["guarantee"]


@pytest.mark.parametrize(
    "path",
    [
        Path(__file__).parents[1] / f"fixtures/format-1/{name}.oodit"
        for name in ("vectors", "table", "text")
    ],
    ids=lambda path: path.stem,
)
def test_a_model_of_the_first_format_takes_updates(path, tmp_path):
    strange = {
        "vectors": blobs(3, seed=1)[0] + 9,
        "table": birds(3, seed=1).assign(mass_g=9),
        "text": ["zzz qqq", "0000"],
    }[path.stem]
    old = oodit.load(path)
    old.update(strange[:1], unknown=strange[1:]).save(tmp_path / "m")
    assert not oodit.load(tmp_path / "m").is_outlier(strange[:1]).any()


@pytest.mark.slow
def test_models_without_a_search_with_rare_classes_or_with_a_network():
    X, y = of_classes(600, [3], 1)
    assert not Detector("raw:mahalanobis").fit(*blobs(200)).update(X, y).is_outlier(X).all()
    with pytest.raises(InputError, match="keeps no training inputs"):
        Detector("raw:mahalanobis", examples=False).fit(*blobs(200)).update(X, y)
    train, labels = with_rare_class(290, 10)
    far = train[:50] + 30
    assert set(Detector().fit(train, labels).update(far, ["far"] * 50).inspect(far).prediction) == {
        "far"
    }
    guarded = Detector(network=fixed_module()).fit(blobs(200)[0], None, blobs(100, seed=2)[0])
    with pytest.warns(OoditWarning, match="cannot predict them"):
        assert guarded.update(X, y).is_outlier(X).mean() < 0.1
    with pytest.raises(InputError, match="cannot predict the classes that an update added"):
        guarded.check(X, max_drop=5)


def test_what_cannot_be_done_is_said(detector):
    X, _ = of_classes(900, [0, 1, 2], 1)
    with pytest.raises(InputError, match="needs known inputs, unknown ones or both"):
        detector.update()
    with pytest.raises(InputError, match="expected 5 labels"):
        detector.update(X[:5], [1, 2], unknown=X[:5] + 9)
    assert detector.info()["added"] is None
    with pytest.raises(InputError, match="judged by its past"):
        Detector(time="time").fit(sensors(300)).update(sensors(9))
    with pytest.warns(OoditWarning, match="cannot be a class"):
        copy.copy(detector).update(X[:2], ["a", "b"])
    with pytest.warns(OoditWarning, match="farther from each other"):
        copy.copy(detector).update(X[:20], ["fine"] * 20)
    with pytest.warns(OoditWarning, match="others like them are not"):
        copy.copy(detector).update(X[:100] + 9, unknown=X[100:110] + 9)


@pytest.mark.slow
@pytest.mark.parametrize("gives_calibration", [False, True])
def test_bad_examples_keep_the_rate_of_views_that_learn_by_heart(gives_calibration):
    rates = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        y = random.integers(4, size=3000)
        X = random.normal(0, 0.2, (4, 60))[y] + random.normal(size=(3000, 60))
        old = Detector(["classifier(architecture=mlp,epochs=60):knn"], random_state=seed)
        old.fit(X[:1000], y[:1000], X[1000:1300] if gives_calibration else None)
        new = copy.copy(old).update(unknown=X[-10:] + random.normal(0, 0.5, 60))
        rates.append([each.is_outlier(X[1300:-10]).mean() for each in (old, new)])
    before, after = np.mean(rates, axis=0)
    assert 0.025 < after < min(before + 0.012, 0.065)


@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
@pytest.mark.parametrize(("count", "shift"), [(5, 20), (40, 20), (5, 0)])
def test_the_later_word_on_an_input_counts(count, shift):
    X = np.random.default_rng(0).normal(size=(2600, 3))
    odd, fresh = X[600 : 600 + count] + shift, X[700:]
    detector = Detector().fit(X[:600])
    usual = detector.outlier_score(fresh)
    for _ in range(2):
        assert detector.update(known=odd).is_outlier(odd).mean() <= 0.1
        assert detector.update(unknown=odd).is_outlier(odd.astype(np.float32)).all()
        assert detector.is_outlier(odd + 0.01).all() or not shift
        assert 0.02 < detector.is_outlier(fresh).mean() < 0.075
    assert detector.update(known=odd).info()["added"]["n_bad_examples"] == 0
    np.testing.assert_allclose(detector.outlier_score(fresh), usual, atol=10 * (not shift))
    with pytest.raises(InputError, match="cannot be both"):
        detector.update(known=odd, unknown=odd[:1])


@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
def test_one_member_of_an_added_class_can_be_marked_bad():
    X = np.random.default_rng(0).normal(size=(700, 3))
    detector = Detector().fit(X[:600]).update(known=X[600:] + 20)
    member = X[600:][[np.linalg.norm(X[600:], axis=1).argmin()]] + 20
    assert not detector.is_outlier(member)[0]
    assert detector.update(unknown=member).is_outlier(member)[0]
    assert detector.is_outlier(X[:300] + 20).mean() < 0.15


@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
def test_a_bad_example_that_equals_a_usual_row_does_not_flag_all_its_repeats():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3)) * (random.random((3000, 1)) < 0.7)
    detector = Detector().fit(X[:1000]).update(unknown=np.vstack([np.zeros(3), X[:9] + 6]))
    assert 0.02 < detector.is_outlier(X[1000:]).mean() < 0.07


@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
def test_a_class_that_is_marked_bad_is_gone_and_can_come_back():
    X = np.random.default_rng(0).normal(size=(1400, 3))
    detector = Detector().fit(X[:600], np.where(X[:600, 0] > 0, "a", "b"))
    detector.update(X[600:700] + 20, ["c"] * 100).update(unknown=X[600:700] + 20)
    assert detector.info()["classes"] == ["a", "b"]
    assert detector.is_outlier(X[700:] + 20).all()
    assert detector.check(X[700:]).passed
    detector.update(X[600:700] + 20, ["c"] * 100)
    assert (detector.inspect(X[700:] + 20).prediction == "c").all()


@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
def test_hundreds_of_false_alarms_make_no_class():
    X = np.random.default_rng(0).normal(size=(9000, 6))
    detector = Detector().fit(X[:1000])
    detector.update(known=X[1000:][detector.is_outlier(X[1000:])])
    assert detector.info()["added"]["classes"] == []
    assert detector.is_outlier(X[:1000] + 2).mean() > 0.6


def test_the_labels_may_be_named_as_a_column():
    detector, giants = Detector().fit(birds(200), "species"), birds(40, 1)
    giants = giants.drop(columns="species").assign(mass_g=giants.mass_g + 9000, sort="giant")
    assert set(detector.update(giants, "sort").inspect(giants).prediction) == {"giant"}


def test_a_contradiction_is_located(tmp_path):
    (fine := tmp_path / "fine.txt").write_text("book a flight\nbake a cake\n")
    bad = ["sing a song", "dance a jig", "Hi, bake a cake? Thanks"]
    detector = Detector(["raw:knn"]).fit(sentences(100)[0])
    with pytest.raises(InputError, match=r"line 2 of the known ones .* input 2 of the unknown"):
        detector.update(known=fine, unknown=bad)


def test_false_alarms_do_not_lower_the_threshold_of_a_recalibration():
    train, day, later = np.split(np.random.default_rng(0).normal(size=(2400, 6)), [400, 900])
    plain, updated = (Detector(views=["raw:knn"]).fit(train) for _ in range(2))
    updated.update(known=day[plain.is_outlier(day)])
    rates = [each.recalibrate(day).is_outlier(later).mean() for each in (plain, updated)]
    assert rates[1] < rates[0] + 0.01
