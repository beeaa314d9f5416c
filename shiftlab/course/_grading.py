"""Marking one submission as its self-checks would, so that a failure costs only the tasks that it touches.

A contained process runs it in an IPython shell, as a kernel would.
"""

import ast
import os
import sys
import threading
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from textwrap import shorten
from typing import Any

import torch
from IPython.core.inputtransformer2 import TransformerManager
from IPython.core.interactiveshell import InteractiveShell
from tqdm import tqdm
from traitlets.config import Config

from shiftlab import course
from shiftlab._utils import ShiftlabError
from shiftlab.course._answers import describe
from shiftlab.course._checks import TASKS
from shiftlab.course._containment import contained
from shiftlab.course._submissions import Submission
from shiftlab.course._tasks import Task

_USED = ("analysis", "training.comparison", "data.catalogue", "plots")
PRELOADED = [__name__, *(f"shiftlab.{name}" for name in _USED), "matplotlib.pyplot"]

Statement = tuple[int | None, str]  # the position of its cell, and its code
Step = tuple[int, str]  # a statement's position, and "" to run it or the name of a task to mark the function it defined
Marks = tuple[dict[str, str | None], dict[int, str]]  # each task's fault, and each failed cell's first error


class _Shell(InteractiveShell):
    def system(self, cmd: str) -> None:
        """`!command` and `%pip` do nothing: they were meant for the student's machine."""

    def enable_gui(self, gui: Any = None) -> None:
        """There is no screen, but `%matplotlib` should not fail."""


def _start_shell() -> _Shell:
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    for module in PRELOADED:
        import_module(module)
    sys.path.insert(0, os.getcwd())  # as in a kernel, a file that the notebook writes can be imported
    sys.modules["matplotlib"].use("Agg")
    tqdm.set_lock(threading.RLock())  # its default is a system semaphore, which a killed process would leak
    torch.set_num_threads(1)
    torch.manual_seed(0)
    config = Config({"HistoryManager": {"enabled": False}, "InteractiveShell": {"xmode": "Minimal"}})
    return _Shell.instance(ipython_dir=os.getcwd(), config=config)


def mark(
    statements: list[Statement], tasks: list[str], stopped: Mapping[Step, str], begin: Callable[[Step], None]
) -> Marks:
    """Mark each function where it is defined and where it is self-checked, with the names as they stand there.

    The latest of these counts, except that only another self-check overturns one that passed. A task that has
    failed is tried once more at the end, in case the cells were run in another order than they are stored in.
    Each step is announced to `begin`. One that `stopped` an earlier process is not taken, and fails for that reason.
    """
    shell, origin = _start_shell(), dict.fromkeys(tasks, -1)
    faults: dict[str, str | None] = {task: TASKS[task].missing for task in tasks}
    errors: dict[int, str] = {}
    checked: set[str] = set()
    given: dict[str, object] = {}
    course.check = lambda task, answer: given.update({task: answer})

    def fault(task: str, function: object) -> str | None:
        if (step := (origin[task], task)) not in stopped:
            begin(step)
        return stopped.get(step) or TASKS[task].fault(function, grading=True)

    for position, (cell, code) in enumerate(statements):
        if reason := stopped.get((position, "")):
            errors |= {} if cell is None else {cell: f"At `{shorten(code, 60, placeholder=' ...')}`: {reason}"}
            if checked == set(tasks) and not any(faults.values()):
                break
            continue
        before = {task: shell.user_ns.get(task) for task in tasks}
        given.clear()
        begin((position, ""))
        ran = shell.run_cell(code, silent=True)
        if cell is None:
            continue
        if error := ran.error_before_exec or ran.error_in_exec:
            errors.setdefault(cell, describe(error))
        for task in tasks:
            if callable(function := shell.user_ns.get(task)) and function is not before[task]:
                origin[task] = position
                if task not in checked or faults[task]:
                    faults[task] = fault(task, function)
                    checked.discard(task)
            if callable(given.get(task)):
                faults[task] = fault(task, given[task])
                checked.add(task)

    for task in filter(faults.get, tasks):
        last = fault(task, shell.user_ns.get(task))
        if last is None or not (task in checked or last == TASKS[task].missing):
            faults[task] = last
    return faults, errors


