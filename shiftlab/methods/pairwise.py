"""ES-GNN with a score that compares the two ends of an edge, an extension made for this book.

Eq. 2 adds a term for the receiver to a term for the sender, so it cannot say "these two are alike". A product
can. Pruning edges between dissimilar nodes is an old idea; this puts it inside ES-GNN's split.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlab._utils import Count, Share
from shiftlab.methods import es_gnn
from shiftlab.nn import Graph, Task, row_normalised

_CHUNK = 16_384  # edges whose feature rows are gathered at a time


def feature_cosines(graph: Graph) -> np.ndarray:
    """The cosine of the features at the two ends of each edge."""
    x, (i, j) = row_normalised(graph.features, power=2), graph.A.to_scipy().tocoo().coords
    cosine = np.zeros(len(i))
    for start in range(0, len(i), _CHUNK):
        edges = slice(start, start + _CHUNK)
        cosine[edges] = (x[i[edges]] * x[j[edges]]).sum(axis=1)
    return cosine


def _mean_and_spread(cosine: np.ndarray) -> tuple[float, float]:
    return (float(cosine.mean()), max(float(cosine.std()), 1e-6)) if len(cosine) else (0.0, 1.0)


def feature_similarity(graph: Graph, standard: tuple[float, float] | None = None) -> Tensor:
    """`feature_cosines`, standardised over the edges, or by another graph's mean and spread."""
    cosine = feature_cosines(graph)
    mean, spread = standard or _mean_and_spread(cosine)
    return torch.from_numpy((cosine - mean) / spread).to(graph.device, graph.dtype)


class PairwiseESGNN(es_gnn.ESGNN):
    """α_ij = (1 − caution)·tanh(agreement·c_ij + similarity·r_ij + offset).

    c is the cosine of the two nodes' class probabilities at that layer, centred over the nodes and held
    constant, and r is `feature_similarity`. The three constants are tuned, not learned. Once trained, the model keeps
    the training graph's centres and spread, so that a new node changes only the answers that its edges reach.

    A `caution` of 1 keeps every edge. With "auto", `fit` trains at 1, then at 0.5, then at 0, and stops before the
    first step that does not gain more than two validation nodes.
    """

    additive = False
    plainest = {"caution": 1.0}

    def __init__(
        self,
        in_channels: int,
        classes: int,
        *,
        layers: Count = 6,
        agreement: float = 1.5,
        similarity: float = 0.7,
        offset: float = -0.3,
        caution: Share | Literal["auto"] = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(in_channels, classes, layers=layers, **options)
        self.agreement, self.similarity, self.offset = agreement, similarity, offset
        self.trust = 0.0 if caution == "auto" else 1 - caution
        self.kept: dict[str, Any] = {}  # of the training graph: the `standard` of r, and each layer's centre of p

    def get_extra_state(self) -> dict[str, Any]:
        return dict(self.kept)

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.kept = dict(state)

    def observe(self, graph: Graph, nodes: Tensor, y: Tensor) -> None:
        self.kept = {}

    @torch.no_grad()
    def finish(self, graph: Graph) -> None:
        z0 = self.encode(graph.x).relu().chunk(2, dim=1)
        states = [z0, *((step.z_r, step.z_ir) for step in self.eval().propagate(graph))]
        centres = [self.predict(z_r, z_ir).softmax(dim=1).mean(dim=0).tolist() for z_r, z_ir in states[:-1]]
        self.kept = {"standard": _mean_and_spread(feature_cosines(graph)), "centres": centres}

    @torch.no_grad()
    def alpha(self, k: int, z_r: Tensor, z_ir: Tensor, graph: Graph) -> Tensor:
        if self.trust == 0:
            return torch.zeros_like(graph.A.values)
        p, standard = self.predict(z_r, z_ir).softmax(dim=1), self.kept.get("standard")
        p = F.normalize(p - (p.new_tensor(self.kept["centres"][k]) if self.kept else p.mean(dim=0)))
        r = graph.cached(("feature similarity", standard), lambda: feature_similarity(graph, standard))
        c = graph.A.pattern.pair_dots(p, p)
        return self.trust * torch.tanh(self.agreement * c + self.similarity * r + self.offset)

    @staticmethod
    def bolder(options: dict[str, Any], task: Task) -> Iterator[dict[str, Any]]:
        if options["splitting"]:
            yield from ({"caution": 0.5}, {"caution": 0.0})


METHOD = replace(
    es_gnn.METHOD,
    model=PairwiseESGNN,
    title="ES-GNN-pairwise",
    citation="this book's extension",
    idea="ES-GNN with a score that compares the two ends of an edge.",
    defaults=es_gnn.METHOD.defaults | {"caution": "auto"},
    space=es_gnn.METHOD.space
    | {"agreement": (0.0, 0.75, 1.5, 3.0), "similarity": (0.0, 0.35, 0.7, 1.4), "offset": (-1.0, -0.3, 0.3, 1.0)},
)
