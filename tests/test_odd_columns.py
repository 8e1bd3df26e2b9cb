"""Every job, on columns that are constant, sparse, tied, tiny or huge."""

import json

import numpy as np
import pandas as pd
import pytest

import oodit

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")

ROWS, KNOWN = 500, 300
#: How each column is drawn, and a value that it could never have.
COLUMNS = {
    "zero": (lambda random: np.zeros(ROWS), 0.5),
    "constant": (lambda random: np.full(ROWS, 0.3), 7.0),
    "sparse": (lambda random: random.exponential(size=ROWS) * (random.random(ROWS) < 0.04), 900.0),
    "tied": (lambda random: random.integers(0, 3, ROWS).astype(float), 400.0),
    "tiny": (lambda random: random.normal(5e-20, 1e-21, ROWS), 5e-17),
    "huge": (lambda random: random.normal(5e16, 1e15, ROWS), 5e19),
    "vast": (lambda random: random.normal(5e200, 1e199, ROWS), -5e203),
    "offset": (lambda random: random.normal(1e9, 1, ROWS), 1e9 + 900),
}
FORMS = {
    "table": (lambda rows: rows, {}),
    "vectors": (lambda rows: rows.to_numpy(), {}),
    "series": (lambda rows: rows.assign(time=1.7e9 + 60 * rows.index), {"time": "time"}),
}


def drawn(seed):
    """Some of the columns, and in the later rows one fault in each, twenty rows apart."""
    random = np.random.default_rng(seed)
    names = [*COLUMNS] if seed == 0 else [*random.permutation([*COLUMNS])[: 1 + seed % 3]]
    rows = pd.DataFrame({name: COLUMNS[name][0](random) for name in names})
    if seed % 2 == 0:
        rows["plain"] = random.normal(size=ROWS)
    spoilt, faults = rows[KNOWN:].copy(), 20 * np.arange(1, len(names) + 1)
    for name, row in zip(names, faults, strict=True):
        spoilt.loc[KNOWN + row, name] = COLUMNS[name][1]
    return rows, spoilt, dict(zip(faults, names, strict=True))


def as_json(figures):
    return json.loads(json.dumps(figures, allow_nan=False))


@pytest.fixture(
    scope="module",
    params=[
        pytest.param((form, seed), marks=[pytest.mark.slow] * (seed > 0), id=f"{form}-{seed}")
        for form in FORMS
        for seed in range(6)
    ],
)
def case(request):
    (shape, options), seed = FORMS[request.param[0]], request.param[1]
    rows, spoilt, faults = drawn(seed)
    detector = oodit.Detector(**options).fit(shape(rows[:KNOWN]))
    return detector, shape(rows[:KNOWN]), shape(rows[KNOWN:]), shape(spoilt), faults


def test_scoring_flags_each_fault_and_few_other_rows(case, tmp_path):
    detector, _, fresh, spoilt, faults = case
    assert detector.is_outlier(fresh).mean() < 0.12
    results = detector.inspect(spoilt)
    assert np.isfinite(results.score).all()
    assert (results.verdict[[*faults]] == "unknown").all()
    for row, name in faults.items() if isinstance(spoilt, pd.DataFrame) else ():
        alone = pd.concat([fresh[:row], spoilt[row : row + 1]])  # or a series blames the last fault
        assert detector.inspect(alone).column[row] == name
    detector.save(tmp_path / "model")
    pd.testing.assert_frame_equal(oodit.load(tmp_path / "model").inspect(spoilt), results)
    report = oodit.score_report(detector, spoilt)
    report.to_html(tmp_path / "page.html")
    assert as_json(report.to_dict())["flagged"] == (results.verdict == "unknown").sum()


def test_a_check_passes_fresh_rows_and_fails_faulty_ones(case, tmp_path):
    detector, _, fresh, spoilt, faults = case
    assert as_json(detector.check(fresh).to_dict())["passed"]
    faulty = np.array(spoilt)[[*faults] * 40]
    if isinstance(spoilt, pd.DataFrame):
        faulty = pd.DataFrame(faulty, columns=spoilt.columns)
        if "time" in faulty:
            faulty["time"] = spoilt.time.iloc[0] + 60 * faulty.index
    report = detector.check(faulty)
    report.to_html(tmp_path / "page.html")
    assert not as_json(report.to_dict())["passed"]


def test_a_scan_flags_each_fault(case, tmp_path):
    detector, known, _, spoilt, faults = case
    join = pd.concat if isinstance(known, pd.DataFrame) else np.vstack
    report = oodit.scan(join([known, spoilt]), time=detector.time)
    report.to_html(tmp_path / "page.html")
    assert as_json(report.to_dict())["headline"]
    assert (report.rows.verdict[[KNOWN + row for row in faults]] == "unknown").all()


def test_evaluating_and_recalibrating(case):
    detector, known, fresh, spoilt, faults = case
    figures = as_json(detector.evaluate(fresh, spoilt))
    assert figures["false_alarm_rate"] == detector.is_outlier(fresh).mean()
    recalibrated = oodit.Detector(time=detector.time).fit(known, calibration=fresh)
    assert recalibrated.is_outlier(spoilt)[[*faults]].all()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_updating_exporting_and_auditing(seed, tmp_path):
    import onnxruntime

    rows, spoilt, faults = drawn(seed)
    excused, bad = spoilt.iloc[[min(faults)]], spoilt.iloc[[max(faults)]] * 2
    detector = oodit.Detector().fit(rows[:KNOWN]).update(known=excused, unknown=bad)
    assert detector.is_outlier(pd.concat([excused, bad])).tolist() == [False, True]

    detector.export(tmp_path / "graph.onnx")
    graph = onnxruntime.InferenceSession(tmp_path / "graph.onnx")
    types = {"tensor(float)": np.float32, "tensor(double)": np.float64}
    feed = {port.name: spoilt[port.name].to_numpy(types[port.type]) for port in graph.get_inputs()}
    flagged = graph.run(["p_value"], feed)[0] <= 0.05
    assert np.mean(flagged == detector.is_outlier(spoilt)) > 0.98

    report = oodit.audit(rows[:KNOWN], views=["raw:knn", "pca:knn"])
    assert len(as_json(report.to_dict())["views"]) == 2
