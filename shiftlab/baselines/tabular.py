"""A graph as a table of each node's columns and their means over its neighbours, and two models that learn from it."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import torch
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.extmath import randomized_svd
from torch import Tensor, nn
from torch_geometric.data import Data

from shiftlab._utils import Count, Rate, Rule, require
from shiftlab.baselines._hops import neighbourhoods
from shiftlab.baselines._parts import RATES, Limit, is_identity
from shiftlab.baselines.label_propagation import Remembering
from shiftlab.data.names import node_ids
from shiftlab.nn import Graph, LogRange, Stepwise, Task, dropout, normalised, row_normalised
from shiftlab.nn.matrices import Array, completed, feature_matrix

Reduction = tuple[Tensor, Tensor, Tensor]
"""The features that are kept, those that are reduced, and the directions onto which the latter are projected."""

LIMIT = Limit(250_000_000, "nodes × columns", "Drop features, or use sage.")
_WIDE, _DIRECTIONS = 100, 48


def reduction(x: Array) -> Reduction:
    """Over 100 features that are each mostly zero become their 48 leading singular directions. No label is used."""
    rare = 2 * (x != 0).sum(axis=0) < x.shape[0]
    kept, wide, basis = np.arange(0 if is_identity(x) else x.shape[1]), np.arange(0), np.zeros((0, 0))
    if len(kept) and rare.sum() > _WIDE:
        kept, wide = np.flatnonzero(~rare), np.flatnonzero(rare)
        basis = randomized_svd(row_normalised(x[:, wide], power=2), _DIRECTIONS, n_iter=4, random_state=0)[2].T
    return torch.from_numpy(kept), torch.from_numpy(wide), torch.from_numpy(basis.astype(np.float32))


def _blocks(graph: Graph, reduced: Reduction, directed: bool, weighted: bool) -> Iterator[tuple[str, pd.DataFrame]]:
    """B, then M B and M M B for each kind of neighbour's mean M, each with the prefix of its columns' names."""
    kept, wide, basis = (part.numpy() for part in reduced)
    sides = neighbourhoods(graph, directed)
    weights = neighbourhoods(graph, directed, weighted=True) if weighted else {}
    counts = {f"{side}degree": A.sum(axis=1) for side, A in sides.items()}
    for side, W in weights.items():
        counts[f"{side}weight_sum"] = W.sum(axis=1)
        counts[f"{side}weight_per_edge"] = W.sum(axis=1) / counts[f"{side}degree"].clip(min=1)
    names = [*kept.tolist(), *(f"direction_{k + 1}" for k in range(basis.shape[1])), *counts]
    blocks = 1 + len(sides) + len(weights) + len(sides) ** 2
    LIMIT.check("A table of neighbours' means", graph.num_nodes * len(names) * blocks)
    x, directions = graph.features[:, kept], row_normalised(graph.features[:, wide], power=2) @ basis
    B = np.column_stack([x if isinstance(x, np.ndarray) else x.toarray(), directions, *counts.values()])

    yield "", pd.DataFrame(B, columns=names, dtype=np.float32)
    means = {f"{side}mean_": normalised(A, 1, 0) for side, A in sides.items()}
    for near, M in means.items():
        yield near, pd.DataFrame(MB := M @ B, columns=names, dtype=np.float32)
        for far, M in means.items():
            yield far + near, pd.DataFrame(M @ MB, columns=names, dtype=np.float32)
    for side, W in weights.items():
        yield f"{side}weighted_mean_", pd.DataFrame(normalised(W, 1, 0) @ B, columns=names, dtype=np.float32)


def columns(graph: Graph, reduced: Reduction, directed: bool, weighted: bool) -> np.ndarray:
    return np.hstack([block.to_numpy() for _, block in _blocks(graph, reduced, directed, weighted)])


def graph_features(data: Data, directed: bool = False, weighted: bool | None = None) -> pd.DataFrame:
    """A table with one row a node, for any tabular tool. No label is read.

    It has a node's own features, its `degree` and, if the graph has an `edge_weight` and `weighted` is not False, its
    `weight_sum` and `weight_per_edge`. For each of these, `mean_NAME` is the mean over the neighbours (0 without any),
    `mean_mean_NAME` the mean of that, and `weighted_mean_NAME` the mean by weight. `directed` keeps the two directions
    apart, as in `in_degree` and `out_mean_in_mean_NAME`. Over 100 features that are mostly zero are first reduced to
    `direction_1` to `direction_48`, which mean something else in another graph.
    """
    require("directed", directed, bool)
    require("weighted", weighted, bool | None)
    data = completed(data)
    graph = Graph.of(data, x := feature_matrix(data.x), torch.device("cpu"))
    weighted = data.edge_weight is not None if weighted is None else weighted
    if weighted and data.edge_weight is not None:
        graph = graph.in_unit(1.0)
    given = list(getattr(data, "feature_names", ()))
    own = dict(enumerate(given if len(given) == x.shape[1] else (f"x{k}" for k in range(x.shape[1]))))
    blocks = _blocks(graph, reduction(x), directed, weighted)
    table = pd.concat([block.rename(columns=own).add_prefix(prefix) for prefix, block in blocks], axis=1)
    while (repeated := table.columns.duplicated()).any():  # a feature may itself be called "degree"
        table.columns = table.columns.where(~repeated, table.columns + "_")
    return table.set_axis(pd.Index(node_ids(data), name="id")) if "node_ids" in data else table


Labels = bool | Literal["auto"]
Tree = tuple[Tensor, Tensor, Tensor, Tensor]
"""For each of its nodes: the feature, the threshold, the two children (−1 at a leaf) and the logits that it adds."""

_CELLS, _ROWS = 200_000, 2000  # a split is chosen from so many cells, or rows if that is more. All rows set the values.


class Tabular(Remembering):
    """A model whose features are the graph's `columns`."""

    takes_weights = takes_direction = True
    plainest = {"labels": False}

    def __init__(self, classes: int, labels: Labels) -> None:
        super().__init__(classes)
        self.reads_labels = bool(labels)

    @staticmethod
    def bolder(options: dict[str, Any], task: Task) -> Iterator[dict[str, Any]]:
        yield {"labels": True}

    def observe(self, graph: Graph, nodes: Tensor, y: Tensor) -> None:
        scaled = self.scaled(graph)
        self.memory["reduction"] = scaled.cached("reduction", lambda: reduction(scaled.features))
        self.memory["edges only"] = is_identity(graph.features)
        if self.reads_labels:
            self.show_labels(graph, nodes, y)

    def table(self, graph: Graph) -> np.ndarray:
        graph, how = self.scaled(graph), (self.memory["reduction"], bool(self.directed), bool(self.weighted))
        table = graph.cached(how, lambda: columns(graph, *how))
        if not self.reads_labels:
            return table
        Y = self.known_labels()  # A has no loops, so no node sees its own
        shares = [row_normalised(A @ Y) for A in neighbourhoods(graph, *how[1:]).values()]
        return np.hstack([table, *shares], dtype=np.float32)


