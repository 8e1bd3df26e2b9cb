import json

import numpy as np
import pandas as pd
import pytest
from guarded import loan_pipeline, loans, overlapping, with_outputs
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from oodit import Detector, InputError, OoditWarning

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
(X, Y), (HELD, HELD_Y), (NEW, NEW_Y) = (overlapping(2000, seed) for seed in range(3))
MODEL = LogisticRegression().fit(X, Y)


@pytest.fixture(scope="module")
def detector():
    return Detector("raw:knn", network=MODEL).fit(X, Y, calibration=HELD, calibration_y=HELD_Y)


def accuracy_of(detector, *batch, **options):
    return detector.check(*batch, **options).to_dict()["accuracy"]


def test_a_clean_batch_is_estimated_at_its_real_accuracy(detector):
    found, real = accuracy_of(detector, NEW), MODEL.score(NEW, NEW_Y)
    assert list(found) == ["reference", "estimate", "low", "high"]
    assert found["reference"] == MODEL.score(HELD, HELD_Y)
    assert found["low"] < real < found["high"] < found["low"] + 0.05
    labelled = accuracy_of(detector, NEW[:700], NEW[700:], label=NEW_Y)
    assert labelled == pytest.approx(found | {"actual": real, "n_labelled": 2000})


@pytest.mark.parametrize("harder", [False, True])
def test_familiar_inputs_that_are_easier_or_harder_move_the_estimate(detector, harder):
    rows = (MODEL.predict_proba(NEW).max(axis=1) < 0.85) == harder
    found = accuracy_of(detector, NEW[rows], label=NEW_Y[rows])
    assert abs(found["actual"] - found["reference"]) > 0.1
    assert found["estimate"] == pytest.approx(found["actual"], abs=0.04)


def test_unknown_inputs_lower_the_estimate_and_widen_the_interval_though_the_model_is_sure(
    detector,
):
    found = [accuracy_of(detector, np.vstack([4 * NEW[:n], NEW[n:]])) for n in (0, 200, 600, 2000)]
    assert MODEL.predict_proba(4 * NEW).max(axis=1).mean() > 0.95
    assert np.all(np.diff([each["estimate"] for each in found]) < -0.04)
    assert np.all(np.diff([each["high"] - each["low"] for each in found]) > 0.03)


def test_predictions_that_pile_up_in_one_class_are_not_believed(detector):
    pushed = NEW + np.array([4, 0, 0, 0, 0])
    found = accuracy_of(detector, pushed, label=NEW_Y)
    assert found["actual"] < 0.5 < 0.9 < MODEL.predict_proba(pushed).max(axis=1).mean()
    assert found["estimate"] == pytest.approx(found["actual"], abs=0.1)


def test_max_drop_passes_harmless_shifts_and_fails_a_harmful_one(detector):
    in_noise, other_mix = NEW + np.array([0, 0, 0, 0, 6]), NEW[NEW_Y > 0]
    for harmless in (in_noise, other_mix):
        plain, gated = detector.check(harmless), detector.check(harmless, max_drop=3)
        assert (plain.passed, gated.passed) == (False, True)
        assert gated.to_dict()["tolerated"] == plain.to_dict()["findings"]
        assert "labels alone" in repr(gated)
    blurred = NEW * [0.4, 0.4, 0.4, 1, 1]
    found = detector.check(blurred, max_drop=3).to_dict()
    drop = 100 * (found["accuracy"]["reference"] - found["accuracy"]["estimate"])
    assert [each["test"] for each in found["findings"]] == ["accuracy"]
    assert f"down {drop:.1f} points" in found["findings"][0]["text"]
    assert detector.check(blurred, max_drop=drop + 0.1)
    assert not detector.check(blurred, max_drop=drop - 0.1)


def test_max_drop_still_fails_what_is_broken(detector):
    stuck, gappy = NEW.copy(), NEW.copy()
    stuck[:, 4], gappy[::3] = 0.5, np.nan
    for batch, name in ((stuck, "column 4"), (gappy, "unreadable inputs"), (NEW[:0], "the batch")):
        assert [f["name"] for f in detector.check(batch, max_drop=50).to_dict()["findings"]] == [
            name
        ]


