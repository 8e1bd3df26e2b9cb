"""What the layers in pyproject.toml, which `make lint` checks, cannot say."""

import graphlib
from pathlib import Path

import grimp

import oodit


def test_no_import_cycle_even_within_a_layer():
    graph = grimp.build_graph("oodit", cache_dir=None, exclude_type_checking_imports=True)
    modules = graph.modules - {"oodit"}  # its names load on first use
    imports = {name: graph.find_modules_directly_imported_by(name) & modules for name in modules}
    assert set(graphlib.TopologicalSorter(imports).static_order()) == modules


def test_few_modules_lie_at_the_top():
    assert len(list(Path(oodit.__file__).parent.glob("*.py"))) <= 10
