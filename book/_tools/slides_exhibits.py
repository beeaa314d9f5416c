"""What a slide can take by name: its chapter's figures, formulas, code, tables and outputs, and the lab's scenes."""

import ast
import json
import re
from base64 import b64decode
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from io import BytesIO
from pathlib import Path
from textwrap import dedent

from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from PIL import Image
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from shiftlab.course.notebooks import Cell, split_title

_WIDE = 1.6  # a figure that is this many times as wide as high goes above its words, not beside them
_TABLE = re.compile(r"(?:^\|.*\|[ \t]*(?:\n|\Z)){3,}", re.M)
_NAME_AT = {"show": 1, "slider": 2, "player": 2}  # the position of the argument `name` in these methods of `Chapter`
_MARKDOWN = MarkdownIt("commonmark", {"typographer": True}).enable(["table", "smartquotes"]).use(dollarmath_plugin)
_MARKDOWN.add_render_rule("math_inline", lambda _, t, k, *__: f'<span class="math">\\({escape(t[k].content)}\\)</span>')
_MARKDOWN.add_render_rule("link_open", lambda *_: "")  # a click must not end the lecture
_MARKDOWN.add_render_rule("link_close", lambda *_: "")
render, render_inline = _MARKDOWN.render, _MARKDOWN.renderInline


class DeckError(Exception):
    """A mistake in a deck's file."""


@dataclass(frozen=True)
class Exhibit:
    """`kind` is its class in slides.css. A figure's `caption` joins the speaker's notes."""

    kind: str
    html: str
    caption: str = ""


def _one(what: str, fragment: str, texts: Iterable[str]) -> str:
    """The text that is `fragment`, or else the only one that holds it. White space does not count."""
    wanted, squeezed = "".join(fragment.split()), {"".join(text.split()): text for text in texts}
    found = [wanted] if wanted in squeezed else [key for key in squeezed if wanted in key]
    if len(found) != 1:
        choices = "".join(f"\n    {' '.join(squeezed[key].split())[:110]}" for key in found or squeezed)
        raise DeckError(f"{'more than one' if found else 'no'} {what} holds {fragment!r}. There are:{choices}")
    return squeezed[found[0]]


def _outputs(cell: Cell) -> list[dict[str, str]]:
    bundles = [output.get("data") or {"text/plain": output.get("text", "")} for output in cell.get("outputs", [])]
    return [{kind: "".join(value) for kind, value in bundle.items()} for bundle in bundles]


def _figure_name(cell: Cell) -> str:
    """The name that the cell gives to `Chapter`. If that is computed, the cell's title or first line."""
    title, code = split_title(cell)
    for call in ast.walk(ast.parse(code)):
        if isinstance(call, ast.Call) and (at := _NAME_AT.get(getattr(call.func, "attr", ""))):
            for name in [*call.args[at : at + 1], *(word.value for word in call.keywords if word.arg == "name")]:
                if isinstance(name, ast.Constant):
                    return str(name.value)
    return title or code.partition("\n")[0]


def _definitions(code: str) -> Iterable[tuple[str, str]]:
    """Each function, class and `Class.method`, with its source."""
    for node in ast.parse(code).body:
        methods = [(f"{node.name}.", part) for part in node.body] if isinstance(node, ast.ClassDef) else []
        for prefix, part in [("", node), *methods]:
            if isinstance(part, ast.FunctionDef | ast.ClassDef):
                start = min(line.lineno for line in [part, *part.decorator_list])
                yield prefix + part.name, "\n".join(code.splitlines()[start - 1 : part.end_lineno])


def _open_at(html: str, value: str) -> str:
    """A slider, set to the frame of this value."""
    slider = BeautifulSoup(html, "html.parser")
    frames = slider.select("img[data-value]")
    values = [frame["data-value"] for frame in frames]
    if value not in values:
        raise DeckError(f"the figure has no frame at {value!r}. There are: {', '.join(values) or 'none'}")
    for frame in frames:
        frame["style"] = f"width:100%;display:{'block' if frame['data-value'] == value else 'none'}"
    slider.input["value"] = values.index(value)
    slider.input["aria-valuetext"] = slider.output.string = value
    return str(slider)


