"""The build puts the notebooks in the package, so that `figures` and `assign` need no checkout, but no solutions."""

import json
import runpy
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

without_solutions = runpy.run_path("shiftlab/course/_solutions.py")["without_solutions"]


def shipped(source: Path) -> str:
    """A chapter goes without its outputs, and an assignment as the students' copy."""
    notebook = json.loads(source.read_bytes())
    if source.parent.name == "assignments":
        notebook = without_solutions(notebook)
    for cell in notebook["cells"]:
        cell["source"] = "".join(cell["source"])
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
    return json.dumps(notebook, ensure_ascii=False, separators=(",", ":"))


def ship_assignments(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for source in Path("notebooks/assignments").glob("*.ipynb"):
        (folder / source.name).unlink(missing_ok=True)  # it may be a hard link to the source
        (folder / source.name).write_text(shipped(source), encoding="utf-8")


class WithNotebooks(build_py):
    def run(self) -> None:
        super().run()
        folder = Path(self.build_lib, "shiftlab", "_notebooks")
        ship_assignments(folder / "assignments")
        with ZipFile(folder / "chapters.zip", "w", ZIP_DEFLATED) as archive:
            for source in sorted(Path("notebooks").glob("*.ipynb")):
                archive.writestr(source.name, shipped(source))


class WithoutSolutions(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, files)
        ship_assignments(Path(base_dir, "notebooks/assignments"))


setup(cmdclass={"build_py": WithNotebooks, "sdist": WithoutSolutions})
