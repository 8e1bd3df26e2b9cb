"""Where some rows are in a database. This imports no library."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from oodit.errors import InputError

_URL = re.compile(
    r"((?:postgres(?:ql)?|sqlite|duckdb|mysql|mariadb|mssql|oracle)(?:\+\w+)?)://", re.I
)
_FILES = {".sqlite": "sqlite", ".sqlite3": "sqlite", ".db": "sqlite", ".duckdb": "duckdb"}
#: Ends the name of rows that a query gives.
OF_A_QUERY = " (a query)"


@dataclass(frozen=True, repr=False)
class Rows:
    """A table of a database, or a query. With neither, it is the database's only table."""

    #: A SQLAlchemy URL, which may hold a password, or the path of a file.
    url: str
    table: str | None = None
    query: str | None = None

    def __str__(self) -> str:
        """Without the password, and without the URL's options and the query, which may hold one."""
        shown = self.url
        if self._is_url:  # a password may hold any character
            shown = re.sub(r"(://[^:/]*):.*@", r"\1@", shown, flags=re.S).partition("?")[0]
        return shown + OF_A_QUERY if self.query else "#".join(filter(None, [shown, self.table]))

    def __repr__(self) -> str:
        return f"<rows of {self}>"

    @property
    def _is_url(self) -> bool:
        return "://" in self.url

    @property
    def system(self) -> str:
        """Such as postgresql or sqlite."""
        if self._is_url:
            name = re.split("[+:]", self.url.lower())[0]
            return "postgresql" if name == "postgres" else name
        if os.path.isfile(path := Path(self.url).expanduser()):  # both use the ending .db
            with path.open("rb") as file:
                return "duckdb" if file.read(12)[8:] == b"DUCK" else "sqlite"
        return _FILES.get(path.suffix.lower(), "sqlite")

    @property
    def file(self) -> Path | None:
        """None for a database on a server."""
        if self.system not in _FILES.values():
            return None
        path = self.url.partition(":///")[2].partition("?")[0] if self._is_url else self.url
        return Path(path).expanduser().absolute()


def rows_at(address: object, table: str | None = None, query: str | None = None) -> Rows | None:
    """None unless the address names a database. A table after a # in it overrules the others."""
    if isinstance(address, Rows):
        return address
    if not isinstance(address, str | os.PathLike):
        return None
    url, own = _split(os.fspath(address))
    if not (_URL.match(url) or ("://" not in url and Path(url).suffix.lower() in _FILES)):
        return None
    if os.path.isdir(url):  # Hive names a folder of tables so
        return None
    return Rows(url, own) if own else Rows(url, table, query)


def _split(address: str) -> tuple[str, str]:
    """A password or a file's name may hold a # too."""
    url, mark, table = address.rpartition("#")
    is_table = mark and not os.path.exists(address) and not ("://" in url and "@" in table)
    return (url, table) if is_table else (address, "")


def sql(url: str | os.PathLike[str], query: str | None = None, *, table: str | None = None) -> Rows:
    """Rows in a database, to pass wherever data is taken. Each call that gets them reads them anew.

    It needs the extra `sql`.

    Args:
        url: A SQLAlchemy URL, or the path of a SQLite or DuckDB file.
        query: A statement that gives rows. It is sent as it is written.
        table: Instead of `query`: the name of a table or a view, with any schema before a dot.
    """
    if query is not None and table is not None:
        raise InputError("Give either a table or a query, not both.")
    if hasattr(url, "render_as_string"):  # SQLAlchemy's own, whose text hides the password
        url = url.render_as_string(hide_password=False)
    if not isinstance(url, str | os.PathLike) or not isinstance(query or table or "", str):
        raise InputError("oodit.sql takes a database's URL, and a query or a table, all as text.")
    if query is not None and len(query.split()) < 2:
        raise InputError(
            f"{query!r} is no query. To read a table, pass --table (table= in Python)."
        )
    return rows_at(url, table, query) or Rows(os.fspath(url), table, query)


def chosen_table(rows: Rows, tables: list[str]) -> str:
    """For rows that name neither a table nor a query."""
    if len(tables) == 1:
        return tables[0]
    held = f"the tables {', '.join(tables[:30])}" if tables else "no table"
    raise InputError(f"{rows} holds {held}. Pass --table or --query (oodit.sql in Python).")
