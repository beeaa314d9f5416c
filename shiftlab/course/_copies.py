"""The students' copies of the assignments: no solutions, no marking guides and no outputs."""

import json
import re
from pathlib import Path
from typing import Any

from shiftlab._utils import ShiftlabError, notebook_folders, replacing
from shiftlab._utils.folding import detached, fold

PLACEHOLDER = "*Double-click this cell, and write your answer here.*"
_STUBS = {"code": "raise NotImplementedError  # replace this line with your code", "markdown": PLACEHOLDER}
_MARKER = re.compile(r"(?:BEGIN|END)[ _]*SOLUTION", re.IGNORECASE)
_SOLUTION = re.compile(r"^([ \t]*)### BEGIN SOLUTION[ \t]*\n(.*?)^[ \t]*### END SOLUTION[ \t]*$", re.M | re.S)
_GUIDE = re.compile(r"^[#* ]+(?:Marking guide|Model answer)", re.M | re.IGNORECASE)


def find_sources() -> list[Path]:
    """The assignments of the current checkout, or else those that came with the package."""
    for folder in notebook_folders():
        sources = sorted(folder.resolve().glob("assignments/*.ipynb"))
        if any(_MARKER.search(source.read_text("utf-8", "replace")) for source in sources):  # not a folder of copies
            return sources
    raise ShiftlabError("The assignments are missing. Reinstall shiftlab, or run this in a checkout of the book.")


def student_copy(source: Path) -> str:
    """The text of the notebook that students get. Anything that could leak a solution is an error."""
    try:
        notebook = json.loads(source.read_bytes())
        cells = [_student_cell(cell, number) for number, cell in enumerate(notebook["cells"], start=1)]
    except ShiftlabError as error:
        raise ShiftlabError(f"{source.name}: {error}") from None
    except (ValueError, KeyError, TypeError):
        raise ShiftlabError(f"{source.name} is not a readable notebook. Restore it, or move it away.") from None
    if not any(_SOLUTION.search("".join(cell["source"])) for cell in notebook["cells"]):
        raise ShiftlabError(f"{source.name} marks no solution. Put each between ### BEGIN and ### END SOLUTION.")
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    copy: dict[str, Any] = {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}
    fold(copy, gpu=False)
    for cell in copy["cells"]:
        cell["source"] = "".join(cell["source"]).splitlines(keepends=True)
    return json.dumps(copy, indent=1, sort_keys=True, ensure_ascii=False) + "\n"


def _student_cell(cell: dict[str, Any], number: int) -> dict[str, Any]:
    kind, source = cell["cell_type"], "".join(cell["source"])
    text = _SOLUTION.sub(lambda block: block[1] + _STUBS.get(kind, ""), source)
    if len(_MARKER.findall(source)) != 2 * len(_SOLUTION.findall(source)):
        raise ShiftlabError(f"in cell {number}, each ### BEGIN SOLUTION line needs its own ### END SOLUTION line.")
    if _GUIDE.search(text):
        raise ShiftlabError(f"cell {number} has a marking guide or model answer outside the solution markers.")
    tags = cell.get("metadata", {}).get("tags")
    copy = {"cell_type": kind, "metadata": {"tags": tags} if tags else {}}
    if kind == "code":
        copy |= {"execution_count": None, "outputs": []}
    if pictures := {name: data for name, data in cell.get("attachments", {}).items() if f"attachment:{name}" in text}:
        copy["attachments"] = pictures
    return copy | {"source": text}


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
