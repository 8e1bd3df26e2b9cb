"""Time zones, however they are written, as plain offsets."""

import re
from typing import Any

import numpy as np
import pandas as pd

from oodit.core import Array

#: As in GMT+0200 or UTC-5, which pandas would take for POSIX's, whose sign is the other.
_NAMED_OFFSET = re.compile(r"(:[\d.]+ ?(?:[AP]M )?)(?![AP]M)[A-Z]{2,4} ?([+-])(\d\d?):?(\d\d)?\b")
#: JavaScript and Java write the zone's name after its offset.
_COMMENT = re.compile(r"(?<=[\dZ])(?: \([^()]*(?:\([^()]*\))?\)|\[[\w/+-]+\])$")
_ZONE = re.compile(r"(?<=[\dMm] )(?![AP]M\b)[A-Z]{2,5}\b(?![+-]\d)(?= \d{4}$|$)")
_OFFSET = re.compile(r":\d\d(?:\.\d+)? ?(?:[AP]M )?([+-])(\d\d):?(\d\d)?\b")
#: CST, BST and IST each name several zones. They are taken for North America, Britain and India.
_ZONES_BY_OFFSET = {
    "+0000": "UT UTC GMT WET",
    "+0100": "CET MEZ BST WEST WAT",
    "+0200": "CEST MESZ EET SAST",
    "+0300": "EEST MSK EAT",
    "+0530": "IST",
    "+0800": "HKT SGT AWST",
    "+0900": "JST KST",
    "+1000": "AEST",
    "+1100": "AEDT",
    "+1200": "NZST",
    "+1300": "NZDT",
    "-0300": "BRT ADT",
    "-0400": "EDT AST",
    "-0500": "EST CDT",
    "-0600": "CST MDT",
    "-0700": "MST PDT",
    "-0800": "PST AKDT",
    "-0900": "AKST",
    "-1000": "HST",
}
_OFFSETS = {zone: offset for offset, zones in _ZONES_BY_OFFSET.items() for zone in zones.split()}


def with_plain_offset(text: str) -> str | None:
    """Of a date with a time. None if nothing tells the offset of its zone."""
    text = _COMMENT.sub("", text)
    text = _NAMED_OFFSET.sub(lambda at: f"{at[1]}{at[2]}{at[3]:0>2}{at[4] or '00'}", text)
    if zone := _ZONE.search(text):
        if re.search(r":\d\d(\.\d+)? ?[+-]\d\d:?\d\d $", text[: zone.start()]):
            return text.replace(f" {zone[0]}", "")
        return text.replace(zone[0], _OFFSETS[zone[0]]) if zone[0] in _OFFSETS else None
    return text


def offset_of(cell: Any) -> float:
    """In seconds east of UTC, or NaN if the cell does not say."""
    if not isinstance(cell, str):
        return cell.utcoffset().total_seconds() if getattr(cell, "tzinfo", None) else np.nan
    found = _OFFSET.search(with_plain_offset(cell.strip()) or "")
    return float(f"{found[1]}{3600 * int(found[2]) + 60 * int(found[3] or 0)}") if found else np.nan


def name_of(cell: Any) -> str | None:
    """Such as Europe/Paris. The attributes are those of zoneinfo and of pytz."""
    zone = getattr(cell, "tzinfo", None)
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


def offsets_in(zone: str, times: Array) -> Array:
    """For seconds since 1970."""
    instants = pd.DatetimeIndex(times.astype("datetime64[s]"))
    local = instants.tz_localize("UTC").tz_convert(zone).tz_localize(None)
    return np.asarray((local - instants).total_seconds())
