"""A Sphinx extension that turns a notebook, as it is stored for Colab, into a page of the site."""

from pathlib import Path

import nbformat
from addresses import relative_links
from docutils import nodes
from nbformat.v4 import new_markdown_cell
from sphinx.application import Sphinx

from shiftlab.course.notebooks import blocks, detached, split_title, tags


def _prepare_code(cell: nbformat.NotebookNode) -> None:
    """Fold by myst-nb's tags, under the title that Colab shows, and pass on the alt text of any figure."""
    title, cell.source = split_title(cell)
    printed = "hide-cell" in tags(cell) and "install" not in tags(cell)  # the PDF holds no other folded code
    cell.metadata = {"mystnb": {"code_prompt_show": title, "code_prompt_hide": title}}
    if title:
        cell.metadata.tags = ["set-up", "hide-input"] if printed else ["hide-input"]
    pictures = [output.get("metadata", {}).get("image/png", {}) for output in cell.outputs]
    if alts := [picture["alt"] for picture in pictures if "alt" in picture]:
        cell.metadata.mystnb["image"] = {"alt": " ".join(alts)}


def _read(app: Sphinx, docname: str, source: list[str]) -> None:
    path = Path(app.env.doc2path(docname))
    if path.suffix != ".ipynb":
        return
    notebook = nbformat.reads(relative_links(source[0], path.parent, Path(app.srcdir)), as_version=4)
    cells = []
    for solution, run in blocks(notebook.cells):
        for cell in run:
            if cell.cell_type == "code":
                _prepare_code(cell)
        opening = new_markdown_cell('<details class="solution"><summary>Solution</summary>')
        cells += [opening, *run, new_markdown_cell("</details>")] if solution else run
    notebook.cells = cells
    source[0] = nbformat.writes(notebook)


def _add_anchors(app: Sphinx, doctree: nodes.document) -> None:
    """A published notebook links to a heading by MyST's slug, which is not always the id that docutils gives it."""
    for section in doctree.findall(nodes.section):
        if (slug := section.get("slug")) and slug not in doctree.ids:
            section["ids"].append(slug)


def _number_title(app: Sphinx, doctree: nodes.document) -> None:
    """A chapter's title, and so its entry in the contents, gets its file's number, and says if it is optional."""
    folder, _, name = app.env.docname.partition("/")
    title = doctree.next_node(nodes.title)
    if folder != "notebooks" or title is None:
        return
    title.insert(0, nodes.inline(text=name[:2] + "\N{EN SPACE}", classes=["chapter-number"]))
    if any(bold.astext() == "Optional." for bold in doctree.findall(nodes.strong)):
        title += nodes.inline(text=" (optional)", classes=["chapter-number"])


def _detach_downloads(app: Sphinx, error: Exception | None) -> None:
    for path in Path(app.outdir).glob("_sources/notebooks/*.ipynb"):
        path.write_text(detached(path.read_text("utf-8")), "utf-8")


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", _read)
    app.connect("doctree-read", _add_anchors)
    app.connect("doctree-read", _number_title, priority=400)  # before Sphinx collects the titles
    app.connect("build-finished", _detach_downloads)
    return {"parallel_read_safe": True}
