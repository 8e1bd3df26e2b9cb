"""Prints, as constraints for pip, the oldest release of each dependency that pyproject.toml allows.

What constraints.txt pins stays at that version. The extras for development have no such promise.
"""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOR_DEVELOPMENT = ("dev", "test")


def lower_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = list(project["dependencies"])
    for extra, more in project["optional-dependencies"].items():
        requirements += [] if extra in FOR_DEVELOPMENT else more
    pinned = re.findall(r"^([\w.-]+)==", (ROOT / "constraints.txt").read_text("utf-8"), re.M)
    for requirement in requirements:
        found = re.match(r"([\w.-]+)[^;]*?>=([\w.]+)", requirement)
        if found is None:
            raise SystemExit(f"{requirement} has no lower bound in pyproject.toml.")
        if found[1] not in pinned:
            yield f"{found[1]}=={found[2]}"


if __name__ == "__main__":
    print(*lower_bounds(), sep="\n")
