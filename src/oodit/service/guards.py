"""Who may call the service."""

import base64
import hashlib
import hmac
import ipaddress
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

TOKEN_VARIABLE = "OODIT_TOKEN"
_FROM_A_PROXY = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_OTHER_SITE = "The Origin is that of another site."


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Middleware. Without a token, the service is for this machine alone."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reply = None
        if scope["type"] == "http":
            request = Request(scope)
            reply = _by_token(request, self.token) if self.token else _by_place(request.headers)
            if request.method == "HEAD":  # no FastAPI route takes it; the server drops the body
                scope = {**scope, "method": "GET"}
        await (reply or self.app)(scope, receive, send)


def _by_place(headers: Headers) -> Response | None:
    """A web page elsewhere can make a browser call a service on loopback, directly or under a name
    of its own that leads there. The Origin shows the one, and the Host the other."""
    is_local = is_loopback(_name_of(headers.get("host", "")))
    if not is_local or any(name in headers for name in _FROM_A_PROXY):
        return _forbidden(
            "Without a token, the service answers only direct requests to localhost. To use a "
            f"proxy or another name, start it with the environment variable {TOKEN_VARIABLE}."
        )
    return None if _is_own_origin(headers) else _forbidden(_OTHER_SITE)


def _by_token(request: Request, token: str) -> Response | None:
    """A proxy may pass on any Host, so that says nothing here."""
    headers = request.headers
    scheme, _, value = headers.get("authorization", "").encode("latin-1").partition(b" ")
    is_bearer = scheme.lower() == b"bearer" and _is_same(value.strip(), token)
    if is_bearer or request.scope["path"] == "/health":
        return None
    # Cookies ignore the port, so each token has its own name. A token need not fit in a cookie.
    digest = hashlib.sha256(token.encode()).hexdigest()
    name, secret = f"oodit-{digest[:8]}", digest[8:]
    if request.scope["path"] == "/" and _is_same(request.query_params.get("token", ""), token):
        # This takes the token out of the address bar. Neither path is given, for a proxy's prefix.
        reply = RedirectResponse("./", 303, {"Cache-Control": "no-store"})
        is_secure = request.scope["scheme"] == "https"
        reply.set_cookie(name, secret, path=None, secure=is_secure, httponly=True, samesite="lax")
        return reply
    is_password = scheme.lower() == b"basic" and _is_same(_password(value), token)
    if not is_password and not _is_same(request.cookies.get(name, ""), secret):
        detail = "This needs the service's token, as the header Authorization: Bearer TOKEN."
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": 'Basic realm="oodit"'})
    # A browser sends those two for any site. It lets no other site add a header such as the
    # page's, and over plain HTTP it leaves out Sec-Fetch-Site.
    is_ours = "x-requested-with" in headers or headers.get("sec-fetch-site") == "same-origin"
    return None if is_ours or _is_own_origin(headers) else _forbidden(_OTHER_SITE)


def _is_same(given: str | bytes, wanted: str) -> bool:
    return hmac.compare_digest(given.encode() if isinstance(given, str) else given, wanted.encode())


def _is_own_origin(headers: Headers) -> bool:
    origin = headers.get("origin")
    return origin is None or origin.lower().partition("://")[2] == headers.get("host", "").lower()


def _forbidden(detail: str) -> Response:
    return JSONResponse({"detail": detail}, 403)


def _name_of(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _password(credentials: bytes) -> bytes:
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""
