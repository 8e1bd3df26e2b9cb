"""The most that the service takes. docs/service.md states the same figures."""

BODY_BYTES = 32 * 2**20
INPUTS = 10_000
FILES = 256
#: Of the requests that are being received, are waiting, or are being scored.
REQUESTS, QUEUED_BYTES = 256, 256 * 2**20
UPLOAD_SECONDS = 60
#: Of the recent flags, and again of the marked ones.
KEPT_BYTES, MARKED = 64 * 2**20, 1000