class Logistic(Tabular):
    """Logistic regression on `graph_features`, each column passed through asinh, to tame counts, and standardised.

    labels: True adds each class's share among the neighbours that are training nodes. "auto" keeps those columns only
        if they gain more than two validation nodes.
    input_dropout: None is 0.5 where wide, sparse features were reduced, and otherwise 0.
    """

    defaults = {"lr": 0.03, "patience": 50}
    space = {"lr": LogRange(1e-3, 0.3), "weight_decay": LogRange(1e-6, 1.0), "input_dropout": RATES}

    def __init__(
        self, in_channels: int, classes: int, *, labels: Labels = False, input_dropout: Rate | None = None
    ) -> None:
        super().__init__(classes, labels)
        self.linear, self.rate = nn.LazyLinear(classes), input_dropout

    def preprocess(self, graph: Graph) -> Graph:
        table = np.arcsinh(self.table(graph))
        if "centre" not in self.memory:
            spread = table.std(axis=0, dtype=np.float64)
            self.memory["centre"] = torch.from_numpy(table.mean(axis=0, dtype=np.float64)).float()
            self.memory["spread"] = torch.from_numpy(np.where(spread > 1e-6, spread, 1)).float()
        return graph.with_features((table - self.memory["centre"].numpy()) / self.memory["spread"].numpy())

    def stages(self, task: Task) -> Iterator[None]:
        self.logits(task.train.graph)  # the layer takes its width from this call
        nn.init.zeros_(self.linear.weight)
        yield

    def logits(self, graph: Graph) -> Tensor:
        x, _ = graph.unroll(graph.A, 0)
        _, reduced, _ = self.memory["reduction"]
        rate = 0.5 * (len(reduced) > 0) if self.rate is None else self.rate
        return self.linear(dropout(x, rate, self.training))


