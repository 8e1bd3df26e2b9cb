import json

import pytest
from sensors import cut, sensors
from servers import mark_flag, serving
from streams import eventful, reading_detector

import oodit

pytestmark = pytest.mark.slow


def scored(client, rows):
    return client.post("/score", json={"inputs": rows.to_dict("records")}).json()["results"]


def test_a_series_and_its_episodes_survive_a_kill(tmp_path):
    train, later = cut(sensors(1400).astype({"time": str}), 1000)
    later.loc[[*range(50, 60), *range(300, 310)], "flow"] += 40
    (detector := oodit.Detector(time="time", alpha=0.01).fit(train)).save(tmp_path / "m")
    expected, results = detector.feed(state=tmp_path / "unbroken").inspect(later), []
    for rows in (later[:55], later[55:]):
        with serving(tmp_path / "m", "--state", str(tmp_path / "state")) as client:
            results += scored(client, rows)
            client.process.kill()
    assert [each["score"] for each in results] == pytest.approx(expected.score.tolist())
    assert [each["episode"] or 0 for each in results] == expected.episode.fillna(0).tolist()


def test_flags_marks_and_open_alerts_survive_a_kill(tmp_path):
    reading_detector().save(tmp_path / "m")
    rows, line = eventful()[300:], (tmp_path / "m", "--state", str(tmp_path / "s"), "--recent=5")
    with serving(*line) as client:
        scored(client, rows[:3])
        assert mark_flag(client, 2, "fine").status_code == 204
        scored(client, rows[3:20])
        before = client.get("/recent").json()
        client.process.kill()
    with serving(*line) as client:
        after = client.get("/recent").json()
        assert all(after[key] == before[key] for key in ("flags", "marks", "events"))
        assert "1 alert is open" in after["standing"]
        scored(client, rows[20:21])
        assert mark_flag(client, 21, "bad").status_code == 204
        marked = [client.get(f"/feedback/{mark}.jsonl").text for mark in ("fine", "bad")]
    assert [json.loads(each)["c"] for each in marked] == [rows.c[301], rows.c[320]]
