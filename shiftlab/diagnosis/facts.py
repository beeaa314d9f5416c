"""The measurements behind a diagnosis."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.stats import entropy
from torch_geometric.data import Data

from shiftlab.baselines._hops import neighbourhoods
from shiftlab.data.names import class_names
from shiftlab.data.splits import Split
from shiftlab.data.statistics import feature_types, majority_rate
from shiftlab.data.twins import row_groups
from shiftlab.training import prepare

_TELLING_DEGREE = 3  # the leaves of any hub share their one or two neighbours


@dataclass(frozen=True)
class Facts:
    """Counts and shares in [0, 1]. An edge counts once, not once in each direction.

    dead_features: how many features occur in no node within 0, 1 and 2 hops of a training node.
    edge_homophily: the share of the `labelled_edges`, those with a label at both ends, that stay within a class.
    chance_homophily: the same if their ends were paired at random. Both are None without such edges.
    duplicate_nodes: nodes with the features and the neighbours of an earlier node.
    same_features, same_neighbours: nodes that repeat one of the two, not counting empty rows of features or
        nodes with fewer than three neighbours.
    majority_rate: the share of test nodes in their commonest class.
    by_class: for each class, its `name`, its labelled `nodes`, the `ends` that they have on labelled edges, and the
        share of those `within` the class and by `chance`.
    informativeness: the share of the doubt about a node's class that one neighbour's class removes.
    """

    nodes: int
    edges: int
    features: int
    classes: int
    labelled: int
    isolated: int
    featureless: bool
    largest_feature: float
    split: dict[str, int]
    z: float
    dead_features: list[int]
    labelled_edges: int
    edge_homophily: float | None
    chance_homophily: float | None
    duplicate_nodes: int
    same_features: int
    same_neighbours: int
    majority_rate: float
    by_class: list[dict[str, Any]]
    informativeness: float

    def in_words(self) -> dict[str, str]:
        """The facts as a reader's table."""
        homophily = "unknown: no edge joins two labelled nodes"
        if self.edge_homophily is not None:
            homophily = (
                f"{self.edge_homophily:.2f} over {self.labelled_edges:,} edges between labelled nodes "
                f"(chance: {self.chance_homophily:.2f})"
            )
        return {
            "nodes": f"{self.nodes:,} ({self.labelled:,} labelled, {self.isolated:,} isolated)",
            "edges": f"{self.edges:,} (mean degree {2 * self.edges / self.nodes:.1f})",
            "features": f"{self.features:,}" + (" (none given: one indicator a node)" if self.featureless else ""),
            "classes": f"{self.classes:,}",
            "split": "{train:,} training, {val:,} validation, {test:,} test".format(**self.split),
            "z": f"{self.z:.2f} (the share of features that occur in a training node)",
            "dead features": "{:,} at 0 hops (an MLP), {:,} at 1 hop, {:,} at 2 hops".format(*self.dead_features),
            "edge homophily": homophily,
            "duplicate nodes": (
                f"{self.duplicate_nodes:,} ({self.same_features:,} repeat another's features, "
                f"{self.same_neighbours:,} its neighbours)"
            ),
            "majority rate": f"{self.majority_rate:.1%} of test nodes",
        }


def measure(data: Data, split: Split | str | None) -> Facts:
    prepared = prepare(data, "cpu")
    data, x, adjacency, y = prepared.data, prepared.graph.features, prepared.graph.adjacency, prepared.y.numpy()
    split = prepared.split(split, 0)
    prepared.check(split)
    types, degrees = feature_types(data, split).numpy(), np.diff(adjacency.indptr)
    pairs = class_pairs(adjacency, y)
    ends, sums = pairs.sum(), pairs.sum(axis=1)
    by_class = {"name": class_names(data, prepared.class_values), "nodes": np.bincount(y[y >= 0]), "ends": sums}
    by_class |= {"within": pairs.diagonal() / sums.clip(min=1), "chance": sums / max(ends, 1)}
    listed = class_pairs(neighbourhoods(prepared.graph, directed=True)["out_"], y)
    by_features, by_neighbours, own = row_groups(x), row_groups(adjacency), np.arange(len(y))
    return Facts(
        nodes=len(y),
        edges=adjacency.nnz // 2,
        features=x.shape[1],
        classes=len(np.unique(y[y >= 0])),
        labelled=int((y >= 0).sum()),
        isolated=int((degrees == 0).sum()),
        featureless=getattr(data, "feature_names", None) == [],
        largest_feature=float(max(x.max(), -x.min())),
        split={part: len(nodes) for part, nodes in vars(split).items()},
        z=float((types == 1).mean()),
        dead_features=[int((types > hops + 1).sum()) for hops in range(3)],
        labelled_edges=int(ends) // 2,
        edge_homophily=float(pairs.trace() / ends) if ends else None,
        chance_homophily=float(np.square(pairs.sum(axis=0) / ends).sum()) if ends else None,
        duplicate_nodes=len(y) - len(np.unique(by_features * len(y) + by_neighbours)),
        same_features=int(((by_features != own) & ((x != 0).sum(axis=1) > 0)).sum()),
        same_neighbours=int(((by_neighbours != own) & (degrees >= _TELLING_DEGREE)).sum()),
        majority_rate=majority_rate(data, split),
        by_class=pd.DataFrame(by_class).to_dict("records"),
        informativeness=_informativeness(listed),
    )


def _informativeness(pairs: np.ndarray) -> float:
    """The mutual information of an edge's two classes, less what chance gives so few edges, over the entropy."""
    if not pairs.any() or not (doubt := entropy(pairs.sum(axis=0))) > 0:
        return 0.0
    shared = doubt + entropy(pairs.sum(axis=1)) - entropy(pairs.ravel()) - (len(pairs) - 1) ** 2 / pairs.sum()
    return float(max(shared, 0) / doubt)


def class_pairs(adjacency: sp.csr_array, y: np.ndarray) -> np.ndarray:
    """How many edges run from class a to class b."""
    known = np.flatnonzero(y >= 0)
    member = sp.csr_array((np.ones(len(known)), (known, y[known])), shape=(len(y), y.max() + 1))
    return (member.T @ adjacency @ member).toarray()
