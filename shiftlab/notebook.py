"""What every chapter needs around its subject: its budget, computed sentences, tables and figures."""

import io
import math
import os
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from IPython.display import Markdown, display
from jinja2 import Template
from matplotlib.figure import Figure
from PIL import Image
from torch_geometric.data import Data

from shiftlab._utils import Count, Positive, ShiftlabError, refuse_unknown, replacing, require
from shiftlab._utils.options import figure_width
from shiftlab.analysis import MARKDOWN, OUTCOMES, Estimate, estimate, paired
from shiftlab.analysis import percentage as score
from shiftlab.data.catalogue import BENCHMARKS, load
from shiftlab.own_graph.for_chapters import OWN, restore
from shiftlab.plots import PALETTE, panels
from shiftlab.plots._saving import lay_out, save
from shiftlab.studies import tables
from shiftlab.training import Run, resolve_device

__all__ = ["Chapter", "collapse", "comparison", "gap", "recorded", "say", "score", "scoreboard", "table", "tally"]

T = TypeVar("T")
_SHOWN_DPI, _STORED_DPI, _FRAME_DPI = 110, 200, 160  # stored finer than shown, for sharp screens
_TABLE_WIDTH = 78  # characters that fit a column of 720 pixels
_ONE = re.compile(r"(?<![\w.,])1 (seed|run|split|draw|pair|epoch)s\b")  # as a caption counts with seeds=1
_SLIDER = Template(" ".join(files("shiftlab").joinpath("slider.html").read_text("utf-8").split()), autoescape=True)


def say(text: str) -> None:
    """Show Markdown, so that the numbers in a sentence come from the run that made the page."""
    display(Markdown(text))


def table(
    frame: pd.DataFrame | pd.Series,
    *,
    percent: str | Sequence[str] = (),
    digits: int | None = None,
    index: bool = True,
) -> None:
    """Show a DataFrame or Series as a Markdown table. Its text may hold Markdown.

    The columns named in `percent` hold shares, and are shown times 100 with one decimal. Other floats get
    `digits` decimals, or by default about three figures, with the same decimals down a column.
    """
    if frame.ndim == 1:
        frame = frame.to_frame("Value" if frame.name is None else frame.name)
    percent = [percent] if isinstance(percent, str) else percent
    refuse_unknown("column", frame.columns, *percent)
    columns = []
    for k in range(frame.index.nlevels if index else 0):
        level = frame.index.get_level_values(k)
        columns.append(["" if level.name is None else level.name, "---", *_cells(pd.Series(level), None)])
    for name, values in frame.items():
        cells = _cells(100.0 * values, 1) if name in percent else _cells(values, digits)
        columns.append([name, "---:" if values.dtype.kind in "fiu" else "---", *cells])
    rows = zip(*columns, strict=True)
    text = "\n".join("| " + " | ".join(str(cell).replace("|", r"\|") for cell in row) + " |" for row in rows)
    say(text.replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}"))


def _decimals(sizes: list[float]) -> int:
    """As many decimals as show every size exactly, if four do, or else enough for about three figures."""
    for decimals in range(1, 5):
        if all(math.isclose(size, round(size, decimals), rel_tol=1e-7) for size in sizes):
            return decimals
    if max(sizes) >= 10:
        return 1
    return 2 if max(sizes) >= 1 else 3


def _cells(column: pd.Series, digits: int | None) -> list[str]:
    values = column.to_numpy(dtype=object, na_value="")
    sizes = [abs(float(value)) for value in values if isinstance(value, float | np.floating) and math.isfinite(value)]
    decimals = _decimals(sizes) if digits is None else digits

    def text(value: Any) -> str:
        if not isinstance(value, float | np.floating):
            return str(value)
        tiny = digits is None and value and abs(value) < 10**-decimals  # it must not pass for an exact zero
        return (f"{value:.2g}" if tiny else f"{value:z.{decimals}f}").replace("-", "−")

    return [text(value) for value in values]


def _points(share: float, decimals: int = 1) -> str:
    text = f"{100 * share:+.{decimals}f}"
    return text.replace("-", "−") if float(text) else text[1:]


