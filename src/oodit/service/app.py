"""The routes that programs call."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.openapi.utils import get_openapi
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from oodit import __version__
from oodit.core import Source
from oodit.detector import Detector
from oodit.errors import InputError
from oodit.jobs.score.feed import Feed
from oodit.jobs.score.json_inputs import input_schema
from oodit.jobs.watch.feed import DurableFeed, Keep, Refused, Tolerance
from oodit.jobs.watch.reloading import Reloading
from oodit.jobs.watch.state import State, StateError
from oodit.options import check_rate
from oodit.service.admission import Admission
from oodit.service.batching import Batcher
from oodit.service.bodies import SHORT_BYTES, parse_body
from oodit.service.flags import Flags
from oodit.service.guards import Guard
from oodit.service.metrics import Metrics
from oodit.service.openapi import require_token, score_operation
from oodit.service.page import page_routes
from oodit.service.scoring import Job, Reply, ServedModel

_POLL_SECONDS = 1


class Service:
    """With a `store` its feed is a watch's. If it `only_shows` a watch, requests are trials."""

    def __init__(
        self,
        path: Path,
        load: Callable[[], Detector],
        window: int = 500,
        recent: int = 100,
        store: State | None = None,
        tolerance: Tolerance | None = None,
        only_shows: bool = False,
    ) -> None:
        self.name, self.metrics, self.flags = path.name, Metrics(), Flags(recent, store)
        self.models = Reloading(path, lambda: ServedModel(load(), self.metrics, self.flags, window))
        self._served, self._only_shows = self.models.current, only_shows
        self.feed = Feed(self._served.stream)
        if store is not None:
            self.feed = DurableFeed(self._served.stream, None, store, tolerance or Tolerance())
            self.metrics.watch(self.feed)
        self._admission = Admission()
        self._batcher = Batcher[Job](self._score)
        # A parsed body is many times its bytes, so long ones wait their turn unparsed.
        self._long_turn = asyncio.Lock()

    def app(self, token: str | None) -> FastAPI:
        # Swagger's page would come from the internet.
        app = FastAPI(lifespan=self._running, docs_url=None, redoc_url=None)
        app.add_api_route("/score", self.score, methods=["POST"])
        app.add_api_route("/try", self.trial, methods=["POST"], include_in_schema=False)
        for route in (self.health, self.info):
            app.add_api_route(f"/{route.__name__}", route)
        app.add_api_route("/metrics", self.prometheus, name="metrics", response_class=Response)
        shown = self.models, self.metrics, self.flags, self.feed
        app.include_router(page_routes(self.name, *shown, is_watch=self._only_shows))
        app.add_middleware(Guard, token=token)
        app.openapi = lambda: self._openapi(app, token)  # type: ignore[method-assign]
        return app

    @asynccontextmanager
    async def _running(self, app: FastAPI) -> AsyncIterator[None]:
        async def watch() -> None:
            while True:
                await asyncio.sleep(_POLL_SECONDS)
                await asyncio.to_thread(self._poll)

        watching = asyncio.create_task(watch())
        yield
        watching.cancel()
        self._batcher.close()

    def _openapi(self, app: FastAPI, token: str | None) -> dict[str, Any]:
        model = self.models.current.model
        about = f"Flags inputs unlike the known ones. This model takes {model.kind.describe()}."
        found = get_openapi(
            title="oodit", version=__version__, description=about, routes=app.routes
        )
        found["paths"]["/score"]["post"] |= score_operation(input_schema(model))
        if token:
            require_token(found)
        return found

    async def health(self) -> dict[str, str]:
        """It answers once the model is warm."""
        return {"status": "ok"}

    async def info(self) -> Response:
        """What `oodit info --json` prints."""
        return _as_response(self.models.current.info)

    async def prometheus(self) -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(self.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def score(self, request: Request) -> Response:
        """Give each input a verdict, a p-value and a reason."""
        start, status = time.perf_counter(), 500
        try:
            response = await self._respond(request, is_trial=False)
            status = response.status_code
            return response
        finally:
            self.metrics.requests.labels(status).inc()
            self.metrics.seconds.observe(time.perf_counter() - start)

    async def trial(self, request: Request) -> Response:
        """For the page. It changes no feed and no count."""
        return await self._respond(request, is_trial=True)

    async def _respond(self, request: Request, is_trial: bool) -> Response:
        headers = None
        try:
            async with (
                self._admission.body_of(request) as content,
                self._long_turn if len(content) > SHORT_BYTES else nullcontext(),
            ):
                return await self._answer(request, content, is_trial)
        except HTTPException as error:
            detail, status, headers = error.detail, error.status_code, error.headers
        except StateError as error:
            detail, status = str(error), 503
        except InputError as error:
            detail, status = str(error), 422
        # These come from values that JSON can hold and an array cannot.
        except (TypeError, OverflowError, RecursionError) as error:
            detail, status = f"The inputs hold a value that cannot be read: {error}.", 422
        self._notice("A request was refused in the last hour", detail, is_trial)
        return _as_response({"detail": detail[:2000]}, status, headers)

    def _notice(self, what: str, detail: str, is_trial: bool) -> None:
        if not (is_trial or self._only_shows):  # the detail may quote an input
            self.metrics.notice(f"{what}: {detail[:500]}" if self.flags.most else f"{what}.")

    async def _answer(self, request: Request, content: bytes, is_trial: bool) -> Response:
        body = await parse_body(content, request.headers)
        model = self.models.current.model
        job = Job(body, _alpha(request.query_params.get("alpha", body.alpha)), is_trial)
        if body.texts or body.images or body.refused:
            await asyncio.to_thread(body.sort_out, model, is_trial)
        key = None if is_trial or len(content) > SHORT_BYTES else body.batching_key(model.kind)
        reply = await self._batcher.submit(job, None if key is None else (job.alpha, key))
        for warning in reply["warnings"] + [": ".join(each) for each in body.refused[:1]]:
            self._notice("A request got a warning in the last hour", warning, is_trial)
        return _as_response(reply)

    def _poll(self) -> None:
        if self.models.poll():
            self.metrics.reloads.labels("refused" if self.models.problem else "loaded").inc()
            if not self.models.problem:
                self.metrics.show_check(None)

    def refresh(self) -> None:
        self._served = self.models.current
        self.feed.use(self._served.stream)

    def follow(self, sources: Sequence[Source] | Refused, keep: Keep) -> dict[str, Any]:
        """Scores what a watch has read."""
        assert isinstance(self.feed, DurableFeed)
        scoring = partial(self.feed.columns, sources, keep=keep)
        return self._served.score(scoring, self.feed.state.count)

    def _score(self, jobs: list[Job]) -> list[Reply]:
        if not self._only_shows:
            self.refresh()
        if not (self._only_shows or jobs[0].is_trial):
            return self._served.answer(jobs, self.feed)
        # It starts from the live feed's past, and is then thrown away.
        served, feed = self.models.current, Feed(self.feed.template)
        feed.state = self.feed.state
        feed.use(served.stream)
        return (
            [served.trial(jobs[0], feed)] if jobs[0].is_trial else served.answer(jobs, feed, False)
        )


def _alpha(given: Any) -> float | None:
    try:
        number = float(given) if isinstance(given, str) else given
    except ValueError:
        number = given[:50]
    return None if given is None else check_rate(number, "alpha")


def _as_response(content: Any, status: int = 200, headers: Any = None) -> Response:
    """In ASCII, which can hold even half an emoji."""
    return Response(json.dumps(content, default=str), status, headers, "application/json")
