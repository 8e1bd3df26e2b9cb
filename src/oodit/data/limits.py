"""The most that oodit takes. docs/reference.md states the same figures."""

IMAGE_PIXELS = 175_000_000
TABLE_COLUMNS = 20_000
TEXT_CHARACTERS = 10_000_000
VECTOR_WIDTH = 1_000_000
MODEL_BYTES = 4 * 2**30
