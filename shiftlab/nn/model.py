"""What the training loop asks of a model, and the layers that all models share."""

from collections.abc import Iterator
from fnmatch import fnmatch
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import Linear as PyGLinear

from shiftlab._utils import ShiftlabError, warn
from shiftlab.nn.graph import Graph, row_normalised
from shiftlab.nn.ops import Matrix, Pattern, Sparse, dropout, project
from shiftlab.nn.scaling import Scaling
from shiftlab.nn.task import Task


class Linear(nn.Module):
    """XW + b for dense or sparse X. W is [in, out], as in the equations: row j belongs to feature j."""

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True, glorot: bool = False) -> None:
        super().__init__()
        bound = (6 / (in_channels + out_channels)) ** 0.5 if glorot else in_channels**-0.5
        self.weight = nn.Parameter(torch.empty(in_channels, out_channels).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(out_channels)) if bias else None

    def forward(self, x: Sparse | Tensor) -> Tensor:
        projected = project(x, self.weight)
        return projected if self.bias is None else projected.add_(self.bias)

    def extra_repr(self) -> str:
        return " → ".join(map(str, self.weight.shape))


class Dropout(nn.Module):
    """Dropout for dense tensors and sparse matrices."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Matrix) -> Matrix:
        return dropout(x, self.rate, self.training)

    def extra_repr(self) -> str:
        return str(self.rate)


class EdgeScore(nn.Module):
    """tanh(g·[h_i ‖ h_j] + c) for each edge j → i, computed as a receiver's term plus a sender's term."""

    def __init__(self, width: int, gain: float = 1.0) -> None:
        super().__init__()
        self.g = nn.Parameter(torch.randn(2, width) * gain * (2 / (2 * width + 1)) ** 0.5)
        self.c = nn.Parameter(torch.zeros(()))

    def forward(self, h: Tensor, edges: Pattern) -> Tensor:
        receiver, sender = self.g @ h.T
        return edges.pair_sums(receiver[: edges.shape[0]] + self.c, sender).tanh_()


class Model(nn.Module):
    """A node classifier. Its constructor takes `(in_channels, classes)` and keyword-only options.

    Only `logits` must be written; the other methods are for models that need more than plain training.
    """

    takes_weights = takes_direction = False  # whether `weighted` and `directed` may be set
    reads_x = True  # False if `preprocess` replaces the features, which leaves nothing to shift
    reads_edges = needs_validation = True
    reads_labels = False  # whether it makes its answers from labels, and does not only learn from them
    apart: tuple[tuple[str, ...], dict[str, float]] = (), {}  # patterns of parameters' names, and their own rates
    bound = ""  # why it fits no graph but the one that it was trained on, if so

    # How it reads a graph. These are set from the run's options and the training graph, and are saved with it.
    normalize = weighted = directed = False
    rescaling: Scaling | None = None
    typical_weight: float | None = None  # None leaves the weights, and the edges of weight 0, as they are
    needs_one_way = False

    @property
    def bare(self) -> nn.Module:
        """What a user gets to see: this model, or the module of theirs that it holds."""
        return self

    def logits(self, graph: Graph) -> Tensor:
        """One row of class scores for each of `graph.targets`."""
        raise NotImplementedError

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """Logits for every node, on the device of `x`, called as a PyG model is. Each call rebuilds the operators."""
        graph = self.read(Graph.from_tensors(x.to(device_of(self, x.device)), edge_index, edge_weight))
        if x.requires_grad and not self.reads_x:
            warn("No gradient reaches x, since this model turns it into other features outside torch.")
        elif x.requires_grad:
            graph.cached("x", lambda: scaled_in_torch(x.to(graph.device), self.rescaling, self.normalize))
        return self.logits(graph).to(x.device)

    def read(self, graph: Graph) -> Graph:
        """The graph that `logits` is given: with its edges in the form that training had, then preprocessed."""
        if self.needs_one_way and graph.adjacency.nnz and not graph.one_way:
            raise ShiftlabError(
                "This model reads the edges' direction, and every edge of this graph runs both ways. Give it the edges "
                "as they were listed: from read_graph, they are data.edge_index[:, data.edge_listed != 0]."
            )
        if self.typical_weight is not None and graph.source.edge_weight is not None:
            graph = graph.in_unit(self.unit(self.typical_weight, graph.typical_weight))
        return self.preprocess(graph)

    def unit(self, trained_on: float, given: float) -> float:
        """What weights are divided by. A graph whose typical weight is ten times off is taken to use another unit."""
        return trained_on if 0.1 <= given / trained_on <= 10 else given

    def observe(self, graph: Graph, nodes: Tensor, y: Tensor) -> None:
        """Sees the graph and the training nodes' labels once, before `preprocess`."""

    def finish(self, graph: Graph) -> None:
        """Sees the preprocessed graph once more, after training, to keep what it measures on the whole of it."""

    def preprocess(self, graph: Graph) -> Graph:
        """What the model computes once for a graph. Keep costly results in `graph.cached`."""
        return self.scaled(graph.weighted if self.weighted else graph)

    def scaled(self, graph: Graph) -> Graph:
        """The graph with its columns rescaled and its rows normalised, as far as the run asks."""
        if scaling := self.rescaling:
            graph = graph.cached(scaling, lambda: graph.with_features(scaling(graph.features)))
        if not self.normalize:
            return graph
        return graph.cached("row-normalised", lambda: graph.with_features(row_normalised(graph.features)))

    def loss(self, task: Task) -> Tensor:
        return F.cross_entropy(self.logits(task.train.graph), task.train.y, weight=task.class_weight)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Adam's groups. One that sets no `lr` or `weight_decay` gets the run's."""
        names, rates = self.apart
        special = dict.fromkeys(p for name in names for key, p in self.named_parameters() if fnmatch(key, name))
        usual = [p for p in self.parameters() if p not in special]
        return [{"params": params, **own} for params, own in ((usual, {}), (list(special), rates)) if params]

    def stages(self, task: Task) -> Iterator[None]:
        """Yield once for each round of training.

        A round gets a fresh optimiser, and ends with the `state_dict` of the best epoch so far restored.
        """
        yield

    def linear_layers(self, graph: Graph) -> list[list[nn.Module]]:
        """What a shift can act on: first the maps that receive X, then each later map alone, in order of creation."""
        return [[module] for module in self.modules() if isinstance(module, Linear)]


class Stepwise(Model):
    """A model that learns without an optimiser."""

    def improve(self, task: Task, lr: float) -> Tensor:
        """Take one epoch's step, if there is any to take, and return the training loss."""
        return self.loss(task)


