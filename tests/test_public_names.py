"""Tests use oodit as its users do, so that its insides can change without them."""

import ast
import re
from fnmatch import fnmatch
from pathlib import Path

import oodit
import oodit.parts

TESTS = Path(__file__).parent
#: The only modules that may name anything else. Try a public result before you add one.
MAY_USE_INTERNALS = [
    # The contract of a protocol, and the engine that needs a cluster to show it.
    "contracts/*",
    "engines/test_ray_engine.py",
    # Numerical kernels: formulas, forests, searches, parsers and statistical tests.
    "numerics/*",
    "*/test_formulas.py",
    "calibration/test_conformal.py",
    "calibration/test_few.py",
    "kinds/text/test_courtesies.py",
    "export/test_checking.py",
    "jobs/audit/test_layers.py",
    "jobs/check/test_two_sample.py",
    "jobs/evaluate/test_metrics.py",
    "kinds/image/test_pixels.py",
    "sources/parsing/*",
    "fitted_parts.py",
    "methods/scorers/*",
    "methods/representations/test_networks.py",
    "methods/test_spec.py",
    # What no result shows on a small machine: a GPU's settings, bounds on memory, downloads.
    "core/test_hardware.py",
    "core/test_cpu_quota.py",
    "fitting/test_sampling.py",
    "jobs/scan/test_blocks.py",
    "kinds/table/test_cache.py",
    "sources/test_csv_blocks.py",
    "model/test_false_alarms.py",
    "paper/test_reproduce.py",
    # What is read and when, and faults in the middle of a write.
    "sources/test_databases.py",
    "sources/test_following.py",
    "sources/test_iterators.py",
    "test_stores.py",
    "watching/test_databases.py",
    # What holds the docs and the fixtures to the source.
    "test_docs.py",
    "make_fixtures.py",
]
PUBLIC = {"oodit", "oodit.parts"} | {
    f"{module.__name__}.{name}" for module in (oodit, oodit.parts) for name in module.__all__
}
#: In text: two groups of entry points.
NO_MODULES = {"oodit.kinds", "oodit.sources"}
#: These belong to torch, numba and Python.
OF_LIBRARIES = {"_forward_hooks", "_forward_pre_hooks", "_getframe", "_asdict", "_repr_html_"}


def internals_in(code):
    """In its imports, its attributes and its text, which may be a program or a patch's target."""
    named, private = set(), set()
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            named |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            named |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Attribute):
            named.add(ast.unparse(node) if isinstance(node.value, ast.Name) else "")
            private |= set(re.findall(r"^_[a-z]\w*", node.attr)) - OF_LIBRARIES
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            named |= set(re.findall(r"(?<![\w./])oodit(?:\.\w+)+", node.value)) - NO_MODULES
    ours = {name for name in named if re.match(r"oodit\.[A-Za-z]|fitted_parts", name)}
    return {name for name in ours if not is_public(name)} | private


def is_public(name):
    parts = name.split(".")
    return ".".join(parts[: 3 if parts[1:2] == ["parts"] else 2]) in PUBLIC


def test_only_the_listed_modules_use_internals():
    paths = set(TESTS.rglob("*.py")) - {Path(__file__)}
    found = {p.relative_to(TESTS).as_posix(): internals_in(p.read_text("utf-8")) for p in paths}
    users = {name: internals for name, internals in found.items() if internals}
    listed = {each: {name for name in users if fnmatch(name, each)} for each in MAY_USE_INTERNALS}
    assert {name: users[name] for name in set(users).difference(*listed.values())} == {}
    assert [each for each, names in listed.items() if not names] == [], "it need not be listed"


def test_each_way_to_reach_an_internal_is_seen():
    for code in [
        "import oodit.core",
        "from oodit import core",
        "from oodit.parts import Batch, Part",
        "from oodit.detector import Detector",
        "from fitted_parts import scorer",
        "oodit.core.limits",
        "detector._fitted",
        "monkeypatch.setattr('oodit.core.limits.MODEL_BYTES', 1)",
    ]:
        assert internals_in(code), code
    assert not internals_in("from oodit.parts import Batch; oodit.load('m.oodit').__class__")
