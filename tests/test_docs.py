import ast
import re
import runpy
import sys
import tomllib
from pathlib import Path

import pytest
from spies import offer

import oodit
import oodit.parts
from oodit.core import limits
from oodit.export.converters import has_converter
from oodit.methods.representations import REPRESENTATIONS
from oodit.methods.scorers import SCORERS

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "src" / "oodit"
PAGES = {
    str(path.relative_to(ROOT)): path.read_text("utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}


BLOCK = re.compile(r"```(python|console)\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
FILE = re.compile(r'```\w+ title="(.*?)"\n(.*?)```', re.DOTALL)


def install_package(page, folder, monkeypatch):
    """The one whose files the page shows, if there is one."""
    if files := dict(FILE.findall(page)):
        folder.mkdir()
        for name, content in files.items():
            (folder / name).write_text(content, "utf-8")
        offer(folder, "example", tomllib.loads(files["pyproject.toml"])["project"]["entry-points"])
        monkeypatch.syspath_prepend(folder)


def assert_shows(printed, shown):
    """Each line of the page was printed, in that order. `...` stands for lines left out."""
    lines = (" ".join(line.split()) for line in printed.splitlines())
    for line in shown.splitlines():
        assert line == "..." or " ".join(line.split()) in lines, f"{line}\nnot in\n{printed}"


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if BLOCK.search(text)])
def test_the_examples_run_and_print_what_the_page_shows(page, cli, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    install_package(PAGES[page], Path.cwd() / "site", monkeypatch)
    for language, example, shown in BLOCK.findall(PAGES[page]):
        if language == "python":
            assert shown or "assert " in example
            exec(example, {"__name__": "__main__"})
            assert_shows(capsys.readouterr().out, shown)
        else:
            command, _, shown = example.partition("\n")
            monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
            outcome = cli(command.removeprefix("$ oodit "))
            assert_shows(re.sub(r"\x1b\[[\d;]*m", "", outcome.out + outcome.err), shown)


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert ((ROOT / page).parent / target).exists(), f"{page}: {target}"


def test_the_page_of_commands_is_current():
    written = runpy.run_path(str(ROOT / "docs" / "write_commands.py"))["page"]()
    assert PAGES["docs/commands.md"] == written, "run: python docs/write_commands.py"


def test_every_flag_that_a_page_names_exists():
    flag = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
    known = {*flag.findall(PAGES["docs/commands.md"]), "--data-binary"}  # that one is curl's
    for page in PAGES.keys() - {"CONTRIBUTING.md"}:
        assert set(flag.findall(PAGES[page])) <= known, page


def test_the_architecture_has_the_layers_in_order_and_names_what_exists():
    page = PAGES["docs/architecture.md"]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    layers = project["tool"]["importlinter"]["contracts"][0]["layers"]
    rows = re.findall(r"^\| (`.*?`) \|", page.split("## The layers")[1].split("\n## ")[0], re.M)
    assert [set(re.findall(r"`(\w+)", row)) for row in rows] == [
        set(layer.split(" | ")) for layer in layers if layer != "__main__"
    ]
    for path in re.findall(r"`([\w/]+(?:/|\.py))`", page):
        assert (SOURCE / path).exists() or (ROOT / path).exists(), path
    code = "\n".join(path.read_text("utf-8") for path in SOURCE.rglob("*.py"))
    assert set(re.findall(r"`([A-Z]\w+|[a-z]+_\w+)[`.]", page)) <= set(re.findall(r"\w+", code))


def test_the_messages_for_troubleshooting_are_in_the_source():
    trees = (ast.parse(path.read_text("utf-8")) for path in SOURCE.rglob("*.py"))
    nodes = (node for tree in trees for node in ast.walk(tree))
    texts = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    messages = re.findall(r"^\| `(.*?)` \|", PAGES["docs/troubleshooting.md"], re.M)
    assert messages
    assert [m for m in messages if any(part.strip() not in texts for part in m.split("..."))] == []


def test_every_part_and_limit_is_documented():
    for name in [*REPRESENTATIONS.names(), *SCORERS.names()]:
        assert f"\n| `{name}`" in PAGES["docs/methods.md"]
    for limit in (
        limits.IMAGE_PIXELS,
        limits.TABLE_COLUMNS,
        limits.TEXT_CHARACTERS,
        limits.VECTOR_WIDTH,
        limits.LINE_CHARACTERS,
        limits.EMPTY_SHEET_CELLS,
        limits.SPARSE_VALUES,
    ):
        assert f"| {limit:,} |" in PAGES["docs/reference.md"]


def test_the_api_page_has_every_public_name():
    for module in (oodit, oodit.parts):
        for name in module.__all__:
            assert f"::: {module.__name__}.{name}\n" in PAGES["docs/api.md"]


def test_the_parts_that_export_are_listed():
    rows = PAGES["docs/production.md"].partition("parts that export")[2].split("\n")[2:4]
    for registry, row in zip((REPRESENTATIONS, SCORERS), rows, strict=True):
        exportable = {name for name in registry.names() if has_converter(registry[name])}
        assert set(re.findall(r"`(.*?)`", row)) == exportable
