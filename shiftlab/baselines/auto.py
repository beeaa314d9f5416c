"""The model `auto`: a short list of unlike models, of which validation keeps one."""

from typing import Any, NamedTuple

import scipy.sparse as sp

from shiftlab.baselines._parts import is_identity
from shiftlab.nn import Graph, Space


class Candidate(NamedTuple):
    """A model's `options`, and the `most` `work` that it is tried on. Its lead must exceed `handicap` margins."""

    options: dict[str, Any]
    most: float = float("inf")
    handicap: int = 0


SMALL, LARGE = 1e6, 5e6
SHORTLIST = {
    "label-propagation": Candidate({"epochs": 1}, handicap=1),  # it has no answer for a graph of new nodes
    "linear": Candidate({"labels": "auto"}),
    "mlp": Candidate({}, LARGE),
    "gcn": Candidate({}, LARGE),
    "sage": Candidate({}, LARGE),
    "trees": Candidate({"labels": "auto"}),
    "gpr-gnn": Candidate({}, SMALL),
    "es-gnn": Candidate({}, SMALL),
}


def work(graph: Graph) -> float:
    """What a layer costs, in edges: a node counts as five, a stored feature as a half if sparse, or a twentieth."""
    features = graph.features.size / (2 if sp.issparse(graph.features) else 20)
    return graph.adjacency.nnz / 2 + 5 * graph.num_nodes + features


def candidates(graph: Graph) -> dict[str, Candidate]:
    """The list, as it suits a graph's size and features."""
    small = work(graph) <= SMALL
    listed = SHORTLIST if small else SHORTLIST | {"trees": Candidate({})}
    if is_identity(graph.features):
        return {name: entry._replace(handicap=0) for name, entry in listed.items() if name != "mlp"}
    if small and sp.issparse(graph.features):
        return {f"informed-{name}" if name in ("mlp", "gcn") else name: entry for name, entry in listed.items()}
    return listed


class Auto:
    """Trains a fixed list of models at their defaults, cheapest first, and keeps the best on validation.

    The list is `label-propagation`, `linear`, `mlp`, `gcn`, `sage`, `trees`, `gpr-gnn` and `es-gnn`. `linear` and
    `trees` have `labels="auto"`. On sparse features, the MLP and the GCN take the prefix `informed-`. Where there are
    features, label propagation must lead by more than two validation nodes.

    It takes only the options that every model takes, and passes them on. `weighted` and `directed` go to the models
    that can use them. Above about 60,000 nodes of degree 20, `gpr-gnn`, `es-gnn`, the informed shift and the trees'
    labels are left out, and above five times that all the networks are.
    """

    takes_weights = takes_direction = True
    reads_x = False
    defaults, space = {"epochs": 200, "patience": 50}, Space()