def _ends(difference: Estimate) -> str:
    """An end close to zero gets the decimals that it takes to show its side: at most two, if it is not significant."""
    ends = (difference.low, difference.high)
    nearest = 100 * min(map(abs, ends))
    tried, otherwise = ((1, 2, 3), 4) if difference.sign else ((1, 2), 1)
    decimals = next((d for d in tried if round(nearest, d)), otherwise)
    return " to ".join(_points(end, decimals) for end in ends)


def gap(difference: Estimate) -> str:
    """A paired difference in words: "a gain of", "a loss of" or "no significant difference", with its interval."""
    if difference.runs < 2:
        return f"a difference of {_points(difference.mean)} points (a single run, so no interval)"
    interval = f"95% interval {_ends(difference)}"
    if difference.sign == 0:
        return f"no significant difference ({_points(difference.mean)} points, {interval})"
    size = f"{100 * abs(difference.mean):.1f}"
    return f"a {OUTCOMES[difference.sign]} of {size if float(size) else 'less than 0.1'} points ({interval})"


def comparison(runs: pd.DataFrame, against: str = "", *, value: str = "test") -> None:
    """Show the runs from `compare`, one row a model: the mean ± one standard deviation, and the number of runs.

    With `against`, also each model's gap to that one, paired by seed, with its 95% interval and whether that
    is a gain, a loss or not significant. One graph's `recorded` runs serve too.
    """
    metric = f" {runs['metric'].iloc[0]}" if "metric" in runs and runs["metric"].nunique() == 1 else ""
    heading = f"{value.capitalize()}{metric.replace('roc-auc', 'ROC-AUC')} (%)"
    rows = {}
    for label, own in runs.groupby("model", sort=False):
        row = {heading: score(own[value]) if own[value].count() else "", "Runs": own[value].count()}
        if against:
            difference = paired(runs, label, against, value)
            text = _points(difference.mean) if difference.runs and label != against else ""
            if text and difference.runs > 1:
                text += f" ({_ends(difference)}): {OUTCOMES[difference.sign]}"
            row[f"Gap to {against.translate(MARKDOWN)}, in points (95% interval)"] = text
        rows[str(label).translate(MARKDOWN)] = row
    table(pd.DataFrame.from_dict(rows, orient="index").rename_axis("Model"))


def collapse(run: Run) -> str:
    """A sentence on whether a run collapsed, that is, gives one class to all its test nodes, or nearly (95%)."""
    counts = run.predict()[run.split.test].unique(return_counts=True)[1]
    nodes, share = int(counts.sum()), float(counts.max() / counts.sum())
    if len(counts) == 1:
        return f"The run collapsed: it gives all {nodes:,} test nodes the same class."
    if share >= 0.95:
        return f"The run nearly collapsed: it gives {int(counts.max()):,} of {nodes:,} test nodes the same class."
    return f"The run did not collapse: it predicts {len(counts)} classes, the commonest for {share:.1%} of test nodes."


def tally(differences: pd.DataFrame, value: str) -> str:
    """On which graphs paired differences are gains, not significant and losses, in words."""
    signs = differences.groupby("graph", sort=False)[value].agg(lambda values: estimate(values).sign)
    outcomes = {"a gain": signs[signs > 0], "no significant difference": signs[signs == 0], "a loss": signs[signs < 0]}
    return "; ".join(
        f"{outcome} on {len(names)} ({', '.join(map(str, names.index))})" if len(names) else f"{outcome} on none"
        for outcome, names in outcomes.items()
    )


def _title(graph: str) -> str:
    return f"Twitch-{graph[7:].upper()}" if graph.startswith("twitch-") else graph.capitalize()


def recorded(study: str) -> pd.DataFrame:
    """The book's `results` for a study, with the graphs' names as a sentence would print them."""
    runs = tables.of_the_book(study)
    return runs.assign(graph=runs["graph"].map(_title))


def _parts(frame: pd.DataFrame) -> list[pd.DataFrame]:
    """The fewest tables, of about equal width, that hold the columns and fit the page."""
    widths = np.array([2 + max(len(str(c).replace("**", "")) for c in (name, *frame[name])) for name in frame])
    room = _TABLE_WIDTH - max((len(str(label)) for label in frame.index), default=0)
    for count in range(1, len(widths) + 1):
        parts = np.array_split(np.arange(len(widths)), count)
        if all(widths[part].sum() <= room for part in parts):
            break
    return [frame.iloc[:, part].dropna(how="all") for part in parts]


