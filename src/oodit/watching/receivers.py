"""Where events go: a webhook, or Alertmanager."""

import html
from datetime import UTC, datetime, timedelta
from typing import Any

from oodit.jobs.watch.events import Event
from oodit.watching.http import Endpoint


class Receiver:
    """Its methods raise RequestError."""

    #: By this, and not by its address, the state knows what it has had.
    key: str

    def send(self, event: Event, later: list[Event]) -> None:
        """`later` are those that wait behind it."""
        raise NotImplementedError

    def remind(self, still_open: list[Event]) -> None:
        """Called about once a minute."""


class Webhook(Receiver):
    key = "webhook"

    def __init__(self, address: str, watch: str) -> None:
        self._endpoint, self._watch = Endpoint(address, "the webhook"), watch

    def send(self, event: Event, later: list[Event]) -> None:
        # Slack would take <!channel> or <url|words> in the data for its own markup.
        text = html.escape(f"[{self._watch}] {event['text']}", quote=False)
        self._endpoint.post(json=event | {"text": text}, headers={"Idempotency-Key": event["id"]})


class Alertmanager(Receiver):
    """It knows an alert by its labels, and so drops repeats. It forgets all when it restarts."""

    key = "alertmanager"

    def __init__(self, address: str, watch: str, state: str) -> None:
        self._endpoint = Endpoint(address, "Alertmanager", "/api/v2/alerts")
        self._labels = {"model": watch, "state": state}
        #: Episodes that were over before they could be sent.
        self._brief: set[int | None] = set()

    def send(self, event: Event, later: list[Event]) -> None:
        episode, lasts = event["episode"], timedelta(days=7)
        if event["event"] == "rebased":
            lasts = timedelta(hours=1)
        elif event["event"] == "closed":
            if episode in self._brief:
                self._brief.remove(episode)
                return
            lasts = timedelta(seconds=-1)
        elif any((each["event"], each["episode"]) == ("closed", episode) for each in later):
            # It would tell nobody of one that is resolved at once.
            lasts = timedelta(minutes=5)
            self._brief.add(episode)
        self._endpoint.post(json=[self._alert(event, lasts)])

    def remind(self, still_open: list[Event]) -> None:
        if alerts := [self._alert(each, timedelta(days=7)) for each in still_open]:
            self._endpoint.post(json=alerts)

    def _alert(self, event: Event, lasts: timedelta) -> dict[str, Any]:
        labels = {"alertname": "OoditEpisode", "severity": "warning", "episode": event["episode"]}
        if event["event"] == "rebased":
            labels = {"alertname": "OoditRebased", "severity": "info", "id": event["id"]}
        elif event["episode"] is None:
            labels["alertname"] = "OoditSilence"
        labels |= self._labels | {"series": event["series"]}
        notes = {"summary": event["text"], "reason": event["reason"], "column": event["column"]}
        now = datetime.now(UTC)
        return {
            "labels": {name: str(each) for name, each in labels.items() if each is not None},
            "annotations": {name: each for name, each in notes.items() if each},
            "startsAt": (now - timedelta(seconds=2)).isoformat(),
            "endsAt": (now + lasts).isoformat(),
        }
