"""Guarding a model that gives only probabilities."""

import json
import pickle
import zipfile

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from guarded import loan_pipeline, loans, overlapping, with_outputs
from onnx import TensorProto, helper
from samples import sentences
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import oodit
from oodit import Detector, InputError, OoditWarning

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
TRAIN, HELD, NEW = loans(300), loans(300, seed=1), loans(60, seed=2)
PIPELINE = loan_pipeline(TRAIN)


def guard(network=None, train=TRAIN, held=HELD, **options):
    return Detector("raw:knn", network=network, **options).fit(train, "outcome", held)


def test_the_prediction_is_the_pipelines_own_from_a_frame_a_file_or_a_record(tmp_path):
    detector, expected = guard(PIPELINE), PIPELINE.predict_proba(NEW)
    NEW.to_csv(tmp_path / "plain.csv", index=False)
    NEW.iloc[:, ::-1].rename(columns=str.upper).to_csv(tmp_path / "eu.csv", sep=";", decimal=",")
    NEW.to_parquet(tmp_path / "new.parquet")
    for data in (NEW, NEW.to_dict("records"), *tmp_path.iterdir()):
        np.testing.assert_allclose(detector.class_probabilities(data), expected, atol=1e-6)
    assert list(detector.inspect(NEW).prediction) == list(PIPELINE.predict(NEW))
    assert detector.info()["accuracy"] == {
        "reference": PIPELINE.score(HELD, HELD.outcome),
        "n": 300,
    }


def test_it_changes_no_score_and_the_graph_leaves_it_out(tmp_path):
    detector = Detector(network=PIPELINE).fit(TRAIN, "outcome", HELD)
    plain = Detector().fit(TRAIN, "outcome", HELD)
    np.testing.assert_array_equal(detector.p_value(NEW), plain.p_value(NEW))
    detector.export(tmp_path / "guarded.onnx")
    plain.export(tmp_path / "plain.onnx")
    assert (tmp_path / "guarded.onnx").read_bytes() == (tmp_path / "plain.onnx").read_bytes()


def test_it_gets_the_columns_that_oodit_leaves_out_with_their_types(tmp_path):
    class Spy:
        def predict_proba(self, rows):
            self.rows = rows
            return np.full(len(rows), 0.3)

    def typed(rows):
        return rows.assign(
            row=np.arange(len(rows)),
            home=pd.Categorical(rows.home, ["rent", "own", "other"]),
            kids=pd.Categorical(rows.age % 3),
            is_new=rows.age < 30,
            debt=rows.debt.astype(np.float32),
            signed=pd.to_datetime(rows.age * 10**7, unit="s", utc=True).dt.tz_convert("Asia/Tokyo"),
            code=np.where(rows.age % 2, "007", "12"),
        )

    detector = guard(spy := Spy(), typed(TRAIN), typed(HELD))
    assert detector.info()["left_out"]["row"] == "a row number"
    typed(NEW).to_csv(tmp_path / "new.csv", index=False)
    detector.inspect(tmp_path / "new.csv")
    expected = typed(NEW).drop(columns="outcome").astype({"code": object})
    pd.testing.assert_frame_equal(spy.rows.drop(columns="signed"), expected.drop(columns="signed"))
    assert list(spy.rows.signed.astype(str)) == list(expected.signed.astype(str))


def test_a_fit_on_a_file_gives_the_estimator_numbers(tmp_path):
    TRAIN.to_csv(tmp_path / "train.csv", index=False)
    detector = guard(PIPELINE, tmp_path / "train.csv")
    np.testing.assert_allclose(detector.class_probabilities(NEW), PIPELINE.predict_proba(NEW), 1e-5)


def test_arrays_texts_and_a_frame_for_a_model_of_arrays():
    (X, y), (new, _) = overlapping(200), overlapping(30, seed=1)
    boosted = HistGradientBoostingClassifier(max_iter=5).fit(X, np.array([7, 3, 5])[y])
    for form in (np.asarray, pd.DataFrame):
        found = Detector("raw:knn", network=boosted).fit(form(X)).inspect(form(new))
        assert list(found.prediction) == list(boosted.predict(new))
    (texts, topics), (later, _) = sentences(80), sentences(20, seed=1)
    reader = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, topics)
    for data in (texts, pd.DataFrame({"text": texts})):
        found = Detector("raw:knn", network=reader).fit(data).class_probabilities(later)
        np.testing.assert_allclose(found, reader.predict_proba(later), atol=1e-6)


