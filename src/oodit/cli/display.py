"""Printing for people. A user's text is never read as markup or as terminal codes."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from oodit.errors import printable
from oodit.stores import shown

_PIPED_WIDTH = 160


def print_text(text: str, stderr: bool = False) -> None:
    print(printable(text), file=sys.stderr if stderr else sys.stdout)


def print_written(*paths: Path | str | None) -> None:
    for path in filter(None, paths):
        print_text(f"Wrote {shown(path) if isinstance(path, Path) else path}.", stderr=True)


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> None:
    """A header of empty names is left out."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH, highlight=False)
    lines = box.SIMPLE_HEAD if any(header) else None
    table = Table(box=lines, show_header=any(header), show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell).replace("\t", " "))) for cell in row))
    if title:
        console.print(Text(f"\n{printable(title)}", style="bold"))
    with console.capture() as captured:
        console.print(table)
    console.file.write(re.sub(r" +$", "", captured.get(), flags=re.MULTILINE))


def shortened(items: Sequence[Any], most: int = 12) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more
