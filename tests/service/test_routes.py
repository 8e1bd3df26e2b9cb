import asyncio
import base64
import io
import json
import sys

import httpx
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from samples import MIXED, birds, blobs, every_column, photo, sentences
from sensors import cut, fleet
from spies import calls_to

import oodit

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")


def png(image):
    image.save(file := io.BytesIO(), "png")
    return file.getvalue()


def data_url(image):
    return f"data:image/png;base64,{base64.b64encode(png(image)).decode()}"


def results(reply):
    assert reply.status_code == 200, reply.text
    return pd.DataFrame(reply.json()["results"])


def assert_same(found, expected):
    assert list(found) == list(expected)
    np.testing.assert_allclose(found.score.astype(float), expected.score, rtol=1e-4)
    for column in ("verdict", "reason", "id"):
        assert list(found[column]) == list(expected[column])


def metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


def together(client, bodies):
    """All are in the queue before the first is answered."""

    async def send():
        transport = httpx.ASGITransport(client.app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as each:
            return await asyncio.gather(*(each.post("/score", json=body) for body in bodies))

    return client.portal.call(send)


def example(kind):
    """A detector, and inputs as JSON holds them and as Python would pass them."""
    if kind == "vectors":
        return oodit.Detector().fit(*blobs(200)), MIXED[55:65].tolist(), MIXED[55:65]
    if kind == "text":
        texts = ["will it rain in 3 days", "zzzz qqqq", "hi"]
        return oodit.Detector("raw:knn").fit(*sentences(100)), texts, texts
    if kind == "images":
        known = np.stack([photo(seed, (12, 12)) for seed in range(60)])
        new = [photo(99, (12, 12)), photo(98, (12, 12), (0, 0, 1))]
        return (
            oodit.Detector(["pca:knn", "pca:residual"]).fit(known),
            list(map(data_url, new)),
            list(map(png, new)),
        )
    if kind == "fields":
        types, rows = (
            {"note": "text", "picture": "image"},
            every_column(2, seed=1).assign(load=[5, 50]),
        )
        rows = rows.assign(picture=list(map(data_url, rows.picture))).to_dict("records")
        return oodit.Detector("raw:knn", types=types).fit(every_column(60)), rows, rows
    rows = birds(3, seed=1).assign(mass_g=[3700, 3.7, None], ring=["a", "b", "c"])
    detector = oodit.Detector(id="ring").fit(birds(200).assign(ring=range(200)), "species")
    return detector, json.loads(rows.to_json(orient="records")), rows


KINDS = ["table", "vectors", "text", "images", "fields"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_results_are_inspects_and_marked_flags_update_the_model(serve, kind, tmp_path):
    detector, inputs, data = example(kind)
    client, expected = serve(detector), detector.inspect(data)
    assert_same(results(client.post("/score", json={"inputs": inputs})), expected)
    assert_same(
        results(client.post("/score?alpha=0.5", json={"inputs": inputs})),
        detector.inspect(data, 0.5),
    )
    assert client.post("/score", json={"inputs": []}).json()["results"] == []
    assert client.get("/info").json() == json.loads(json.dumps(detector.info()))

    assert client.post("/flags/1/fine").status_code == 204
    (tmp_path / "fine.jsonl").write_text(client.get("/feedback/fine.jsonl").text)
    first = expected[expected.verdict == "unknown"][:1]
    np.testing.assert_allclose(
        detector.outlier_score(tmp_path / "fine.jsonl"), first.score, rtol=1e-4
    )
    assert not detector.update(tmp_path / "fine.jsonl").is_outlier(data)[first.index[0]]
    assert client.get("/feedback/bad.jsonl").text == ""


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*KINDS, "series"])
def test_no_json_gives_a_500(serve, kind):
    if kind == "series":
        train, later = cut(fleet(100, "ab").astype({"time": str}), 190)
        detector, inputs = (
            oodit.Detector(time="time", series="machine").fit(train),
            later.to_dict("records"),
        )
    else:
        detector, inputs, _ = example(kind)
    client = serve(detector)
    odd = st.sampled_from(
        [10**400, 1e308, "\ud83d", "1/2/2020", "data:;base64,A", "a.png", "9999-12-31"]
    )
    leaves = odd | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
    keys = st.sampled_from(["bytes", "path", "input", "text", ""])
    values = st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=6) | st.dictionaries(keys, inner)
    )
    one = values | st.just(inputs[0])
    if isinstance(inputs[0], dict):
        one |= st.dictionaries(st.sampled_from(list(inputs[0])), values).map(
            lambda cells: inputs[0] | cells
        )

    @settings(max_examples=250, suppress_health_check=list(HealthCheck))
    @given(st.lists(one, max_size=3), st.booleans())
    def send(sent, with_cards):
        content, headers = json.dumps({"inputs": sent}), {"Content-Type": "application/json"}
        reply = client.post("/score" + "?cards" * with_cards, content=content, headers=headers)
        found = json.loads(reply.text, parse_constant=pytest.fail)
        assert len(found["results"]) == len(sent) if reply.status_code == 200 else found["detail"]
        assert reply.status_code in (200, 422)

    send()
    assert client.get("/recent").status_code == 200