def test_a_row_that_the_model_refuses_costs_no_other_its_prediction():
    detector = guard(loan_pipeline(TRAIN, unknown_homes="error"))
    odd = NEW.assign(home=np.where(NEW.index == 7, "boat", NEW.home))
    with pytest.warns(OoditWarning, match="no prediction.*boat"):
        found = detector.inspect(odd)
    assert (found.verdict[7], found.error_risk[7]) == ("unknown", 1)
    assert pd.isna(found.prediction[7])
    assert found.reason[7].endswith("your model gave no answer")
    np.testing.assert_allclose(found.error_risk.drop(7), detector.inspect(NEW).error_risk.drop(7))


def test_a_file_holds_only_the_fingerprint_and_takes_no_other_model(tmp_path):
    detector = guard(PIPELINE)
    detector.save(path := tmp_path / "m")
    assert b"sklearn" not in zipfile.ZipFile(path).read("manifest.json")
    other, again = loan_pipeline(HELD), pickle.loads(pickle.dumps(PIPELINE))
    loaded = oodit.load(path, other, again, warm=True)
    assert loaded.network is again
    assert loaded.inspect(NEW).equals(detector.inspect(NEW))
    assert clone(loaded).fit(TRAIN, "outcome", HELD).inspect(NEW).equals(detector.inspect(NEW))
    with pytest.raises(InputError, match=r"your Pipeline.*Pass it again"):
        oodit.load(path)
    with pytest.raises(InputError, match="answers differ"):
        oodit.load(path, other)


def test_the_fingerprint_holds_no_rare_word_of_the_training_texts(tmp_path):
    texts, topics = sentences(60)
    texts = [f"{text} secret{place}" for place, text in enumerate(texts)]
    reader = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, topics)
    Detector("raw:knn", network=reader, examples=False).fit(texts).save(tmp_path / "m")
    assert b"secret" not in zipfile.ZipFile(tmp_path / "m").read("manifest.json")
    with pytest.raises(InputError, match="answers differ"):
        oodit.load(tmp_path / "m", clone(reader).fit(texts[:40], topics[:40]))


def test_what_cannot_work_is_refused_with_its_cause():
    with pytest.raises(InputError, match="not fitted"):
        guard(clone(PIPELINE))
    with pytest.raises(InputError, match="lacks the column 'age', which the guarded model needs"):
        guard(PIPELINE, TRAIN.drop(columns="age"))
    with pytest.raises(InputError, match="lacks the column 'age'"):
        guard(PIPELINE, ignore="age").inspect(NEW.drop(columns="age"))
    with pytest.raises(InputError, match="is a pickle"):
        guard("model.joblib")
    with pytest.raises(InputError, match="not both"):
        guard(PIPELINE, probabilities="debt")
    with pytest.raises(InputError, match="gives only probabilities"):
        oodit.repair(PIPELINE, TRAIN, "outcome")


def write_linear_graph(path, weights, by_column):
    """As scikit-learn's converter lays one out: a label, and a dict for each row."""
    names = ["income", "debt", "age"] if by_column else ["X"]
    width = 1 if by_column else 3
    inputs = [helper.make_tensor_value_info(n, TensorProto.FLOAT, [None, width]) for n in names]
    classical = {"domain": "ai.onnx.ml", "classlabels_strings": ["late", "paid"]}
    linear = {"coefficients": [*weights, 0.0, 0.0, 0.0], "post_transform": "SOFTMAX"}
    nodes = [
        helper.make_node("Concat", names, ["all"], axis=1),
        helper.make_node(
            "LinearClassifier",
            ["all"],
            ["label", "p"],
            intercepts=[3.0, 0.0],
            **linear,
            **classical,
        ),
        helper.make_node("ZipMap", ["p"], ["by_class"], **classical),
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in ("label", "by_class")]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    graph = helper.make_graph(nodes, "loans", inputs, outputs)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    path.write_bytes(model.SerializeToString())
    assert onnxruntime.InferenceSession(path)


@pytest.mark.parametrize("by_column", [False, True])
def test_an_onnx_file_on_the_command_line(cli, tmp_path, by_column):
    write_linear_graph(tmp_path / "a.onnx", [-0.2, 0.35, 0.0], by_column)
    write_linear_graph(tmp_path / "other.onnx", [-0.2, 0.3, 0.0], by_column)
    for name, rows in (("train", TRAIN), ("held", HELD), ("new", NEW)):
        rows.to_csv(f"{name}.csv", index=False)
    fit = (
        "fit train.csv --label outcome --calibration held.csv --network a.onnx --view raw:knn -o m"
    )
    if not by_column:
        cli(fit).refused("fails on the columns", "'home'", "--ignore")
    assert cli(fit, "--ignore home").code == 0
    expected = np.where(3 - 0.2 * NEW.income + 0.35 * NEW.debt > 0, "late", "paid")
    assert list(cli("score m new.csv").table.prediction) == list(expected)
    (tmp_path / "a.onnx").rename("moved.onnx")
    cli("score m new.csv").refused("a.onnx", "--network")
    cli("score m new.csv --network other.onnx").refused("answers differ")
    assert list(cli("score m new.csv --network moved.onnx").table.prediction) == list(expected)


