"""Flags in groups, in a score report and in a check."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from guarded import loan_pipeline, loans, with_outputs
from PIL import Image
from samples import birds, blobs, digits, fabric, needs_hub, photo, tiny_image_model

import oodit

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")


@pytest.fixture(scope="module")
def detector():
    return oodit.Detector().fit(*blobs(1000))


def groups_of(detector, batch, **options):
    return oodit.score_report(detector, batch, **options).to_dict()["groups"]


def strangers(count, side, seed=0):
    return side * np.array([9, -9, 9, -9, 9, -9]) + np.random.default_rng(seed).normal(
        size=(count, 6)
    )


@pytest.mark.parametrize("sizes", [(60,), (60, 25)])
def test_new_classes_come_back_whole_with_the_largest_first(detector, sizes):
    new = [strangers(size, side) for size, side in zip(sizes, (1, -1), strict=False)]
    found = groups_of(detector, np.vstack([blobs(1000, seed=1)[0], *new]))
    ends = np.cumsum([1000, *sizes])
    assert [group["size"] for group in found] == list(sizes)
    for group, start, end in zip(found, ends, ends[1:], strict=False):
        assert sorted(group["ids"]) == list(range(start, end))
    assert json.loads(json.dumps(found)) == found


@pytest.mark.slow
@pytest.mark.parametrize("rows", [300, 3000, 60_000])
def test_false_alarms_make_no_groups(detector, rows):
    batches = (blobs(rows, seed=seed)[0] for seed in range(1, 1 + min(20, 120_000 // rows)))
    assert sum(bool(groups_of(detector, batch)) for batch in batches) <= 1


@pytest.mark.slow
def test_a_large_group_is_sized_from_a_sample(detector):
    batch = np.vstack([blobs(20_000, seed=1)[0], strangers(6000, 1), strangers(2000, -1)])
    found = groups_of(detector, batch)
    assert [group["size"] for group in found] == pytest.approx([6000, 2000], rel=0.12)
    assert sum(len(group["ids"]) for group in found) <= 2000


def test_only_the_flags_of_an_fdr_are_grouped(detector):
    batch = np.vstack([blobs(500, seed=1)[0], strangers(100, 1)])
    flagged = np.flatnonzero(detector.inspect(batch, fdr=0.2).verdict == "unknown")
    [group] = groups_of(detector, batch, fdr=0.2)
    assert set(range(500, 600)) <= set(group["ids"]) <= set(flagged)


def test_faults_in_a_table_are_named_by_their_columns(bird_detector):
    batch = birds(600, seed=1)
    batch.loc[:59, "mass_g"] *= np.repeat([10, 1000], 30)
    batch.loc[100:139, "island"] = "<b>Atlantis</b>"
    report = oodit.score_report(bird_detector, batch)
    mass, island = report.to_dict()["groups"]
    assert mass["name"].startswith("mass_g from ")
    assert set(range(60)) <= set(mass["ids"])
    assert island["name"] == "island is <b>Atlantis</b>"
    assert len(set(range(100, 140)) ^ set(island["ids"])) <= 2
    assert "<b>Atlantis" not in report.to_html()
    assert "island is &lt;b&gt;Atlantis" in report.to_html()


@pytest.mark.slow
def test_texts_are_named_by_their_words():
    needs_hub("text")
    things = "savings rent salary loan card bill budget refund tax fee bonus deposit".split()
    forms = ["what is my {} this {}", "show me my {} for the {}", "can you change my {} next {}"]
    times = ["day", "week", "month", "year"]
    known = [form.format(thing, time) for form in forms for thing in things for time in times]
    known = np.random.default_rng(0).permutation(known).tolist()
    new = [
        f"what is the recipe for my {dish} soup"
        for dish in "pea leek fish corn bean kale egg yam".split()
    ]
    detector = oodit.Detector().fit(known[:120])
    [group] = groups_of(detector, new + known[120:])
    assert sorted(group["ids"]) == list(range(8))
    assert group["name"].split(", ")[:2] == ["recipe", "soup"]


def test_pictures_are_shown_and_their_file_is_an_update(tmp_path):
    data = digits(images=True)
    detector = oodit.Detector(["pca:knn"]).fit(data.train, data.labels)
    batch = np.concatenate([data.known, data.unknown[:200]])
    report = oodit.score_report(detector, batch)
    group = report.to_dict()["groups"][0]
    assert group["name"].startswith(f"like input {group['ids'][0]}")
    assert "preview" not in group["examples"][0]
    report.save_groups(tmp_path / "groups")
    detector.update(known=tmp_path / "groups" / "group-1.jsonl")
    assert detector.is_outlier(batch[group["ids"]]).mean() < 0.15


@pytest.mark.parametrize("command", ["score", "check"])
def test_a_group_is_written_as_a_new_class(cli, command):
    def table(rows, labels):
        return pd.DataFrame(rows).add_prefix("x").assign(sort=labels)

    table(*blobs(600)).to_csv("train.csv", index=False)
    table(*blobs(300, seed=1)).to_csv("first.csv", index=False)
    table(strangers(50, 1), 0).to_csv("second.csv", index=False)
    table(strangers(200, 1, seed=1), 0).to_csv("later.csv", index=False)
    cli("fit train.csv --label sort -o m")
    assert cli(f"{command} m first.csv second.csv --groups groups").code < 2
    written = pd.read_json("groups/group-1.jsonl", lines=True)
    np.testing.assert_allclose(written.drop(columns="sort"), strangers(50, 1))
    assert [path.name for path in Path("groups").iterdir()] == ["group-1.jsonl"]
    assert cli("update m --known groups/group-1.jsonl -o m2").code == 0
    later = cli("score m2 later.csv").table
    assert (later.verdict == "unknown").mean() < 0.2
    assert later.prediction.mode()[0] == written["sort"][0]
    cli(f"{command} m first.csv --groups groups").refused("exists already")


@pytest.mark.parametrize("rows", [slice(320), slice(None, None, -1)])
def test_a_batch_that_has_changed_is_not_saved(tmp_path, rows):
    batch = np.vstack([blobs(300, seed=1)[0], strangers(50, 1)])
    pd.DataFrame(batch).add_prefix("x").to_csv(tmp_path / "b.csv", index=False)
    detector = oodit.Detector().fit(pd.DataFrame(blobs(300)[0]).add_prefix("x"))
    report = oodit.score_report(detector, tmp_path / "b.csv")
    pd.read_csv(tmp_path / "b.csv")[rows].to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(oodit.InputError, match="has changed"):
        report.save_groups(tmp_path / "groups")
    assert not (tmp_path / "groups").exists()


def test_dates_and_durations_in_nanoseconds_are_saved_as_such(tmp_path):
    def table(rows):
        seconds = np.random.default_rng(len(rows)).integers(300, 600, len(rows))
        waits = pd.to_timedelta(seconds, "s").astype("timedelta64[ns]")
        return pd.DataFrame(rows).add_prefix("x").assign(wait=waits)

    detector, new = oodit.Detector().fit(table(blobs(400)[0])), table(strangers(40, 1))
    detector.check(new).save_groups(tmp_path / "groups")
    detector.update(known=tmp_path / "groups" / "group-1.jsonl")
    assert detector.is_outlier(new).mean() < 0.2


@pytest.mark.parametrize("form", ["files", "objects", "objects of 16 bits"])
def test_a_group_of_photos_is_saved_whole(tmp_path, form):
    photos = [*map(photo, range(80)), *(fabric(seed, (48, 40)) for seed in range(25))]
    if form == "files":
        for number, each in enumerate(photos):
            each.save(tmp_path / f"{number}.png")
        photos = [tmp_path / f"{number}.png" for number in range(len(photos))]
    elif "16" in form:
        photos = [Image.fromarray(np.asarray(each, np.uint16)[..., 0] * 200) for each in photos]
    detector = oodit.Detector(["raw:knn"]).fit(photos[:80])
    detector.check(photos[80:]).save_groups(tmp_path / "groups")
    saved = detector.outlier_score(tmp_path / "groups" / "group-1.jsonl")
    np.testing.assert_allclose(saved, detector.outlier_score(photos[80:]))


@pytest.mark.parametrize("form", ["paths", "bytes"])
def test_a_saved_group_of_rows_holds_their_photos(tmp_path, form):
    tiny_image_model(tmp_path / "net")
    rows = pd.DataFrame({"photo": [f"{n}.png" for n in range(105)], "x": blobs(105)[0][:, 0]})
    rows.loc[80:, "x"] += 100
    for number, name in enumerate(rows.photo):
        photo(number).save(tmp_path / name)
    if form == "bytes":
        rows["photo"] = [(tmp_path / name).read_bytes() for name in rows.photo]
    rows.loc[81, "photo"] = None
    rows[:80].to_parquet(tmp_path / "train.parquet")
    rows[80:].to_parquet(new := tmp_path / "new.parquet")
    detector = oodit.Detector(types={"photo": "image"}, backbone=tmp_path / "net")
    detector.fit(tmp_path / "train.parquet").check(new).save_groups(tmp_path / "groups")
    saved = detector.inspect(tmp_path / "groups" / "group-1.jsonl")
    assert len(saved) > 20
    assert set(saved.reason) <= set(detector.inspect(new).reason)
    assert set(saved.score.round(3)) <= set(detector.outlier_score(new).round(3))


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_saved_group_holds_the_columns_that_only_the_guarded_model_reads(tmp_path, is_recorded):
    pipeline = loan_pipeline(loans(300))
    train, new = loans(300, 1), loans(40, 2).assign(debt=lambda rows: rows.debt + 60)
    options = {"network": pipeline, "ignore": ["age"]}
    if is_recorded:
        train, new = with_outputs(train, pipeline), with_outputs(new, pipeline)
        options = {"probabilities": ["p_late", "p_paid"]}
    detector = oodit.Detector(["raw:knn"], **options).fit(train, "outcome")
    (report := detector.check(new)).save_groups(tmp_path / "groups")
    saved, ids = tmp_path / "groups" / "group-1.jsonl", report.to_dict()["groups"][0]["ids"]
    np.testing.assert_allclose(*map(detector.class_probabilities, (saved, new.loc[sorted(ids)])))
    assert detector.update(known=saved).is_outlier(new).mean() < 0.2
