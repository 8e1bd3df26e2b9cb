import re
from pathlib import Path

import pytest

from oodit.components.representations import REPRESENTATIONS
from oodit.components.scorers import SCORERS
from oodit.data import limits

ROOT = Path(__file__).parent.parent
PAGES = {
    str(path.relative_to(ROOT)): path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if "```python" in text])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL):
        assert "assert " in example
        exec(example, {})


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
    ):
        assert f"| {limit:,} |" in PAGES["docs/reference.md"]
