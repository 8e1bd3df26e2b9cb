"""What a request must pass before a route sees it."""

import asyncio
import base64
import hmac
import ipaddress
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from oodit.service import limits

TOKEN_VARIABLE = "OODIT_TOKEN"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Middleware. A web page elsewhere can make a browser call a service on loopback, directly or
    under a name of its own that leads there. The Origin shows the one, and the Host the other."""

    def __init__(self, app: ASGIApp, token: str | None, on_loopback: bool) -> None:
        self.app, self.token, self.on_loopback = app, token, on_loopback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if self.on_loopback and not is_loopback(_name_of(host)):
            detail = "The Host header must be localhost or a loopback address."
            return JSONResponse({"detail": detail}, 403)
        is_own = origin is None or origin.lower().partition("://")[2] == host
        # Behind a proxy the Host may not be the browser's, but the browser says where it is.
        if not is_own and (self.on_loopback or headers.get("sec-fetch-site") != "same-origin"):
            return JSONResponse({"detail": "The Origin is that of another site."}, 403)
        if self.token is None or scope["path"] == "/health":
            return None
        if hmac.compare_digest(_given_token(headers), self.token.encode()):
            return None
        detail = "This needs the service's token, as the header Authorization: Bearer TOKEN."
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": 'Basic realm="oodit"'})


def _name_of(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _given_token(headers: Headers) -> bytes:
    """A browser can send it only as a password."""
    scheme, _, value = headers.get("authorization", "").encode("latin-1").partition(b" ")
    if scheme.lower() != b"basic":
        return value.strip() if scheme.lower() == b"bearer" else b""
    try:
        return base64.b64decode(value).partition(b":")[2]
    except ValueError:
        return b""


def too_large(what: str, most: int) -> HTTPException:
    return HTTPException(413, f"A request may hold at most {most:,} {what}. Send several.")


class Admission:
    """Counts the requests in hand. It is used on the event loop alone."""

    def __init__(self) -> None:
        self.requests = self.bytes = 0

    def enter(self, request: Request) -> int:
        """The bytes that it may take, for `leave`. One that does not say may take the most."""
        size = int(request.headers.get("content-length", limits.BODY_BYTES))
        if size > limits.BODY_BYTES:
            raise too_large("bytes", limits.BODY_BYTES)
        if self.requests >= limits.REQUESTS or self.bytes + size > limits.QUEUED_BYTES:
            raise HTTPException(429, "The queue is full. Try again shortly.", {"Retry-After": "1"})
        self.requests += 1
        self.bytes += size
        return size

    def leave(self, size: int) -> None:
        self.requests -= 1
        self.bytes -= size


async def read_body(request: Request) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(limits.UPLOAD_SECONDS):
            async for piece in request.stream():
                body += piece
                if len(body) > limits.BODY_BYTES:
                    raise too_large("bytes", limits.BODY_BYTES)
    except (TimeoutError, ClientDisconnect) as error:
        detail = f"The body did not arrive whole within {limits.UPLOAD_SECONDS} seconds."
        raise HTTPException(408, detail) from error
    return bytes(body)
