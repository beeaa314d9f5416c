"""A user's own module, made to fit the training loop."""

from collections.abc import Iterator
from typing import Self

import torch
from torch import Tensor, nn

from shiftlab.data.matrices import edge_list
from shiftlab.errors import ShiftlabError
from shiftlab.graph import Graph
from shiftlab.models.base import Model
from shiftlab.ops import Sparse
from shiftlab.task import Task


class UserModel(Model):
    """Calls `module(x, edge_index)` with dense features and each edge in both directions."""

    def __init__(self, module: nn.Module, classes: int) -> None:
        super().__init__()
        self.module, self.classes = module, classes

    def train(self, mode: bool = True) -> Self:
        self.training = mode
        self.module.train(mode)  # which its author may have overridden
        return self

    def logits(self, graph: Graph) -> Tensor:
        x = graph.cached("dense x", lambda: graph.x.to_dense() if isinstance(graph.x, Sparse) else graph.x)
        out = self.module(x, graph.cached("edge_index", lambda: edge_list(graph.adjacency).to(graph.device)))
        if not isinstance(out, Tensor) or out.shape != (graph.num_nodes, self.classes):
            found = list(out.shape) if isinstance(out, Tensor) else type(out).__name__
            raise ShiftlabError(f"forward must return logits [{graph.num_nodes}, {self.classes}], not {found}.")
        return out[graph.targets]

    def stages(self, task: Task) -> Iterator[None]:
        with torch.no_grad():
            self.eval().logits(task.graph)  # lazy layers get their weights before the optimiser is made
        yield
