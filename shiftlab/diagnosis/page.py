"""A diagnosis and a trial of the remedies as one HTML page, with no script and no outside request."""

import base64
import io

import jinja2
import numpy as np
import pandas as pd
import scipy.sparse as sp
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.sparse.csgraph import breadth_first_order, connected_components
from torch_geometric.data import Data

from shiftlab import __version__, plots
from shiftlab.analysis import unseen
from shiftlab.data.names import class_names
from shiftlab.diagnosis import Diagnosis
from shiftlab.diagnosis.facts import Facts
from shiftlab.diagnosis.remedies import EXTENSIONS
from shiftlab.diagnosis.trial import Trial
from shiftlab.nn.matrices import adjacency_matrix, edge_list, labels

_CLASSES_COLOURED, _NODES_DRAWN = 7, 200
WIDTH = 4.4  # inches: on a phone, the text is then about 11 pixels high


def render(name: str, data: Data, diagnosis: Diagnosis, trial: Trial, commands: list[str]) -> str:
    """The page, which ends in the `commands` that train and predict."""
    facts, y = diagnosis.facts, labels(data).numpy()
    adjacency = adjacency_matrix(data.edge_index, len(y))
    nodes = _neighbourhood(adjacency)
    figures = {"picture": _picture(data, adjacency, y, nodes), "scores": _scores(trial), "symptoms": _symptoms(facts)}
    shown = {"shown": len(nodes), "greyed": facts.classes > _CLASSES_COLOURED, "notes": getattr(data, "notes", [])}
    words = {"name": name, "trial": trial, "commands": commands, "extensions": EXTENSIONS}
    return filled("page.html", **words, **vars(diagnosis), **figures, **shown)


def filled(template: str, **values: object) -> str:
    """A template of this folder, in which the `values` stay text."""
    loader = jinja2.PackageLoader(__package__, ".")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    templates.globals |= {"png": _png, "version": __version__}
    return templates.get_template(template).render(values)


def _png(figure: Figure) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=200, metadata={"Software": None})
    return base64.b64encode(png.getvalue()).decode()


def _neighbourhood(adjacency: sp.csr_array) -> np.ndarray:
    """All nodes, or those nearest to one of middling degree in the largest connected piece."""
    if adjacency.shape[0] <= _NODES_DRAWN:
        return np.arange(adjacency.shape[0])
    piece = connected_components(adjacency, directed=False)[1]
    members = np.flatnonzero(piece == np.bincount(piece).argmax())
    centre = members[np.diff(adjacency.indptr)[members].argsort(kind="stable")[len(members) // 2]]
    return breadth_first_order(adjacency, centre, return_predecessors=False)[:_NODES_DRAWN]


def _picture(data: Data, adjacency: sp.csr_array, y: np.ndarray, nodes: np.ndarray) -> Figure:
    edges, y = edge_list(adjacency[nodes][:, nodes]), y[nodes]
    largest = pd.Series(y[y >= 0]).value_counts().index[:_CLASSES_COLOURED].sort_values()
    names = [name if len(name) <= 20 else name[:19] + "…" for name in class_names(data, largest.tolist())]
    a, b = y[edges.numpy()]
    part = Data(edge_index=edges, num_nodes=len(nodes))
    figure, ax = plots.panels(width=WIDTH, height=4.2)
    across = {"between classes": ((a != b) & (a >= 0) & (b >= 0), "black")}
    plots.graph(ax, part, plots.layout(part), colour=largest.get_indexer(y), names=names, edge_groups=across)
    return figure


def _scores(trial: Trial) -> Figure:
    figure, ax = plots.panels(width=WIDTH, height=1 + 0.36 * trial.runs["model"].nunique())
    plots.dots(ax, trial.runs)
    ax.set_yticks(ax.get_yticks(), [label.replace(", more", ",\nmore") for label in trial.runs["model"].unique()])
    ax.axvline(100 * trial.constant, color=plots.PALETTE["grey"], linestyle="--", label="always the same answer")
    ax.set_xlabel(f"test {trial.metric} (%)")
    bars = [collection for collection in ax.collections if isinstance(collection, LineCollection)]
    for row, (bar, label) in enumerate(zip(bars, trial.runs["model"].unique(), strict=True)):
        score = unseen(trial.runs, label)  # in place of the interval for reruns
        low, high = np.clip([100 * score.low, 100 * score.high], 0, 100)
        bar.set_segments([[(low, row), (high, row)]])
        ax.update_datalim([(low, row), (high, row)])
    ax.autoscale(axis="x")
    left, right = ax.get_xlim()
    ax.set_xlim(max(left, -2), min(right, 102))
    figure.legend(loc="outside upper right")
    return figure


def _symptoms(facts: Facts) -> Figure:
    hops = ("0 hops (an MLP)", "1 hop", "2 hops")
    shares = {f"dead at {at}": dead / facts.features for at, dead in zip(hops, facts.dead_features, strict=True)}
    if facts.edge_homophily is not None and facts.chance_homophily is not None:
        shares |= {"edges within a class": facts.edge_homophily, "the same by chance": facts.chance_homophily}
    figure, ax = plots.panels(width=WIDTH, height=2.2)
    colours = [plots.PALETTE[name] for name in ("blue", "blue", "blue", "green", "grey")]
    bars = ax.barh(list(shares), [100 * share for share in shares.values()], 0.6, color=colours[: len(shares)])
    ax.bar_label(bars, fmt="%.0f%%", padding=3)
    ax.set(xlabel="share of features or edges (%)", xlim=(0, 120), xticks=range(0, 101, 25))
    ax.grid(False)
    ax.invert_yaxis()
    return figure
