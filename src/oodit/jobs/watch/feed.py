"""A feed that adapts, tells of episodes, and goes on after a restart."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

from oodit.calibration.adaptive import BLOCK
from oodit.core import Engine, Source, StreamState
from oodit.errors import InputError
from oodit.jobs.score import results
from oodit.jobs.score.feed import Feed, reading_of, taken_over
from oodit.jobs.score.results import Findings
from oodit.jobs.score.stream import ResultStream
from oodit.jobs.watch.budget import inputs_per_alert
from oodit.jobs.watch.events import Event
from oodit.jobs.watch.monitor import Monitor
from oodit.jobs.watch.state import State
from oodit.kinds.abilities import InTime
from oodit.model.model import Model

PATIENCE = 500
#: Is given a call's result columns. The entries that it gives are saved along with the call.
Keep = Callable[[dict[str, Any]], Mapping[str, Any]]

_open_feeds = WeakValueDictionary[Path, "DurableFeed"]()


@dataclass(frozen=True)
class Tolerance:
    budget: int | str | None = None
    patience: int = PATIENCE

    def __post_init__(self) -> None:
        if not isinstance(self.patience, int) or self.patience < BLOCK:
            raise InputError(f"patience is {BLOCK} inputs or more, not {self.patience!r}.")


class Refused(NamedTuple):
    """Records that the model would not take. They stand where a source would."""

    name: str
    problem: str
    #: None stands for its row number.
    id: str | None = None
    size: int = 1

    @property
    def named(self) -> bool:
        return self.id is not None


class DurableFeed(Feed):
    """What `Detector.feed` gives with a `state`. Each call of `inspect` is saved before it returns.

    Its results also have the column `frozen_p_value`, which is the p-value that the fit gives.

    Attributes:
        events: What the last call had to tell, as a webhook would get it.
    """

    def __init__(
        self, template: ResultStream, sheet: str | None, store: State, tolerance: Tolerance
    ) -> None:
        super().__init__(template, sheet)
        self.store, self._tolerance = store, tolerance
        self.events: list[Event] = []
        self._restore()

    @classmethod
    def open(
        cls,
        template: ResultStream,
        sheet: str | None,
        folder: str | os.PathLike[str],
        tolerance: Tolerance,
    ) -> "DurableFeed":
        """It replaces an earlier one in this process, as when a notebook's cell is run again."""
        inputs_per_alert(tolerance.budget, template.model.kind)
        if (earlier := _open_feeds.get(path := Path(folder).resolve())) is not None:
            earlier.close()
        feed = _open_feeds[path] = cls(template, sheet, State(folder), tolerance)
        return feed

    def close(self) -> None:
        """Let another process have the state. Leaving a `with` block does this too."""
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def use(self, template: ResultStream) -> None:
        if template is not self.template:
            inputs_per_alert(self._tolerance.budget, template.model.kind)
            self.template = template
            self._restore()

    def _restore(self) -> None:
        model, saved = self.template.model, self.store.read("feed/")
        self._model = {"scoring": _fingerprint(model), "reading": reading_of(model)}
        own = saved.get("stream", {"series": [], "model": self._model})
        endings = {name: saved[_ending_key(name)][0] for name in own["series"]}
        self.state = StreamState(saved.get("monitor", {}).get("count", 0), endings)
        self._keys = set(saved)
        #: Whether this model has read any input of the stream.
        self.is_proven: bool = own["model"] == self._model and own.get("is_proven", False)
        if own["model"] != self._model:
            self.state = taken_over(self.state, own["model"]["reading"], model)
            saved = Monitor.for_another_model(saved)
        period = inputs_per_alert(self._tolerance.budget, model.kind)
        self.monitor = Monitor(model, self.template.rate, period, self._tolerance.patience, saved)
        self._is_stale = False

    def columns(
        self, sources: Sequence[Source] | Refused, keep: Keep | None = None, **changes: Any
    ) -> dict[str, Any]:
        if self._is_stale:
            self._restore()
        self._is_stale = True  # until it is saved: whatever stops this call, it never happened
        kind, state = self.template.model.kind, self.state.copy()
        are_named = sources.named if isinstance(sources, Refused) else any(s.named for s in sources)
        self.monitor.numbers_inputs = kind.id_column() is None and not are_named
        if isinstance(sources, Refused):
            found = self._refused(sources)
        else:
            given = [replace(source, is_live=True) for source in sources]
            changes |= {"given": given, "state": state, "examine": self.monitor.examine}
            found = replace(self.template, engine=Engine(), **changes).found()
        columns = results.decide(found, changes.get("rate", self.template.rate))
        episodes = found.get("episode", np.zeros(0, np.int64))
        columns["episode"] = pd.arrays.IntegerArray(episodes, episodes == 0)
        columns["frozen_p_value"] = found.get("frozen_p_value", np.zeros(0))
        state.count = self.monitor.count
        if isinstance(kind, InTime):
            state.forget(kind.stale_series(state.endings))
        self.is_proven |= bool(np.isfinite(found["score"]).any())
        self._save(state, {} if keep is None else keep(columns))
        return columns

    def _refused(self, refused: Refused) -> Findings:
        found = results.blank(refused.size)
        found["source"][:], found["problem"][:] = refused.name, refused.problem
        found["id"] = np.array([refused.id], object) if refused.named else found["id"]
        return self.monitor.judge(found, np.zeros((0, 0)), lambda: found)

    def _save(self, state: StreamState, kept: Mapping[str, Any]) -> None:
        stream = {"series": [*state.endings], "model": self._model, "is_proven": self.is_proven}
        own = self.monitor.saved() | {"stream": stream}
        own |= {_ending_key(name): (rows,) for name, rows in state.endings.items()}
        own = {key: each for key, each in own.items() if each is not None}
        changes = {f"feed/{key}": own.get(key) for key in self._keys | own.keys()}
        self.events = self.store.write(changes | dict(kept), self.monitor.take_events())
        self.state, self._keys, self._is_stale = state, set(own), False


def _ending_key(name: str) -> str:
    return f"ending/{json.dumps(name)}"


def _fingerprint(model: Model) -> str:
    """A fit or a recalibration changes the calibration, and an update changes what was added."""
    added = None if model.additions is None else model.additions.summary()
    described = json.dumps([[view.name for view in model.ensemble.views], added], default=str)
    return hashlib.sha256(described.encode() + model.calibrator.scores.tobytes()).hexdigest()
