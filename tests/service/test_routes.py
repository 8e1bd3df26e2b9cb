import asyncio
import base64
import io
import json
import sys
import tracemalloc

import httpx
import numpy as np
import pandas as pd
import pytest
from guarded import FixedRule, loans, with_outputs
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from samples import MIXED, birds, blobs, every_column, photo, sentences
from sensors import cut, fleet
from servers import mark_flag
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
    return at_once(client, [{"json": body} for body in bodies])


def at_once(client, requests):
    async def send():
        transport = httpx.ASGITransport(client.app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as each:
            return await asyncio.gather(*(each.post("/score", **one) for one in requests))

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

    assert mark_flag(client, 1, "fine").status_code == 204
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
    @given(st.lists(one, max_size=3), st.booleans(), st.booleans())
    def send(others, with_good, is_tried):
        sent = others + inputs[:with_good]
        content, headers = json.dumps({"inputs": sent}), {"Content-Type": "application/json"}
        reply = client.post("/score", content=content, headers=headers)
        if is_tried:
            tried = client.post("/try", content=content, headers=headers)
            assert tried.status_code == reply.status_code
            json.loads(tried.text, parse_constant=pytest.fail)
        found = json.loads(reply.text, parse_constant=pytest.fail)
        assert len(found["results"]) == len(sent) if reply.status_code == 200 else found["detail"]
        assert reply.status_code in ((200,) if with_good else (200, 422)), found

    send()
    assert json.loads(client.get("/recent").text, parse_constant=pytest.fail)["status"]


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
    others = [("files", (name, b"a,b\n1,2")) for name in ("Thumbs.db", "scan.pdf", "notes.csv")]
    found = results(client.post("/score", files=[*others, files[0]])).set_index("id").verdict
    assert set(found.index[found == "unreadable"]) == {"Thumbs.db", "scan.pdf", "notes.csv"}
    assert len(found) == 4
    tried = client.post("/try", files={"f": ("empty.csv", b"")}).json()["rows"]
    assert (tried["id"], tried["verdict"]) == (["empty.csv"], ["unreadable"])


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
        (422, "empty objects", {"json": {"inputs": [{"other": {}}]}}),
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


@pytest.mark.slow
def test_bodies_take_room_only_as_they_arrive(serve, bird_detector):
    client, content = serve(bird_detector), json.dumps({"inputs": birds(1).to_dict("records")})

    def statuses(clients, padding, headers):
        """No body ends before all have begun."""
        begun, all_begun = [], asyncio.Event()

        async def body():
            begun.append(True)
            if len(begun) == clients:
                all_begun.set()
            yield padding
            await all_begun.wait()
            yield content.encode()

        headers = headers | {"Content-Type": "application/json"}
        requests = [{"content": body(), "headers": headers} for _ in range(clients)]
        return sorted(reply.status_code for reply in at_once(client, requests))

    assert statuses(16, b" ", {}) == [200] * 16
    assert statuses(16, b" ", {"Content-Length": str(32 * 2**20)}) == [200] * 16
    assert statuses(10, b" " * 30 * 2**20, {}) == [200] * 8 + [429] * 2
    assert statuses(2, b" " * 30 * 2**20, {}) == [200] * 2


@pytest.mark.slow
def test_a_body_that_would_swell_is_refused_before_it_is_parsed(serve, bird_detector):
    client, lists = serve(bird_detector), b"[" + b"[   ]," * 5_000_000 + b"[]]"
    keys = b"{%b}" % b",".join(b'"%d":0' % number for number in range(1_000_000))
    headers = {"Content-Type": "application/json"}
    for words, suffix, content in [
        ("500,000 lists and objects", None, lists),
        ("500,000 lists and objects", None, b'["\\\\", {"site": %b}]' % lists),
        ("500,000 lists and objects", ".json", lists),
        ("500,000 lists and objects", ".jsonl", b'"\n' + lists),
        ("100,000 different keys", None, b"[%b]" % keys),
        ("1,100,000 values in one input", None, b'[{"site": [%b0]}]' % (b"0.5," * 7_000_000)),
        ("8,000,000 values", ".csv", b"island\n" + b"\n" * 30_000_000),
    ]:
        request = {"files": {"f": (f"a{suffix}", content)}}
        if suffix is None:
            request = {"content": b'{"inputs": %b}' % content, "headers": headers}
        reply = client.post("/score", **request)
        assert (reply.status_code, words in reply.json()["detail"]) == (413, True), words
    tracemalloc.start()
    reply = client.post("/score", content=b'{"inputs": [%b[]]}' % (b"[]," * 10**7), headers=headers)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (reply.status_code, peak < 150e6) == (413, True)
    row = birds(1).assign(site='\\"[{:,' * 1_200_000).to_dict("records")
    assert results(client.post("/score", json={"inputs": row})).column[0] == "site"


@pytest.mark.parametrize("kind", KINDS)
def test_an_input_of_the_wrong_form_is_unreadable_alone(serve, kind):
    detector, inputs, data = example(kind)
    client, expected = serve(detector), detector.outlier_score(data)
    wrong = [5, True, None, [], [1.5], [[1], 2], ["x"] * 6, [10**400] * 6, "a word", {"a": 1}]
    own_form = type(inputs[0])
    wrong = [each for each in wrong if own_form is list or type(each) is not own_form]
    found = results(client.post("/score", json={"inputs": [*wrong, *inputs, 5]}))
    good = found.index[len(wrong) : -1]
    np.testing.assert_allclose(found.score[good], expected, rtol=1e-4)
    assert set(found.drop(good).verdict) == {"unreadable"}
    assert set(found.drop(good).reason) == {
        {
            dict: "the record is not a JSON object",
            list: "it is not a list of 6 numbers",
            str: "it is not a string",
        }[own_form]
    }
    assert "The model takes" in client.post("/score", json={"inputs": [5]}).json()["detail"]


def test_a_key_that_records_lack_is_an_empty_cell_however_they_are_sent(serve, bird_detector):
    client, rows = serve(bird_detector), birds(3, seed=1)
    sparse = rows.drop(columns="mass_g").to_dict("records")
    expected = bird_detector.outlier_score(rows.assign(mass_g=np.nan))
    for inputs in (sparse[:1], sparse, [*sparse, *rows.to_dict("records")]):
        found = results(client.post("/score", json={"inputs": inputs}))[:3]
        np.testing.assert_allclose(found.score, expected[: len(found)], rtol=1e-4)
        assert set(found.reason) == {"mass_g is empty (never empty in known rows)"}


def test_head_and_the_counters_work_from_the_start(serve, bird_detector):
    client = serve(bird_detector)
    for route in ("/health", "/info", "/openapi.json"):
        head, get = client.head(route), client.get(route)
        assert (head.status_code, head.headers, head.content) == (200, get.headers, b"")
    assert client.head("/score").status_code == 405
    counters = {key: value for key, value in metrics(client).items() if key[0].endswith("_total")}
    for name, labels in {
        "requests": "200 400 408 413 415 422 429 500",
        "reloads": "loaded refused",
        "check_windows": "passed failed",
        "inputs": "known unknown ambiguous unreadable",
    }.items():
        assert {counters[f"oodit_{name}_total", label] for label in labels.split()} == {0}


def test_without_a_token_only_this_machine_is_answered(serve, bird_detector):
    client = serve(bird_detector)
    assert "security" not in client.get("/openapi.json").text
    for status, headers in [
        (200, {"Origin": "http://localhost:8000"}),
        (200, {"Host": "[::1]:8000"}),
        (403, {"Host": "example.test"}),
        (403, {"Host": "127.0.0.1.example.test"}),
        (403, {"Host": "example.test", "Origin": "http://example.test", "X-Requested-With": "x"}),
        (403, {"Origin": "http://example.test"}),
        (403, {"Origin": "http://localhost:9"}),
        (403, {"Origin": "null"}),
        (403, {"Forwarded": "for=192.0.2.1"}),
    ]:
        assert client.post("/score", json={"inputs": []}, headers=headers).status_code == status


def test_the_token_as_a_header_a_password_or_a_link(serve, bird_detector):
    client = serve(bird_detector, token="sésame")
    assert client.get("/health").status_code == 200
    for route in ("/", "/info", "/metrics", "/recent", "/openapi.json", "/feedback/fine.jsonl"):
        for wrong in ({}, {"auth": ("", "no")}, {"params": {"token": "no"}}):
            assert client.get(route, **wrong).status_code == 401
        assert client.head(route).status_code == 401
        assert client.get(route, auth=("me", "sésame")).status_code == 200
    assert client.post("/score", json={"inputs": []}).status_code == 401
    assert client.get("/", params={"token": "sésame"}).url == "http://localhost:8000/"
    elsewhere = {"Origin": "http://localhost:9"}
    for status, headers in [
        (200, {"Origin": "http://localhost:8000"}),
        (403, elsewhere),
        (403, elsewhere | {"Sec-Fetch-Site": "same-site"}),
        (200, elsewhere | {"Sec-Fetch-Site": "same-origin"}),
        (200, elsewhere | {"Host": "example.test", "Authorization": "Bearer sésame".encode()}),
        (401, {"Cookie": f"{next(iter(client.cookies))}=no"}),
    ]:
        assert client.post("/score", json={"inputs": []}, headers=headers).status_code == status
    asking = elsewhere | {"Access-Control-Request-Method": "POST"}
    assert "access-control-allow-origin" not in client.options("/score", headers=asking).headers

    schema = client.get("/openapi.json").json()
    assert schema["components"]["securitySchemes"]["token"]["scheme"] == "bearer"
    assert {
        path: each.get("security")
        for path, item in schema["paths"].items()
        for each in item.values()
    } == {path: [{"token": []}] for path in ("/score", "/info", "/metrics")} | {"/health": None}


def test_recent_flags_are_bounded_and_marks_outlast_them(serve, bird_detector):
    wrong = birds(10, seed=1).assign(mass_g=98765).to_dict("records")
    client = serve(bird_detector, "--recent=3")
    client.post("/score", json={"inputs": wrong[:5]})
    keys = [flag["key"] for flag in client.get("/recent").json()["flags"]["new"]]
    mark_flag(client, 3, "bad")
    client.post("/score", json={"inputs": wrong[5:]})
    flags = client.get("/recent").json()["flags"]
    assert ([flag["position"] for flag in flags["new"]], flags["count"]) == ([7, 8, 9], 10)
    assert client.post("/marks", json={"keys": keys, "mark": "fine"}).status_code == 404
    assert json.loads(client.get("/feedback/bad.jsonl").text)["wing_mm"] == wrong[2]["wing_mm"]
    client.post("/marks", json={"keys": keys, "mark": None})
    assert client.get("/feedback/bad.jsonl").text == ""
    client = serve(bird_detector, "--recent=0")
    assert "98,765" in client.post("/try", json={"inputs": wrong}).text
    client.post("/score", json={"inputs": wrong})
    client.post("/score", json={"inputs": [{"98,765": 1}]})
    recent = client.get("/recent").json()
    assert (recent["flags"]["new"], "&#39;98,765" in recent["standing"]) == ([], False)


def test_a_row_has_one_mark_however_it_came(serve, bird_detector):
    client, row = serve(bird_detector), birds(1, seed=1).assign(mass_g=98765)
    client.post("/score", json={"inputs": row.to_dict("records")})
    mark_flag(client, 1, "fine")
    tried = client.post("/try", files={"f": ("a.csv", row.to_csv(index=False))}).json()
    client.post("/marks", json={"keys": tried["rows"]["key"], "mark": "bad"})
    sizes = [client.get(f"/feedback/{mark}.jsonl").text.count("\n") for mark in ("fine", "bad")]
    assert sizes == [0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("has_state", [False, True])
def test_a_trial_changes_no_feed_and_no_count(serve, tmp_path, has_state):
    train, later = cut(fleet(400, "a").astype({"time": str}), 300)
    detector, rows = oodit.Detector(time="time").fit(train), later.to_dict("records")
    client = serve(detector, *[f"--state={tmp_path / 's'}"] * has_state)
    first = results(client.post("/score", json={"inputs": rows[:50]}))
    before = metrics(client), client.get("/recent").json()["flags"]
    tried = client.post("/try?alpha=0.5", json={"inputs": [rows[50] | {"flow": 9e4}]}).json()
    assert tried["rows"]["verdict"] == ["unknown"]
    assert client.get("/recent").json()["flags"] == before[1]
    counts = {key: value for key, value in before[0].items() if key[0] == "oodit_inputs_total"}
    assert counts.items() <= metrics(client).items()
    rest = results(client.post("/score", json={"inputs": rows[50:]}))
    expected = detector.feed(state=tmp_path / "own") if has_state else detector
    np.testing.assert_allclose([*first.score, *rest.score], expected.inspect(later).score, 1e-4)


def test_the_verdict_on_the_traffic_waits_for_no_window_and_hears_of_refusals(serve):
    X = blobs(1500)[0]
    detector, inputs = oodit.Detector("raw:knn").fit(X[:1000]), X[1000:]

    def after(client, sent):
        client.post("/score", json={"inputs": sent})
        return client.get("/recent").json()

    client = serve(detector)
    assert after(client, inputs[:100].tolist())["status"] == "caution"
    assert after(client, inputs[100:].tolist())["status"] == "ok"
    refused = after(client, [True])
    assert (refused["status"], "The model takes" in refused["standing"]) == ("caution", True)
    failed = after(client, (inputs[:200] + 5).tolist())
    assert (failed["status"], "In the latest 200 inputs" in failed["standing"]) == ("alarm", True)


def test_without_the_extra_it_says_how_to_install_it(cli, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_multipart", None)
    cli("serve m").refused('pip install ".[serve]"')


def test_a_models_recorded_outputs_are_asked_for_and_kept_with_a_flag(serve):
    train, held, new = (with_outputs(loans(n, n), FixedRule()) for n in (100, 101, 5))
    detector = oodit.Detector("raw:knn", probabilities=["p_late", "p_paid"])
    client, new = serve(detector.fit(train, "outcome", held)), new.assign(age=500)
    found = results(client.post("/score", json={"inputs": new.to_dict("records")}))
    np.testing.assert_allclose(found.error_risk, detector.inspect(new).error_risk)
    assert "p_late" in client.get("/openapi.json").text
    assert mark_flag(client, 1, "fine").status_code == 204
    kept = json.loads(client.get("/feedback/fine.jsonl").text)
    assert kept["p_late"] == pytest.approx(new.p_late[0])
