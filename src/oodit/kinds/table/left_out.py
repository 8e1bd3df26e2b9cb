"""Why a table's column is no feature."""

from enum import StrEnum


class LeftOut(StrEnum):
    """Each value is what a model file stores, and what a person is shown."""

    LABEL = "the label"
    ID = "the id"
    GROUP = "the group"
    TIME = "the time"
    SERIES = "the series"
    OUTPUT = "your model's output"
    IGNORED = "ignored"
    EMPTY = "empty"
    ROW_NUMBER = "a row number"
    # The rest are guesses.
    LIKE_ID = "an id"
    SERIAL = "a serial number"
    TIMESTAMP = "a timestamp"
    GROWING_TIME = "a timestamp that only grows"
    PERIOD = "a period that will not come back"
    DRIFTS = "drifts out of its range"
    UNREAD_DATES = "dates in a form or a time zone that oodit cannot read"
    OBJECTS = "Python objects, which have no value to read"
    TEXT = "free text"
    IMAGES = "images"

    @property
    def is_guess(self) -> bool:
        return list(LeftOut).index(self) > list(LeftOut).index(LeftOut.ROW_NUMBER)

    @property
    def tells_time(self) -> bool:
        return self in (LeftOut.TIMESTAMP, LeftOut.GROWING_TIME)
