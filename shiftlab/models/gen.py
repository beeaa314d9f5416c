"""Graph structure estimation network (Wang et al. 2021)."""

from collections.abc import Iterator

import scipy.sparse as sp
import torch
from torch import Tensor

from shiftlab._options import Count, Rate
from shiftlab.data.matrices import adjacency_matrix, edge_list
from shiftlab.errors import ShiftlabError
from shiftlab.graph import Graph
from shiftlab.models.gcn import GCN
from shiftlab.models.limits import Limit
from shiftlab.models.structure import estimate, nearest_neighbours
from shiftlab.task import Task

LIMIT = Limit(50_000, "nodes", "It compares every pair of nodes; use gcn or es-gnn, whose cost is linear.")


class GEN(GCN):
    """A two-layer GCN trained for `rounds` rounds of `epochs`, each after the first on a newly estimated graph.

    The estimate treats the nearest `neighbours` in X, in the hidden layer and in the output as three noisy views of
    a block model. `keep_edges` adds the given edges; the authors decide that from all labels, test labels included.
    They also use 30 rounds, start the estimate at random, and may link pairs that no view shows. Here a round starts
    from the best weights so far, and `edge_index` is the graph that belongs to them (None for the given one).
    """

    def __init__(
        self,
        in_channels: int,
        classes: int,
        *,
        hidden: Count = 16,
        rounds: Count = 5,
        neighbours: Count = 9,
        threshold: Rate = 0.5,
        keep_edges: bool = True,
        dropout: Rate = 0.5,
        input_dropout: Rate = 0.0,
    ) -> None:
        super().__init__(in_channels, classes, hidden=hidden, dropout=dropout, input_dropout=input_dropout)
        self.rounds, self.neighbours, self.threshold, self.keep_edges = rounds, neighbours, threshold, keep_edges
        self.set_extra_state((0, None))

    def get_extra_state(self) -> tuple[int, Tensor | None]:
        return self._nodes, self.edge_index

    def set_extra_state(self, state: tuple[int, Tensor | None]) -> None:
        self._nodes, self.edge_index = state
        self._views: dict[Graph, Graph] = {}

    def _rewired(self, graph: Graph) -> Graph:
        if self.edge_index is None:
            return graph
        if graph.num_nodes != self._nodes:
            raise ShiftlabError(f"This GEN holds a graph of {self._nodes} nodes, not {graph.num_nodes}. Fit it again.")
        if graph in self._views:
            return self._views[graph]
        rewired = graph.with_adjacency(adjacency_matrix(self.edge_index, self._nodes))
        if isinstance(graph.targets, slice):
            return rewired
        return self._views.setdefault(graph, rewired.focus(graph.targets))

    def preprocess(self, graph: Graph) -> Graph:
        LIMIT.check("gen", graph.num_nodes)
        return super().preprocess(graph)

    def logits(self, graph: Graph) -> Tensor:
        return super().logits(self._rewired(graph))

    @torch.no_grad()
    def _estimate(self, task: Task) -> sp.csr_array:
        graph, k, S = task.graph, self.neighbours, self._rewired(task.graph).S
        hidden = self.layers[0](graph.x, S).relu()
        output = self.layers[1](hidden, S).log_softmax(dim=1)
        by_features = graph.cached(("nearest", k), lambda: nearest_neighbours(graph.x, k))
        views = [by_features, nearest_neighbours(hidden, k), nearest_neighbours(output, k)]
        z = output.argmax(dim=1).index_copy(0, task.train.nodes, task.train.y)
        found = estimate(views, z.cpu().numpy(), output.shape[1], self.threshold)
        return found + graph.adjacency if self.keep_edges else found

    def stages(self, task: Task) -> Iterator[None]:
        yield
        for _ in range(self.rounds - 1):
            self.set_extra_state((task.graph.num_nodes, edge_list(self._estimate(task))))
            yield
