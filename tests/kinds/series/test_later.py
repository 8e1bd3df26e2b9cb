"""What a series does in the months after a fit: it moves, counts, grows and changes its clocks."""

import itertools

import numpy as np
import pandas as pd
import pytest

import oodit

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")


@pytest.fixture
def random():
    return np.random.default_rng(1)


def timed(values, step="h", start="2025-01-06", zone=None):
    times = pd.date_range(start, periods=len(values), freq=step, tz=zone)
    return pd.DataFrame({"time": times, "x": values})


def fitted(rows, **options):
    return oodit.Detector(time="time", alpha=0.01, **options).fit(rows)


def later(rows, first, **options):
    table = fitted(rows[:first], **options).inspect(rows[first:])
    return table.assign(flagged=table.verdict == "unknown").set_axis(range(first, len(rows)))


@pytest.mark.parametrize("wanders", [False, True])
def test_a_new_level_is_one_named_episode_and_then_the_baseline(random, wanders):
    values = 34 + random.normal(0, 1, 4000) + wanders * random.normal(0, 0.3, 4000).cumsum()
    values[2100:] += 65
    values[3500] -= 12
    table = later(timed(values, "5min"), 2000)
    during = table.loc[2100:2250]
    assert during.flagged.all()
    assert during.episode.nunique() == 1
    assert "a change of level, high for about" in during.reason[2200]
    assert table.flagged.loc[2500:3499].mean() < 0.04
    assert table.flagged[3500]


def test_flags_end_with_a_fault_and_an_old_level_is_known_again(random):
    values = random.normal(size=4500)
    values[2100] = 2**32
    values[2300:2550] += 8
    values[3000:4000] += 8
    flagged = later(timed(values), 2000).flagged
    assert flagged[2100]
    assert flagged.loc[2300:2549].all()
    for end in (2112, 2585, 4050):
        assert flagged.loc[end : end + 150].mean() < 0.1


def test_a_mild_change_of_level_becomes_usual_sooner(random):
    values = random.normal(size=3000) + 2.5 * (np.arange(3000) >= 2100)
    flagged = later(timed(values), 2000).flagged
    assert flagged.loc[2130:2195].mean() > 0.9
    assert flagged.loc[2260:].mean() < 0.04


def test_a_drifting_channel_may_not_run_away(random):
    values = np.linspace(0, 1.5, 1800) + random.normal(0, 0.02, 1800)
    rows = timed(values, "s")
    assert fitted(rows[:400]).info()["channels"]["x"]["drifts"]
    assert later(rows, 400).flagged.mean() < 0.05
    rows["x"] += np.clip(np.arange(1800) - 500, 0, 300) / 100
    table = later(rows, 400)
    assert table.flagged.loc[850:1000].all()
    assert "a change of level, high" in table.reason[950]
    assert table.flagged.loc[1400:].mean() < 0.05


def test_flags_end_with_a_fault_in_a_drifting_channel(random):
    values = np.linspace(0, 1.5, 1800) + random.normal(0, 0.02, 1800)
    values[500:800] += 2
    flagged = later(timed(values, "s"), 400).flagged
    assert flagged.loc[500:799].all()
    assert flagged.loc[850:1000].mean() < 0.1


@pytest.mark.parametrize("rows", [100, 300])
def test_a_trend_goes_on_after_a_short_fit(random, rows):
    values = np.arange(2000) + random.normal(0, 3, 2000) - 1000
    assert later(timed(values), rows).flagged.mean() < 0.08


def test_what_is_followed_does_not_depend_on_the_cuts(random):
    steps = np.arange(2600)
    rows = timed(steps / 800 + random.normal(0, 0.02, 2600) + np.clip(steps - 700, 0, 200) / 40)
    rows["y"] = random.normal(size=2600) * (1 + (steps > 900)) + 2.5 * (steps > 1500)
    rows.loc[random.choice(2600, 60), "y"] = np.nan
    detector = fitted(rows[:500])
    feed, cuts = (
        detector.feed(),
        [500, *np.sort(random.choice(2000, 25, replace=False)) + 501, 2600],
    )
    pieces = [feed.inspect(rows[a:b]) for a, b in itertools.pairwise(cuts)]
    whole = detector.inspect(rows[500:])
    np.testing.assert_array_equal(pd.concat(pieces).score, whole.score)
    assert pd.concat(pieces).reason.tolist() == whole.reason.tolist()


