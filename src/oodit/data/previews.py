"""Inputs made small enough to show in a report, and to keep in a model."""

#: An image's data URL, a row's first cells by column, or else a short text.
Preview = str | dict[str, str]

CELLS_SHOWN = 12


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "..."
