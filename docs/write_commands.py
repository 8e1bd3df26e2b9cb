"""Writes commands.md from the command line and `oodit.options`: python docs/write_commands.py"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, get_type_hints

import typer.main

from oodit.cli.app import app
from oodit.errors import joined
from oodit.options import OPTIONS, declared

PROGRAM: Any = typer.main.get_command(app)
#: For each command, its guide and what does the same in Python.
ELSEWHERE = {
    "demo": ("", ""),
    "scan": ("[Scanning](scan.md)", "oodit.scan"),
    "fit": ("[Tutorial](tutorial.md)", "Detector.fit"),
    "score": ("[The result table](reference.md#the-result-table)", "Detector.inspect"),
    "check": ("[Checking](check.md)", "Detector.check"),
    "update": ("[Feedback](update.md)", "Detector.update"),
    "serve": ("[Serving](service.md)", ""),
    "watch": ("[Watching](watch.md)", "Detector.feed"),
    "evaluate": ("[Measuring](reference.md#measuring-a-detector)", "Detector.evaluate"),
    "recalibrate": ("[Calibration](calibration.md)", "Detector.recalibrate"),
    "audit": ("[Audit](audit.md)", "oodit.audit"),
    "repair": ("[Repairing](repair.md)", "oodit.repair"),
    "reproduce": ("[The paper](paper.md)", ""),
    "export": ("[ONNX](production.md#onnx)", "Detector.export"),
    "info": ("", "Detector.info"),
    "methods": ("[Methods](methods.md)", ""),
}
SCOPES = {
    "part": "{} apply to every part that has such an option, unless its spec sets it.",
    "scoring": "{} can be changed after the fit.",
    "process": "{} are not stored in a model file.",
}
INTRODUCTION = """\
# Commands and options

<!-- Do not edit. Run: python docs/write_commands.py -->

`oodit COMMAND --help` prints the same in a terminal, and `oodit --version` prints the version.
Another page says [what all the commands share](reference.md#what-all-commands-share)."""


def code(text: str) -> str:
    # A bar would end the cell, and renderers disagree on how to escape it.
    return f"`{text}`".replace("|", "` or `") if text else ""


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def spelling(parameter: Any) -> str:
    if is_argument(parameter):
        return code(parameter.metavar)
    *others, last = [*parameter.opts, *parameter.secondary_opts]
    return ", ".join(map(code, [*others, f"{last} {parameter.metavar or ''}".strip()]))


def shown(default: Any) -> str:
    return f"{default:.3g}" if isinstance(default, float) else str(default)


def help_of(command: Any, parameter: Any) -> str:
    """As it was declared: an older typer loses an argument's help beside a newer click."""
    hint = get_type_hints(command.callback, include_extras=True)[parameter.name]
    return hint.__metadata__[0].help or ""


def row(command: Any, parameter: Any) -> list[str]:
    meaning, _, stated = help_of(command, parameter).removesuffix("]").partition(" [default: ")
    bounds = getattr(parameter, "type", parameter)  # an older typer keeps them on the type
    low, high = (getattr(bounds, end, None) for end in ("min", "max"))
    if low is not None:
        meaning += f" It is at least {low:,}" + ("." if high is None else f" and at most {high:,}.")
    if parameter.required:
        stated = "required"
    elif parameter.default is not None and parameter.default is not False:
        stated = code(shown(parameter.default))
    return [spelling(parameter), stated, meaning]


def is_of_detector(parameter: Any) -> bool:
    """Whether it means just what the table of a detector's options says."""
    name = parameter.name
    return name in OPTIONS and parameter.help.startswith(declared(name).meaning)


def section(name: str, command: Any) -> list[str]:
    own = [each for each in command.params if not is_of_detector(each)]
    shared = [code(each.opts[0]) for each in command.params if is_of_detector(each)]
    usage = " ".join(["oodit", name, *(each.metavar for each in own if is_argument(each))])
    blocks = [f"## {name}", f"    {usage} [OPTIONS]", command.help]
    rows = (row(command, each) for each in own)
    blocks.append(table(["argument or option", "default", "meaning"], rows))
    if shared:
        blocks.append(f"It also takes [these options](#options-of-a-detector): {joined(shared)}.")
    return blocks


def detector_options() -> list[str]:
    flags = {each.name: spelling(each) for each in PROGRAM.commands["fit"].params}
    rows = (
        [code(name), flags.get(name, ""), code(shown(field.default)), declared(name).meaning]
        for name, field in OPTIONS.items()
    )
    scopes = (
        "- " + text.format(joined([code(n) for n in OPTIONS if declared(n).scope == scope]))
        for scope, text in SCOPES.items()
    )
    return [
        "## Options of a detector",
        "These are the arguments of `oodit.Detector`, and the flags of `oodit fit`. Where Python "
        "takes a list or a dict, repeat the flag.",
        table(["in Python", "flag", "default", "meaning"], rows),
        "\n".join(scopes),
    ]


def page() -> str:
    overview = (
        [f"[`{name}`](#{name})", command.help, ELSEWHERE[name][0], code(ELSEWHERE[name][1])]
        for name, command in PROGRAM.commands.items()
    )
    blocks = [INTRODUCTION, table(["command", "what it does", "guide", "in Python"], overview)]
    for name, command in PROGRAM.commands.items():
        blocks += section(name, command)
    return "\n\n".join([*blocks, *detector_options()]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(page(), "utf-8", newline="\n")
