"""What oodit raises and warns with."""

import difflib
import functools
import inspect
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar, cast


class InputError(ValueError):
    """Data, an option or a file that oodit cannot use. The message names the cause."""

    def __init__(self, message: object = "") -> None:
        super().__init__(printable(without_secrets(str(message))))


class OoditWarning(UserWarning):
    """The work went on, but the result may not be what was meant."""


_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
#: In a URL, even one that has lost a slash as a path: what follows the user's name, and options.
_PASSWORD = re.compile(r"(\b[a-z][\w+]{1,30}:/+[^:/\s]{0,200}):\S{0,1000}@", re.I)
_SECRET_OPTION = re.compile(
    r"([?&;]\w{0,30}(?:password|pwd|token|secret|sig)\w{0,30}=)[^&\s]*", re.I
)
_withheld = ContextVar[list[str] | None]("oodit_withheld", default=None)
_heard = ContextVar[list[str] | None]("oodit_heard", default=None)
_Job = TypeVar("_Job", bound=Callable[..., Any])


@contextmanager
def without_warnings() -> Iterator[list[str]]:
    """oodit's own go to a list instead, in this thread alone: `warnings.catch_warnings` would
    reach every thread."""
    messages: list[str] = []
    token = _withheld.set(messages)
    try:
        yield messages
    finally:
        _withheld.reset(token)


def noting_warnings(job: _Job) -> _Job:
    """It warns as usual, and its report can also list `warnings_so_far`."""

    @functools.wraps(job)
    def noting(*arguments: Any, **named: Any) -> Any:
        token = _heard.set([])
        try:
            return job(*arguments, **named)
        finally:
            _heard.reset(token)

    return cast(_Job, noting)


def warnings_so_far() -> list[str]:
    return list(dict.fromkeys(_heard.get() or ()))


def warn(message: str) -> None:
    """Warn, pointing at the first caller outside this package."""
    if (withheld := _withheld.get()) is not None:
        withheld.append(printable(message))
        return
    if (heard := _heard.get()) is not None:
        heard.append(printable(message))
    package = str(Path(__file__).parent)
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(printable(message), OoditWarning, stacklevel=level)


#: For each extra, the modules that it brings.
_EXTRAS = {
    "deep": "torch transformers huggingface_hub zuko pi_heif matplotlib pooch",
    "onnx": "onnx onnxruntime onnxscript",
    "mlflow": "mlflow",
    "ray": "ray",
    "serve": "fastapi starlette pydantic uvicorn prometheus_client python_multipart",
    "sql": "sqlalchemy psycopg duckdb",
}


class MissingExtraError(InputError):
    """A job needs a library that only one of oodit's extras installs."""


@contextmanager
def naming_extras() -> Iterator[None]:
    """Optional libraries are imported where they are used. This says how to get a missing one."""
    try:
        yield
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        extra = next((name for name, brings in _EXTRAS.items() if module in brings.split()), None)
        if extra is None:
            raise
        raise MissingExtraError(
            f"This needs {module}, from oodit's {extra} extra. "
            f'In a clone of oodit, run: pip install ".[{extra}]"'
        ) from error


@contextmanager
def refusing(errors: tuple[type[Exception], ...], problem: str, advice: str) -> Iterator[None]:
    """Turn a library's errors into a refusal that quotes them."""
    try:
        yield
    except InputError:
        raise
    except errors as error:
        raise InputError(f"{problem} ({error}). {advice}") from error


def counted(count: int, thing: str) -> str:
    """As in "1 row" or "2,000 rows"."""
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], thing: str = "column", most: int = 8) -> str:
    """As in "the columns 'a', 'b'"."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return f"the {thing}{'s' * (len(names) > 1)} {', '.join(map(repr, names[:most]))}{more}"


def joined(words: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def printable(text: str) -> str:
    """With the codes that a terminal would obey spelt out, since the text may be a user's."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def without_secrets(text: str) -> str:
    """With the password left out of each URL."""
    return _SECRET_OPTION.sub(r"\1***", _PASSWORD.sub(r"\1@", text))


def suggest(wrong: str, names: Iterable[str]) -> str:
    """A sentence that offers the names nearest to a mistyped one."""
    choices = list(names)
    if close := difflib.get_close_matches(wrong, choices, n=3):
        return f"Did you mean {' or '.join(map(repr, close))}?"
    more = ", ..." if len(choices) > 30 else ""
    return f"Choose from: {', '.join(choices[:30])}{more}." if choices else "There are none."
