"""Models that weigh a node's own state, the ego, apart from its neighbours'.

They are GraphSAGE (Hamilton et al. 2017), GIN (Xu et al. 2019), H2GCN (Zhu et al. 2020) and ACM-GCN (Luan et al. 2022).
"""

from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor, nn

from shiftlab._utils import Rule
from shiftlab.baselines._hops import neighbourhoods, pairs_within, rings
from shiftlab.baselines._parts import DEEP, EITHER, PATIENT, SLOW_STEPS, Limit, Perceptron, uniform
from shiftlab.nn import COMMON, Graph, Linear, LogRange, Sparse, normalised
from shiftlab.nn.backbones import Network


class SAGE(Network):
    """H ← ReLU(H W₀ + M H W₁ + b), where M takes the mean over all of a node's neighbours, without sampling.

    With `directed`, the in-neighbours and the out-neighbours each have an M and a W of their own.
    """

    takes_weights = takes_direction = True

    def __init__(self, in_channels: int, classes: int, *, directed: bool | None = None, **shared: Any) -> None:
        super().__init__(**shared)
        widths, parts = self.widths(in_channels, classes), 3 if directed else 2
        self.layers = nn.ModuleList(Linear(a, parts * b) for a, b in widths)  # [W₀ ‖ W₁ ‖ ...]

    def preprocess(self, graph: Graph) -> Graph:
        return self.scaled(graph)

    def _means(self, graph: Graph) -> list[Sparse]:
        def build() -> list[Sparse]:
            sides = neighbourhoods(graph, bool(self.directed), bool(self.weighted))
            return [graph.sparse(normalised(A, 1, 0)) for A in sides.values()]

        return graph.cached(("means", bool(self.directed), bool(self.weighted)), build)

    def logits(self, graph: Graph) -> Tensor:
        h, means = self.input_dropout(graph.x), self._means(graph)
        for k, layer in enumerate(self.layers):
            own, *sent = layer(self.dropout(h.relu()) if k else h).chunk(1 + len(means), dim=1)
            h = own + sum(M @ message for M, message in zip(means, sent, strict=True))
        return h[graph.targets]


class GINLayer(nn.Module):
    """((1 + ε)H + AH)W + b: a plain sum over the neighbours. ε starts at 0."""

    def __init__(self, in_channels: int, out_channels: int, learn_eps: bool = False) -> None:
        super().__init__()
        self.linear = Linear(in_channels, out_channels, bias=False)
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self.eps = nn.Parameter(torch.zeros(())) if learn_eps else 0.0

    def forward(self, h: Sparse | Tensor, A: Sparse) -> Tensor:
        u = self.linear(h)
        return (A @ u).add_((1 + self.eps) * u[: A.shape[0]]).add_(self.bias)


class GIN(Network):
    """H ← ReLU(((1 + ε)H + AH)W + b) for each layer, then a two-layer MLP.

    The paper classifies whole graphs, with an MLP and batch normalisation in each layer. This is the layout for
    nodes that Shift-GNN's authors use.
    """

    space = DEEP | SLOW_STEPS | {"layers": (1, 2), "learn_eps": EITHER}

    def __init__(self, in_channels: int, classes: int, *, learn_eps: bool = False, **shared: Any) -> None:
        super().__init__(**shared)
        self.layers = nn.ModuleList(GINLayer(a, b, learn_eps) for a, b in self.widths(in_channels, self.hidden))
        self.head = Perceptron(self.hidden, self.hidden, classes, self.dropout)

    def logits(self, graph: Graph) -> Tensor:
        x, blocks = graph.unroll(graph.A, len(self.layers))
        h = self.input_dropout(x)
        for layer, A in zip(self.layers, blocks, strict=True):
            h = layer(h, A).relu_()
        return self.head(h)


LIMIT = Limit(150_000_000, "possible two-hop pairs", "Use acm-gcn or gpr-gnn, whose cost is linear.")
Rounds = Annotated[int, Rule("a whole number from 1 to 6 (each doubles the width)", lambda v: 1 <= v <= 6)]