@pytest.mark.parametrize("flags", ["p_late,p_paid", "p_paid --probabilities p_late", "p_paid"])
def test_recorded_probabilities_give_what_the_model_itself_gives(cli, flags):
    for name, rows in (("train", TRAIN), ("held", HELD), ("new", NEW)):
        rows = with_outputs(rows, PIPELINE)
        rows.drop(columns=[] if "p_late" in flags else "p_late").to_csv(f"{name}.csv", index=False)
    fit = "fit train.csv --label outcome --calibration held.csv --view raw:knn -o m"
    assert "p_paid (your model's output)" in cli(fit, "--probabilities", flags).out
    found, detector = cli("score m new.csv").table, guard(PIPELINE)
    assert list(found.prediction) == list(PIPELINE.predict(NEW))
    for column in ("p_value", "error_risk"):
        np.testing.assert_allclose(found[column], detector.inspect(NEW)[column], atol=1e-5)
    checked = json.loads(cli("check m new.csv --json").out)["accuracy"]
    assert checked == pytest.approx(detector.check(NEW).to_dict()["accuracy"], abs=1e-4)
    NEW.to_csv("bare.csv", index=False)
    cli("score m bare.csv").refused("lacks", "p_paid")


def test_recorded_values_that_are_no_probabilities():
    train, held, new = (with_outputs(rows, PIPELINE) for rows in (TRAIN, HELD, NEW))
    both = {"probabilities": ["p_late", "p_paid"]}
    with pytest.raises(InputError, match="from 0 to 1"):
        guard(None, train.assign(p_late=100 * train.p_late), **both)
    with pytest.raises(InputError, match="add up to 1"):
        guard(None, train.assign(p_late=train.p_late / 4, p_paid=train.p_paid / 4), **both)
    with pytest.raises(InputError, match="Did you mean 'p_late'"):
        guard(None, train, probabilities="p_lat")
    new.loc[0, "p_late"], new.loc[1, "p_paid"] = np.nan, 7
    found = guard(None, train, held, **both).inspect(new)
    assert list(found.prediction.isna()) == list(found.error_risk == 1) == list(new.index < 2)


def test_recorded_probabilities_beside_a_text_and_in_a_series():
    texts, _ = sentences(80)
    chances = np.random.default_rng(0).random(80)
    rows = pd.DataFrame({"text": texts, "spam": chances})
    found = Detector("raw:knn", probabilities="spam").fit(rows[:60])
    assert found.info()["kind"] == "text"
    np.testing.assert_allclose(found.class_probabilities(rows[60:])[1], chances[60:], atol=1e-6)
    with pytest.raises(InputError, match="lacks the column 'spam'"):
        found.inspect(texts)
    timed = with_outputs(TRAIN, PIPELINE).assign(at=pd.date_range("2025", periods=300, freq="h"))
    series = Detector(time="at", probabilities=["p_late", "p_paid"]).fit(timed[:200], "outcome")
    assert list(series.inspect(timed[:199:-1]).prediction) == list(PIPELINE.predict(TRAIN[:199:-1]))


def test_a_class_that_an_update_adds_is_not_predicted_and_ends_the_estimate():
    rich = loans(40, seed=3).assign(income=lambda rows: rows.income + 200, outcome="fraud")
    detector = guard(PIPELINE).update(rich)
    assert set(detector.inspect(rich).prediction) == {"paid"}
    assert detector.check(NEW).to_dict()["accuracy"] is None


@pytest.mark.slow
@pytest.mark.parametrize(("is_recorded", "with_calibration"), [(False, True), (True, False)])
def test_the_false_alarm_rate_holds_around_a_model_that_learnt_by_heart(
    is_recorded, with_calibration
):
    rates = []
    for trial in range(25):
        sets = [
            loans(n, 3 * trial + at).drop(columns="home") for at, n in enumerate([200, 199, 500])
        ]
        tree = DecisionTreeClassifier(random_state=0).fit(sets[0].iloc[:, :3], sets[0].outcome)
        if is_recorded:
            sets = [rows.assign(p=tree.predict_proba(rows.iloc[:, :3])[:, 1]) for rows in sets]
        detector = Detector(**{"probabilities": "p"} if is_recorded else {"network": tree})
        detector.fit(sets[0], "outcome", sets[1] if with_calibration else None)
        rates.append(detector.is_outlier(sets[2]).mean())
    assert 0.03 < np.mean(rates) < 0.062