def leaves_of(tree: Tree, x: np.ndarray) -> np.ndarray:
    """The leaf in which each row of `x` ends."""
    feature, threshold, children, _ = (part.numpy() for part in tree)
    at, moving = np.zeros(len(x), int), np.arange(len(x))
    for _ in feature:
        if not len(moving := moving[children[at[moving], 0] >= 0]):
            break
        node = at[moving]
        at[moving] = children[node, (x[moving, feature[node]] > threshold[node]).astype(int)]
    return at


class Trees(Tabular, Stepwise):
    """Gradient-boosted trees on `graph_features`. They run on the CPU.

    An epoch fits one of scikit-learn's trees to the residuals Y − P of all classes at once. Each leaf then takes `lr`
    times Newton's step, Σ(y − p) / (Σp(1 − p) + 1). `weight_decay` plays no part.

    labels: as for `linear`.
    leaves, leaf_size: the most leaves of a tree, and the fewest nodes in a leaf.
    column_share: the share of the columns that a split chooses from, which is never under five of them.
    """

    defaults = {"lr": 0.1, "patience": 50}
    space = {"lr": LogRange(0.02, 0.3), "leaves": (4, 8, 16, 32, 64, 128), "leaf_size": (1, 2, 5, 10, 20, 50)}
    space |= {"column_share": (0.05, 0.1, 0.2, 0.5)}

    def __init__(
        self,
        in_channels: int,
        classes: int,
        *,
        labels: Labels = False,
        leaves: Annotated[int, Rule("a whole number, 2 or more", lambda v: v >= 2)] = 32,
        leaf_size: Count = 5,
        column_share: Annotated[float, Rule("a number above 0, up to 1", lambda v: 0 < v <= 1)] = 0.1,
    ) -> None:
        super().__init__(classes, labels)
        self.leaves, self.leaf_size, self.column_share = leaves, leaf_size, column_share
        self.memory |= {"trees": (), "prior": torch.zeros(classes)}

    def preprocess(self, graph: Graph) -> Graph:
        return graph.with_features(self.table(graph))

    def _sums(self, graph: Graph) -> Tensor:
        """Every node's logits. The graph keeps the sum so far, so that an epoch evaluates only its new tree."""
        trees = self.memory["trees"]
        so_far: dict[str, Any] = graph.cached("sum of trees", dict)
        if not 0 < so_far.get("trees", 0) <= len(trees):
            so_far |= {"trees": 0, "sum": self.memory["prior"].expand(graph.num_nodes, -1)}
        for tree in trees[so_far["trees"] :]:
            so_far |= {"trees": so_far["trees"] + 1, "sum": so_far["sum"] + tree[3][leaves_of(tree, graph.features)]}
        return so_far["sum"]

    def logits(self, graph: Graph) -> Tensor:
        return self._sums(graph).to(graph.device, graph.dtype)[graph.targets]

    def _grow(self, x: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> Any:
        """One tree, on a sample of the rows."""
        width = min(max(round(self.column_share * x.shape[1]), 5), x.shape[1])
        rows = torch.randperm(len(x))[: min(round(0.7 * len(x)), max(_CELLS // width, _ROWS))].numpy()
        grower = DecisionTreeRegressor(
            max_leaf_nodes=self.leaves,
            min_samples_leaf=min(self.leaf_size, max(len(x) // 20, 1)),
            max_features=width,
            random_state=int(torch.randint(2**31, ())),
        )
        return grower.fit(x[rows], residuals[rows], weights[rows]).tree_

    def improve(self, task: Task, lr: float) -> Tensor:
        nodes, Y = task.train.nodes.cpu(), torch.eye(self.classes)[task.train.y.cpu()]
        w = torch.ones(len(Y), 1) if task.class_weight is None else Y @ task.class_weight.cpu().float()[:, None]
        self.memory["prior"] = ((w * Y).sum(dim=0) + 1).log()
        x = task.graph.cached("rows", lambda: task.graph.features[nodes.numpy()])
        P = self._sums(task.graph)[nodes].softmax(dim=1)
        grown = self._grow(x, (Y - P).numpy(), w.numpy()[:, 0])
        leaf, zeros = torch.from_numpy(grown.apply(x)), torch.zeros(grown.node_count, self.classes)
        step = zeros.index_add(0, leaf, w * (Y - P)) / (zeros.index_add(0, leaf, w * P * (1 - P)) + 1)
        shape = grown.feature, grown.threshold, np.column_stack([grown.children_left, grown.children_right])
        self.memory["trees"] += ((*(torch.from_numpy(part.copy()) for part in shape), lr * step),)
        return self.loss(task)