def two_hop(graph: Graph) -> Sparse:
    """P₂: the pairs at distance exactly 2, normalised symmetrically by their own degrees."""
    LIMIT.check("h2gcn", pairs_within(graph.adjacency, 2))
    *_, ring = rings(graph.adjacency, 2)
    return graph.sparse(normalised(ring.astype(np.float32)))


class H2GCN(Network):
    """H₀ = ReLU(XW); H_k = [P H_{k−1} ‖ P₂ H_{k−1}]; Z = [H₀ ‖ … ‖ H_K] W′, with K = `layers`.

    P and P₂ reach the nodes exactly one and two hops away. `relu=False` makes H₀ linear.
    """

    defaults = PATIENT | {"weight_decay": 1e-3}
    space = COMMON | {"layers": (1, 2), "relu": EITHER}

    def __init__(self, in_channels: int, classes: int, *, layers: Rounds = 2, relu: bool = True, **shared: Any) -> None:
        super().__init__(layers=layers, **shared)
        self.relu = relu
        self.encode = Linear(in_channels, self.hidden, bias=False, glorot=True)
        self.classify = Linear(self.hidden * (2 ** (self.depth + 1) - 1), classes, bias=False, glorot=True)
        self._last_round: dict[Graph, list[Sparse]] = {}

    def _target_rows(self, graph: Graph, operators: list[Sparse]) -> list[Sparse]:
        if isinstance(graph.targets, slice):
            return operators
        if graph not in self._last_round:
            self._last_round[graph] = [graph.sparse(P.to_scipy()[graph.targets.cpu().numpy()]) for P in operators]
        return self._last_round[graph]

    def logits(self, graph: Graph) -> Tensor:
        operators = [graph.P, graph.cached("two-hop", lambda: two_hop(graph))]
        h = self.encode(self.input_dropout(graph.x))
        states = [h.relu() if self.relu else h]
        for _ in range(self.depth - 1):
            states.append(torch.cat([P @ states[-1] for P in operators], dim=1))
        last = [P @ states[-1] for P in self._target_rows(graph, operators)]  # the widest round, for the targets only
        return self.classify(self.dropout(torch.cat([*(h[graph.targets] for h in states), *last], dim=1)))


class ACMLayer(nn.Module):
    """3·Σ_c α_c ⊙ Y_c, where each node's α = softmax(sigmoid(Y_c v_c) M / 3)."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = Linear(in_channels, 3 * out_channels, bias=False)  # [W₁ ‖ W₂ ‖ W₃]
        self.linear.weight = uniform(in_channels, 3 * out_channels, bound=out_channels**-0.5)
        self.v, self.M = uniform(3, out_channels, 1, bound=1), uniform(3, 3, bound=3**-0.5)

    def forward(self, h: Sparse | Tensor, R: Sparse) -> Tensor:
        low, high, own = self.linear(h).chunk(3, dim=1)
        receivers = R.shape[0]
        Y = torch.stack([R @ low, high[:receivers] - R @ high, own[:receivers]]).relu_()  # [3, receivers, width]
        alpha = (self.M.T @ (Y @ self.v).sigmoid().squeeze(2) / 3).softmax(dim=0)
        return (3 * alpha.unsqueeze(2) * Y).sum(dim=0)


class ACMGCN(Network):
    """Each node mixes a low-pass, a high-pass and an identity channel: ReLU of R H W₁, (I − R) H W₂ and H W₃.

    As in the authors' code, the mixture is tripled and the last layer keeps its ReLU, so no logit is negative.
    """

    takes_weights = True
    defaults = PATIENT | {"weight_decay": 1e-3, "dropout": 0.75, "input_dropout": 0.75}
    space = DEEP | {"weight_decay": LogRange(1e-6, 1e-2)}

    def __init__(self, in_channels: int, classes: int, **shared: Any) -> None:
        super().__init__(**shared)
        self.layers = nn.ModuleList(ACMLayer(a, b) for a, b in self.widths(in_channels, classes))

    def logits(self, graph: Graph) -> Tensor:
        x, blocks = graph.unroll(graph.R, len(self.layers))
        h = self.input_dropout(x)
        *hidden, last = self.layers
        for layer, R in zip(hidden, blocks[:-1], strict=True):
            h = self.dropout(torch.relu_(layer(h, R)))
        return last(h, blocks[-1])