def test_files(serve, bird_detector, tmp_path):
    client, rows = serve(bird_detector), birds(20, seed=1)
    content = rows.to_csv(index=False, sep=";", decimal=",").encode("utf-16")
    reply = client.post("/score", content=content, headers={"Content-Type": "text/csv"})
    assert_same(results(reply), bird_detector.inspect(rows))
    both = results(
        client.post("/score", files=[("f", ("../a.csv", content)), ("g", ("b.csv", content))])
    )
    assert list(both.source) == ["../a.csv"] * 20 + ["b.csv"] * 20
    client = serve(example("images")[0])
    files = [("files", ("a.png", png(photo(1, (12, 12))))), ("files", ("b.jpg", b"damaged"))]
    found = client.post("/score", files=files).json()["results"]
    assert [(each["id"], each["score"] is None) for each in found] == [
        ("a.png", False),
        ("b.jpg", True),
    ]


def test_no_string_is_opened_as_a_path(serve, tmp_path):
    (path := tmp_path / "secret.png").write_bytes(png(photo(1, (12, 12))))
    detector = example("images")[0]
    assert detector.inspect([str(path)]).verdict[0] != "unreadable"
    client, name = serve(detector), str(path)
    replies = [
        client.post("/score", json={"inputs": [given]})
        for given in (name, {"input": name}, {"x": name}, {"input": {"path": name, "bytes": None}})
    ]
    replies += [
        client.post("/score", files={"f": (f"a{suffix}", f"input\n{name}")})
        for suffix in (".csv", ".txt")
    ]
    for reply in [*replies, client.post("/score", json={"inputs": name})]:
        assert reply.status_code == 422 or set(results(reply).verdict) == {"unreadable"}
    detector, (row, _), _ = example("fields")
    client = serve(detector)
    there, absent = (
        results(client.post("/score", json={"inputs": [row | {"picture": each}]}))
        for each in (name, "absent.png")
    )
    assert there.score[0] == absent.score[0] != detector.outlier_score([row | {"picture": name}])[0]


def test_requests_that_are_scored_together_get_their_own_replies(serve, bird_detector, monkeypatch):
    client, rows = serve(bird_detector), birds(60, seed=1).to_dict("records")
    for row, day in zip(
        rows[:7], ["03/04/2020", *(f"{d}/04/2020" for d in range(20, 26))], strict=True
    ):
        row["hatched"] = day
    bodies = [{"inputs": rows[at : at + 1 + at % 2 * (at > 7)]} for at in range(59)]
    bodies += [{"inputs": [{"x": 1}]}] * 2 + [{"inputs": rows[9:20], "alpha": 0.6}]
    alone = [client.post("/score", json=body) for body in bodies]
    calls = calls_to(monkeypatch, "raw", "encode")
    for reply, expected in zip(together(client, bodies), alone, strict=True):
        assert reply.status_code == expected.status_code
        if reply.status_code == 200:
            assert_same(results(reply), results(expected))
    assert max(len(batch) for _, batch in calls) > 2 * 20  # so, of over 20 requests
    assert metrics(client)["oodit_p_value_count",] == 2 * sum(
        len(reply.json().get("results", ())) for reply in alone
    )


@pytest.mark.slow
def test_a_series_keeps_a_bounded_past_between_requests(serve):
    train, later = cut(fleet(300, "ab").astype({"time": str}), 560)
    later.loc[20:24, "flow"] += 40
    detector = oodit.Detector(time="time", series="machine").fit(train)
    client, rows, expected = serve(detector), later.to_dict("records"), detector.inspect(later)
    found = pd.concat([results(client.post("/score", json={"inputs": [row]})) for row in rows])
    np.testing.assert_allclose(found.score, expected.score, rtol=1e-4)
    np.testing.assert_array_equal(found.episode.astype(float), expected.episode.astype(float))

    def scores(row, names):
        inputs = [row | {"machine": name} for name in names]
        return list(results(client.post("/score", json={"inputs": inputs})).score)

    first, jump = rows[0], rows[2] | {"flow": 500}
    for names in (["stalest"], ["next"], [f"new {number}" for number in range(999)]):
        scores(first, names)
    forgotten, remembered, never_met = scores(jump, ["stalest", "next", "never met"])
    assert forgotten == pytest.approx(never_met) != remembered


def test_the_schema_shows_the_models_own_columns(serve, bird_detector):
    operation = serve(bird_detector).get("/openapi.json").json()["paths"]["/score"]["post"]
    row = operation["requestBody"]["content"]["application/json"]["schema"]["properties"]["inputs"][
        "items"
    ]
    assert list(row["properties"]) == list(bird_detector.info()["columns"])
    assert row["properties"]["mass_g"]["type"] == ["number", "null"]
    assert "Île Dream" in row["properties"]["island"]["examples"]


