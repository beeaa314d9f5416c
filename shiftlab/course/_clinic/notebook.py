"""A student's notebook: writing it from the template, and finding the answers in it."""

import json
import re
from pathlib import Path
from textwrap import wrap

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from shiftlab.course._clinic import CLINIC, RECOVERY
from shiftlab.course._copies import find_sources, student_copy
from shiftlab.course._solutions import PLACEHOLDER
from shiftlab.course.notebooks import fold

TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
SIGN = re.compile(r"(?:Clinic, case|Answers to case) [0-9a-f]{8}\b")
_ANSWERS = re.compile(r"Answers to case ([0-9a-f]{8}):([\d\s]*)End of the answers")
_CELL = re.compile(r"^%% (markdown|code) ?(.*)\n", re.M)


def _text(**case: str) -> str:
    points = {"recovery": CLINIC.points[RECOVERY], "written": CLINIC.written_points}
    return TEMPLATES.get_template("notebook.jinja").render(placeholder=PLACEHOLDER, **points, **case)


def template_lines() -> set[str]:
    return {line.strip() for line in _text(tag="", graph="", model="", options="").splitlines()}


def notebook(tag: str, graph: str, model: str, options: str) -> str:
    """It installs shiftlab as the assignments do, so that it follows them when the book is published."""
    text = _text(tag=tag, graph="\n".join(wrap(graph, 4000)), model=model, options=options)
    copy, parts = json.loads(student_copy(find_sources()[0])), _CELL.split(text)
    install = next(cell for cell in copy["cells"] if cell["cell_type"] == "code")
    copy["cells"] = []
    for kind, cell_tag, source in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        cell = {"cell_type": kind, "metadata": {"tags": cell_tag.split()}, "source": source.strip()}
        copy["cells"].append(cell | {"execution_count": None, "outputs": []} if kind == "code" else cell)
    copy["cells"].insert(1, install)
    fold(copy, gpu=False)
    return json.dumps(copy, indent=1, sort_keys=True, ensure_ascii=False) + "\n"


def answers_in(raw: bytes) -> tuple[tuple[str, str], ...]:
    """Each different set of answers that `hand_in` printed: the case's tag, and a digit for each withheld node."""
    outputs = [output for cell in json.loads(raw)["cells"] for output in cell.get("outputs") or []]
    printed = "".join("".join(output.get("text", "")) for output in outputs)
    return tuple(sorted({(tag, "".join(digits.split())) for tag, digits in _ANSWERS.findall(printed)}))
