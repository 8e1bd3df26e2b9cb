"""The page at `/`, and the routes that only it calls."""

import secrets
from collections import Counter
from typing import Any, Literal

from fastapi import APIRouter, Response

from oodit.core import Kind
from oodit.jobs.score.feed import Feed
from oodit.jobs.score.json_inputs import input_schema
from oodit.jobs.score.results import VERDICTS
from oodit.jobs.watch.feed import DurableFeed
from oodit.jobs.watch.reloading import Reloading
from oodit.kinds.abilities import Previews
from oodit.report.page import render
from oodit.service.flags import Flags, Mark
from oodit.service.metrics import Metrics
from oodit.service.scoring import MOST_CARDS, Reply, ServedModel

_PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def page_routes(
    name: str, models: Reloading[ServedModel], metrics: Metrics, flags: Flags, feed: Feed
) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @routes.get("/")
    async def page() -> Response:
        served = models.current
        html = render(
            "serve.html",
            name=name,
            info=served.info,
            form=input_schema(served.model),
            keeps=flags.most > 0,
            has_state=isinstance(feed, DurableFeed),
            # Only the page's own script runs, whatever a fragment may hold.
            nonce=secrets.token_urlsafe(),
        )
        headers = _PRIVATE | {"X-Frame-Options": "DENY"}
        return Response(html.encode(errors="replace"), headers=headers, media_type="text/html")

    @routes.get("/recent")
    async def recent(response: Response) -> dict[str, Any]:
        served = models.current
        response.headers.update(_PRIVATE)
        cards, style = flags.latest(MOST_CARDS), Previews.of(served.model.kind).preview_style
        traffic = {
            "minutes": metrics.last_hour(),
            "check": served.check,
            "problem": models.problem,
        }
        return {
            "traffic": _fragment("serve_traffic.html", **traffic),
            "watch": _watch_fragment(feed) if isinstance(feed, DurableFeed) else "",
            "flags": _fragment("serve_cards.html", cards=cards, style=style, reply=None),
            "fine": len(flags.records("fine")),
            "bad": len(flags.records("bad")),
        }

    @routes.post("/flags/{number}/{mark}", status_code=204)
    async def set_mark(number: int, mark: Literal["fine", "bad", "none"]) -> None:
        flags.mark(number, None if mark == "none" else mark)

    @routes.get("/feedback/{mark}.jsonl")
    async def download(mark: Mark) -> Response:
        lines = "".join(f"{record}\n" for record in flags.records(mark))
        headers = _PRIVATE | {"Content-Disposition": f'attachment; filename="{mark}.jsonl"'}
        return Response(lines, headers=headers, media_type="application/x-ndjson")

    @routes.delete("/feedback", status_code=204)
    async def clear() -> None:
        flags.clear_marks()

    return routes


def _watch_fragment(feed: DurableFeed) -> str:
    events, monitor = feed.store.latest_events(), feed.monitor
    return _fragment(
        "serve_watch.html",
        still_open=feed.store.still_open()[::-1],
        events=events[::-1],
        timeline=monitor.timeline,
        alpha=monitor.alpha,
        is_adapting=monitor.baseline.reference is not None,
        unsent=feed.store.backlog(),
    )


def results_fragment(reply: Reply, kind: Kind) -> str:
    counts = Counter(result["verdict"] for result in reply.results)
    summary = {
        "n": len(reply.results),
        "counts": [f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if counts[verdict]],
        "warnings": reply.warnings,
        "n_unreadable": counts["unreadable"],
        "unreadable": [r for r in reply.results if r["verdict"] == "unreadable"][:MOST_CARDS],
    }
    return _fragment(
        "serve_cards.html", cards=reply.cards, style=Previews.of(kind).preview_style, reply=summary
    )


def _fragment(template: str, **data: Any) -> str:
    return render(template, **data).encode(errors="replace").decode()