def test_the_metrics_count_verdicts_and_check_each_window(serve, bird_detector):
    client, rows = serve(bird_detector, "--window=200"), birds(200, seed=1)
    assert np.isnan(metrics(client)["oodit_check_passed",])
    for start in (0, 100):
        client.post("/score", json={"inputs": rows[start : start + 100].to_dict("records")})
    found, flagged = metrics(client), bird_detector.is_outlier(rows).sum()
    assert (
        found["oodit_inputs_total", "unknown"] == found["oodit_p_value_bucket", "0.05"] == flagged
    )
    assert (found["oodit_request_seconds_count",], found["oodit_check_passed",]) == (2, 1)
    client.post("/score", json={"inputs": rows.assign(island="Biscoe").to_dict("records")})
    assert metrics(client)["oodit_check_passed",] == 0
    assert metrics(client)["oodit_check_finding", "island"] > 1


def test_bad_requests_are_refused_with_their_cause(serve, bird_detector):
    client, row = serve(bird_detector), birds(1).to_dict("records")
    as_json, as_csv = ({"Content-Type": name} for name in ("application/json", "text/csv"))
    for status, words, request in [
        (400, "not JSON", {"content": b"{", "headers": as_json}),
        (400, "not JSON", {"content": b"[" * 150_000, "headers": as_json}),
        (400, "form", {"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}),
        (415, "Content-Type", {"content": b"x"}),
        (415, "a.xlsx", {"files": {"f": ("a.xlsx", b"x")}}),
        (422, '{"inputs"', {"json": row}),
        (422, "lacks the columns 'island'", {"json": {"inputs": [{"other": 1}]}}),
        (422, "alpha", {"json": {"inputs": row}, "params": {"alpha": "nan"}}),
        (422, "alpha", {"json": {"inputs": row, "alpha": [1]}}),
        (422, "<request>", {"content": b"a,b\n1,2\n", "headers": as_csv}),
        (413, "10,000 inputs", {"json": {"inputs": [1] * 10_001}}),
        (413, "10,000 inputs", {"content": b"a,b\n" + b"1,2\n" * 10_001, "headers": as_csv}),
        (413, "256 files", {"files": [("f", ("a.png", b"x"))] * 257}),
        (413, "bytes", {"content": b" " * (32 * 2**20 + 1), "headers": as_json}),
        (413, "bytes", {"content": iter([b" " * 17 * 2**20] * 2), "headers": as_json}),
    ]:
        reply = client.post("/score", **request)
        assert (reply.status_code, words in reply.json().get("detail", "")) == (status, True), words
    statuses = [reply.status_code for reply in together(client, [{"inputs": row}] * 261)]
    assert sorted(statuses) == [200] * 256 + [429] * 5
    assert client.post("/score", json={"inputs": row}).status_code == 200


def test_the_host_the_origin_and_the_token(serve, bird_detector):
    client = serve(bird_detector, token="sésame")
    assert client.get("/health").status_code == 200
    for route in ("/", "/info", "/metrics", "/recent", "/openapi.json", "/feedback/fine.jsonl"):
        assert (
            client.get(route).status_code == client.get(route, auth=("", "no")).status_code == 401
        )
        assert client.get(route, auth=("me", "sésame")).status_code == 200
    assert client.post("/score", json={"inputs": []}).status_code == 401
    client.headers = {"Authorization": "Bearer sésame".encode()}
    for status, headers in [
        (200, {"Origin": "http://localhost:8000"}),
        (200, {"Host": "[::1]:8000"}),
        (403, {"Host": "example.test"}),
        (403, {"Host": "127.0.0.1.example.test"}),
        (403, {"Origin": "http://example.test"}),
        (403, {"Origin": "http://localhost:9"}),
        (403, {"Origin": "null"}),
    ]:
        assert client.post("/score", json={"inputs": []}, headers=headers).status_code == status


def test_recent_flags_are_bounded_and_marks_outlast_them(serve, bird_detector):
    wrong = {"inputs": birds(5, seed=1).assign(mass_g=98765).to_dict("records")}
    client = serve(bird_detector, "--recent=3")
    client.post("/score", json=wrong)
    client.post("/flags/1/bad")
    client.post("/score", json=wrong)
    assert client.get("/recent").json()["flags"].count("<article") == 3
    assert client.post("/flags/2/bad").status_code == 404
    assert json.loads(client.get("/feedback/bad.jsonl").text)["mass_g"] == 98765
    client.delete("/feedback")
    assert client.get("/feedback/bad.jsonl").text == ""
    client = serve(bird_detector, "--recent=0")
    assert "98,765" in client.post("/score?cards", json=wrong).json()["html"]
    assert "98,765" not in client.get("/recent").text


def test_without_the_extra_it_says_how_to_install_it(cli, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_multipart", None)
    cli("serve m").refused('pip install ".[serve]"')
