"""A graph as models see it: features and operators on one device, each built once, and no labels."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch_geometric.data import Data

from shiftlab.nn.matrices import (
    Array,
    adjacency_matrix,
    feature_matrix,
    listed_weights,
    one_way_edges,
    weighted_adjacency,
)
from shiftlab.nn.ops import Sparse

T = TypeVar("T")
_VIEWS_KEPT = 3  # the training, validation and test nodes of one split


def normalised(matrix: sp.csr_array, left: float = 0.5, right: float = 0.5) -> sp.csr_array:
    """D^-left · matrix · D^-right, where D holds the row sums. Empty rows stay empty."""
    degrees = matrix.sum(axis=1, dtype=np.float64)
    degrees[degrees == 0] = 1
    values = matrix.data * np.repeat(degrees**-left, np.diff(matrix.indptr)) * (degrees**-right)[matrix.indices]
    return sp.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def row_normalised(features: Array, power: int = 1) -> Array:
    """Each row divided by its L1 norm, or with `power=2` its L2 norm. Empty rows stay empty."""
    sums = (abs(features) ** power).sum(axis=1, dtype=np.float64) ** (1 / power)
    return sp.diags_array(1 / np.where(sums > 0, sums, 1)) @ features


class Graph:
    """Features `x`, the operators `A`, `S`, `P` and `R`, and the `targets`: the nodes whose logits are wanted.

    `features` and `adjacency` are the same data in host memory, for preprocessing with SciPy. `source` holds what
    they leave out: `edge_index` as it was given, with any `edge_weight`, `edge_attr` and `edge_listed`.
    """

    def __init__(
        self,
        features: Array,
        adjacency: sp.csr_array,
        device: torch.device,
        dtype: torch.dtype = torch.float32,
        source: Data | None = None,
    ) -> None:
        self.source = Data() if source is None else source
        self.features, self.adjacency, self.device, self.dtype = features, adjacency, device, dtype
        self.num_nodes: int = adjacency.shape[0]
        self.targets: Tensor | slice = slice(None)
        self._shared: dict[Hashable, Any] = {}
        self._views: dict[bytes, Graph] = {}
        self._unrolled: dict[Hashable, tuple[Sparse | Tensor, list[Sparse]]] = {}

    @classmethod
    def of(cls, data: Data, x: Array, device: torch.device) -> Graph:
        """The edges of `data`, with the features `x`."""
        source = Data(edge_index=data.edge_index, edge_weight=data.edge_weight, edge_attr=data.edge_attr)
        if "edge_listed" in data and len(data.edge_listed) == data.num_edges:
            source.edge_listed = data.edge_listed
        return cls(x, adjacency_matrix(data.edge_index, x.shape[0]), device, source=source)

    @classmethod
    def from_tensors(cls, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Graph:
        source = Data(edge_index=edge_index, edge_weight=edge_weight)
        return cls(feature_matrix(x), adjacency_matrix(edge_index, x.shape[0]), x.device, x.dtype, source)

    def cached(self, key: Hashable, build: Callable[[], T]) -> T:
        """Compute something about the whole graph once, for all seeds and splits."""
        if key not in self._shared:
            self._shared[key] = build()
        return self._shared[key]

    def sparse(self, matrix: sp.sparray) -> Sparse:
        """Move a SciPy matrix to this graph's device."""
        return Sparse.from_scipy(matrix, self.device, self.dtype)

    def _place(self, matrix: Array) -> Sparse | Tensor:
        if isinstance(matrix, np.ndarray):
            return torch.from_numpy(matrix).to(self.device, self.dtype)
        return self.sparse(matrix)

    @property
    def x(self) -> Sparse | Tensor:
        return self.cached("x", lambda: self._place(self.features))

    @property
    def looped(self) -> sp.csr_array:
        """A + I, in host memory."""
        return self.cached("looped", lambda: self.adjacency + sp.eye_array(self.num_nodes, dtype=np.float32))

    @property
    def A(self) -> Sparse:
        """The symmetric 0/1 adjacency matrix, without loops."""
        return self.cached("A", lambda: self.sparse(self.adjacency))

    @property
    def S(self) -> Sparse:
        """(D+I)^-½ (A+I) (D+I)^-½, the smoothing operator of a GCN."""
        return self.cached("S", lambda: self.sparse(normalised(self.looped)))

    @property
    def P(self) -> Sparse:
        """D^-½ A D^-½, without loops."""
        return self.cached("P", lambda: self.sparse(normalised(self.adjacency)))

    @property
    def R(self) -> Sparse:
        """(D+I)^-1 (A+I), the mean over a node and its neighbours."""
        return self.cached("R", lambda: self.sparse(normalised(self.looped, 1, 0)))

    def with_features(self, features: Array) -> Graph:
        return Graph(features, self.adjacency, self.device, self.dtype, self.source)

    def with_adjacency(self, adjacency: sp.csr_array) -> Graph:
        return Graph(self.features, adjacency, self.device, self.dtype, self.source)

    @property
    def weighted(self) -> Graph:
        """The same graph, with the edges' weights in place of the ones in A."""
        edges = self.source.edge_index, self.source.edge_weight, self.num_nodes
        return self.cached("weighted", lambda: self.with_adjacency(weighted_adjacency(*edges)))

    @property
    def typical_weight(self) -> float:
        """The median size of the weights that are not 0."""
        sizes = abs(listed_weights(self.source.edge_index, self.source.edge_weight))
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        return float(np.median(sizes)) if len(sizes) else 1.0

    def in_unit(self, unit: float) -> Graph:
        """The same graph with its weights divided by `unit`, and without the edges of weight 0."""

        def build() -> Graph:
            weights = torch.from_numpy(listed_weights(self.source.edge_index, self.source.edge_weight))
            kept = weights != 0
            source = Data(edge_index=self.source.edge_index.cpu()[:, kept], edge_weight=weights[kept] / unit)
            for name in ("edge_attr", "edge_listed"):
                if len(values := self.source.get(name, ())) == len(kept):
                    source[name] = values[kept]
            adjacency = adjacency_matrix(source.edge_index, self.num_nodes)
            return Graph(self.features, adjacency, self.device, self.dtype, source)

        return self.cached(("in unit", unit), build)

    @property
    def arrows(self) -> Tensor:
        """The edges in the directions that were listed. `read_graph` gives both, and marks these in `edge_listed`."""
        edge_index, listed = self.source.edge_index.cpu().long(), self.source.get("edge_listed")
        return edge_index if listed is None else edge_index[:, listed.cpu() != 0]

    @property
    def one_way(self) -> bool:
        """Whether an edge is listed in one direction only."""
        return self.cached("one way", lambda: one_way_edges(self.arrows, self.adjacency) > 0)

    def focus(self, nodes: Tensor) -> Graph:
        """The same graph with `nodes`, which must be distinct, as its targets."""
        key = nodes.cpu().numpy().tobytes()
        if key not in self._views:
            if len(self._views) == _VIEWS_KEPT:
                del self._views[next(iter(self._views))]
            view = copy.copy(self)
            view.targets, view._views, view._unrolled = nodes.to(self.device), {}, {}
            self._views[key] = view
        return self._views[key]

    def unroll(self, operator: Sparse, depth: int) -> tuple[Sparse | Tensor, list[Sparse]]:
        """The features, and one block of `operator` a step, that `depth` steps need to reach the targets.

        Multiplying by the blocks in turn gives the targets' rows of operator^depth · x and computes no
        others. Nodes are ordered by their distance from the targets, so the rows of each block are the
        first of its columns: `h[:block.shape[0]]` is the receivers' own state.
        """
        if isinstance(self.targets, slice):
            return self.x, [operator] * depth
        if (operator, depth) not in self._unrolled:
            matrix = operator.to_scipy()
            order, sizes = _by_distance(matrix, self.targets.cpu().numpy(), depth)
            shapes = [(sizes[k], sizes[k + 1]) for k in reversed(range(depth))]
            blocks = {(r, c): self.sparse(matrix[order[:r]][:, order[:c]]) for r, c in set(shapes)}
            self._unrolled[operator, depth] = self._place(self.features[order]), [blocks[s] for s in shapes]
        return self._unrolled[operator, depth]


def _by_distance(matrix: sp.csr_array, targets: np.ndarray, depth: int) -> tuple[np.ndarray, list[int]]:
    """The nodes within `depth` steps of the targets, nearest first, and how many lie within 0, 1, ... steps."""
    unseen = np.ones(matrix.shape[0], dtype=bool)
    rings = [targets]
    for _ in range(depth):
        unseen[rings[-1]] = False
        reached = np.zeros_like(unseen)
        reached[matrix[rings[-1]].indices] = True
        rings.append(np.flatnonzero(reached & unseen))
    return np.concatenate(rings), np.cumsum([len(ring) for ring in rings]).tolist()
