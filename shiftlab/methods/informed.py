"""The informed shift, an extension made for this book.

A constant shift gives every unseen feature the same update. Here node i is shifted by γ·x_i·UUᵀ, where the
columns of U are the main directions in which features occur together. The output is unchanged, and
∇W = (I + γUUᵀ)XᵀG: an unseen word borrows gradient from the words it appears with. This is a gradient
preconditioner, and U is that of latent semantic analysis. No label is used to find it.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.linalg import LinearOperator, aslinearoperator, svds
from torch import Tensor, nn
from torch_geometric.data import Data

from shiftlab._utils import Count, Natural, NonNegative, require
from shiftlab.methods.shift import StepContext, borrow
from shiftlab.nn import Graph, Labelled, Prefix, Task, input_axis, normalised, row_normalised


def feature_directions(data: Data, rank: int = 32, hops: int = 0, centre_first: bool = False) -> Tensor:
    """U [features, rank] for `shifted(layer, s, directions=U)`. With `hops` above 0 it depends on the edges.

    These are the top principal directions of the TF-IDF-weighted, unit-length feature rows, after `hops`
    steps of smoothing, each scaled by its singular value relative to the largest. `centre_first` subtracts the
    mean row before the smoothing too. Without it, on dense features, the first direction measures only the degree.
    """
    require("rank", rank, Count)
    require("hops", hops, Natural)
    require("centre_first", centre_first, bool)
    return _directions(Graph.from_tensors(data.x, data.edge_index), rank, hops, centre_first)


def _rows(graph: Graph, hops: int, centre_first: bool) -> LinearOperator:
    """The centred rows whose directions are sought, as a product of operators: nothing is filled in."""
    x, n = graph.features, graph.num_nodes
    rarity = np.log((1 + n) / (1 + (x != 0).sum(axis=0))) + 1
    rows = aslinearoperator(row_normalised(x @ sp.diags_array(rarity), power=2))
    if centre_first and hops:
        rows = _centred(rows)
    for _ in range(hops):
        rows = aslinearoperator(normalised(graph.looped)) @ rows
    return _centred(rows)


def _centred(rows: LinearOperator) -> LinearOperator:
    n = rows.shape[0]
    return rows - aslinearoperator(np.ones((n, 1))) @ aslinearoperator((rows.T @ np.full(n, 1 / n))[None])


def best_hops(graph: Graph, known: Labelled, val: Labelled, most: int) -> int:
    """The hops, up to `most`, after which the most `val` nodes lie nearest to the mean `known` row of their class."""
    members = np.zeros((graph.num_nodes, int(known.y.max()) + 1))
    members[known.nodes.cpu().numpy(), known.y.cpu().numpy()] = 1

    def right(hops: int) -> int:
        rows = _rows(graph, hops, centre_first=True)
        closeness = rows @ row_normalised((rows.T @ members).T, power=2).T
        return (closeness[val.nodes.cpu().numpy()].argmax(axis=1) == val.y.cpu().numpy()).sum()

    return max(range(most + 1), key=right) if most else 0


def _directions(graph: Graph, rank: int, hops: int, centre_first: bool) -> Tensor:
    x, n, centred = graph.features, graph.num_nodes, _rows(graph, hops, centre_first)
    rank, start = min(rank, min(x.shape) - 1), np.random.default_rng(0).standard_normal(min(x.shape))
    if rank == 0 or np.allclose((centred if n >= x.shape[1] else centred.T) @ start, 0):
        return torch.zeros(x.shape[1], 1, dtype=graph.dtype, device=graph.device)  # all rows are alike
    _, values, vectors = svds(centred, rank, v0=start)
    order = np.argsort(-values)
    return torch.from_numpy(vectors[order].T * values[order] / values.max()).to(graph.device, graph.dtype)


@dataclass(frozen=True, kw_only=True)
class Informed:
    """The options of the `informed-` prefix.

    strength: γ; 0 is the plain backbone. "auto" trains that and then the shift, with γ = 100,
        `centre_first` and the number of hops, up to `hops`, that best separates the classes. It keeps the shift only
        if that leads by more than two validation nodes.
    rank, hops, centre_first: as in `feature_directions`. A backbone that ignores the graph defaults to no hops.
    alternate: take turns with the original space, as Shift does.
    """

    strength: NonNegative | Literal["auto"] = "auto"
    rank: Count = 32
    hops: Natural = 2
    centre_first: bool = False
    alternate: bool = True

    plainest = {"strength": 0.0}

    def attach(self, linear_layers: list[list[nn.Module]], task: Task) -> StepContext:
        if self.strength == 0:
            return nullcontext
        shape = self.rank, self.hops, self.centre_first
        U = task.graph.cached(("directions", *shape), lambda: _directions(task.graph, *shape))

        @contextmanager
        def space(step: int) -> Iterator[None]:
            yield
            for layer in linear_layers[0] if step % 2 or not self.alternate else ():
                if (gradient := layer.get_parameter("weight").grad) is not None:
                    borrow(gradient, input_axis(layer), U, float(self.strength))

        return space

    def bolder(self, options: dict[str, Any], task: Task) -> Iterator[dict[str, Any]]:
        yield {"strength": 100.0, "centre_first": True, "hops": best_hops(task.graph, task.train, task.val, self.hops)}


PREFIX = Prefix(
    Informed,
    "This book's extension of Shift: a feature borrows gradient from those it occurs with.",
    space={"strength": (0.0, 10.0, 100.0, 1000.0), "rank": (8, 16, 32), "hops": (0, 1, 2, 4)},
    graph_free={"hops": 0},
)
