"""The notebooks as they are committed, and the machinery that executes them."""

import copy
import json
import re
import shutil
from itertools import pairwise
from pathlib import Path

import nbformat
import pytest
import yaml
from freshness import changes
from nbformat.v4 import new_code_cell, new_notebook
from pypdf import PdfReader

from shiftlab.cli import main
from shiftlab.cli.figures import FINGERPRINT, tidy
from shiftlab.course.notebooks import blocks, tags

ROOT = Path(__file__).parents[2]
CHAPTERS = sorted(ROOT.glob("notebooks/*.ipynb"))
LESSONS = [path for path in CHAPTERS if not path.stem.endswith("replication-report")]
PAGES = [*CHAPTERS, *sorted(ROOT.glob("book/*.md")), *sorted(ROOT.glob("book/manual/*.md"))]
GREEK = r"\\(alpha|beta|gamma|delta|(var)?epsilon|(z|th)?eta|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|phi|psi|omega|ell)"
each_chapter = pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)


def prose(path):
    if path.suffix == ".md":
        return path.read_text(encoding="utf-8")
    return "\n\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")


def links(path):
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"```.*?```|`[^`\n]*`", "", prose(path), flags=re.S))


@each_chapter
def test_a_chapter_is_committed_ready_to_read(path):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in code for output in cell.outputs]
    assert path.stat().st_size < 1_500_000
    assert "install" in tags(code[0])
    assert "parameters" in tags(code[1])
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any(output.output_type == "error" or output.get("name") == "stderr" for output in outputs)
    assert "Smoke profile" not in json.dumps(outputs)
    assert not re.search(r"\bnan\b", " ".join(output.get("data", {}).get("text/markdown", "") for output in outputs))
    assert notebook.metadata.get("accelerator") == "GPU"
    tidy(again := copy.deepcopy(notebook), {})
    assert again == notebook, f"Run: shiftlab figures {path.stem} --update"


@each_chapter
def test_a_downloaded_chapter_prints_no_warning(path):
    """Stored outputs hold no stderr, so `figures --update` notes the warnings of its run beside the fingerprint."""
    assert nbformat.read(path, as_version=4).metadata[FINGERPRINT].get("warnings", []) == []


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_chapter_has_solutions_that_colab_can_fold(path):
    runs = blocks(nbformat.read(path, as_version=4).cells)
    assert sum(solution for solution, _ in runs) >= 4
    for (solution, cells), (_, following) in pairwise(runs):
        if solution:
            assert cells[0].cell_type == "markdown", "A solution starts with prose."
            assert not any(cell.cell_type == "markdown" and re.search("^#+ ", cell.source, re.M) for cell in cells)
            assert following[0].cell_type == "markdown"
            assert re.match("#{2,4} ", following[0].source), "Without a heading, Colab folds this with the solution."


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_every_cited_work_is_in_the_bibliography(path):
    known = re.findall(r"url = \{(.*)\}", (ROOT / "book/refs.bib").read_text(encoding="utf-8"))
    cited = {link for link in links(path) if re.search(r"//[\w.]*(arxiv\.org|doi\.org|openreview\.net)/", link)}
    assert cited - set(known) == set()


@each_chapter
def test_a_chapter_links_to_terms_that_the_glossary_has(path):
    headings = re.findall("^## (.*)", prose(ROOT / "book/glossary.md"), re.M)
    terms = {link.partition("#")[2] for link in links(path) if "glossary.md#" in link}
    assert terms
    assert terms - {heading.lower().replace(" ", "-") for heading in headings} == set()


def symbols(text):
    formulas = " ".join(block or inline for block, inline in re.findall(r"\$\$(.+?)\$\$|\$(.+?)\$", text, re.S))
    tokens = re.findall(r"\\[a-zA-Z]+|[a-zA-Z]", re.sub(r"\\(text|operatorname|mathrm|begin|end)\{.*?\}", "", formulas))
    return {token for token in tokens if len(token) == 1 or re.fullmatch(GREEK, token, re.IGNORECASE)}


@each_chapter
def test_the_notation_has_every_letter_that_a_chapter_uses_before_its_exercises(path):
    assert symbols(prose(path).partition("## Exercises")[0]) - symbols(prose(ROOT / "book/notation.md")) == set()


