"""Taking in a request's body, within the limits on all the requests in hand."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from oodit.service import limits


class Admission:
    """Bytes count as they arrive, so a body takes no room for a length that it only announces, or
    does not know. It is used on the event loop alone."""

    def __init__(self) -> None:
        self._requests = self._bytes = 0

    @asynccontextmanager
    async def body_of(self, request: Request) -> AsyncIterator[bytes]:
        """It keeps its room until the block ends."""
        pieces: list[bytes] = []
        self._requests += 1
        try:
            self._check(int(request.headers.get("content-length", 0)))
            if self._requests > limits.REQUESTS:
                raise _queue_is_full()
            await self._receive(request, pieces)
            pieces = [b"".join(pieces)]
            yield pieces[0]
        finally:
            self._requests -= 1
            self._bytes -= sum(map(len, pieces))

    async def _receive(self, request: Request, pieces: list[bytes]) -> None:
        size = 0
        try:
            async with asyncio.timeout(limits.UPLOAD_SECONDS):
                async for piece in request.stream():
                    pieces.append(piece)
                    self._bytes += len(piece)
                    self._check(size := size + len(piece))
        except (TimeoutError, ClientDisconnect) as error:
            detail = f"The body did not arrive whole within {limits.UPLOAD_SECONDS} seconds."
            raise HTTPException(408, detail) from error

    def _check(self, size: int) -> None:
        if size > limits.BODY_BYTES:
            raise limits.too_large("bytes", limits.BODY_BYTES)
        if self._bytes > limits.QUEUED_BYTES:
            raise _queue_is_full()


def _queue_is_full() -> HTTPException:
    return HTTPException(429, "The queue is full. Try again shortly.", {"Retry-After": "1"})
