"""`oodit methods`."""

import inspect
from typing import Any

from oodit.cli import options as o
from oodit.cli.display import print_json, print_table
from oodit.components.spec import format_value


def methods(json: o.Json = False) -> None:
    """List the representations and scorers, with what each needs and its options."""
    from oodit.components.representations import REPRESENTATIONS
    from oodit.components.scorers import SCORERS

    catalogue = {
        f"{registry.role}s": [_describe(registry[name]) for name in registry.names()]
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
