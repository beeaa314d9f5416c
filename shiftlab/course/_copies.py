"""The students' copies of the assignments: no solutions, no marking guides and no outputs."""

import json
from pathlib import Path

from shiftlab._utils import ShiftlabError, replacing
from shiftlab.course._solutions import MARKER, Leak, without_solutions
from shiftlab.course.notebooks import detached, fold, notebook_folders


def in_order(name: str) -> tuple[int, str]:
    """A key that sorts `10-calibration` after `9-attack-a-defence`."""
    return len(name.partition("-")[0]), name


def find_sources() -> list[Path]:
    """The assignments of the current checkout, or else the students' copies that came with the package."""
    for folder in notebook_folders():
        sources = sorted(folder.resolve().glob("assignments/*.ipynb"), key=lambda source: in_order(source.name))
        has_solutions = any(MARKER.search(source.read_text("utf-8", "replace")) for source in sources)
        if has_solutions or (sources and folder.name == "_notebooks"):  # other copies may hold a student's work
            return sources
    raise ShiftlabError("The assignments are missing. Reinstall shiftlab, or run this in a checkout of the book.")


def student_copy(source: Path) -> str:
    """The text of the notebook that students get. Anything that could leak a solution is an error."""
    try:
        copy = without_solutions(json.loads(source.read_bytes()))
    except Leak as leak:
        raise ShiftlabError(f"{source.name}: {leak}") from None
    except (ValueError, KeyError, TypeError):
        raise ShiftlabError(f"{source.name} is not a readable notebook. Restore it, or move it away.") from None
    fold(copy, gpu=False)
    for cell in copy["cells"]:
        cell["source"] = cell["source"].splitlines(keepends=True)
    return json.dumps(copy, indent=1, sort_keys=True, ensure_ascii=False) + "\n"


def write_copies(folder: Path, force: bool) -> tuple[list[Path], list[Path]]:
    """Returns the copies that are now fresh, and those that were kept because they differ from a fresh one."""
    if folder.exists() and not folder.is_dir():
        raise ShiftlabError(f"{folder} is a file. Name a folder for the copies.")
    copies = {folder / source.name: detached(student_copy(source)).encode() for source in find_sources()}
    differing = [path for path, text in copies.items() if path.exists() and path.read_bytes() != text]
    for path in differing:
        if b"### BEGIN SOLUTION" in path.read_bytes():
            raise ShiftlabError(f"{path} is a source, with solutions, and would be lost. Choose another folder.")
    kept = [] if force else differing
    fresh = [path for path in copies if path not in kept]
    for path in fresh:
        with replacing(path) as scratch:
            scratch.write_bytes(copies[path])
    return fresh, kept
