"""The package works away from the checkout. Its dependencies are the test environment's, so nothing is fetched."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


def run(*command, **options):
    return subprocess.run([*map(str, command)], check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_train_runs_from_an_installed_copy(route, tmp_path):
    source, site, pip = tmp_path / "source", tmp_path / "site", [sys.executable, "-m", "pip"]
    shutil.copytree(ROOT / "shiftlab", source / "shiftlab", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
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
    for table in ROOT.glob("shiftlab/**/*.csv"):
        assert (site / table.relative_to(ROOT)).is_file()
