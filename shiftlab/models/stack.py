"""The frame that GCN and GAT share: layers in a row, with an activation and dropout between them."""

from collections.abc import Callable, Iterable

from torch import Tensor, nn

from shiftlab.graph import Graph
from shiftlab.layers import Dropout
from shiftlab.models.base import Model


class Stack(Model):
    """Each layer is called with the nodes' states and the block of S that it needs."""

    def __init__(
        self, layers: Iterable[nn.Module], activation: Callable[[Tensor], Tensor], dropout: float, input_dropout: float
    ) -> None:
        super().__init__()
        self.layers, self.activation = nn.ModuleList(layers), activation
        self.dropout, self.input_dropout = Dropout(dropout), Dropout(input_dropout)

    def logits(self, graph: Graph) -> Tensor:
        x, blocks = graph.unroll(graph.S, len(self.layers))
        h = self.input_dropout(x)
        for k, (layer, block) in enumerate(zip(self.layers, blocks, strict=True)):
            h = layer(self.dropout(self.activation(h)) if k else h, block)
        return h
