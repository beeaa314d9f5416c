"""What a trained model needs of a later graph beyond its features: enough labels, or the nodes that it knows."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch_geometric.data import Data

from shiftlab._utils import ShiftlabError
from shiftlab.data import splits
from shiftlab.data.names import class_names
from shiftlab.nn import Graph
from shiftlab.nn.matrices import known_labels

_EDGES_KEPT = 200
_FEWEST_LABELS = 0.2  # of the share of nodes that had a label in training


class Labels(NamedTuple):
    """Some nodes, and their classes as the model numbers them."""

    nodes: Tensor
    y: Tensor


def _stored_test_nodes(data: Data, seed: int) -> Tensor:
    if "test" not in splits.stored_names(data):
        return torch.zeros(data.num_nodes, dtype=torch.bool)
    masks = splits.stored(data)["test"]
    return masks[:, seed % masks.shape[1]]


def labels_in(data: Data, names: list[str], classes: list[int], seed: int) -> Labels:
    """The labels of `data` that are among the model's classes, by name if it has names. Test nodes keep theirs back."""
    if data.y is None:
        return Labels(torch.arange(0), torch.arange(0))
    values = known_labels(data).tolist()
    if "class_names" in data:
        number = {name: k for k, name in enumerate(names)}
        y = torch.tensor([number.get(name, -1) for name in class_names(data, values)])
    else:
        column = {value: k for k, value in enumerate(classes)}
        y = torch.tensor([column.get(value, -1) for value in values])
    nodes = ((y >= 0) & ~_stored_test_nodes(data, seed)).nonzero().flatten()
    return Labels(nodes, y[nodes])


def enough(labels: Labels, nodes: int, trained_share: float, names: list[str]) -> Labels:
    needed = max(2, int(np.ceil(_FEWEST_LABELS * trained_share * nodes)))
    if len(labels.nodes) < needed or len(labels.y.unique()) < 2:
        raise ShiftlabError(
            f"This model answers from the labels of the graph that it is given. It needs {needed:,} or more here, from "
            f"at least two of its classes, such as {names[0]!r} and {names[1]!r}, and finds {len(labels.nodes):,}. "
            "Give it the labels that you know, or train a model that reads none, such as sage or gcn."
        )
    return labels


def some_edges(graph: Graph) -> list[list[int]]:
    """A sample of the edges, by which `check_nodes` tells these nodes from others with the same ids."""
    i, j = sp.triu(graph.adjacency).coords
    chosen = np.random.default_rng(0).permutation(len(i))[:_EDGES_KEPT]
    return [i[chosen].tolist(), j[chosen].tolist()]


def check_nodes(graph: Graph, edges: list[list[int]]) -> None:
    """For a model that has learned one row of weights for each node. Column k of the features marks its node k."""
    marks = sp.csr_array(graph.features)
    present, (i, j) = marks.sum(axis=0) > 0, np.array(edges, dtype=int)
    both = present[i] & present[j]
    linked = (marks.T @ graph.adjacency @ marks).tocsr()[i[both], j[both]] != 0 if both.any() else np.ones(1)
    if present.mean() < 0.5 or linked.mean() < 0.5:
        raise ShiftlabError(
            "This model was trained without features, so it knows only its own nodes. This graph has "
            f"{present.mean():.0%} of their ids, and {linked.mean():.0%} of the edges between those. "
            "Train on this graph, or train trees or label-propagation, which need no particular nodes."
        )
