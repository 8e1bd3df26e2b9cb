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
from oodit.service.page import page_routes, results_fragment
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
        for route in (self.health, self.info):
            app.add_api_route(f"/{route.__name__}", route)
        app.add_api_route("/metrics", self.prometheus, name="metrics", response_class=Response)
        app.include_router(page_routes(self.name, self.models, self.metrics, self.flags, self.feed))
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
            async with (
                self._admission.body_of(request) as content,
                self._long_turn if len(content) > SHORT_BYTES else nullcontext(),
            ):
                response = await self._answer(request, content)
            status = 200
            return response
        except HTTPException as error:
            status = error.status_code
            return _as_response({"detail": error.detail}, status, error.headers)
        except StateError as error:
            status = 503
            return _as_response({"detail": str(error)}, status)
        # The last three come from values that JSON can hold and an array cannot.
        except (InputError, TypeError, OverflowError, RecursionError) as error:
            status, is_ours = 422, isinstance(error, InputError)
            detail = (
                str(error) if is_ours else f"The inputs hold a value that cannot be read: {error}."
            )
            return _as_response({"detail": detail[:2000]}, status)
        finally:
            self.metrics.requests.labels(status).inc()
            self.metrics.seconds.observe(time.perf_counter() - start)

    async def _answer(self, request: Request, content: bytes) -> Response:
        body = await parse_body(content, request.headers)
        query, model = request.query_params, self.models.current.model
        job = Job(body, _alpha(query.get("alpha", body.alpha)), "cards" in query)
        if body.texts:
            await asyncio.to_thread(body.check_length, model)
        key = (
            None if job.with_cards or len(content) > SHORT_BYTES else body.batching_key(model.kind)
        )
        reply = await self._batcher.submit(job, None if key is None else (job.alpha, key))
        answer = {"results": reply.results, "warnings": reply.warnings}
        if job.with_cards:
            answer["html"] = results_fragment(reply, model.kind)
        return _as_response(answer)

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
        return self._served.score(partial(self.feed.columns, sources, keep=keep))[0]

    def _score(self, jobs: list[Job]) -> list[Reply]:
        if self._only_shows:
            served = self.models.current
            return served.answer(jobs, Feed(served.stream), counts=False)
        self.refresh()
        return self._served.answer(jobs, self.feed)


def _alpha(given: Any) -> float | None:
    try:
        number = float(given) if isinstance(given, str) else given
    except ValueError:
        number = given[:50]
    return None if given is None else check_rate(number, "alpha")


def _as_response(content: Any, status: int = 200, headers: Any = None) -> Response:
    """In ASCII, which can hold even half an emoji."""
    return Response(json.dumps(content, default=str), status, headers, "application/json")
