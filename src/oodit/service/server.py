"""Listening, and stopping cleanly."""

import contextlib
import ipaddress
import logging
import os
import secrets
import signal
import socket
import threading
from collections.abc import Callable, Iterator

import uvicorn

from oodit.errors import InputError
from oodit.service.app import Service
from oodit.service.guards import TOKEN_VARIABLE, is_loopback


def run_server(build: Callable[[], Service], host: str, port: int) -> None:
    with _listening(build, host, port) as (_, server, listener):
        # uvicorn ends the requests in flight on a signal, and then raises that signal again.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            server.run([listener])


@contextlib.contextmanager
def serving(build: Callable[[], Service], host: str, port: int) -> Iterator[Service]:
    """In another thread, for as long as the block runs."""
    with _listening(build, host, port) as (service, server, listener):
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield service
        finally:
            server.should_exit = True
            thread.join(timeout=10)


@contextlib.contextmanager
def _listening(
    build: Callable[[], Service], host: str, port: int
) -> Iterator[tuple[Service, uvicorn.Server, socket.socket]]:
    """The port is claimed first, so that a clash is told before the model loads."""
    import python_multipart  # noqa: F401  # Starlette would miss it only at the first upload

    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}.") from error
    with listener:
        host, port = listener.getsockname()[:2]
        token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
        made = None if token or is_loopback(host) else secrets.token_hex(24)
        service, log = build(), logging.getLogger("oodit")
        config = uvicorn.Config(service.app(token or made), log_level="warning", ws="none")
        listener.listen(2048)
        if made:
            log.info("%s", _how_to_use(made, host, port))
        log.info("Serving on %s", _url(host, port))
        yield service, uvicorn.Server(config), listener


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _how_to_use(token: str, host: str, port: int) -> str:
    # 0.0.0.0 is no address to open. A container's own name is none either, but its loopback is.
    is_any = ipaddress.ip_address(host).is_unspecified
    names = [socket.gethostname(), "localhost"] if is_any else [host]
    links = "".join(f"    {_url(name, port)}/?token={token}\n" for name in names)
    return (
        f"Other machines can reach this service, so it needs a token. Open the page at\n{links}"
        f"or send the header\n    Authorization: Bearer {token}\n"
        f"To keep one token from run to run, set {TOKEN_VARIABLE}."
    )