def scaled_in_torch(x: Tensor, scaling: Scaling | None, normalize: bool) -> Tensor:
    """What `Model.scaled` does to the features, in a form that gradients pass through."""
    x = x.to_dense()
    if scaling:
        x = x.clone() if x.is_floating_point() else x.float()
        x[:, scaling.columns] = (x[:, scaling.columns] - x.new_tensor(scaling.centre)) / x.new_tensor(scaling.spread)
    if not normalize:
        return x
    sums = x.abs().sum(dim=1, keepdim=True)
    return x / sums.where(sums > 0, 1)


def device_of(module: nn.Module, otherwise: torch.device | str = "cpu") -> torch.device:
    return next((parameter.device for parameter in module.parameters()), torch.device(otherwise))


def move(module: nn.Module, device: torch.device) -> None:
    """`module.to(device)`, and with it the tensors kept as plain attributes, such as a PyG layer's cached graph."""
    for part in module.to(device).modules():
        for name, value in list(vars(part).items()):
            if isinstance(value, Tensor):
                setattr(part, name, value.to(device))
            elif type(value) is tuple:
                setattr(part, name, tuple(v.to(device) if isinstance(v, Tensor) else v for v in value))


def input_axis(layer: nn.Module) -> int | None:
    """The axis of a linear map's weight that runs over its inputs; None for any other module."""
    return 0 if isinstance(layer, Linear) else 1 if isinstance(layer, nn.Linear | PyGLinear) else None
