"""Limiting the threads of BLAS, whose one setting all the callers in a process share."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_wishes: list[int] = []
_restore = ExitStack()


@cache
def _libraries() -> Any:
    """Finding them takes longer than scoring a row."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def usual_blas_threads() -> int:
    """As the process began, which may be fewer than it has cores."""
    with _lock:
        _restore.close()
        found = max((each.num_threads for each in _libraries().lib_controllers), default=1)
        _apply_wishes()
    return int(found)


def _apply_wishes() -> None:
    _restore.close()
    if _wishes:
        _restore.callback(_libraries().limit(limits=min(_wishes)).restore_original_limits)


@contextmanager
def blas_threads(most: int) -> Iterator[None]:
    """While blocks overlap, the lowest limit holds. The last to end restores the first setting."""
    with _lock:
        _wishes.append(most)
        _apply_wishes()
    try:
        yield
    finally:
        with _lock:
            _wishes.remove(most)
            _apply_wishes()
