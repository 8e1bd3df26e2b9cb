import re
import sys
from pathlib import Path

import pytest

import oodit
import oodit.parts
from oodit.core import limits
from oodit.methods.representations import REPRESENTATIONS
from oodit.methods.scorers import SCORERS

ROOT = Path(__file__).parent.parent
PAGES = {
    str(path.relative_to(ROOT)): path.read_text("utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}


BLOCK = re.compile(r"```(python|console)\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)


def assert_shows(printed, shown):
    """Each line of the page was printed, in that order. `...` stands for lines left out."""
    lines = (" ".join(line.split()) for line in printed.splitlines())
    for line in shown.splitlines():
        assert line == "..." or " ".join(line.split()) in lines, f"{line}\nnot in\n{printed}"


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if BLOCK.search(text)])
def test_the_examples_run_and_print_what_the_page_shows(page, cli, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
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
    ):
        assert f"| {limit:,} |" in PAGES["docs/reference.md"]


def test_the_api_page_has_every_public_name():
    for module in (oodit, oodit.parts):
        for name in module.__all__:
            assert f"::: {module.__name__}.{name}\n" in PAGES["docs/api.md"]


def test_the_parts_that_export_are_listed():
    rows = PAGES["docs/production.md"].partition("parts that export")[2].split("\n")[2:4]
    for registry, row in zip((REPRESENTATIONS, SCORERS), rows, strict=True):
        exportable = {name for name in registry.names() if registry[name].exportable}
        assert set(re.findall(r"`(.*?)`", row)) == exportable