@each_chapter
def test_a_work_named_with_its_year_is_a_link(path):
    unlinked = re.sub(r"\[[^\]]*\]\([^)]*\)", "", prose(path).partition("## References")[0])
    assert re.findall(r"[A-Z]\w+(?: et al\.)?(?: \(|, )(?:19|20)\d\d\)", unlinked) == []


def test_the_contents_list_every_page():
    toc = yaml.safe_load((ROOT / "_toc.yml").read_text())
    listed = [toc["root"], *(chapter["file"] for part in toc["parts"] for chapter in part["chapters"])]
    assert sorted(listed) == sorted(path.relative_to(ROOT).with_suffix("").as_posix() for path in PAGES)


@pytest.fixture
def write_chapter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHIFTLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("SHIFTLAB_MIRROR", raising=False)
    (tmp_path / "notebooks").mkdir()

    def write(name, source):
        parameters = new_code_cell('seeds = 1\nout = ""', metadata={"tags": ["parameters"]})
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        path = tmp_path / "notebooks" / f"{name}.ipynb"
        nbformat.write(new_notebook(cells=[parameters, new_code_cell(source)], metadata={"kernelspec": kernel}), path)
        return path

    return write


def test_only_a_missing_graph_lets_a_chapter_keep_its_outputs(write_chapter, tmp_path, capsys):
    shutil.copytree(ROOT / "book/_tools", tmp_path / "book/_tools")
    needy = write_chapter("01-needy", "from shiftlab.data.download import fetch\nfetch('cora')")
    able, before = write_chapter("02-able", "import sys\nprint('noise', file=sys.stderr)\n6 * 7"), needy.read_bytes()
    assert main(["figures", "--update"]) == 0
    assert "Kept their committed outputs, for want of a download: 01-needy" in capsys.readouterr().out
    assert needy.read_bytes() == before
    assert [output.data for output in nbformat.read(able, as_version=4).cells[1].outputs] == [{"text/plain": "42"}]
    assert changes(nbformat.read(able, as_version=4)) == []

    broken = write_chapter("03-broken", "1 / 0")
    before = broken.read_bytes()
    assert main(["figures", "3", "--update"]) == 2
    assert "ZeroDivisionError" in capsys.readouterr().err
    assert broken.read_bytes() == before


def test_a_warning_is_told_and_noted_though_it_leaves_the_page(write_chapter, tmp_path, capsys):
    shutil.copytree(ROOT / "book/_tools", tmp_path / "book/_tools")
    path = write_chapter("01-noisy", "import warnings\nwarnings.warn('Mind the gap.')")
    assert main(["figures", "--update"]) == 0
    notebook = nbformat.read(path, as_version=4)
    assert "UserWarning: Mind the gap." in capsys.readouterr().out
    assert notebook.cells[1].outputs == []
    assert notebook.metadata[FINGERPRINT]["warnings"] == ["UserWarning: Mind the gap."]


def test_figures_are_saved_with_their_data(write_chapter, tmp_path, monkeypatch):
    source = """
import pandas as pd
from shiftlab import notebook
from shiftlab import plots
figure, ax = plots.panels()
notebook.Chapter(seeds, 1, out=out).show(figure, "plot", pd.DataFrame({"seeds": [seeds]}), "Caption.", "Some alt text.")
"""
    before = (path := write_chapter("01-drawing", source)).read_bytes()
    monkeypatch.setenv("SHIFTLAB_FIGURE_WIDTH", "")
    assert main(["figures", "draw", "-p", "seeds", "7", "--out", "made", "--width", "3.3"]) == 0
    folder = tmp_path / "made" / "01-drawing"
    assert (folder / "plot.csv").read_text().split() == ["seeds", "7"]
    assert (folder / "plot.txt").read_text() == "Caption.\n"
    assert PdfReader(folder / "plot.pdf").pages[0].mediabox.width == pytest.approx(3.3 * 72)
    assert "Some alt text." in json.dumps(nbformat.read(folder / path.name, as_version=4).cells[-1].outputs)
    assert path.read_bytes() == before


def test_a_dead_kernel_is_one_line(write_chapter, capfd):
    write_chapter("01-dying", "import os\nos._exit(1)")
    assert main(["figures"]) == 2
    assert capfd.readouterr().err == "shiftlab: The kernel died in 01-dying. The usual cause is too little memory.\n"
