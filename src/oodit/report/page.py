"""A report: plain data, and the template that turns it into one HTML file."""

import html
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oodit import __version__
from oodit.files import check_page_output, replacing
from oodit.jobs.verdict import STATUS_WORDS, verdict_in_words
from oodit.model.model import Model

if TYPE_CHECKING:
    import jinja2


@dataclass(frozen=True, repr=False)
class Report:
    """Shows itself in a notebook. `to_dict` gives its figures, and `to_html` the page."""

    _template: str
    _data: dict[str, Any]
    _charts: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON, without the pictures and excerpts of inputs."""
        plain: dict[str, Any] = _without_previews(self._data)
        return plain

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The page, which opens offline. Also written to `path`, if given."""
        page = render(self._template, **self._data, charts=self._charts)
        if path is not None:
            check_page_output(Path(path))
            with replacing(Path(path)) as temporary:
                temporary.write_text(page, encoding="utf-8", errors="replace")
        return page

    def _repr_html_(self) -> str:
        # In a frame, so that the page's styles and the notebook's leave each other alone.
        return (
            f'<iframe srcdoc="{html.escape(self.to_html())}" '
            'sandbox="allow-scripts allow-downloads" '
            'style="width:100%;height:760px;border:0"></iframe>'
        )

    def __repr__(self) -> str:
        return "\n".join([verdict_in_words(self._data), *self._data["advice"]])


def described(model: Model) -> dict[str, Any]:
    """So that a report says what judged the data."""
    about = {"input": model.kind.describe(), "n_training": model.record.n_training}
    return {"name": model.file_name or None} | about


def render(template: str, /, **data: Any) -> str:
    return _templates().get_template(template).render(**data, version=__version__)


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": str}
    templates.globals["status_words"] = STATUS_WORDS
    templates.filters |= {
        "figure": _figure,
        "count": "{:,}".format,
        "heat": _heat,
        "short_names": _short_names,
    }
    return templates


def _figure(value: float | None, form: str = ".3f") -> str:
    return "\N{EN DASH}" if value is None else format(value, form)


def _heat(auroc: float) -> float:
    """0 for a coin and 1 from 0.995, by the logarithm of the error: good views differ there."""
    return round(math.log(0.5 / min(max(1 - auroc, 0.005), 0.5), 100), 2)


def _short_names(paths: Iterable[str]) -> dict[str, str]:
    """Each path's last part, if those tell them apart."""
    short = {path: Path(path).name or path for path in paths}
    distinct = len(set(short.values())) == len(short)
    return {p: name if distinct and os.path.exists(p) else p for p, name in short.items()}


def _without_previews(value: Any, is_record: bool = False) -> Any:
    """Records are the items of lists. Elsewhere a key may be the user's name for something."""
    if isinstance(value, dict):
        dropped = ("preview", "cell", "pictures", "quote") if is_record else ()
        return {key: _without_previews(item) for key, item in value.items() if key not in dropped}
    return [_without_previews(item, True) for item in value] if isinstance(value, list) else value
