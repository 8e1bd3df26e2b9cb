"""MkDocs hooks that put CHANGELOG.md on the site. Its links also work in the repository."""

from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

CHANGELOG = Path(__file__).parent.parent / "CHANGELOG.md"


def on_files(files: Files, config: Any) -> None:
    text = CHANGELOG.read_text("utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "changelog.md", content=text))


def on_page_markdown(markdown: str, **context: Any) -> str:
    return markdown.replace("../CHANGELOG.md", "changelog.md")
