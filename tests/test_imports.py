"""Imports run one way, and the package starts light."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "shiftlab"
LAYERS = [
    *("_utils", "nn", "data methods", "own_model", "baselines compiled", "registry", "training", "analysis", "studies"),
    *("plots own_graph", "diagrams notebook", "probes", "diagnosis course", "cli", "__main__"),
]
RANK = {part: rank for rank, layer in enumerate(LAYERS) for part in layer.split()}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_part_of_the_package_has_a_layer():
    parts = {path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")}
    assert parts - {"__init__"} == RANK.keys()


@pytest.mark.parametrize("part", RANK)
def test_a_part_imports_only_from_the_layers_below_it(part):
    allowed = (
        {other for other in RANK if RANK[other] < RANK[part]}
        | {part, "__version__"}
        | ({"own_graph"} if part == "training" else set())
    )
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        used = {f"{name}.everything".split(".")[1] for name in imported(path) if name.split(".")[0] == "shiftlab"}
        assert used <= allowed | ({"everything"} if RANK[part] >= RANK["diagnosis"] else set()), path


def test_the_engine_knows_no_particular_study():
    assert not any("definitions" in name for path in PACKAGE.glob("studies/engine/*.py") for name in imported(path))


def test_help_loads_no_heavy_library_and_modules_are_attributes():
    code = """
import sys
import shiftlab as sl
from shiftlab.cli import main
main([])
assert not {"torch", "pandas", "numpy"} & sys.modules.keys()
assert sl.analysis.estimate and sl.studies.results and sl.plots.panels
"""
    assert subprocess.run([sys.executable, "-c", code], stdout=subprocess.DEVNULL).returncode == 0


def test_a_type_checker_sees_every_public_name():
    import shiftlab

    stub = ast.parse((PACKAGE / "__init__.pyi").read_text())
    exported = {alias.asname for node in stub.body if isinstance(node, ast.ImportFrom) for alias in node.names}
    assert exported >= {*shiftlab.__all__, "analysis"}
    assert all(getattr(shiftlab, name) for name in exported)


def test_the_warnings_that_importing_pyg_draws_are_hidden_and_no_other():
    code = """
import warnings
import shiftlab
warnings.warn("`torch.jit.script` is deprecated. Please switch to `torch.compile` or `torch.export`.", FutureWarning)
warnings.warn("IProgress not found. Please update jupyter and ipywidgets.", Warning)
warnings.warn("Something else will change.", FutureWarning)
"""
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "Something else" in shown and "torch.jit" not in shown and "IProgress" not in shown


def test_pyg_imports_on_a_torch_without_torchscript():
    code = """
import torch
vars(torch.jit).pop("script", None)
import shiftlab
from torch_geometric.nn import TopKPooling
assert len(TopKPooling(2)(torch.ones(4, 2), torch.tensor([[0], [1]]))[0]) == 2
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_nothing_private_is_taken_from_torch():
    for path in PACKAGE.rglob("*.py"):
        used = [ast.unparse(node) for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Attribute)]
        assert not [name for name in [*imported(path), *used] if re.match(r"torch(\.\w+)*\._[A-Za-z]", name)], path
