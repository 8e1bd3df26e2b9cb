"""The page at `/`, and the routes that only it calls."""

import json
import secrets
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from oodit.jobs.score.feed import Feed
from oodit.jobs.score.json_inputs import input_schema
from oodit.jobs.watch.feed import DurableFeed
from oodit.jobs.watch.reloading import Reloading
from oodit.kinds.abilities import InTime
from oodit.report.page import render
from oodit.service import limits
from oodit.service.flags import Flags, Mark
from oodit.service.metrics import Metrics
from oodit.service.scoring import ServedModel
from oodit.service.standing import standing

_PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class _Marking(BaseModel):
    keys: list[str] = Field(max_length=limits.TRIED_INPUTS)
    mark: Mark | None


def page_routes(
    name: str,
    models: Reloading[ServedModel],
    metrics: Metrics,
    flags: Flags,
    feed: Feed,
    is_watch: bool,
) -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    watch = feed if isinstance(feed, DurableFeed) else None
    # A page that has outlived a restart must not take the new flags for those that it has.
    this_run = secrets.token_hex(8)

    @routes.get("/")
    async def page() -> Response:
        served = models.current
        html = render(
            "serve.html",
            name=name,
            info=served.info,
            form=input_schema(served.model),
            keeps=flags.most,
            takes_marks=not isinstance(served.model.kind, InTime),
            has_state=watch is not None,
            is_watch=is_watch,
            # Only the page's own script runs, whatever a fragment may hold.
            nonce=secrets.token_urlsafe(),
        )
        headers = _PRIVATE | {"X-Frame-Options": "DENY"}
        return Response(html.encode(errors="replace"), headers=headers, media_type="text/html")

    @routes.get("/recent")
    def recent(run: str = "", after: int = 0, event: str = "") -> Response:
        """It leaves out the flags and the events that the page has."""
        served, events = models.current, [] if watch is None else watch.store.latest_events()
        found = standing(served.check, metrics.notices(), models.problem, watch)
        timeline = None if watch is None else watch.monitor.timeline
        charts = {"minutes": metrics.last_hour(), "timeline": timeline, "alpha": served.alpha}
        return _as_json(
            {
                "run": this_run,
                "status": found["status"],
                "standing": render("serve_standing.html", **found),
                "traffic": render("serve_traffic.html", **charts),
                "events": events[::-1] if events and events[-1]["id"] != event else None,
                "flags": flags.latest(after if run == this_run else 0),
                "marks": {key: flag.mark for key, flag in flags.marked().items()},
            }
        )

    @routes.get("/marks")
    def marks() -> Response:
        return _as_json([flag.row for flag in flags.marked().values()][::-1])

    @routes.post("/marks", status_code=204)
    def set_marks(marking: _Marking) -> None:
        flags.mark(marking.keys, marking.mark)

    @routes.get("/feedback/{mark}.jsonl")
    async def download(mark: Mark) -> Response:
        lines = "".join(f"{flag.record}\n" for flag in flags.marked().values() if flag.mark == mark)
        headers = _PRIVATE | {"Content-Disposition": f'attachment; filename="{mark}.jsonl"'}
        return Response(lines, headers=headers, media_type="application/x-ndjson")

    return routes


def _as_json(content: Any) -> Response:
    return Response(json.dumps(content, default=str), 200, _PRIVATE, "application/json")
