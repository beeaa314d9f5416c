"""The two architectures, drawn as boxes and arrows."""

from itertools import pairwise
from typing import Any

from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from shiftlab.plots import PALETTE, panels

__all__ = ["es_gnn", "shift_gnn"]

_Point = tuple[float, float]


class _Sheet:
    """A figure whose coordinates are inches from its lower left corner."""

    def __init__(self, height: float) -> None:
        self.figure, self.ax = panels(height=height)
        self.figure.set_layout_engine("none")
        self.ax.set(position=(0, 0, 1, 1), xlim=(0, self.figure.get_figwidth()), ylim=(0, height))
        self.ax.axis("off")

    def note(self, at: _Point, text: str, colour: str = "black") -> None:
        self.ax.text(*at, text, ha="center", va="center", color=PALETTE[colour], linespacing=1.4)

    def box(self, at: _Point, text: str, colour: str = "grey", width: float = 1.0, height: float = 0.6) -> None:
        corner = at[0] - width / 2, at[1] - height / 2
        look: dict[str, Any] = {"facecolor": to_rgba(PALETTE[colour], 0.13), "edgecolor": PALETTE[colour]}
        self.ax.add_patch(FancyBboxPatch(corner, width, height, boxstyle="round,pad=0,rounding_size=0.07", **look))
        self.note(at, text)

    def arrow(self, *points: _Point, line: str = "-") -> None:
        for start, end in pairwise(points):
            look = {"arrowstyle": "-|>" if end == points[-1] else "-", "linestyle": line, "shrinkA": 0, "shrinkB": 0}
            self.ax.annotate("", end, start, arrowprops=look | {"color": "0.25"})


def shift_gnn() -> Figure:
    """Shift-GNN: two ways through the first layer, with one output and two gradients."""
    sheet = _Sheet(3.1)
    sheet.box((0.5, 1.55), "Features\n$X$", width=0.8)
    spaces = (
        (2.2, 2.85, "blue", "Original space: steps 1, 3, …\n$XW$", r"$\nabla W = X^\top G$"),
        (0.9, 0.25, "red", "Shifted space: steps 2, 4, …\n$(X + s)W - d$", r"$\nabla W = z\,(X + s)^\top G$"),
    )
    for y, outer, colour, forward, backward in spaces:
        side = 1 if outer > y else -1
        sheet.box((2.35, y), forward, colour, width=2.1)
        sheet.arrow((0.5, 1.55 + 0.3 * side), (0.5, y), (1.3, y))
        sheet.arrow((3.4, y), (4.25, y), (4.25, 1.55 + 0.3 * side))
        sheet.arrow((7.05, 1.55 + 0.3 * side), (7.05, outer), (2.35, outer), (2.35, y + 0.3 * side), line="--")
        sheet.note((5.3, outer - 0.2 * side), f"backward: {backward}", colour)
    sheet.note((2.35, 1.55), "one $W$; $d$ is held constant")
    sheet.box((4.25, 1.55), "The same\noutput $XW$")
    sheet.box((5.7, 1.55), "The rest of\nthe backbone", width=1.2)
    sheet.box((7.05, 1.55), "Loss", width=0.8)
    sheet.arrow((4.75, 1.55), (5.1, 1.55))
    sheet.arrow((6.3, 1.55), (6.65, 1.55))
    return sheet.figure


def es_gnn() -> Figure:
    """ES-GNN: two channels, and the layer that shares the edges between them."""
    sheet = _Sheet(3.7)
    sheet.box((0.5, 1.7), "Features\n$X$", width=0.8)
    sheet.box((3.1, 1.7), "Split every edge (Eq. 2)\n$A = A_R + A_{IR}$", width=1.8)
    channels = (
        (2.75, "red", "R", "Relevant", "Predict the\nclass"),
        (0.65, "blue", "IR", "Irrelevant", "ICR penalty\n(Eq. 4)"),
    )
    for y, colour, s, name, use in channels:
        side = 1 if s == "R" else -1
        sheet.box((1.4, y), f"{name}\n$Z_{{{s}}}^{{(0)}}$ (Eq. 1)", colour, width=1.1)
        sheet.box(
            (4.85, y), f"Average over $A_{{{s}}}$, add\n$\\epsilon_{{{s}}} Z_{{{s}}}^{{(0)}}$ (Eq. 3)", colour, 1.8
        )
        sheet.box((6.95, y), use, colour, width=1.1)
        sheet.arrow((0.5, 1.7 + 0.3 * side), (0.5, y), (0.85, y))
        sheet.arrow((1.95, y), (3.95, y))
        sheet.arrow((3.1, y), (3.1, 1.7 + 0.3 * side))
        sheet.arrow((4.0, 1.7 + 0.12 * side), (4.85, 1.7 + 0.12 * side), (4.85, y - 0.3 * side))
        sheet.arrow((5.75, y), (6.4, y))
        sheet.note((2.65, y + 0.18 * side), f"$Z_{{{s}}}^{{(k)}}$", colour)
        sheet.note((5.1, 1.7 + 0.4 * side), f"$A_{{{s}}}$", colour)
        sheet.note((6.15, y + 0.2 * side), f"$Z_{{{s}}}^{{(K)}}$", colour)
    frame = FancyBboxPatch((2.1, 0.15), 3.78, 3.1, boxstyle="round,pad=0,rounding_size=0.1", fill=False, linestyle=":")
    sheet.ax.add_patch(frame)
    sheet.note((4.0, 3.45), "One layer, repeated $K$ times")
    sheet.arrow((6.95, 2.45), (6.95, 0.95), line="--")
    sheet.note((6.5, 1.7), "which ends\ndisagree")
    return sheet.figure
