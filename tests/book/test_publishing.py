"""A small book, given an address and rendered with the real tools."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from shiftlab.cli.figures import tidy
from shiftlab.course.notebooks import detached

ROOT = Path(__file__).parents[2]
ADDRESSES = runpy.run_path(str(ROOT / "book/_tools/addresses.py"))
LINKS = (
    "A [hop](../book/glossary.md#hop), [here](01-a.ipynb#shifts-2-steps) and [elsewhere](https://x.org/book/b.html)."
)
TASK = "Read [this](../../notebooks/01-a.ipynb)."


@pytest.mark.parametrize(
    ("linked", "read"),
    [
        ("[Does it help?](06-a.ipynb#b) and [Does that?](13-b.ipynb) say.", "“Does it help?” and “Does that?” say."),
        ("[Data](../book/manual/data.md) credits them.", "“Data” in the manual credits them."),
        ("A [GAT](../book/glossary.md#gat) in [the first chapter](01-a.ipynb).", "A GAT in the first chapter."),
        ("[The lab](../book/lab/index.html#scene=depth) has a dial.", "The lab has a dial."),
        ("See [Kipf](https://x.org/a.html).", "See [Kipf](https://x.org/a.html)."),
    ],
)
def test_a_sentence_still_reads_without_its_links(linked, read):
    assert detached(linked) == read


@pytest.mark.parametrize(
    "typed",
    [
        "https://github.com/Someone/fork",
        "https://github.com/Someone/fork.git",
        "https://github.com/Someone/fork/",
        "https://user:secret@github.com/Someone/fork.git",
        "git@github.com:Someone/fork.git",
        "ssh://git@github.com:22/Someone/fork.git",
    ],
)
def test_any_clone_address_will_do(typed):
    assert ADDRESSES["web_address"](typed) == "https://github.com/Someone/fork"


@pytest.mark.parametrize(
    ("repository", "site"),
    [
        ("https://github.com/Someone/fork", "https://someone.github.io/fork"),
        ("https://github.com/Someone/someone.github.io", "https://someone.github.io"),
        ("https://gitlab.com/someone/fork", ""),
    ],
)
def test_the_site_follows_from_the_repository(repository, site):
    assert ADDRESSES["pages_address"](repository) == site


@pytest.fixture
def book(tmp_path):
    for folder in ("book/_tools", "book/_static"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "_config.yml", tmp_path)
    (tmp_path / "book/glossary.md").write_text("# Glossary\n\n## hop\n\nOne edge.\n")
    pages = "".join(f"  - file: {page}\n" for page in ("notebooks/01-a", "book/glossary"))
    (tmp_path / "_toc.yml").write_text(f"format: jb-book\nroot: book/index\nchapters:\n{pages}")
    (tmp_path / "book/index.md").write_text("# Home\n\n{download}`Task <assignments/1-task.ipynb>`\n")
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    chapter = [
        new_markdown_cell(f"# A chapter\n\n## Shift's 2 steps\n\n{LINKS}"),
        new_code_cell("pass", metadata={"tags": ["install"]}),
        new_markdown_cell("It is two.", metadata={"tags": ["solution"]}),
        new_code_cell("1 + 1", metadata={"tags": ["solution"]}),
        new_markdown_cell("## Summary"),
    ]
    (tmp_path / "notebooks/assignments").mkdir(parents=True)
    for name, cells in {"01-a": chapter, "assignments/1-task": [new_markdown_cell(TASK)]}.items():
        tidy(notebook := new_notebook(cells=cells, metadata={"kernelspec": kernel}), {})
        nbformat.write(notebook, tmp_path / "notebooks" / f"{name}.ipynb")
    return tmp_path


def stamp(book, *address):
    return subprocess.run([sys.executable, "book/_tools/stamp.py", *address], cwd=book, capture_output=True, text=True)


def sources(book, name="01-a"):
    return [cell.source for cell in nbformat.read(book / "notebooks" / f"{name}.ipynb", as_version=4).cells]


def render(book):
    shutil.copytree(book / "notebooks/assignments", book / "book/assignments")
    build = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build", ".", "-W", "-q"]
    subprocess.run(build, cwd=book, check=True)
    pages = (book / "_build/html" / page for page in ("book/index.html", "notebooks/01-a.html"))
    return [BeautifulSoup(page.read_bytes(), "html.parser").article for page in pages]


def test_the_install_cell_comes_from_the_one_setting(book, monkeypatch):
    stamp(book, "", "main")
    unpublished = sources(book)[1]
    stamp(book, "git@github.com:someone/fork.git", "colab")
    calls = []
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    monkeypatch.setattr("subprocess.check_call", calls.append)
    with pytest.raises(ModuleNotFoundError, match="checkout"):
        exec(unpublished, {})
    exec(sources(book)[1], {})
    assert [call[-1] for call in calls] == ["git+https://github.com/someone/fork@colab"]
    assert sources(book)[1].startswith("# @title Install shiftlab\nimport")


def test_links_follow_the_address_there_and_back(book):
    stamp(book, "https://github.com/first/fork", "colab")
    stamp(book, "https://github.com/second/fork", "colab")
    assert "(https://second.github.io/fork/book/glossary.html#hop)" in sources(book)[0]
    assert sources(book, "assignments/1-task") == ["Read [this](https://second.github.io/fork/notebooks/01-a.html)."]
    stamp(book, "", "main")
    assert sources(book)[0].endswith(LINKS)
    assert sources(book, "assignments/1-task") == [TASK]


def test_the_reports_of_why_learn_the_address(book):
    (book / "shiftlab/diagnosis").mkdir(parents=True)
    words = Path(shutil.copy(ROOT / "shiftlab/diagnosis/book.json", book / "shiftlab/diagnosis"))
    before = json.loads(words.read_bytes())
    stamp(book, "https://github.com/someone/fork", "colab")
    assert json.loads(words.read_bytes()) == before | {"site": "https://someone.github.io/fork"}


def test_a_link_to_the_lab_follows_the_address_there_and_back():
    link, folder = "[Try](../book/lab/index.html#scene=depth)", ROOT / "notebooks"
    published = ADDRESSES["absolute_links"](link, folder, ROOT, "https://x.org/fork/")
    assert published == "[Try](https://x.org/fork/lab/index.html#scene=depth)"
    assert ADDRESSES["relative_links"](published, folder, ROOT) == link


def test_a_wrong_address_is_refused_and_changes_nothing(book):
    refusal = stamp(book, "someone/fork", "colab")
    assert refusal.returncode == 1
    assert refusal.stderr.startswith("'someone/fork' is not a repository's address")
    assert (book / "_config.yml").read_bytes() == (ROOT / "_config.yml").read_bytes()


def test_a_published_book_opens_its_own_notebooks_in_colab(book):
    stamp(book, "https://github.com/someone/fork.git", "colab")
    home, chapter = render(book)
    colab = "https://colab.research.google.com/github/someone/fork/blob/colab"
    assert home.find("a", string="Open in Colab")["href"] == f"{colab}/book/assignments/1-task.ipynb"
    assert chapter.find("a", string="Open in Colab")["href"] == f"{colab}/notebooks/01-a.ipynb"
    assert chapter.find("a", string="hop")["href"] == "../book/glossary.html#hop"
    assert chapter.find(id="shifts-2-steps")  # where the notebook's absolute link leads


def test_an_unpublished_book_folds_solutions_and_offers_no_dead_button(book):
    stamp(book, "", "main")
    home, chapter = render(book)
    assert list(chapter.select_one("details.solution").stripped_strings) == ["Solution", "It is two.", "1", "+", "1"]
    assert "@title" not in chapter.get_text()
    assert [button.get_text() for button in chapter.select("a.button")] == ["Download the notebook"]
    assert not home.select("a.button")
    download = nbformat.read(book / "_build/html/_sources/notebooks/01-a.ipynb", as_version=4)
    assert download.cells[0].source.endswith("A hop, here and [elsewhere](https://x.org/book/b.html).")