def scoreboard(runs: pd.DataFrame, paper: str = "", number: int = 0) -> None:
    """Show `recorded` runs as methods against graphs, with the scores of a paper's table in brackets.

    Each graph's best mean is bold. Runs without a score are counted in their cell. A reduced budget gets a ‡, and is
    explained below the table. Graphs that would not fit the page side by side are shared among several tables.
    """
    cells, notes = tables.beside_published(runs, paper, number)
    for part in _parts(cells):
        table(part)
    if (runs["status"] == "missing").any():
        say("A *missing* run is one that has not been recorded yet.")
    if notes:
        say(f"‡ A smaller budget, to save time. {'. '.join(notes)}.".replace("_", r"\_"))


class Chapter:
    """A chapter's parameters. With SHIFTLAB_PROFILE=smoke it shrinks them, so that tests take seconds.

    `seeds` is the number of runs for each result, and `training` the options to pass on to `fit` or `compare`.
    Figures are also written to the folder `out`, if one is given, as many inches wide as SHIFTLAB_FIGURE_WIDTH says.
    Making a chapter shows which device it uses.
    """

    def __init__(self, seeds: int, epochs: int, device: str = "auto", out: str = "") -> None:
        require("seeds", seeds, Count)
        require("epochs", epochs, Count)
        profile = os.environ.get("SHIFTLAB_PROFILE") or "book"
        refuse_unknown("SHIFTLAB_PROFILE", ("smoke", "book", "paper"), profile)
        self.smoke = profile == "smoke"
        self.seeds, self.epochs = (min(seeds, 2), min(epochs, 4)) if self.smoke else (seeds, epochs)
        self.training: dict[str, Any] = {"epochs": self.epochs, "device": device}
        self._out = out
        self._inches = figure_width(os.environ.get("SHIFTLAB_FIGURE_WIDTH", "")) if out else None
        say("Running on the CPU." if resolve_device(device).type == "cpu" else "Running on a GPU (CUDA).")

    def load(self, name: str, **options: Any) -> Data:
        """`shiftlab.load`. In the smoke profile a generated graph takes a benchmark's place, and the page says so.

        `name` may also be the file in which `shiftlab figures` has stored a user's own graph.
        """
        if name.endswith(".pt"):
            return restore(name)
        if self.smoke and name in BENCHMARKS:
            say(f"**Smoke profile:** a small generated graph stands in for {name}. These results mean nothing.")
            return load("synthetic-words", nodes=400, vocabulary=1500, words_per_node=6, degree=2.0)
        return load(name, **options)

    @staticmethod
    def title(data: Data) -> str:
        """A graph's name as a sentence would print it."""
        if data.name == OWN:
            return OWN
        return _title(data.name) if data.name in BENCHMARKS else f"the generated {data.name} graph"

    @staticmethod
    def numbers(name: str, given: Any, whole: bool = False) -> list[Any]:
        """A parameter's numbers above 0, in rising order. They may come as a list, as one, or as text: "2, 4, 8"."""
        try:
            values = {(int if whole else float)(word) for word in re.findall(r"[^\s,()\[\]]+", str(given))}
        except ValueError:
            values = set()
        values -= {0}  # the chapters run ε = 0 in any case
        if not values or not all(0 < value < math.inf for value in values):
            kind = "whole numbers" if whole else "numbers"
            raise ShiftlabError(f"{name} must be {kind} above 0, such as 1,2,4, not {given!r}.")
        return sorted(values)

    def sweep(self, values: Sequence[T]) -> list[T]:
        """The values to try; only the first and the last in the smoke profile."""
        return [values[0], values[-1]] if self.smoke and len(values) > 2 else list(values)

    def show(self, figure: Figure, name: str, data: pd.DataFrame | None, caption: str, alt: str) -> None:
        """Show a figure with its caption and alt text, and save it as PDF and PNG, beside its caption and data."""
        self._show(figure, name, data, caption, alt, {})

    def slider(
        self, frames: Mapping[Any, Figure], label: str, name: str, data: pd.DataFrame | None, caption: str, alt: str
    ) -> None:
        """Like `show`, with one figure for each value of `label` and a slider that needs no kernel.

        Where HTML cannot be shown, and in the saved files, the middle frame stands for them all.
        """
        html = _controls(frames, label, alt)
        self._show(list(frames.values())[len(frames) // 2], name, data, caption, alt, {"text/html": html})

    def player(
        self,
        frames: Mapping[Any, Figure],
        label: str,
        name: str,
        data: pd.DataFrame | None,
        caption: str,
        alt: str,
        *,
        keys: Sequence[Any] | None = None,
        seconds: float = 0.6,
    ) -> None:
        """Like `slider`, with a button that plays the frames, each for `seconds`.

        Where HTML cannot be shown, and in the saved files, the frames named in `keys` stand for them all, two in
        a row. By default those are four, evenly spaced from the first to the last.
        """
        require("seconds", seconds, Positive)
        html, values = _controls(frames, label, alt, seconds), list(frames)
        if not keys:
            places = np.linspace(0, len(values) - 1, 4).round().astype(int)
            keys = [values[place] for place in np.unique(places)]
        refuse_unknown("frame", values, *keys)
        still = _together({f"{label} {_value(key)}": frames[key] for key in keys}, self._inches)
        self._show(still, name, data, caption, alt, {"text/html": html})

    def _show(self, figure: Figure, name: str, data: Any, caption: str, alt: str, richer: dict[str, str]) -> None:
        image = _render(figure, min(_STORED_DPI, 1200 / figure.get_figwidth()))
        image = image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)  # a third of the size
        bundle = {**richer, "image/png": _encoded(image, "png", optimize=True), "text/plain": alt}
        # IPython's own `Image` takes no alt text in the version that Colab has.
        display(bundle, raw=True, metadata={"image/png": {"alt": alt, "width": _width(figure)}})
        caption = _ONE.sub(r"1 \1", caption)
        say(f"*{caption}*")
        if not self._out:
            return
        save(figure, self._out, name, self._inches)
        with replacing(Path(self._out, f"{name}.txt")) as scratch:
            scratch.write_text(caption + "\n", encoding="utf-8")
        if data is not None:
            with replacing(Path(self._out, f"{name}.csv")) as scratch:
                data.to_csv(scratch, index=False)


def _value(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float | np.floating) and len(str(value)) > 8 else str(value)


def _controls(frames: Mapping[Any, Figure], label: str, alt: str, seconds: float = 0) -> str:
    """All frames and their slider as HTML; with `seconds`, also a button that plays them."""
    if not frames:
        raise ShiftlabError("There are no frames to show. Pass a dict with one figure for each value.")
    images = [(_value(at), _encoded(_render(frame, _FRAME_DPI), "webp", quality=72)) for at, frame in frames.items()]
    width = max(map(_width, frames.values()))
    return _SLIDER.render(frames=images, label=label, alt=alt, seconds=seconds, width=width, blue=PALETTE["blue"])


def _together(frames: Mapping[str, Figure], inches: float | None) -> Figure:
    """One figure of several, each under its title: two in a row, or one if the figure is saved `inches` wide."""
    if inches:
        for frame in frames.values():
            lay_out(frame, inches)
    width, height = next(iter(frames.values())).get_size_inches()
    columns, cell = (1, width) if inches else (min(len(frames), 2), min(width, 3.7))
    rows = math.ceil(len(frames) / columns)
    figure, _ = panels(columns, rows, rows * (cell * height / width + 0.35), columns * (cell + 0.1))
    for ax in figure.axes:
        ax.set_axis_off()
    for ax, (title, frame) in zip(figure.axes, frames.items(), strict=False):
        ax.imshow(_render(frame, _STORED_DPI))
        ax.set_title(title, weight="bold", parse_math=False)
    return figure


def _width(figure: Figure) -> int:
    return min(round(_SHOWN_DPI * figure.get_figwidth()), 720)


def _render(figure: Figure, dpi: float) -> Image.Image:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=dpi, pil_kwargs={"compress_level": 0})
    return Image.open(file).convert("RGB")


def _encoded(image: Image.Image, kind: str, **options: Any) -> str:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return b64encode(file.getvalue()).decode()
