"""The notebooks that are handed out: where they lie, and what Colab and JupyterLab need in order to fold their cells.

The tags are the one source, and neither reads them. Colab folds a code cell that has a title line and a form view, and
both fold a run of cells under a collapsed heading. These functions work on JSON, so the base install needs no nbformat.
"""

import re
from itertools import groupby
from pathlib import Path
from typing import Any

Cell = dict[str, Any]

_TITLES = {"install": "Install shiftlab", "hide-cell": "Set-up", "hide-input": "Display code"}
_TITLE_LINE = re.compile(r"\A# ?@title *(.*)\n?")
_HEADING = "#### Solution"
_RELATIVE_LINK = re.compile(r"\[([^\[\]\n]+)\]\(([\w./-]+)\.(?:md|ipynb|html)(?:#[^)\s]*)?\)")


def notebook_folders() -> list[Path]:
    """Where the book's notebooks may be: in the current folder, in the installed package, or in its checkout."""
    package = Path(__file__).parents[1]
    return [Path("notebooks"), package / "_notebooks", package.parent / "notebooks"]


def _in_words(link: re.Match[str]) -> str:
    """A title is quoted, so that it does not run into its sentence. A term, or a phrase of the sentence, stays bare."""
    text, page = link.groups()
    if re.match("[a-z]", text) or page.endswith(("glossary", "lab/index")):
        return text
    return f"“{text}” in the manual" if "manual/" in page else f"“{text}”"


def detached(notebook: str) -> str:
    """A notebook's text for use away from the checkout, where a relative link would be dead. It keeps its words."""
    return _RELATIVE_LINK.sub(_in_words, notebook)


def tags(cell: Cell) -> list[str]:
    return cell.get("metadata", {}).get("tags", [])


def split_title(cell: Cell) -> tuple[str, str]:
    """The title under which a code cell is folded, empty if it is open, and its source without the title line."""
    source = "".join(cell["source"])
    default = next((title for tag, title in _TITLES.items() if tag in tags(cell)), "")
    if "parameters" in tags(cell):  # they change the results, so they are never hidden
        default = ""
    if line := _TITLE_LINE.match(source):
        return default and (line[1].strip() or default), source[line.end() :]
    return default, source


def blocks(cells: list[Cell]) -> list[tuple[bool, list[Cell]]]:
    """The runs of cells, each with whether it is a solution, less the headings that `fold` put over the solutions."""
    runs = groupby(cells, lambda cell: "solution" in tags(cell))
    return [(solution, [c for c in run if not solution or "".join(c["source"]) != _HEADING]) for solution, run in runs]


def fold(notebook: dict[str, Any], gpu: bool = True) -> None:
    """Fold cells by their tags, and with `gpu` ask Colab for one. Cells are numbered, and lose other metadata."""
    cells: list[Cell] = []
    collapsed: list[str] = []
    for solution, run in blocks(notebook["cells"]):
        if solution:
            collapsed.append(name := f"solution-{len(collapsed) + 1}")
            metadata = {"id": name, "jp-MarkdownHeadingCollapsed": True, "tags": ["solution"]}
            cells.append({"cell_type": "markdown", "id": name, "metadata": metadata, "source": _HEADING})
        for cell in run:
            cell["id"], cell["metadata"] = f"cell-{len(cells) + 1}", {"tags": tags(cell)} if tags(cell) else {}
            if cell["cell_type"] == "code":
                title, code = split_title(cell)
                cell["source"] = f"# @title {title}\n{code}" if title else code
                cell["metadata"] |= {"cellView": "form", "jupyter": {"source_hidden": True}} if title else {}
            cells.append(cell)
    notebook["cells"] = cells
    notebook["nbformat_minor"] = 5  # the first with cell ids
    notebook["metadata"]["colab"] = {"collapsed_sections": collapsed, "provenance": []}
    if gpu:
        notebook["metadata"]["accelerator"] = "GPU"