def test_a_reason_does_not_depend_on_the_other_flags(random):
    rows = timed(random.normal(size=1600).cumsum()).assign(y=random.normal(size=1600))
    rows.loc[1250:1280, "y"] = np.nan
    rows.loc[[1281, 1500], ["x", "y"]] += 15
    detector = fitted(rows[:1000])
    few, most = (detector.set_params(alpha=a).inspect(rows[1000:]) for a in (0.01, 0.9))
    flagged = few.verdict == "unknown"
    assert flagged[[281, 500]].all()
    assert few.reason[flagged].tolist() == most.reason[flagged].tolist()


def test_a_lasting_change_of_noise_becomes_usual(random):
    values = random.normal(size=4000) * np.where(np.arange(4000) < 2100, 1, 4)
    values[3800] = 40
    flagged = later(timed(values), 2000).flagged
    assert flagged.loc[2110:2300].mean() > 0.9
    assert flagged.loc[2600:3799].mean() < 0.06
    assert flagged[3800]


@pytest.mark.parametrize("resets", [False, True])
def test_a_counter_is_judged_by_its_rate(random, resets):
    rises = random.poisson(30, 3000)
    rises[2400:2420], rises[2800] = 0, 400
    total = pd.Series(rises).groupby(np.arange(3000) // 370 * resets).cumsum() + 10**6 * (
        not resets
    )
    rows = timed(total).assign(line_no=np.arange(3000) + 7)
    assert fitted(rows[:2000]).info()["counters"] == ["x"]
    table = later(rows.drop(index=range(2100, 2104)), 2000).set_axis(np.r_[2000:2100, 2104:3000])
    assert table.flagged.loc[:2399].mean() < 0.04
    assert table.flagged.loc[2400:2419].all()
    assert "in its rate, a jump" in table.reason[2800]
    assert table.expected[2800] == pytest.approx(total[2799] + 30, abs=15)


