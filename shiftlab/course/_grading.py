"""Marking one submission, so that a failure costs only the tasks that it touches."""

import ast
import warnings
from dataclasses import dataclass

from IPython.core.inputtransformer2 import TransformerManager

from shiftlab.course._answers import describe
from shiftlab.course._submissions import Submission
from shiftlab.course._tasks import Task
from shiftlab.course._worker import Lost, worker


@dataclass(frozen=True)
class Result:
    """For each task, its fault or None; and for each code cell that failed, by its position, the first error."""

    submission: Submission
    faults: dict[Task, str | None]
    errors: dict[int, str]

    @property
    def points(self) -> dict[str, int]:
        return {task.name: 0 if fault else task.points for task, fault in self.faults.items()}

    @property
    def total(self) -> int:
        return sum(self.points.values())

    @property
    def out_of(self) -> int:
        return sum(task.points for task in self.faults)


def _is_self_check(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Name("check"), [ast.Constant(), _])):
            return True
    return False


def _statements(cells: tuple[str, ...]) -> tuple[list[tuple[int, str]], dict[int, str]]:
    """The top-level statements with their cells' positions, and the errors of the cells that do not parse.

    Imports come first, so that definitions survive a reordering of the cells. Self-checks are left out.
    """
    imports: list[tuple[int, str]] = []
    others: list[tuple[int, str]] = []
    errors = {}
    for cell, source in enumerate(cells):
        try:
            with warnings.catch_warnings(action="ignore"):
                nodes = ast.parse(TransformerManager().transform_cell(source), "this cell").body
            for node in nodes:
                if isinstance(node, ast.Import | ast.ImportFrom):
                    imports.append((cell, ast.unparse(node)))
                elif not _is_self_check(node):
                    others.append((cell, ast.unparse(node)))
        except Exception as error:  # a SyntaxError as a rule, but odd text makes either parser raise others
            errors[cell] = describe(error)
    return imports + others, errors


def grade(submission: Submission, timeout: int) -> Result:
    """Run the notebook a statement at a time, then try each task on the grading inputs.

    After a hang or a crash, a fresh process runs the notebook again without the statement or task that caused it.
    """
    tasks = submission.assignment.tasks if submission.assignment else []
    if submission.problem:
        return Result(submission, dict.fromkeys(tasks, "Not marked."), {})
    statements, errors = _statements(submission.code)
    faults: dict[Task, str | None] = {}
    while len(faults) < len(tasks):
        with worker(timeout) as ask:
            try:
                for cell, code in statements:
                    if error := ask(("run", code)):
                        errors.setdefault(cell, error)
            except Lost as lost:
                errors.setdefault(cell, str(lost))
                statements.remove((cell, code))
                continue
            try:
                for task in tasks[len(faults) :]:
                    faults[task] = ask(("mark", task.name))
            except Lost as lost:
                faults[task] = str(lost)
    return Result(submission, faults, dict(sorted(errors.items())))