def test_only_labels_show_a_change_in_the_labels(detector):
    swapped = np.where(np.arange(2000) % 2, (NEW_Y + 1) % 3, NEW_Y)
    assert detector.check(NEW, max_drop=5)
    assert not detector.check(NEW, max_drop=5, label=swapped)
    some = [None if at % 4 else "unheard of" if at < 40 else y for at, y in enumerate(NEW_Y)]
    found = accuracy_of(detector, NEW, label=some)
    right = np.sum(MODEL.predict(NEW[40::4]) == NEW_Y[40::4])
    assert (found["n_labelled"], found["actual"]) == (500, right / 500)
    assert "wrong: 10 labels of no class" in repr(detector.check(NEW, label=some))


def test_a_model_that_may_have_seen_the_data_gets_no_estimate_until_it_meets_other_labels():
    by_heart = KNeighborsClassifier(1).fit(X, Y)
    for calibration in (None, HELD):
        with pytest.warns(OoditWarning, match="no estimate of its accuracy"):
            detector = Detector("raw:knn", network=by_heart).fit(X, Y, calibration)
        assert accuracy_of(detector, NEW) is None
        assert "calibration_y" in repr(detector.check(NEW))
    assert detector.inspect(NEW[:5]).error_risk.isna().all()
    assert accuracy_of(detector, NEW, label=NEW_Y)["actual"] == by_heart.score(NEW, NEW_Y)
    with pytest.raises(InputError, match="max_drop needs an estimate"):
        detector.check(NEW, max_drop=5)
    found = accuracy_of(detector.recalibrate(HELD, HELD_Y), NEW)
    assert found["reference"] == by_heart.score(HELD, HELD_Y) < 0.8


@pytest.mark.parametrize(
    "options",
    [
        {"views": "raw:knn"},
        {"views": "raw:knn", "calibration_method": "split"},
        {"views": ["raw:knn", "raw:forest-entropy(n_trees=20)"], "calibration_method": "cross"},
    ],
)
def test_oodits_own_predictor_is_measured_on_inputs_that_it_did_not_learn(options):
    noise = np.random.default_rng(7).integers(2, size=1000)
    found = accuracy_of(Detector(**options).fit(X[:1000], noise), NEW)
    assert [found["reference"], found["estimate"]] == pytest.approx([0.5, 0.5], abs=0.07)


def test_calibration_data_without_labels_leaves_the_own_predictor_its_estimate():
    found = accuracy_of(Detector(["raw:knn", "pca:knn"]).fit(X, Y, HELD), NEW, label=NEW_Y)
    assert found["estimate"] == pytest.approx(found["actual"], abs=0.03)


def test_outputs_that_are_only_numbered_take_the_names_of_the_calibration_labels():
    names = np.array(["c", "a", "b"])
    detector = Detector("raw:knn", network=MODEL).fit(X, None, HELD, calibration_y=names[HELD_Y])
    assert list(detector.inspect(NEW).prediction) == list(names[MODEL.predict(NEW)])
    assert accuracy_of(detector, NEW)["reference"] == MODEL.score(HELD, HELD_Y)


def test_bad_labels_and_limits_are_refused(detector):
    plain = Detector("raw:knn").fit(X[:100])
    assert accuracy_of(plain, NEW) is None
    for words, call in {
        "predicts no classes": lambda: plain.check(NEW, max_drop=5),
        "labels show nothing": lambda: plain.check(NEW, label=NEW_Y),
        "points of accuracy": lambda: detector.check(NEW, max_drop=-1),
        "expected 2,000 labels": lambda: detector.check(NEW, label=NEW_Y[:5]),
        "is no table": lambda: detector.check(NEW, label="truth"),
        "needs that too": lambda: Detector().fit(X, Y, calibration_y=HELD_Y),
        "cannot show how accurate": lambda: Detector("raw:knn").fit(X, Y, HELD, None, HELD_Y + 5),
    }.items():
        with pytest.raises(InputError, match=words):
            call()


def test_error_risk_is_calibrated_where_the_models_confidence_is_not():
    class TooSure:
        def predict_proba(self, rows):
            return MODEL.predict_proba(4 * rows)

    detector = Detector("raw:knn", network=TooSure()).fit(X, Y, HELD, calibration_y=HELD_Y)
    rows, labels = overlapping(6000, seed=5)
    table = detector.inspect(rows)
    wrong = table.prediction != labels
    for _, fifth in table.groupby(pd.qcut(table.error_risk.rank(method="first"), 5)):
        assert fifth.error_risk.mean() == pytest.approx(wrong[fifth.index].mean(), abs=0.05)
    own = roc_auc_score(wrong, -TooSure().predict_proba(rows).max(axis=1))
    assert roc_auc_score(wrong, table.error_risk) > own - 0.01


