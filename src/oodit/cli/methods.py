"""`oodit methods`."""

import inspect
from typing import Any

from oodit.cli import options as o
from oodit.cli.display import print_json, print_table
from oodit.errors import joined
from oodit.methods.spec import format_value


def methods(json: o.Json = False) -> None:
    """List the representations and scorers, with what each needs and its options."""
    from oodit.methods.representations import REPRESENTATIONS
    from oodit.methods.scorers import SCORERS

    catalogue = {
        f"{registry.role}s": [_describe(part) for part in registry.available().values()]
        for registry in (REPRESENTATIONS, SCORERS)
    }
    if json:
        print_json(catalogue)
        return
    print("A view is REPRESENTATION:SCORER, with any options: pca(latent_dim=16):knn(k=5)")
    meanings: dict[tuple[str, str], None] = {}
    for role, parts in catalogue.items():
        rows = []
        for part in parts:
            options = part["options"].items()
            meanings |= {(name, option["meaning"]): None for name, option in options}
            defaults = ", ".join(f"{name}={format_value(o['default'])}" for name, o in options)
            gives = f" Gives {' and '.join(part['gives'])}." if part.get("gives") else ""
            text = f"{part['summary']}{gives}\n  {defaults}"
            rows.append((part["name"], ", ".join(part["needs"]), text))
        print_table(["name", "needs", "what it is, and its options"], rows, role.capitalize())
    print_table(["option", "meaning"], sorted(meanings), "Options")
    shown = {part["name"] for parts in catalogue.values() for part in parts}
    if lacking := sorted({*REPRESENTATIONS.built_in, *SCORERS.built_in} - shown):
        print(f'\nFor {joined(lacking)}, run pip install ".[deep]" in a clone of oodit.')


def _describe(part: Any) -> dict[str, Any]:
    summary, _, details = (inspect.getdoc(part) or "").partition("\n\n")
    described = {
        "name": part.name,
        "summary": " ".join(summary.split()),
        "details": " ".join(details.split()),
        "needs": sorted(part.needs),
        "options": {
            entry.name: {"default": entry.default, "meaning": entry.metadata["meaning"]}
            for entry in part.options()
        },
    }
    return described | ({"gives": sorted(part.gives)} if hasattr(part, "gives") else {})
