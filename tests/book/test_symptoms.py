"""Each control of "From symptom to cure" has a call that runs, and each control and cure a link to its section."""

import json
import re
from functools import partial
from pathlib import Path

import nbformat
import pytest

import shiftlab as sl
from shiftlab.studies.planted import FAULTS

BOOK = Path(__file__).parents[2] / "book"
PAGE = (BOOK / "symptoms.md").read_text(encoding="utf-8")
SYMPTOMS = PAGE.split("\n### ")[1:]


def slug(title):
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def sections(chapter):
    prose = "\n".join(cell.source for cell in nbformat.read(BOOK / chapter, 4).cells if cell.cell_type == "markdown")
    return [slug(title) for title in re.findall("^#+ (.*)", prose, re.M)]


@pytest.mark.parametrize("symptom", SYMPTOMS, ids=lambda text: text.partition("\n")[0])
def test_each_control_and_cure_links_to_a_section(symptom):
    steps = re.findall(r"^- \*\*(?:Control|Cure).*(?:\n  .*)*", symptom, re.M)
    assert len(steps) >= 2 and "```python" in symptom
    for step in steps:
        links = re.findall(r"\]\((\S+\.ipynb)#(\S+?)\)", step)
        assert links, step
        assert [anchor for chapter, anchor in links if anchor not in sections(chapter)] == []


@pytest.mark.filterwarnings("ignore::shiftlab.ShiftlabWarning")
def test_the_calls_run(easy, monkeypatch):
    monkeypatch.setattr(sl, "load", lambda _: easy)
    monkeypatch.setattr(sl, "compare", partial(sl.compare, seeds=2))
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.S))
    exec(code.replace('"epochs": 200', '"epochs": 2'), names := {})
    assert len(names["controls"]) and len(names["answers"]) == easy.num_nodes


def test_each_cause_of_a_report_leads_to_a_section():
    book = json.loads((BOOK.parent / "shiftlab/diagnosis/book.json").read_bytes())
    assert book["causes"].keys() == FAULTS.keys()
    for entry in (book["causes"] | book["probes"]).values():
        page, _, anchor = entry["page"].partition("#")
        found = sections(f"../notebooks/{page.replace('.html', '.ipynb')}")
        assert found[0] == slug(entry["chapter"]) and anchor in ["", *found]
