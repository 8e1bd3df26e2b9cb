"""Listening, and stopping cleanly."""

import contextlib
import logging
import os
import signal
import socket
from collections.abc import Callable

import uvicorn

from oodit.errors import InputError, warn
from oodit.service.app import Service
from oodit.service.guards import TOKEN_VARIABLE, is_loopback


def run_server(build: Callable[[], Service], host: str, port: int) -> None:
    """The port is claimed first, so that a clash is told before the model loads."""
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
        if token is None and not is_loopback(host):
            warn(
                f"Anyone who can reach {host} can use this model, and see its recent inputs. Set "
                f"{TOKEN_VARIABLE} to ask for a token."
            )
        app = build().app(token, is_loopback(host))
        log = logging.getLogger("oodit.serve")
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
        listener.listen(2048)
        log.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
        # uvicorn ends the requests in flight on a signal, and then raises that signal again.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])
