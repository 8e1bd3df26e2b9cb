"""Arguments and options that several commands take. Those of a detector come from `Options`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oodit.errors import InputError
from oodit.options import OPTIONS, declared, flag_of

if TYPE_CHECKING:
    from oodit.detector import Detector

Command = Callable[..., None]
_KEYWORD = inspect.Parameter.KEYWORD_ONLY


def _option(flag: str, metavar: str, meaning: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=meaning, show_default=False)


def output(meaning: str) -> Any:
    return typer.Option("-o", "--output", metavar="PATH", help=meaning)


def located(data: list[str], table: str | None, query: str | None) -> list[Any]:
    """With --table or --query, each database among the data becomes those rows of it."""
    if table is None and query is None:
        return list(data)
    from oodit.sources.databases.address import rows_at, sql

    if not any(map(rows_at, data)):
        raise InputError(
            "--table and --query are for a database: a URL such as postgresql://host/name, or a "
            ".sqlite or .duckdb file."
        )
    return [sql(each, query, table=table) if rows_at(each) else each for each in data]


def named_sets(data: list[str] | None) -> dict[str, str]:
    """A database's name goes without its password."""
    from oodit.sources.databases.address import rows_at

    return {str(rows_at(name) or name): name for name in data or ()}


ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file made by oodit fit.")]
KnownData = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="Known inputs: a table, images, text or an array. - is standard input."
    ),
]
LabelFile = Annotated[
    Path | None, _option("--label-file", "FILE", "One label for each input: text, .npy or IDX.")
]
CalibrationData = Annotated[
    str | None, _option("--calibration", "DATA", "Known inputs that nothing was trained on.")
]
MovedBackbone = Annotated[
    str | None,
    typer.Option(
        "--backbone",
        "--network",
        metavar="PATH",
        help="Where the model's backbone or network is now, if it has moved.",
        show_default=False,
    ),
]
Alpha = Annotated[
    float | None,
    _option("--alpha", "RATE", "The share of known inputs to flag. By default it is the fit's."),
]
Unknown = Annotated[
    list[str] | None, _option("--unknown", "DATA", "Inputs that should be flagged. Repeatable.")
]
Table = Annotated[str | None, _option("--table", "NAME", "The table to read, of a database.")]
Query = Annotated[str | None, _option("--query", "SQL", "Instead of --table: a query.")]
Host = Annotated[
    str,
    typer.Option(metavar="ADDRESS", help="Where to listen. Beyond loopback, callers need a token."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Report = Annotated[Path | None, _option("--report", "OUT.html", "Also write an HTML report.")]
Groups = Annotated[
    Path | None, _option("--groups", "DIR", "Also write each group of flags, for an update.")
]


def _parameter(name: str, meaning: str | None, keeps_default: bool) -> inspect.Parameter:
    option, default = declared(name), OPTIONS[name].default if keeps_default else None
    flags = [] if option.shell is bool else [flag_of(name)]
    text = (meaning or option.meaning) + " Repeatable." * (option.shell == list[str])
    info = typer.Option(*flags, metavar=option.metavar, help=text, show_default=default is not None)
    annotation = Annotated[option.shell | None, info]  # type: ignore[name-defined]
    return inspect.Parameter(name, _KEYWORD, default=default, annotation=annotation)


def _with_parameters(
    command: Command, added: list[inspect.Parameter], gather: Callable[[dict[str, Any]], Any]
) -> Command:
    """The added ones are gathered into the command's first argument."""
    own = [each.replace(kind=_KEYWORD) for each in inspect.signature(command).parameters.values()]
    required = [each for each in added if each.default is inspect.Parameter.empty]
    parameters = [*required, *own[1:], *(each for each in added if each not in required)]

    @wraps(command)
    def run(**given: Any) -> None:
        command(gather({each.name: given.pop(each.name) for each in added}), **given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def with_options(*names: str, **meanings: str) -> Callable[[Command], Command]:
    """The command first gets those options of `Detector`, as a dict. It may reword some."""
    added = [_parameter(name, meanings.get(name), keeps_default=True) for name in names]

    def gather(given: dict[str, Any]) -> dict[str, Any]:
        options = {name: value for name, value in given.items() if value not in (None, [])}
        if "types" in options:
            options["types"] = dict(map(_column_and_type, options["types"]))
        return options | {"verbose": True}

    return lambda command: _with_parameters(command, added, gather)


def all_but(*names: str) -> list[str]:
    return [name for name in OPTIONS if name not in (*names, "verbose")]


def _column_and_type(given: str) -> tuple[str, str]:
    column, equals, type_ = given.rpartition("=")
    if not equals:
        raise InputError(f"--type takes COLUMN=TYPE, as in ward=category, not {given!r}.")
    return column, type_.strip().lower()


def check_one_label(column: str | None, label_file: Path | None) -> None:
    if column is not None and label_file is not None:
        raise InputError("Give either --label or --label-file, not both.")


def files_of_fit(options: dict[str, Any], label_file: Path | None) -> list[Any]:
    """Those that are read beside the data, which no output must replace."""
    check_one_label(options.get("label"), label_file)
    return [label_file, options.get("backbone"), options.get("network")]


@dataclass(frozen=True)
class SavedModel:
    path: Path
    backbone: str | None
    #: Those options of `Detector` that the user set anew.
    options: dict[str, Any]

    def load(self, warm: bool = False, **changes: Any) -> "Detector":
        from oodit.detector import load

        options: dict[str, Any] = {"verbose": True} | self.options | changes
        process = {
            name: options.pop(name) for name in [*options] if declared(name).scope == "process"
        }
        detector = load(self.path, backbone=self.backbone, warm=warm, **process)
        detector.set_params(**options)
        return detector


def with_model(*names: str) -> Callable[[Command], Command]:
    """The command first gets the argument MODEL, with those options that may be set anew."""
    added = [
        inspect.Parameter("model", _KEYWORD, annotation=ModelFile),
        inspect.Parameter("backbone", _KEYWORD, default=None, annotation=MovedBackbone),
        *(_parameter(name, None, keeps_default=name in ("device", "engine")) for name in names),
    ]

    def gather(given: dict[str, Any]) -> SavedModel:
        options = {name: given[name] for name in names if given[name] is not None}
        return SavedModel(given["model"], given["backbone"], options)

    return lambda command: _with_parameters(command, added, gather)


#: For a command that scores DATA with a saved model.
with_scoring_model = with_model("sheet", "device", "threads")
#: Those of a command that can work on a cluster.
ENGINE = ("engine", "ray_address")
