"""The course kit. Students call `check`; instructors run `shiftlab assign` and `shiftlab grade`.

`Assignment`, `Draw`, `Answer` and `expect` serve to write the checks of a new assignment.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import lazy_loader

from shiftlab._utils import refuse_unknown

if TYPE_CHECKING:
    from shiftlab.course._answers import Answer, expect
    from shiftlab.course._tasks import Assignment, Draw, Task

# These load torch, which `shiftlab assign` does without.
__getattr__, _, _ = lazy_loader.attach(
    __name__, submod_attrs={"_answers": ["Answer", "expect"], "_tasks": ["Assignment", "Draw"]}
)
__all__ = ["Answer", "Assignment", "Draw", "answers", "check", "expect"]


def _task(name: str) -> "Task":
    from shiftlab.course._checks import TASKS

    refuse_unknown("task", TASKS, name)
    return TASKS[name]


def check(task: str, answer: object) -> None:
    """Try `answer`, your function for the task of this name, on several inputs, and print how it did."""
    fault = _task(task).fault(answer, grading=False)
    if fault is None:
        print(f"✓ {task}: passes every self-check ({_task(task).points} points).")
    else:
        print(f"✗ {task}: {fault}")


class _Answers:
    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):  # IPython asks for such names before it displays an object
            raise AttributeError(name)
        return _task(name).usable(self._namespace.get(name))


def answers(namespace: Mapping[str, Any]) -> _Answers:
    """Your functions, as attributes, each returning the type that its task states: `answers(globals()).adjacency`.

    `check` accepts right numbers in any form, such as an array, doubles, a list or a sparse matrix. The experiments
    call your functions through this, so that whatever passes its check also works there.
    """
    return _Answers(namespace)