_REASONS = {
    "slow statement": "It was stopped after {seconds} s, the grader's limit for one statement. A long experiment can "
    "take more than that with nothing wrong in it, and so does a call to a function that never returns.",
    "slow": "It was stopped after {seconds} s, the grader's limit for one task. If its self-check finishes for you, "
    "it is only slow: ask for it to be graded with a longer --timeout. If not, look for a loop that never ends.",
    "large": "It was stopped for holding more than {megabytes} MB, the grader's limit on memory. "
    "Look for a very large array, or a list that grows without end.",
    "crashed": "It crashed Python. Look for a call that exits, or for endless recursion.",
}


@dataclass(frozen=True)
class Result:
    """For each task, its fault or None; and for each code cell that failed, by its position, the first error.

    `notes` are for the instructor.
    """

    submission: Submission
    faults: dict[Task, str | None]
    errors: dict[int, str]
    notes: list[str] = field(default_factory=list)

    @property
    def points(self) -> dict[str, int]:
        return {task.name: 0 if fault else task.points for task, fault in self.faults.items()}

    @property
    def total(self) -> int:
        return sum(self.points.values())

    @property
    def out_of(self) -> int:
        return sum(task.points for task in self.faults)


def _statements(cells: tuple[str, ...]) -> tuple[list[Statement], dict[int, str]]:
    """The top-level statements with their cells' positions, and the errors of the cells that do not parse.

    Named imports are also run beforehand, with no position, so that definitions survive a reordering of the cells.
    """
    imports: list[Statement] = []
    statements: list[Statement] = []
    errors = {}
    for cell, source in enumerate(cells):
        try:
            with warnings.catch_warnings(action="ignore"):
                nodes = ast.parse(TransformerManager().transform_cell(source), "this cell").body
            for node in nodes:
                statements.append((cell, ast.unparse(node)))
                if isinstance(node, ast.Import | ast.ImportFrom) and node.names[0].name != "*":
                    imports.append((None, ast.unparse(node)))
        except Exception as error:  # a SyntaxError as a rule, but odd text makes either parser raise others
            errors[cell] = describe(error)
    return imports + statements, errors


def grade(submission: Submission, seconds: int, megabytes: int) -> Result:
    """Run the notebook a statement at a time. After a hang or a crash, a fresh process runs it without the cause."""
    tasks = submission.assignment.tasks if submission.assignment else []
    if submission.problem:
        return Result(submission, dict.fromkeys(tasks, "Not marked."), {})
    statements, unparsed = _statements(submission.code)
    stopped: dict[Step, str] = {}
    job = partial(mark, statements, [task.name for task in tasks], stopped)
    while (outcome := contained(job, seconds, megabytes, PRELOADED))[0] != "done":
        cause, step = outcome
        if step is None:
            remedy = "Raise --memory" if cause == "large" else "Reinstall shiftlab"
            raise ShiftlabError(f"A process for grading could not start. {remedy} and retry.")
        reason = _REASONS["slow statement" if cause == "slow" and not step[1] else cause]
        stopped[step] = reason.format(seconds=seconds, megabytes=megabytes)

    faults, errors = outcome[1]
    errors = dict(sorted((unparsed | errors).items()))
    for task in tasks:  # the name is not to blame if the cell that defines it failed
        for cell, error in errors.items():
            if faults[task.name] == task.missing and f"def {task.name}(" in submission.code[cell]:
                faults[task.name] = f"The cell that defines it did not run. {error}"
    notes = list(submission.notes)
    if stopped and any(faults.values()):
        notes.append("Some code crashed, or passed --timeout or --memory: see the feedback.")
    return Result(submission, {task: faults[task.name] for task in tasks}, errors, notes)
