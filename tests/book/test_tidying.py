"""The folding that Colab reads, derived from the tags."""

import copy

import jupytext
import nbformat
import papermill
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from shiftlab.cli.figures import tidy


@pytest.fixture
def notebook():
    cells = [
        new_code_cell("import math", metadata={"tags": ["install"]}),
        new_code_cell("seeds = 1", metadata={"tags": ["parameters", "hide-cell"]}),
        new_code_cell("#@title Draw it\nmath.pi", metadata={"tags": ["hide-input"]}),
        new_code_cell("# @title No longer folded\nmath.e", metadata={"cellView": "form"}),
    ]
    for number in (1, 2):
        cells.append(new_markdown_cell(f"### Exercise {number}"))
        cells += [new(text, metadata={"tags": ["solution"]}) for new, text in SOLUTION]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    tidy(made := new_notebook(cells=cells, metadata={"kernelspec": kernel}), {})
    return made


SOLUTION = [(new_markdown_cell, "It is $2$."), (new_code_cell, "1 + 1")]


def test_tags_decide_what_colab_folds(notebook):
    nbformat.validate(notebook)
    assert notebook.metadata.accelerator == "GPU"
    assert [(cell.source, cell.metadata.get("cellView")) for cell in notebook.cells[:4]] == [
        ("# @title Install shiftlab\nimport math", "form"),
        ("seeds = 1", None),
        ("# @title Draw it\nmath.pi", "form"),
        ("math.e", None),
    ]
    collapsed = notebook.metadata.colab.collapsed_sections
    places = [place for place, cell in enumerate(notebook.cells) if cell.metadata.get("id") in collapsed]
    assert places == [5, 9]
    assert [cell.source for cell in notebook.cells[5:8]] == ["#### Solution", "It is $2$.", "1 + 1"]


@pytest.mark.parametrize("text_format", [None, "py:percent"])
def test_tidying_again_changes_nothing(notebook, text_format):
    again = copy.deepcopy(notebook)
    if text_format:
        again = jupytext.reads(jupytext.writes(again, text_format), text_format)
    tidy(again, {})
    assert again == notebook


def test_papermill_still_finds_the_parameters(notebook, tmp_path):
    nbformat.write(notebook, path := tmp_path / "chapter.ipynb")
    assert list(papermill.inspect_notebook(path)) == ["seeds"]


def test_printed_text_is_stored_alike_however_it_was_flushed(notebook):
    pieces = [("stdout", "a\n"), ("stderr", "noise"), ("stdout", "b\n")]
    printed = [new_output("stream", name=name, text=text) for name, text in pieces]
    notebook.cells[0].outputs = [*printed, new_output("display_data"), new_output("stream", text="c\n")]
    tidy(notebook, {})
    assert [output.get("text") for output in notebook.cells[0].outputs] == ["a\nb\n", None, "c\n"]
