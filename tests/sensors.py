"""Series whose truth is known."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def autoregressive(rows, random, memory=0.8):
    return lfilter([1], [1, -memory], random.normal(size=rows + 200))[200:]


def sensors(rows, seed=0, step="10min"):
    """A steady channel, one that wanders, one with a peak each afternoon, and a category."""
    random = np.random.default_rng(seed)
    time = pd.date_range("2025-03-03", periods=rows, freq=step)
    hour = (time.hour + time.minute / 60).to_numpy()
    columns = {
        "flow": 50 + autoregressive(rows, random),
        "heat": 20 + 0.1 * np.cumsum(random.normal(0.1, size=rows)),
        "load": 10 + 30 * np.exp(-(((hour - 14) / 2) ** 2)) + random.normal(size=rows),
        "mode": random.choice(["auto", "manual"], rows, p=[0.9, 0.1]),
    }
    return pd.DataFrame({"time": time} | columns).round(dict.fromkeys(columns, 4))


def fleet(rows, machines="abc"):
    """The machines take turns. Each has its own level and scale."""
    frames = []
    for number, name in enumerate(machines):
        frame = sensors(rows, ord(name))
        frames.append(
            frame.assign(machine=name, flow=(frame.flow - 50) * (1 + number) + 99 * number)
        )
    return pd.concat(frames).sort_values("time", kind="stable", ignore_index=True)


def cut(frame, rows):
    return frame[:rows], frame[rows:].reset_index(drop=True)
