"""What the program owes to the process that it runs in: its output, and a clean end."""

import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """SIGTERM unwinds the program as Ctrl-C does, so that no temporary file is left."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, _exit)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def stopping(stop: threading.Event) -> Iterator[None]:
    """The first SIGTERM or Ctrl-C only sets the event, so that the work in hand is finished."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGINT) if is_main else ()

    def ask(number: int, frame: Any) -> None:
        signal.signal(number, _exit)
        threading.Thread(target=stop.set).start()  # this thread may hold the event's lock

    before = {number: signal.signal(number, ask) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    log, handler = logging.getLogger("oodit"), logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)


def _exit(number: int, frame: Any) -> None:
    sys.exit(128 + number)


@contextmanager
def whole_output() -> Iterator[None]:
    """Standard output is written to its last byte, or OSError is raised.

    Without a buffer, as under PYTHONUNBUFFERED, Python drops the rest of a short write in silence.
    """
    given = sys.__stdout__
    if given is None or given is not sys.stdout:  # a caller has taken it over
        yield
        return
    given.flush()
    is_terminal = given.isatty()
    output = io.TextIOWrapper(
        open(os.dup(given.fileno()), "wb"),  # noqa: SIM115  # closed with its wrapper
        encoding=given.encoding if is_terminal else "utf-8",
        errors="backslashreplace",
        line_buffering=True,
    )
    with output, redirect_stdout(output):
        yield
