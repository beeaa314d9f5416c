"""The package works away from the checkout. Its dependencies are the test environment's, so nothing is fetched."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

ROOT = Path(__file__).parent.parent
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


def run(*command, **options):
    return subprocess.run([*map(str, command)], check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_train_and_figures_run_from_an_installed_copy(route, tmp_path):
    source, site, pip = tmp_path / "source", tmp_path / "site", [sys.executable, "-m", "pip"]
    shutil.copytree(ROOT / "shiftlab", source / "shiftlab", ignore=shutil.ignore_patterns("__pycache__"))
    (source / "notebooks").mkdir()
    cells = [new_code_cell('out = ""', metadata={"tags": ["parameters"]}), new_code_cell("6 * 7")]
    cells[1].outputs = [new_output("stream", text="an old output")]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), source / "notebooks" / "01b-tiny.ipynb")
    for name in ("setup.py", "MANIFEST.in", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    if route == "wheel":
        run(*pip, "wheel", *OFFLINE, "--wheel-dir", tmp_path, source)
        (package,) = tmp_path.glob("*.whl")
    else:
        for words in ("init --quiet", "add .", "-c user.name=test -c user.email=test@localhost commit --quiet -m test"):
            run("git", *words.split(), cwd=source)
        package = f"git+{source.as_uri()}"
    run(*pip, "install", *OFFLINE, "--target", site, package)

    away = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert run(sys.executable, "-c", "import shiftlab; print(shiftlab.__file__)", **away).startswith(str(site))
    words = "train synthetic-words --set epochs=20 --json"
    assert json.loads(run(site / "bin" / "shiftlab", *words.split(), **away))["mean"] > 0.6
    for file in (path for path in ROOT.glob("shiftlab/**/*.*") if "__pycache__" not in path.parts):
        assert (site / file.relative_to(ROOT)).is_file()
    assert "an old output" not in zipfile.Path(site / "shiftlab/_notebooks/chapters.zip", "01b-tiny.ipynb").read_text()
    run(site / "bin" / "shiftlab", "figures", "tiny", **away)
    made = nbformat.read(tmp_path / "figures" / "01b-tiny" / "01b-tiny.ipynb", as_version=4)
    assert made.cells[-1].outputs[0].data["text/plain"] == "42"
