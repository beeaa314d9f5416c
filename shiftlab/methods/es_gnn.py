"""ES-GNN: edge splitting (Guo, Huang, Yi and Zhang, arXiv 2205.13700v1, Eqs. 1-5 and Algorithm 1).

Where the paper and its authors' code differ, the defaults follow the code. `symmetric` and `icr_form` give the paper.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlab._utils import Count, NonNegative, Rate, Share, ShiftlabError
from shiftlab.nn import COMMON, TENTHS, Dropout, EdgeScore, Graph, Linear, LogRange, Method, Model, Sparse, Task


@dataclass(frozen=True)
class Step:
    """One layer's split of the edges, A_R + A_IR = A, and the two channels that it produces."""

    A_r: Sparse
    A_ir: Sparse
    z_r: Tensor
    z_ir: Tensor


def aggregate(A_s: Sparse, z: Tensor, z0: Tensor, eps: float) -> Tensor:
    """Eq. 3: ε·Z⁰ + (1 − ε)·D^-½ A_s D^-½ Z."""
    d = A_s.row_sums().clamp(min=1).rsqrt()
    return A_s.scaled_product((1 - eps) * d, d, z).add_(z0, alpha=eps)


def icr(A: Sparse, z_ir: Tensor, y: Tensor, form: str) -> Tensor:
    """Eq. 4: the distance in Z_IR across each edge, weighed by the chance 1 − y_i·y_j that the classes differ."""
    disagreement, distance = 1 - A.pattern.pair_dots(y, y), A.pattern.pair_distances(z_ir)
    if form == "paper":
        return disagreement @ distance
    return disagreement @ distance.square() / max(len(distance), 1)


class ESGNN(Model):
    """Two channels of `hidden`/2 units each, propagated over complementary shares of every edge.

    As in the authors' code, the edge score has a bias, and degrees are in-degrees clamped to at least 1.

    eps_r, eps_ir: ε of Eq. 3 for the relevant and the irrelevant channel: the share of its first representation that
        a node returns to in each layer. At 1 the channel ignores the edges.
    icr_weight: λ, the weight of Eq. 4 in the loss; 0 is the ablation "w/o ICR".
    icr_form: "code" is the authors' mean of squared distances, and "paper" their sum of distances.
    splitting: False shares every edge half and half, which is the ablation "w/o ES".
    symmetric: average the scores of an edge's two directions.
    dual: predict from both channels.
    """

    additive = True  # whether `alpha` uses the learned scores of Eq. 2

    def __init__(
        self,
        in_channels: int,
        classes: int,
        *,
        hidden: Count = 64,
        layers: Count = 2,
        eps_r: Share = 0.2,
        eps_ir: Share = 0.3,
        icr_weight: NonNegative = 1e-3,
        icr_form: Literal["code", "paper"] = "code",
        splitting: bool = True,
        symmetric: bool = False,
        dual: bool = False,
        dropout: Rate = 0.6,
        input_dropout: Rate = 0.0,
    ) -> None:
        super().__init__()
        if hidden % 2:
            raise ShiftlabError(f"hidden must be even, to make two equal channels, not {hidden}.")
        self.eps_r, self.eps_ir, self.icr_weight, self.icr_form = eps_r, eps_ir, icr_weight, icr_form
        self.depth, self.splitting, self.symmetric, self.dual = layers, splitting, symmetric, dual
        self.encode = Linear(in_channels, hidden, glorot=True)  # [W_R ‖ W_IR]
        self.classify = Linear(hidden if dual else hidden // 2, classes, glorot=True)
        self.scores = nn.ModuleList(EdgeScore(hidden) for _ in range(layers if splitting and self.additive else 0))
        self.dropout, self.input_dropout = Dropout(dropout), Dropout(input_dropout)

    def alpha(self, k: int, z_r: Tensor, z_ir: Tensor, graph: Graph) -> Tensor:
        """Eq. 2: layer k's residual score, in (−1, 1), for each edge."""
        return self.scores[k](torch.cat([z_r, z_ir], dim=1), graph.A.pattern)

    def relevant_share(self, k: int, z_r: Tensor, z_ir: Tensor, graph: Graph) -> Tensor:
        """a_R = (1 + α) / 2 for each edge, which solves a_R − a_IR = α and a_R + a_IR = 1."""
        alpha = self.alpha(k, z_r, z_ir, graph) if self.splitting else torch.zeros_like(graph.A.values)
        if self.symmetric:
            alpha = (alpha + graph.A.with_values(alpha).T.values) / 2
        return (1 + self.dropout(alpha)) / 2

    def propagate(self, graph: Graph) -> Iterator[Step]:
        """Algorithm 1, lines 1 to 19, one layer at a time."""
        z0 = self.dropout(self.encode(self.input_dropout(graph.x)).relu())  # Eq. 1
        z_r, z_ir = z0_r, z0_ir = z0.chunk(2, dim=1)
        for k in range(self.depth):
            a_r = self.relevant_share(k, z_r, z_ir, graph)
            A_r, A_ir = graph.A.with_values(a_r), graph.A.with_values(1 - a_r)
            z_r = aggregate(A_r, z_r, z0_r, self.eps_r)
            z_ir = aggregate(A_ir, z_ir, z0_ir, self.eps_ir)
            yield Step(A_r, A_ir, z_r, z_ir)

    def predict(self, z_r: Tensor, z_ir: Tensor) -> Tensor:
        """Line 21, before the softmax."""
        return self.classify(torch.cat([z_r, z_ir], dim=1) if self.dual else z_r)

    def logits(self, graph: Graph) -> Tensor:
        *_, last = self.propagate(graph)
        return self.predict(last.z_r, last.z_ir)[graph.targets]

    def loss(self, task: Task) -> Tensor:
        """Eq. 5. In ICR, true labels replace the predictions on the training nodes."""
        if self.icr_weight == 0:
            return super().loss(task)
        *_, last = self.propagate(task.graph)
        logits = self.predict(last.z_r, last.z_ir)
        loss = F.cross_entropy(logits[task.train.nodes], task.train.y, weight=task.class_weight)
        known = torch.eye(logits.shape[1], dtype=logits.dtype, device=logits.device)[task.train.y]
        y = logits.softmax(dim=1).index_copy(0, task.train.nodes, known)
        return loss + self.icr_weight * icr(task.graph.A, last.z_ir, y, self.icr_form)


METHOD = Method(
    ESGNN,
    "ES-GNN",
    "Guo, Huang, Yi and Zhang 2022",
    "Splits the edges between a task-relevant and an irrelevant channel.",
    "L·m·h",
    {"lr": 0.03, "weight_decay": 5e-5, "normalize": "sparse", "epochs": 500, "patience": 100},
    COMMON | {"layers": tuple(range(1, 9)), "eps_r": TENTHS, "eps_ir": TENTHS, "icr_weight": LogRange(5e-7, 1.0)},
)
DUAL = replace(
    METHOD, title="ES-GNN-d", idea="ES-GNN that predicts from both channels.", defaults=METHOD.defaults | {"dual": True}
)