class Notebook:
    """A chapter as it is stored. Each `@word` of a deck is the method of that name."""

    def __init__(self, path: Path) -> None:
        self.folder = path.parent
        cells = json.loads(path.read_bytes())["cells"]
        code = [cell for cell in cells if cell["cell_type"] == "code"]
        self.prose = "\n\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
        self.title, self.question = re.match(r"# (.*)\s*(?:\*\*(.+?)\*\*)?", self.prose).groups("")
        self.cells = {split_title(cell)[1]: _outputs(cell) for cell in code}
        self.figures = {_figure_name(c): _outputs(c) for c in code if any("image/png" in o for o in _outputs(c))}
        self.formulas = [tex.strip() for tex in re.findall(r"\$\$(.+?)\$\$", self.prose, re.S)]
        self.definitions = dict(pair for source in reversed(self.cells) for pair in _definitions(source))
        said = [output.get("text/markdown", "") for outputs in self.cells.values() for output in outputs]
        self.tables = [table for text in [self.prose, *said] for table in _TABLE.findall(text)]

    def figure(self, name: str) -> Exhibit:
        """`NAME at VALUE` opens at that frame. `CHAPTER/NAME` is from the chapter whose file ends in CHAPTER."""
        if borrowed := re.fullmatch(r"([\w-]+)/(.+)", name):
            chapters = {path.stem.partition("-")[2]: path for path in self.folder.glob("*.ipynb")}
            return Notebook(chapters[_one("chapter", borrowed[1], chapters)]).figure(borrowed[2])
        name, _, frame = (name, "", "") if name in self.figures else name.partition(" at ")
        if name not in self.figures:
            raise DeckError(f"no figure is called {name!r}. There are: {', '.join(self.figures)}")
        at = next(k for k, output in enumerate(self.figures[name]) if "image/png" in output)
        picture, caption = self.figures[name][at : at + 2]
        html = picture.get("text/html") or (
            f'<img src="data:image/png;base64,{"".join(picture["image/png"].split())}" '
            f'alt="{escape(picture["text/plain"])}">'
        )
        if frame:
            html = _open_at(html, frame)
        width, height = Image.open(BytesIO(b64decode(re.search(r'base64,([^"]+)', html)[1]))).size
        return Exhibit("figure" if width > _WIDE * height else "figure tall", html, caption["text/markdown"])

    def formula(self, fragment: str) -> Exhibit:
        tex = re.sub(r"\\tag\{.*?\}", "", _one("formula", fragment, self.formulas))
        return Exhibit("formula", f'<div class="math">\\[{escape(tex)}\\]</div>')

    def code(self, name: str) -> Exhibit:
        """A definition, or the lines from the one that holds FIRST to a blank line, or those of `FIRST ... LAST`."""
        if not (code := self.definitions.get(name)):
            first, _, last = name.partition(" ... ")
            cells = [source.splitlines() for source in self.cells]
            starts = [lines[k:] for lines in cells for k, line in enumerate(lines) if line.strip().startswith(first)]
            if len(starts) != 1:
                raise DeckError(f"nothing is called {first!r}, and {len(starts)} lines of code start with it, not one.")
            lines = [*starts[0], ""]
            ends = [k for k, line in enumerate(lines) if (line.strip().startswith(last) if last else not line.strip())]
            if not ends:
                raise DeckError(f"no line after {first!r} in its cell starts with {last!r}.")
            code = "\n".join(lines[: ends[0] + 1])
        return Exhibit("code", highlight(dedent(code), PythonLexer(), HtmlFormatter()))

    def table(self, fragment: str, rows: str = "", columns: str = "") -> Exhibit:
        """`rows` and `columns` keep those whose first cells are listed, between semicolons."""
        lines = _one("table", fragment, self.tables).strip().splitlines()
        head, rule, *body = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip())[1:-1]] for line in lines]
        if rows:
            wanted = [_one("row", name, [row[0] for row in body]) for name in rows.split(";")]
            body = [row for name in wanted for row in body if row[0] == name]
        kept = [0, *(head.index(_one("column", name, head)) for name in columns.split(";"))] if columns else None
        grid = [[row[k] for k in kept] if kept else row for row in [head, rule, *body]]
        return Exhibit("table", render("\n".join(f"| {' | '.join(row)} |" for row in grid)))

    def output(self, fragment: str) -> Exhibit:
        """All that the cell whose code holds `fragment` prints or says."""
        texts = {code: outs for code, outs in self.cells.items() if outs and not any("image/png" in o for o in outs)}
        parts = [
            render(out["text/markdown"]) if "text/markdown" in out else f"<pre>{escape(out['text/plain'])}</pre>"
            for out in texts[_one("cell with an output", fragment, texts)]
        ]
        return Exhibit("output", "".join(parts))

    def lab(self, scene: str) -> Exhibit:
        """`scene` is what follows # in the lab's address."""
        address, whole = (escape(f"../lab/index.html{view}#{scene}") for view in ("?projector", ""))
        hint = f'<a href="{whole}" target="_blank">Open the whole lab</a>'
        return Exhibit("lab", f'<iframe title="The lab" data-src="{address}"></iframe><small>{hint}</small>')
