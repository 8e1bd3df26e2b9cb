"""A watch beside river's HalfSpaceTrees and a rolling z-score: drift, alerts, kills and cost."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import oodit
from benchmarks import drifting_tables, series
from benchmarks.caching import kept
from benchmarks.markdown import print_table

ALPHA, WINDOW, REACH = 0.05, 1024, 32
#: Only so many later rows go to the slow peers.
PEER_ROWS = 40_000


def watched(detector: oodit.Detector, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Any]]:
    with tempfile.TemporaryDirectory() as folder, detector.feed(state=folder) as feed:
        return feed.inspect(rows), feed.events


def z_scores(rows: pd.DataFrame, known: int) -> np.ndarray:
    past = rows.rolling(WINDOW, min_periods=30)
    return ((rows - past.mean().shift()) / past.std().shift()).abs().max(axis=1).to_numpy()


def half_space_trees(rows: pd.DataFrame, known: int) -> np.ndarray:
    from river import anomaly, preprocessing

    scaler, trees, scores = preprocessing.MinMaxScaler(), anomaly.HalfSpaceTrees(seed=0), []
    for row in rows.to_dict("records"):
        scaler.learn_one(row)
        scores.append(trees.score_one(scaled := scaler.transform_one(row)))
        trees.learn_one(scaled)
    return np.array(scores)


PEERS = {"rolling z-score": z_scores, "HalfSpaceTrees": half_space_trees}


def as_numbers(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.apply(lambda each: each if each.dtype.kind in "if" else pd.factorize(each)[0])


def rates(flags: np.ndarray, sorts: np.ndarray) -> list[float]:
    sorts = sorts[: len(flags)]
    return [float(flags[sorts == ""].mean()), float(flags[sorts != ""].mean())]


def on_a_table(data: Path, name: str, method: str) -> dict[str, Any]:
    table = drifting_tables.read(data, name)
    if method in PEERS:  # each flags the top 5% of its latest scores
        rows = as_numbers(pd.concat([table.first[-2 * WINDOW :], table.later[:PEER_ROWS]]))
        known = min(len(table.first), 2 * WINDOW)
        scores = pd.Series(PEERS[method](rows, known))
        bars = scores.rolling(WINDOW, min_periods=30).quantile(1 - ALPHA).shift()
        return {"rates": rates((scores > bars).to_numpy()[known:], table.sorts)}
    if method == "watch":
        results, events = watched(oodit.Detector().fit(table.first), table.later)
        return {
            "rates": rates((results.verdict == "unknown").to_numpy(), table.sorts),
            "frozen": rates((results.frozen_p_value <= ALPHA).to_numpy(), table.sorts),
            "events": [[each["event"], each["column"]] for each in events],
        }
    periods, flags, matched = table.periods[len(table.first) :][:PEER_ROWS], [], []
    for period in np.unique(periods):
        rows = np.flatnonzero(periods == period)
        detector = oodit.Detector().fit(table.rows[table.periods == period - 1])
        scores = detector.outlier_score(table.later.iloc[rows])
        flags += list(scores > -detector.offset_)
        matched += list(scores > np.quantile(scores[table.sorts[rows] == ""], 1 - ALPHA))
    return {
        "rates": rates(np.array(flags), table.sorts),
        "matched": rates(np.array(matched), table.sorts),
    }


def print_drift(data: Path) -> None:
    rows = []
    for name in drifting_tables.NAMES:
        ours, refit, *peers = (
            kept(f"watch {method} {name}", partial(on_a_table, data, name, method))
            for method in ("watch", "refit", *PEERS)
        )
        pairs = [ours["frozen"], ours["rates"], refit["rates"], refit["matched"]]
        cells = [f"{a:.1%}, {b:.0%}" for a, b in pairs + [each["rates"] for each in peers]]
        names = [event for event, _ in ours["events"]]
        rows.append([name, *cells, f"{names.count('opened')}, {names.count('rebased')}"])
    refits = ["a fit on the period before", "the same, held to 5%"]
    print_table(["table", "the fit alone", "watch", *refits, *PEERS, "opened, rebased"], rows)


def runs_of(flags: np.ndarray) -> list[tuple[int, int]]:
    rows = np.flatnonzero(flags)
    pieces = np.split(rows, np.flatnonzero(np.diff(rows) > REACH) + 1)
    return [(each[0], each[-1]) for each in pieces if len(each)]


def on_a_metric(folder: Path, method: str) -> list[int]:
    """Its incidents, how many of them an alert overlaps, the other alerts, and the rebasings."""
    train, later = series.read(folder, "train"), series.read(folder, "later")
    truth, rebased = later.pop("anomaly").to_numpy() > 0, 0
    if method in PEERS:  # each flags what is higher than all of its training rows
        scores = PEERS[method](pd.concat([train, later]).drop(columns="time"), len(train))
        alerts = runs_of(scores[len(train) :] > np.nanmax(scores[: len(train)]))
    elif method == "every episode at 1%":
        alerts = runs_of(oodit.Detector(time="time", alpha=0.01).fit(train).is_outlier(later))
    else:
        events = watched(oodit.Detector(time="time").fit(train), later)[1]
        times, spans = pd.to_datetime(later.time), {}
        for each in (each for each in events if each["event"] != "rebased"):
            ends = pd.to_datetime([each["start"], each["end"] or times.iloc[-1]], format="mixed")
            spans[each["episode"]] = tuple(times.searchsorted(ends))
        alerts, rebased = list(spans.values()), sum(e["event"] == "rebased" for e in events)
    incidents = np.flatnonzero(np.diff(truth, prepend=False, append=False)).reshape(-1, 2)
    caught = sum(any(a < stop and b >= start for a, b in alerts) for start, stop in incidents)
    return [len(incidents), caught, sum(not truth[a : b + 1].any() for a, b in alerts), rebased]


def print_alerts(data: Path) -> None:
    folders, rows = sorted((data / "series" / "nab").iterdir()), []
    for method in ("watch", "every episode at 1%", *PEERS):
        found = np.array([on_a_metric(each, method) for each in folders])
        sums = [part.sum(axis=0) for part in (found[::2], found[1::2], found)]
        rows.append([method, *(f"{b} of {a}, {c}" for a, b, c, _ in sums), sums[-1][-1]])
    print_table(["NAB: incidents, false alerts", "first half", "second", "all", "rebased"], rows)


def clean_rows(count: int, seed: int, width: int = 8) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    mixing = np.random.default_rng(99).normal(size=(width, width))
    return pd.DataFrame((random.standard_t(5, (count, width)) @ mixing).round(3)).add_prefix("c")


def print_clean(data: Path) -> None:
    level = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(2, 1_020_000))).T
    minutes = pd.DataFrame(level, columns=["a", "b"])
    minutes["time"] = pd.date_range("2025", periods=len(level), freq="min")
    streams = {
        "a table, fitted on 1,000": (clean_rows(1000, 0), clean_rows(10**6, 1), {}, 10_000),
        "a table, fitted on 20,000": (clean_rows(20_000, 2), clean_rows(10**6, 3), {}, 10_000),
        "a series of minutes": (minutes[:20_000], minutes[20_000:], {"time": "time"}, 10_080),
    }
    rows = []
    for name, (known, later, options, period) in streams.items():
        results, events = watched(oodit.Detector(**options).fit(known), later)
        counts = [sum(each["event"] == sort for each in events) for sort in ("opened", "rebased")]
        rows.append(
            [name, f"{(results.verdict == 'unknown').mean():.1%}", 10**6 // period, *counts]
        )
    print_table(["a million clean inputs", "flagged", "budget", "opened", "rebased"], rows)


def command(line: str) -> list[str]:
    return [sys.executable, "-m", "oodit", *line.split()]


def forked(line: str) -> int:
    """A fork has its imports done, and so starts in a moment."""
    from oodit.cli.app import main

    if not (child := os.fork()):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        try:
            main(line.split())
        finally:
            os._exit(0)
    return child


def lines_in(name: str) -> int:
    return Path(name).read_bytes().count(b"\n") if os.path.exists(name) else 0


def print_kills(data: Path) -> None:
    import sqlite3

    import oodit.watching.tails  # so that no fork has to import it

    table, random = drifting_tables.read(data, "electricity"), np.random.default_rng(0)
    (detector := oodit.Detector(threads=1).fit(table.first)).save("m")
    watched(detector, table.later[:8000])
    lines = table.later.to_csv(index=False).splitlines(keepends=True)
    line = "watch m in.csv --state {0} -o {0}.csv --threads 1 --every 0.01"
    in_work, start, pace = 0, 1.0, 0.1

    def caught_up(name: str, child: int) -> float:
        began = time.perf_counter()
        while lines_in(name) < lines_in("in.csv"):
            assert os.waitpid(child, os.WNOHANG) == (0, 0), "the watch has stopped"
            time.sleep(0.002)
        return time.perf_counter() - began

    # One kill in four falls as it starts and recovers, and the others as it takes new rows.
    for piece in np.array_split(np.array(lines, object), 200):
        first, second, third = np.array_split(piece, 3)
        with open("in.csv", "a", buffering=1) as file:
            file.writelines(first)
            child = forked(line.format("killed"))
            if random.random() < 0.25:
                file.writelines([*second, *third])
                time.sleep(random.uniform(0, start))
            else:
                start = caught_up("killed.csv", child)
                file.writelines(second)
                pace = caught_up("killed.csv", child)
                file.writelines(third)
                time.sleep(random.uniform(0, 1.2 * pace))
        os.kill(child, 9)
        assert os.WIFSIGNALED(os.waitpid(child, 0)[1])
        in_work += lines_in("killed.csv") < lines_in("in.csv")
    events = []
    for name in ("killed", "unbroken"):
        os.waitpid(forked(line.format(name) + " --once"), 0)
        saved = sqlite3.connect(f"{name}/state.sqlite").execute("select json from events")
        events.append([json.loads(text) for (text,) in saved])
    assert lines_in("unbroken.csv") == len(lines)
    is_same = Path("killed.csv").read_bytes() == Path("unbroken.csv").read_bytes()
    header = ["kills", "with results still due", "the same bytes", "events", "the same events"]
    print_table(header, [[200, in_work, is_same, len(events[1]), events[0] == events[1]]])


def cost_of(line: str) -> tuple[float, float]:
    """Seconds of the processor, and peak resident megabytes."""
    process = subprocess.Popen(command(line), stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, line
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def costs(millions: int, drift: float) -> Iterator[list[str]]:
    for count in sorted({1, millions}):
        with open("in.csv", "w") as file:
            for part in range(10 * count):
                rows = clean_rows(100_000, part + 1)
                rows["c0"] = (rows.c0 + drift * (part + rows.index / len(rows))).round(3)
                rows.to_csv(file, index=False, header=not part)
        theirs = cost_of("score m in.csv -o out.csv") if count == 1 else None
        Path("out.csv").unlink(missing_ok=True)
        seconds, memory = cost_of(f"watch m in.csv --state {count}-{drift} -o out.csv --once")
        size = sum(each.stat().st_size for each in Path(f"{count}-{drift}").iterdir()) / 1e6
        speed = f"{theirs[0] / seconds:.2f}" if theirs else ""
        name = f"{count:,} million, {'drifting' if drift else 'clean'}"
        yield [name, f"{seconds / count:.0f} s", speed, f"{memory:.0f} MB", f"{size:.1f} MB"]


def print_cost(data: Path, millions: int = 10) -> None:
    oodit.Detector().fit(clean_rows(20_000, 0)).save("m")
    header = ["rows", "a million", "speed against `score`", "memory", "state"]
    print_table(header, [*costs(millions, 0), *costs(1, 2)])


PARTS: dict[str, Callable[[Path], None]] = {
    "drift": print_drift,
    "alerts": print_alerts,
    "clean": print_clean,
    "kills": print_kills,
    "cost": print_cost,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    data = arguments.data.resolve()
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            PARTS[name](data)


if __name__ == "__main__":
    main()
