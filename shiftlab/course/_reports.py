"""What grading writes: a table of marks for the instructor, and a page of plain text for each student."""

import csv
import re
from contextlib import suppress
from itertools import count
from pathlib import Path
from textwrap import fill, shorten

from shiftlab._utils import ShiftlabError, as_text, replacing
from shiftlab.course._answers import UNWRITTEN
from shiftlab.course._checks import TASKS
from shiftlab.course._files import NOTEBOOK
from shiftlab.course._grading import Result

_OPENING = "Feedback on "
_UNSAFE = re.compile(r'[<>:"\\|?*\x00-\x1f]')  # not allowed in a file's name on Windows
_LONGEST_NAME = 240  # bytes; file systems allow 255


def _rank(result: Result) -> tuple[int, ...]:
    """The latest file counts, but a damaged or untouched one displaces no work."""
    touched = any(fault not in (UNWRITTEN, task.missing) for task, fault in result.faults.items())
    return not result.submission.problem, touched, *result.submission.order


def _standing(result: Result, results: list[Result]) -> tuple[bool, str]:
    """Whether a file counts, and what its feedback says of that. Only the instructor's notes name other files."""
    own = result.submission
    rivals = [r for r in results if r.submission.student == own.student and r.submission.assignment is own.assignment]
    if own.assignment is None or len(rivals) == 1:
        return own.assignment is not None, ""
    *others, counted = sorted(rivals, key=_rank)
    if result is not counted:
        result.notes.append(f"This file does not count. {counted.submission.path} does.")
        return False, "This file does not count: another of yours for this assignment does."
    listed = ", ".join(f"{other.submission.path} ({other.total} points)" for other in others)
    result.notes.append(f"This file counts, as the latest that holds work, and not {listed}.")
    return True, "Of your files for this assignment, this one counts, as the latest that holds work."


def _write_marks(results: list[Result], counted: list[str], path: Path) -> None:
    """One row a submission. A task's column is empty in the rows of other assignments."""
    tasks = [name for name in TASKS if any(name in result.points for result in results)]
    columns = ["student", "assignment", "total", "out_of", *tasks, "problem", "file", "written_answer"]
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
        table = csv.DictWriter(file, [*columns, "counted", "notes"])
        table.writeheader()
        for result, counts in zip(results, counted, strict=True):
            submission = result.submission
            texts = {"student": submission.student, "file": submission.path, "written_answer": submission.written}
            texts |= {"problem": submission.problem, "counted": counts, "notes": " ".join(result.notes)}
            if submission.assignment:
                texts |= {"assignment": submission.assignment.name, "out_of": str(result.out_of)}
            table.writerow({"total": result.total, **result.points, **{k: as_text(v) for k, v in texts.items()}})


def _indented(text: str) -> str:
    return fill(text, 100, initial_indent="    ", subsequent_indent="    ")


def _feedback(result: Result, standing: str) -> list[str]:
    submission = result.submission
    lines = [_OPENING + submission.path]
    if submission.assignment:
        lines += [f"Assignment {submission.assignment.name}: {result.total} of {result.out_of} points for the tasks."]
    lines += [standing] if standing else []
    if submission.problem:
        return [*lines, "", submission.problem]

    lines += ["Each function was tried on the inputs of its self-check, and on two more.", ""]
    for number, (task, fault) in enumerate(result.faults.items(), start=1):
        lines += [f"Task {number}, {task.name}: {result.points[task.name]} of {task.points}"]
        lines += [_indented(fault)] if fault else []
    if words := len(submission.written.split()):
        lines += ["", f"Your written answer was found ({words} words). Your instructor marks it separately."]
    else:
        lines += ["", 'No written answer was found after the question or under the heading "Your answer".']
    if result.errors:
        lines += ["", "These cells did not run cleanly. That costs points only where a task depends on them."]
    for cell, error in result.errors.items():
        start = shorten(submission.code[cell].strip().partition("\n")[0], 80, placeholder=" ...")
        lines += ["", f"Code cell {cell + 1}, which begins: {start}", _indented(error)]
    return lines


def _stem(path: str) -> str:
    """Where the feedback on a submission lies: in the same folders, under its name without `.ipynb`."""
    *folders, name = _UNSAFE.sub("_", path).split("/")
    parts = [*folders, NOTEBOOK.sub("", name)]
    return "/".join(part.encode(errors="replace")[:_LONGEST_NAME].decode(errors="ignore") for part in parts)


def _remove_earlier(folder: Path, fresh: set[Path]) -> None:
    """Delete the feedback of other runs: the files that lie just where their first line says that it would."""
    for path in set(folder.rglob("*.txt")) - fresh:
        with suppress(OSError):
            with path.open(encoding="utf-8", errors="replace") as file:
                opening = file.readline(10_000).rstrip("\n")
            about = opening.removeprefix(_OPENING)
            ours = about != opening and (NOTEBOOK.search(about) or about.lower().endswith(".zip"))
            if ours and re.fullmatch(re.escape(_stem(about)) + r"(~\d+)?\.txt", path.relative_to(folder).as_posix()):
                path.unlink()
                for parent in path.relative_to(folder).parents[:-1]:
                    (folder / parent).rmdir()  # fails, and ends the climb, at the first that still holds something


def write_reports(results: list[Result], marks: Path, feedback: Path) -> None:
    """Write the feedback and the marks. What the instructor should know, such as a failed write, joins the notes."""
    taken: set[str] = set()
    fresh, counted = set(), []
    for result in results:
        counts, standing = _standing(result, results)
        counted.append("yes" if counts else "no")
        stem = _stem(result.submission.path)
        names = (f"{stem}~{number}.txt" if number > 1 else f"{stem}.txt" for number in count(1))
        name = next(name for name in names if name.casefold() not in taken)  # many disks ignore letter case
        taken.add(name.casefold())
        try:
            with replacing(feedback / name) as scratch:
                scratch.write_text("\n".join(_feedback(result, standing)) + "\n", encoding="utf-8", errors="replace")
            fresh.add(feedback / name)
        except (OSError, ShiftlabError) as error:
            result.notes.append(f"The feedback {name} could not be written ({getattr(error, 'strerror', error)}).")
    _write_marks(results, counted, marks)
    _remove_earlier(feedback, {*fresh, marks})
