"""Reading submissions. Nothing here trusts a file's name, its metadata or the order of its cells."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from shiftlab._utils import ShiftlabError
from shiftlab.course._checks import ASSIGNMENTS
from shiftlab.course._copies import PLACEHOLDER, find_sources, student_copy
from shiftlab.course._files import File, find_files
from shiftlab.course._layouts import recognise, students, version
from shiftlab.course._tasks import Assignment

Cell = tuple[str, str]
"""A cell's type and its text."""

_HEADING = re.compile(r"^[#*_> \t]*(?:(?:your|my|our) +answers?[*_ \t]*(?:[:.—–][*_]*|[# \t\r]*$))", re.M | re.I)
_QUESTION = re.compile(r"## Written question")
_HANDOUT = re.compile(
    r"(?:# Assignment \d+: |## Experiment: |## Picture: |## (?:Task \d|Written question).* points\)).*"
)
_PICTURE = re.compile(r"(?:data:image/[\w+]+;base64,|attachment:)[^\s)\"']*")


def _handout(cells: list[Cell]) -> set[int]:
    """The positions of the assignment's own sections. If a heading comes twice, the student wrote the second."""
    first: dict[str, int] = {}
    for position, (kind, text) in enumerate(cells):
        if kind == "markdown" and (heading := _HANDOUT.match(text)):
            first.setdefault(heading[0], position)
    return set(first.values())


def written_answer(cells: list[Cell], given: Collection[str]) -> tuple[str, list[str]]:
    """The answer, and notes for the instructor. `given` holds the lines of the assignment as it is handed out.

    The answer is what the student added from the question or the heading "Your answer" onwards, in cells of any type.
    In doubt it takes too much, because a word left out could cost a point.
    """
    handout, end = _handout(cells), len(cells)
    question = next((at for at in sorted(handout) if _QUESTION.match(cells[at][1])), end)
    headings = [at for at, (_, text) in enumerate(cells) if at not in handout - {question} and _HEADING.search(text)]
    heading = next((at for at in headings if at >= question), min(headings, default=end))
    start = min(question, heading)
    code_ends = min((at for at in handout if at > start), default=end)  # code in a later section is that section's

    parts = []
    for position, (kind, text) in enumerate(cells[start:], start):
        if position == heading:
            text = _HEADING.sub("", text, count=1)
        if position == question and given:
            text = "\n".join(line for line in text.splitlines() if line.strip() not in given)
        elif position in handout or (kind == "code" and position > code_ends):
            continue
        parts.append(text.replace(PLACEHOLDER, "").strip())

    answer, pictures = _PICTURE.subn("picture", "\n\n".join(filter(None, parts)))
    if not answer:
        return "", ["No written answer was found: open the notebook."]
    return answer, ["The written answer holds a picture: open the notebook."] * bool(pictures)


@dataclass(frozen=True)
class Submission:
    """One file. `path` is relative to the folder of submissions; `problem` says why it cannot be marked, if so.

    Of a student's files for one assignment, the latest has the greatest `order`.
    """

    path: str
    assignment: Assignment | None
    code: tuple[str, ...] = ()
    written: str = ""
    notes: tuple[str, ...] = ()
    problem: str = ""
    student: str = ""
    order: tuple[int, ...] = ()


def read_all(source: Path, layout: str = "") -> tuple[list[Submission], list[str], str]:
    """The submissions in a folder or a ZIP, the paths of the other files, and the layout, named or recognised."""
    found, others = [], []
    for file in find_files(source):
        if file.content is None:
            others.append(file.path)
        else:
            found.append(replace(_read(file), order=file.modified))
    if not found:
        raise ShiftlabError(f"There is no .ipynb file in {source}.")
    files = {one.path: one.assignment.name if one.assignment else "" for one in found}
    by = students(files, layout := layout or recognise(files))
    found = [replace(one, student=by[one.path], order=(*version(one.path, layout), *one.order)) for one in found]
    return found, others, layout


def _cells(notebook: str | bytes) -> list[Cell]:
    return [(cell.get("cell_type"), "".join(cell.get("source") or "")) for cell in json.loads(notebook)["cells"]]


@cache
def _given_lines(assignment: str) -> set[str]:
    """The lines of an assignment as students get it, or none if its source is not at hand."""
    try:
        copies = [student_copy(source) for source in find_sources() if source.stem == assignment]
    except ShiftlabError:
        return set()
    return {line.strip() for copy in copies for _, text in _cells(copy) for line in text.splitlines()}


def _read(file: File) -> Submission:
    """Never raises: a file that cannot be read becomes a submission with a `problem`."""
    raw = file.content or b""
    try:
        cells = _cells(raw)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        problem = "The file is damaged, or is not a notebook. Download it again as .ipynb, and hand that in."
        return Submission(
            file.path, _recognise(raw.decode(errors="replace"), file.path), problem=file.problem or problem
        )
    code = tuple(source for kind, source in cells if kind == "code")
    assignment = _recognise("\n".join(code), file.path)
    written, notes = written_answer(cells, _given_lines(assignment.name) if assignment else ())
    problem = "" if assignment else "The notebook holds no task of any assignment. Is it the right file?"
    return Submission(file.path, assignment, code, written, tuple(notes), problem)


def _recognise(text: str, name: str) -> Assignment | None:
    """The assignment with the most tasks defined or checked in `text`. The file's name settles a tie."""
    mentioned = set(re.findall(r"""(?:def +|check\(\\?["'])(\w+)""", text))
    evidence = [(sum(task.name in mentioned for task in a.tasks), a.name in name) for a in ASSIGNMENTS]
    return ASSIGNMENTS[evidence.index(max(evidence))] if any(max(evidence)) else None