def test_error_risk_finds_unknown_inputs_of_which_the_model_is_sure(detector):
    rows = np.vstack([NEW[:400] + np.array([5, 0, 0, 3, 3]), NEW[400:]])
    table = detector.inspect(rows)
    wrong = (table.prediction != NEW_Y) | (table.index < 400)
    own = roc_auc_score(wrong, -MODEL.predict_proba(rows).max(axis=1))
    assert roc_auc_score(wrong, table.error_risk) > own + 0.05
    np.testing.assert_allclose(detector.inspect(NEW[400:]).error_risk, table.error_risk[400:])


def test_evaluate_gives_the_accuracy_on_what_no_person_takes(detector):
    steps, table = detector.evaluate(NEW, y=NEW_Y)["handed_over"], detector.inspect(NEW)
    for step in steps:
        kept = table.error_risk <= step["error_risk"]
        assert step["share"] == pytest.approx(1 - kept.mean())
        assert step["accuracy"] == pytest.approx(MODEL.score(NEW[kept], NEW_Y[kept]))
    assert [step["share"] for step in steps[::7]] == pytest.approx([0, 0.5], abs=0.01)
    assert steps[-1]["accuracy"] > steps[0]["accuracy"] + 0.1


def test_each_day_gets_its_estimate_and_the_first_that_changed_is_named(cli):
    train, later = loans(500), loans(2400, seed=2)
    pipeline = loan_pipeline(train)
    later["day"] = np.repeat(pd.date_range("2025-03-01", periods=8), 300)
    later.loc[later.day >= "2025-03-06", "debt"] += 25
    for name, rows in (("train", train), ("held", loans(1000, seed=1)), ("later", later)):
        with_outputs(rows, pipeline).to_csv(f"{name}.csv", index=False)
    cli("fit train.csv --label outcome --probabilities p_late,p_paid --calibration held.csv -o m")
    found = json.loads(cli("check m later.csv --by day --max-drop 5 --label outcome --json").out)
    assert found["first_changed"] == "2025-03-06"
    for day, (_, rows) in zip(found["groups"], later.groupby("day"), strict=True):
        assert day["passed"] == (day["name"] < "2025-03-06")
        assert day["accuracy"]["actual"] == pipeline.score(rows, rows.outcome)
        assert day["accuracy"]["estimate"] == pytest.approx(day["accuracy"]["actual"], abs=0.15)
    shown = cli("check m later.csv --by day --max-drop 5 --report r.html")
    assert (shown.code, shown.out.count("FAILED")) == (1, 3)
    assert "first on 2025-03-06" in shown.out
    assert json.loads(cli("check m later.csv --by home --json").out)["first_changed"] is None
    cli("check m later.csv --label outcom").refused("Did you mean 'outcome'")
    assert "accuracy on the rest" in cli("evaluate m --known later.csv").out


@pytest.mark.slow
@pytest.mark.parametrize(("is_own", "size"), [(False, 50), (False, 1000), (True, 300)])
def test_the_interval_covers_nine_clean_batches_in_ten(is_own, size):
    covered, failed = [], []
    for trial in range(60):
        (train, labels), held = overlapping(400, 10 * trial), overlapping(400, 10 * trial + 1)
        if is_own:
            detector = Detector("raw:knn").fit(train, labels)
        else:
            forest = RandomForestClassifier(20, random_state=0).fit(train, labels)
            detector = Detector("raw:knn", network=forest).fit(
                train, labels, held[0], None, held[1]
            )
        for batch in range(4):
            rows, truth = overlapping(size, 10 * trial + 2 + batch)
            found = accuracy_of(detector, rows, label=truth)
            covered.append(found["low"] <= found["actual"] <= found["high"])
            failed.append(not detector.check(rows, max_drop=0, significance=0.1))
    assert 0.85 <= np.mean(covered) <= 0.97
    assert np.mean(failed) <= 0.1
