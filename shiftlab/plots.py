"""Results in, figure out, in one theme. A method has the same colour in every figure."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from matplotlib.rcsetup import cycler

from shiftlab.analysis import summarise

__all__ = ["PALETTE", "THEME", "correlation_map", "curves", "dots", "grid", "panels", "style"]

PALETTE = {  # Okabe and Ito's colours and two of Tol's, which stay apart under colour blindness
    "blue": "#0072B2",
    "orange": "#E69F00",
    "green": "#009E73",
    "red": "#D55E00",
    "purple": "#CC79A7",
    "sky": "#56B4E9",
    "grey": "#6E6E6E",
    "black": "#000000",
    "olive": "#999933",
    "indigo": "#332288",
}
THEME: dict[Any, Any] = {
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=list(PALETTE.values())),
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.markersize": 4,
    "figure.facecolor": "white",
    "pdf.fonttype": 42,
}
_FAMILIES = {  # the first that occurs in a label decides
    "no splitting": ("sky", "P"),
    "pairwise": ("black", "X"),
    "es-gnn": ("red", "D"),
    "fagcn": ("purple", "v"),
    "h2gcn": ("olive", "<"),
    "gpr-gnn": ("indigo", ">"),
    "gcn": ("blue", "o"),
    "gat": ("green", "^"),
    "mlp": ("orange", "s"),
}
_VARIANTS = {"informed": "-.", "shift": "--", "decay": ":"}


def style(label: str) -> dict[str, Any]:
    """Matplotlib's colour, marker and line style for a method. Variants keep their backbone's colour."""
    colour, marker = next((look for key, look in _FAMILIES.items() if key in label.lower()), ("grey", "o"))
    line = next((line for key, line in _VARIANTS.items() if key in label.lower()), "-")
    face = PALETTE[colour] if line == "-" else "white"
    return {"color": PALETTE[colour], "marker": marker, "linestyle": line, "markerfacecolor": face}


def panels(
    columns: int = 1, rows: int = 1, height: float = 3.1, width: float = 7.6, **shared: Any
) -> tuple[Figure, Any]:
    """A figure as wide as the page, and its axes. This also makes the book's theme matplotlib's default."""
    mpl.rcParams.update(THEME)
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **shared)


def curves(ax: Axes, table: pd.DataFrame, x: str, y: str = "test", by: str = "model", scale: float = 100) -> None:
    """One line for each value of `by`: the mean of scale·y over runs, in a band of one standard deviation."""
    for label, runs in table.groupby(by, sort=False):
        points = scale * summarise(runs, x, y).sort_index()
        look = style(str(label))
        ax.plot(points.index, points["mean"], label=label, **look)
        band = points["mean"] - points["std"], points["mean"] + points["std"]
        ax.fill_between(points.index, *band, color=look["color"], alpha=0.15, linewidth=0)
    ax.grid(axis="y")


def dots(
    ax: Axes, table: pd.DataFrame, value: str = "test", by: str = "model", scale: float = 100, like: str = ""
) -> None:
    """One row for each value of `by`: every run as a faint tick, and the mean with its 95% interval.

    Each row has the `style` of its label, unless all are to look `like` one method.
    """
    summary = scale * summarise(table, by, value)
    for row, (label, point) in enumerate(summary.iterrows()):
        look, runs = style(like or str(label)), scale * table.loc[table[by] == label, value]
        ax.plot(runs, np.full(len(runs), row), "|", color=look["color"], alpha=0.5, markersize=9)
        ax.errorbar(point["mean"], row, xerr=point["high"] - point["mean"], markersize=7, **look)
    ax.set_yticks(range(len(summary)), [str(label) for label in summary.index], parse_math=False)
    ax.set_ylim(len(summary) - 0.5, -0.5)
    ax.grid(axis="x")


def grid(ax: Axes, matrix: Any, title: str, limit: float | None = None) -> None:
    """A small matrix with its numbers written in. Zeros are grey, so that dead rows stand out."""
    values = np.asarray(matrix, dtype=float)
    limit = limit or np.abs(values).max() or 1
    colours = mpl.colormaps["RdBu_r"].with_extremes(bad="#D9D9D9")
    ax.imshow(np.ma.masked_equal(values, 0), cmap=colours, vmin=-1.8 * limit, vmax=1.8 * limit, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        ax.text(column, row, f"{value + 0.0:.3g}".replace("-", "−"), ha="center", va="center")
    ax.set(title=title, xticks=range(values.shape[1]), yticks=range(values.shape[0]))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def correlation_map(ax: Axes, correlation: np.ndarray, title: str) -> AxesImage:
    """Absolute correlations of [Z_R ‖ Z_IR] on a 0-1 scale, the two channels outlined, constant units grey."""
    colours = mpl.colormaps["Blues"].with_extremes(bad="#B0B0B0")
    image = ax.imshow(correlation, cmap=colours, vmin=0, vmax=1, interpolation="nearest")
    half = len(correlation) // 2
    for corner in (-0.5, half - 0.5):
        outline = Rectangle((corner, corner), half, half, fill=False, edgecolor=PALETTE["red"], clip_on=False)
        ax.add_patch(outline)
    middles, names = [half / 2 - 0.5, 1.5 * half - 0.5], ["$Z_R$", "$Z_{IR}$"]
    ax.set(title=title, xticks=middles, yticks=middles, xticklabels=names, yticklabels=names)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return image
