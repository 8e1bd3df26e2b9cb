"""The options of a detector, each declared once.

`Detector`'s arguments, the command line's flags, their help and the reference page all come from
these fields. It imports no library, so that `oodit --help` stays instant.
"""

import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

from oodit.errors import InputError

#: `part`: it applies to every part that has it. `scoring`: it can be changed after the fit.
#: `process`: a model file does not hold it.
Scope = Literal["fit", "part", "scoring", "process"]
#: Takes a value and the option's name. Gives the value in its plain form, or raises InputError.
Check = Callable[[Any, str], Any]

_SMALLEST_RATE = 1e-300
_METHODS = ("auto", "split", "cross")


def check_rate(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must lie between 0 and 1, as 0.05 does for 5%; got {value!r}.")
    if float(value) < _SMALLEST_RATE:
        raise InputError(f"{name} = {value!r} is too small. The least is {_SMALLEST_RATE:g}.")
    return float(value)


def _ratio(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise InputError(f"{name} must be above 0 and at most 1, not {value!r}.")
    return float(value)


def _minority(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < 0.5:
        raise InputError(
            f"{name} must be at least 0 and under 0.5, as 0.05 is for 5%; got {value!r}."
        )
    return float(value)


def _seed(value: Any, name: str) -> int:
    if value is None:
        return secrets.randbits(31)
    if hasattr(value, "randint"):  # NumPy's RandomState
        return int(value.randint(2**31))
    if not isinstance(value, Integral) or not 0 <= int(value) < 2**63:
        raise InputError(f"The seed must be a whole number of at least 0, not {value!r}.")
    return int(value)


def _method(value: Any, name: str) -> Any:
    if value not in _METHODS:
        raise InputError(f"The calibration method must be one of {_METHODS}, not {value!r}.")
    return value


def _name(value: Any, name: str) -> str:
    """A frame's columns may be named by numbers."""
    return str(value)


def _names(value: Any, name: str) -> list[str]:
    return [str(value)] if isinstance(value, str | Integral) else [str(each) for each in value]


def _listed_names(value: Any, name: str) -> list[str]:
    """Several may also come in one text, with commas."""
    names = _names(value, name)
    return [each.strip() for each in names[0].split(",")] if len(names) == 1 else names


def _types(value: Any, name: str) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise InputError(f'types must be a dict such as {{"ward": "category"}}, not {value!r}.')
    return {str(column): str(type_) for column, type_ in value.items()}


def _plain(value: Any, name: str) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


class Declaration(NamedTuple):
    meaning: str
    #: On the command line: what stands for its value, that value's type, and its own flag if
    #: that is not its name. Without a `metavar` or a `shell` of `bool`, it is for Python alone.
    metavar: str | None = None
    shell: Any = str
    flag: str | None = None
    check: Check = _plain
    scope: Scope = "fit"


def _option(default: Any, meaning: str, metavar: str | None = None, **more: Any) -> Any:
    return field(default=default, metadata={"option": Declaration(meaning, metavar, **more)})


def _column(meaning: str) -> Any:
    return _option(None, meaning, "COLUMN", check=_name)


def _columns(meaning: str) -> Any:
    return _option(None, meaning, "COLUMN", shell=list[str], check=_names)


@dataclass(eq=False, repr=False)
class Options:
    views: Any = _option(
        None,
        "Each a REPRESENTATION:SCORER such as pca:knn, or in Python a View. By default the data "
        "decides.",
        "SPEC",
        shell=list[str],
        flag="--view",
    )
    alpha: float = _option(
        0.05,
        "The share of known inputs that may be flagged.",
        "RATE",
        shell=float,
        check=check_rate,
        scope="scoring",
    )
    random_state: int | None = _option(
        0, "The same seed and data give the same model.", "N", shell=int, flag="--seed", check=_seed
    )
    _: KW_ONLY
    kind: str | None = _option(
        None, "vectors, images, table or text, where the data could be read in two ways.", "KIND"
    )
    label: str | None = _column("The column that holds each row's class.")
    text: str | None = _column("The column to fit on as text. The others are then not used.")
    id: str | None = _column("The column that names each row in results.")
    group: str | None = _column("Rows that share it (a patient, a video) are held out together.")
    time: str | None = _column("The column of each row's time. A row is then judged by its past.")
    series: Sequence[str] | None = _columns("With a time, columns that tell the machines apart.")
    ignore: Sequence[str] | None = _columns("Columns to leave out.")
    keep: Sequence[str] | None = _columns("Columns to use, though they look like ids or times.")
    types: Mapping[str, str] | None = _option(
        None,
        "What a column holds, to overrule the guess: number, category, date, time, duration, text, "
        "vector or image. In Python it is a dict.",
        "COLUMN=TYPE",
        shell=list[str],
        flag="--type",
        check=_types,
    )
    sheet: str | None = _option(
        None, "The sheet of a workbook to read.", "NAME", check=_name, scope="scoring"
    )
    network: Any = _option(
        None,
        "Your classifier, to guard: a Hugging Face name or folder, an .onnx file, or in Python "
        "anything with predict_proba, or a torch module (in a TorchModule if it needs a "
        "transform). The prediction is then its own.",
        "DIR_OR_FILE",
    )
    probabilities: Sequence[str] | None = _option(
        None,
        "In place of a network, the columns that hold your classifier's probabilities: one for "
        "each class, or a single one for the second of two.",
        "COLUMN",
        shell=list[str],
        check=_listed_names,
    )
    backbone: str | os.PathLike[str] | None = _option(
        None,
        "A Hugging Face name or folder, or an .onnx file, to embed with. Beside a network: none.",
        "NAME",
        scope="part",
    )
    image_size: int | None = _option(
        None, "The side that a backbone resizes photos to.", "N", shell=int, scope="part"
    )
    precision: str | None = _option(
        None,
        "float32, int8 or exact, for a backbone. By default, what is fast here.",
        "NAME",
        scope="part",
    )
    architecture: str | None = _option(
        None, "mlp or cnn, for every network that oodit trains.", "NAME", scope="part"
    )
    latent_dim: int | None = _option(
        None, "The width of every latent that has that option.", "N", shell=int, scope="part"
    )
    epochs: int | None = _option(
        None, "How long to train every network that oodit trains.", "N", shell=int, scope="part"
    )
    calibration_method: str = _option(
        "auto",
        "split is exact, and cross learns from every input. auto takes cross for up to 25,000 "
        "inputs, unless a view is slow to train.",
        "NAME",
        check=_method,
    )
    contamination: float | None = _option(
        None,
        "Up to this share of the training data may be anomalies. The fit sets the likeliest aside, "
        "and the false-alarm rate may then exceed alpha. With 0, even far rows stay.",
        "SHARE",
        shell=float,
        check=_minority,
    )
    examples: bool = _option(
        True, "Keep a few small training examples in the model, for reports.", shell=bool
    )
    ambiguous_ratio: float = _option(
        1 / 3,
        "An input is ambiguous if its second class is at least this many times as likely as its "
        "first.",
        "RATIO",
        shell=float,
        check=_ratio,
        scope="scoring",
    )
    device: str = _option("auto", "auto, cpu, cuda or mps.", "NAME", check=_name, scope="process")
    threads: int | None = _option(
        None,
        "How many to compute on. By default, one for each core that may be used.",
        "N",
        shell=int,
        scope="process",
    )
    engine: Any = _option(
        "local",
        "local, or ray to spread the work over cores or a cluster.",
        "NAME",
        scope="process",
    )
    ray_address: str | None = _option(
        None,
        "A Ray cluster to work on. By default, ray starts one on this machine.",
        "ADDRESS",
        check=_name,
        scope="process",
    )
    verbose: bool = _option(False, "Show progress on standard error.", scope="process")

    @property
    def expects_later(self) -> bool:
        """Whether later inputs will be judged, and not only those at hand."""
        return True


OPTIONS: dict[str, Field[Any]] = {entry.name: entry for entry in fields(Options)}


def declared(name: str) -> Declaration:
    found: Declaration = OPTIONS[name].metadata["option"]
    return found


def flag_of(name: str) -> str:
    return declared(name).flag or f"--{name.replace('_', '-')}"


def checked(options: Options, name: str) -> Any:
    """One option's value. None stays None, where that is the default."""
    value = getattr(options, name)
    is_unset = value is None and OPTIONS[name].default is None
    return None if is_unset else declared(name).check(value, name)


def in_scope(options: Options, *scopes: Scope) -> dict[str, Any]:
    return {name: checked(options, name) for name in OPTIONS if declared(name).scope in scopes}


def named_columns(options: Options) -> list[str]:
    single = (options.label, options.id, options.group, options.text, options.time)
    several = (options.series, options.ignore, options.keep, options.types, options.probabilities)
    return [*filter(None, single), *(name for names in several for name in names or ())]


def asked_kind(options: Options) -> str | None:
    return "series" if options.time is not None or options.series is not None else options.kind


#: Those that say something to a repair, beside its network.
REPAIR_OPTIONS = ("label", "text", "group", "sheet", "epochs", "random_state", "device", "threads")
