"""Weighted relational graph attention network (Suresh et al. 2021)."""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlab._options import Count, Natural, Rate
from shiftlab.graph import Graph
from shiftlab.layers import Dropout, Linear
from shiftlab.models.base import Model
from shiftlab.models.limits import Limit, pairs_within
from shiftlab.models.parts import uniform
from shiftlab.models.roles import structural_relations
from shiftlab.ops import Sparse

LIMIT = Limit(150_000_000, "possible pairs within the radius", "Lower radius.")


def interleaved(relations: list[sp.coo_array]) -> sp.csr_array:
    """One matrix for all R relations, with node i of relation r at i·R + r and each weight divided by |N_r(i)|."""
    R, size = len(relations), len(relations) * relations[0].shape[0]
    rows = np.concatenate([W.row.astype(np.int64) * R + r for r, W in enumerate(relations)])
    columns = np.concatenate([W.col.astype(np.int64) * R + r for r, W in enumerate(relations)])
    weights = np.concatenate([W.data for W in relations]) / np.bincount(rows)[rows]
    return sp.csr_array((weights, (rows, columns)), shape=(size, size))


class WRGATLayer(nn.Module):
    """h_i ← h_i W₀ + b + Σ_r mean over j ∈ N_r(i) of w_ij·α_ij·h_j W_r, with GAT's attention α in each relation."""

    def __init__(self, in_channels: int, out_channels: int, relations: int) -> None:
        super().__init__()
        self.widths = [out_channels, relations * out_channels]
        self.linear = Linear(in_channels, sum(self.widths), bias=False)  # [W₀ ‖ W₁ ‖ … ‖ W_R]
        self.linear.weight = uniform(in_channels, sum(self.widths), bound=(6 / (in_channels + out_channels)) ** 0.5)
        self.a = uniform(2, relations, out_channels, bound=(6 / (1 + 2 * out_channels)) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, h: Sparse | Tensor, W: Sparse) -> Tensor:
        own, u = self.linear(h).split(self.widths, dim=1)
        u = u.contiguous()
        at_receiver, at_sender = ((u @ torch.block_diag(*a).T).flatten() for a in self.a)
        e = W.pattern.exponentials(F.leaky_relu_(W.pattern.pair_sums(at_receiver, at_sender), 0.2))
        totals = e.row_sums().clamp(min=1)  # changes only the empty rows: every other holds exp(0)
        messages = e.with_values(e.values * W.values) @ u.view(W.shape[1], -1) / totals[:, None]
        return messages.view(len(own), -1, own.shape[1]).sum(dim=1) + own + self.bias


class WRGAT(Model):
    """Attention over the given edges and over one relation for each distance up to `radius`.

    Relation r links nodes of similar degree, weighted by how alike the degrees within r hops of them are.
    The authors go up to 10 hops, approximate the comparison differently, and leave out the given edges by default
    (`keep_edges=False`). Here degrees are rounded to `resolution` steps a doubling; None compares them exactly.
    Nodes that tie in degree and in their neighbours' total degree are paired by node order.
    """

    def __init__(
        self,
        in_channels: int,
        classes: int,
        *,
        hidden: Count = 32,
        layers: Count = 2,
        radius: Natural = 2,
        resolution: Count | None = 4,
        keep_edges: bool = True,
        dropout: Rate = 0.5,
        input_dropout: Rate = 0.75,
    ) -> None:
        super().__init__()
        self.radius, self.resolution, self.keep_edges = radius, resolution, keep_edges
        widths = pairwise([in_channels, *[hidden] * (layers - 1), classes])
        self.layers = nn.ModuleList(WRGATLayer(a, b, radius + 1 + keep_edges) for a, b in widths)
        self.dropout, self.input_dropout = Dropout(dropout), Dropout(input_dropout)

    def _relations(self, graph: Graph) -> Sparse:
        LIMIT.check("wrgat", pairs_within(graph.adjacency, self.radius))
        relations = structural_relations(graph.adjacency, self.radius, self.resolution)
        return graph.sparse(interleaved([*relations, graph.adjacency.tocoo()] if self.keep_edges else relations))

    def logits(self, graph: Graph) -> Tensor:
        W = graph.cached(("relations", self.radius, self.resolution, self.keep_edges), lambda: self._relations(graph))
        h = self.input_dropout(graph.x)
        for k, layer in enumerate(self.layers):
            h = layer(self.dropout(h.relu()) if k else h, W)
        return h[graph.targets]
