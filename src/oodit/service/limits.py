"""The most that the service takes. docs/service.md states the same figures."""

from fastapi import HTTPException

BODY_BYTES = 32 * 2**20
INPUTS = 10_000
#: In the files that are tried on the page.
TRIED_INPUTS = 100_000
FILES = 256
#: Once it is parsed, each of these takes many times its bytes.
VALUES, CONTAINERS, KEYS = 8_000_000, 500_000, 100_000
#: Room for the widest vector, and for a record around it.
INPUT_VALUES = 1_100_000
#: Of the requests that are being received, are waiting, or are being scored.
REQUESTS, QUEUED_BYTES = 256, 256 * 2**20
UPLOAD_SECONDS = 60
#: Of the recent flags, again of the inputs that were tried on the page, and of the marked ones.
KEPT_BYTES, MARKED = 64 * 2**20, 1000


def too_large(what: str, most: int) -> HTTPException:
    return HTTPException(413, f"A request may hold at most {most:,} {what}. Send less in each.")