def test_an_untidy_counter_is_still_one(random):
    total = pd.Series(random.poisson(50, 2500)).groupby(np.arange(2500) // 400).cumsum()
    total[401:800] -= total[400] + 3  # it restarts twice in a row
    total[1000] = total[999] - 1
    rows = timed(total).assign(hours=(7 + np.arange(2500) / 10).round(2))
    detector = fitted(rows[:1500])
    assert detector.info()["counters"] == ["x", "hours"]
    table = detector.inspect(pd.concat([rows[1500:1700], rows[1699:]]))
    assert (table.verdict == "unknown").mean() < 0.03
    assert table.verdict[200] == "known"


def office(random):
    rows = timed(random.normal(size=2500), zone="America/New_York")
    rows["x"] += 25 * rows.time.dt.hour.between(9, 17)
    return rows


@pytest.mark.parametrize("suffix", [None, "parquet", "csv"])
def test_cycles_follow_the_clock_on_the_wall(random, suffix, tmp_path):
    parts = [office(random)[:1400], office(random)[1400:]]
    if suffix is not None:
        paths = [tmp_path / f"{name}.{suffix}" for name in "ab"]
        for part, path in zip(parts, paths, strict=True):
            getattr(part, f"to_{suffix}")(path, index=False)
        parts = paths
    assert fitted(parts[0]).is_outlier(parts[1]).mean() < 0.04


def test_a_fit_that_knows_its_zone_takes_times_in_any_other(random):
    rows = office(random)
    detector, rest = fitted(rows[:1400]), rows[1400:]
    in_utc = rest.assign(time=rest.time.dt.tz_convert("UTC"))
    np.testing.assert_allclose(detector.outlier_score(in_utc), detector.outlier_score(rest))


@pytest.mark.parametrize("zone", ["Europe/Paris", "UTC"])
def test_a_fit_on_offsets_reads_typed_times_on_the_same_wall(random, zone, tmp_path):
    rows = timed(random.normal(size=2200), zone="Europe/Paris")  # summer time from row 1994
    rows["x"] += 25 * rows.time.dt.hour.between(9, 17)
    rest = rows[1400 : 1900 if zone == "UTC" else None]
    detector = fitted(rows[:1400].astype({"time": str}))
    expected = detector.outlier_score(rest.astype({"time": str}))
    typed = rest.assign(time=rest.time.dt.tz_convert(zone))
    typed.to_parquet(tmp_path / "rest.parquet", index=False)
    for given in (typed, tmp_path / "rest.parquet"):
        np.testing.assert_allclose(detector.outlier_score(given), expected)


def test_half_hours_keep_their_order_on_the_autumn_night(random):
    rows = timed(random.normal(size=1200).cumsum(), "30min", "2025-10-05", "Europe/Paris")
    naive = rows.assign(time=rows.time.dt.tz_localize(None))
    scores = [fitted(each[:900]).outlier_score(each[900:]) for each in (rows, naive)]
    np.testing.assert_allclose(*scores, rtol=1e-5)


@pytest.mark.parametrize("day", ["is_month_start", "is_month_end"])
def test_a_day_of_the_month_is_learnt_and_missed_when_it_fails(random, day):
    rows = timed(random.normal(100, 5, 700), "D", "2023-01-01")
    is_due = getattr(rows.time.dt, day).to_numpy()
    rows["x"] += 80 * is_due
    rows.loc[missed := np.flatnonzero(is_due)[-1], "x"] = 100
    flagged = later(rows, 400).flagged
    assert flagged.loc[: missed - 1][is_due[400:missed]].mean() < 0.3
    assert flagged[missed]


def test_plain_numbers_may_have_a_cycle(random):
    rows = pd.DataFrame({"time": np.arange(2000) * 5, "x": random.normal(size=2000)})
    rows["x"] += 20 * (np.arange(2000) % 50 < 20)
    rows.loc[1800:1819, "x"] -= 20
    assert fitted(rows[:1500]).info()["channels"]["x"]["cycle"] == 250
    flagged = later(rows, 1500).flagged
    assert flagged.loc[:1799].mean() < 0.06
    assert flagged.loc[1800:1819].all()


def growing(random, hours):
    daily = 1 + 0.4 * np.sin(hours * np.pi / 12)
    return 500 * 1.003 ** (hours / 24) * daily * random.lognormal(0, 0.03, len(hours))


def solar(random, hours):
    season = -np.cos(hours * 2 * np.pi / 8760)
    height = np.maximum(0.35 * season - np.cos(hours * np.pi / 12), 0)
    clouds = np.repeat(random.uniform(0.6, 1, len(hours) // 24), 24)
    return 100 * height * clouds * random.lognormal(0, 0.05, len(hours))


@pytest.mark.slow
@pytest.mark.parametrize(("process", "most"), [(growing, 0.03), (solar, 0.05)])
def test_growth_and_seasons_keep_the_rate_and_a_drop_is_seen(process, most):
    rates = []
    for seed in range(5):
        values = process(np.random.default_rng(seed), np.arange(24 * 300))
        values[24 * 250 + 12] *= 0.2
        table = later(timed(values), 24 * 90)
        assert table.flagged[24 * 250 + 12]
        rates.append(table.flagged.loc[: 24 * 250].mean())
    assert 0.001 < np.mean(rates) < most


def test_one_odd_beat_is_the_strangest(random):
    beats = [np.linspace(0, 1, length, endpoint=False) for length in random.integers(85, 95, 100)]
    widths = np.where(np.arange(100) == 80, 0.06, 0.03)
    shapes = [np.exp(-(((at - 0.3) / w) ** 2)) for at, w in zip(beats, widths, strict=True)]
    values = np.concatenate(shapes) + random.normal(0, 0.03, sum(map(len, beats)))
    table = later(pd.DataFrame({"time": range(len(values)), "x": values}), 4000)
    assert 0 < table.score.idxmax() - sum(map(len, beats[:80])) < 120
    assert "unfamiliar shape" in table.reason[table.score.idxmax()]


def test_a_short_move_in_many_channels_is_flagged(random):
    rows = pd.DataFrame(random.normal(size=(2500, 20))).add_prefix("c")
    rows.iloc[2300:2303, :10] += 2.5
    assert later(rows.assign(time=range(2500)), 2000).flagged.loc[2300:2303].any()


def test_a_seldom_filled_channel_is_judged(random):
    rows = timed(random.normal(size=5000), "min")
    rows["lab"] = np.where(np.arange(5000) % 200, np.nan, random.normal(20, 1, 5000))
    rows.loc[4600, "lab"] = 35
    table = later(rows, 4400)
    assert (table.flagged[4600], table.column[4600]) == (True, "lab")
    assert not table.flagged[4800]


def test_what_is_expected_of_a_glitch_is_near_the_last_value(random):
    rows = timed(random.normal(size=700).cumsum())
    rows.loc[650, "x"] = 2**32 - 1
    assert later(rows, 600).expected[650] == pytest.approx(rows.x[649], abs=4)


@pytest.mark.parametrize("name", ["x", None])
def test_a_pandas_series_is_one_channel(random, name):
    rows = timed(random.normal(size=600))
    values = pd.Series(rows.x.to_numpy(), pd.DatetimeIndex(rows.time.to_numpy()), name=name)
    np.testing.assert_allclose(
        fitted(values[:500]).outlier_score(values[500:]), later(rows, 500).score
    )


def test_several_columns_may_name_a_series(cli, random):
    keys = [("north", 1, 10), ("north", 2, 50), ("south", 1, 90)]
    rows = pd.concat(timed(random.normal(at, 1, 500)).assign(site=s, pump=p) for s, p, at in keys)
    rows = rows.sort_values("time", kind="stable", ignore_index=True)
    rows[:1200].to_csv("a.csv", index=False)
    assert "3 series" in cli("fit a.csv --time time --series site --series pump -o m").out
    joined = rows.assign(key=rows.site + rows.pump.astype(str)).drop(columns=["site", "pump"])
    expected = later(joined, 1200, series="key").score
    np.testing.assert_allclose(oodit.load("m").outlier_score(rows[1200:]), expected, rtol=1e-5)


@pytest.mark.parametrize("alone", [True, False])
@pytest.mark.parametrize("time", ["1970-01-01", "2025-02-15 03:30"])
def test_late_rows_change_no_other(random, time, alone):
    rows = timed(random.normal(size=1100).cumsum())
    detector = fitted(rows[:1000])
    feed, stray = detector.feed(), rows[:2].assign(time=[pd.Timestamp(time), rows.time[1030]])
    feed.inspect(rows[1000:1050])
    pieces = [stray, rows[1050:]] if alone else [pd.concat([stray, rows[1050:]])]
    table = pd.concat(map(feed.inspect, pieces))[2:]
    np.testing.assert_allclose(table.score, detector.outlier_score(rows[1000:])[50:])


def test_a_feed_that_goes_back_for_good_follows_on_from_there(random):
    rows = timed(random.normal(size=1000).cumsum())
    detector = fitted(rows)
    feed = detector.feed()
    scores = [feed.inspect(rows[at : at + 1]).score.iloc[0] for at in range(900, 920)]
    np.testing.assert_allclose(scores, detector.outlier_score(rows[900:920]))


def test_an_update_lets_a_kind_of_false_alarm_pass(random):
    values = random.normal(size=3000)
    values[[2100, 2300, 2500, 2800]] = 9
    values[2900] = 40
    rows = timed(values)
    detector = fitted(rows[:2000])
    assert detector.is_outlier(rows[2600:])[200]
    flagged = detector.update(known=rows[2000:2600]).is_outlier(rows[2600:])
    assert (flagged[200], flagged[300]) == (False, True)
    with pytest.raises(oodit.InputError, match="rows before"):
        detector.update(known=rows.loc[[2100, 2300, 2500]])


def test_a_later_stretch_recalibrates(random):
    rows = timed(np.append(random.normal(size=2000), random.standard_t(3, 4000) * 0.8))
    detector = fitted(rows[:2000])
    assert detector.is_outlier(rows[2000:]).mean() > 0.05
    assert 0.002 < detector.recalibrate(rows[2000:4000]).is_outlier(rows[4000:]).mean() < 0.03
