"""Label propagation (Zhou et al. 2003), and how a model finds its training labels in a later graph."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from shiftlab._utils import Count, Share, warn
from shiftlab.nn import Graph, Model, Stepwise, Task


class Remembering(Model):
    """Keeps what it has observed in `memory`, which is saved with it."""

    reads_x = False

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.classes = classes
        self.memory: dict[str, Any] = {}

    def get_extra_state(self) -> dict[str, Any]:
        return dict(self.memory)

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.memory = dict(state)

    def remember_labels(self, graph: Graph, nodes: Tensor, y: Tensor) -> None:
        ids, (i, j) = graph.source.get("node_ids"), graph.adjacency[nodes.numpy()].tocoo().coords
        some = slice(None, None, len(i) // 100 + 1)
        self.memory |= {"nodes": nodes, "y": y, "edges": (nodes[i[some]].tolist(), j[some].tolist())}
        self.memory["ids"] = ids and [ids[node] for node in nodes.tolist()]

    def known_labels(self, graph: Graph) -> np.ndarray:
        """Y [nodes, classes]: one-hot for the training nodes that this graph holds, and 0 for all others.

        They are found by id. Without ids they keep their numbers, provided that most of their edges are still there.
        """
        at, (i, j) = self.memory["nodes"].numpy(), self.memory["edges"]
        if self.memory["ids"] and (ids := graph.source.get("node_ids")):
            at = pd.Series(range(len(ids)), ids).groupby(level=0).first().reindex(self.memory["ids"], fill_value=-1)
            at = at.to_numpy()
        elif max([at.max(), *j]) >= graph.num_nodes or (i and (graph.adjacency[i, j] != 0).mean() < 0.5):
            at = np.full(len(at), -1)
        if (at < 0).all():
            warn(
                "This model answers from the labels of its training nodes, and this graph holds none of them, so its "
                "answers may be worthless. Include those nodes under their ids, or train trees, sage or gcn."
            )
        Y = np.zeros((graph.num_nodes, self.classes), np.float32)
        Y[at[at >= 0], self.memory["y"].numpy()[at >= 0]] = 1
        return Y


class LabelPropagation(Remembering, Stepwise):
    """F ← α·P F + (1 − α)·Y, `layers` times from F = Y, where Y holds the training labels. It reads no feature.

    A node that no label reaches gets the commonest class. Nothing is learned, so labels too few to split will do.
    """

    takes_weights, needs_validation = True, False
    defaults = {"epochs": 1}
    space = {"alpha": (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.99), "layers": (1, 2, 5, 10, 50)}

    def __init__(self, in_channels: int, classes: int, *, alpha: Share = 0.9, layers: Count = 50) -> None:
        super().__init__(classes)
        self.alpha, self.depth = alpha, layers

    def observe(self, graph: Graph, nodes: Tensor, y: Tensor) -> None:
        self.remember_labels(graph, nodes, y)
        self.memory |= {"votes": torch.ones(self.classes), "edges only": True}

    def preprocess(self, graph: Graph) -> Graph:
        return (graph.weighted if self.weighted else graph).with_features(self.known_labels(graph))

    def improve(self, task: Task, lr: float) -> Tensor:
        if task.class_weight is not None:
            self.memory["votes"] = task.class_weight.cpu()
        return self.loss(task)

    def logits(self, graph: Graph) -> Tensor:
        F = Y = torch.from_numpy(graph.features).mul(self.memory["votes"]).to(graph.device, graph.dtype)
        for _ in range(self.depth):
            F = self.alpha * (graph.P @ F) + (1 - self.alpha) * Y
        prior = self.memory["y"].bincount(minlength=self.classes).clamp(min=1) / len(self.memory["y"])
        return (F + 1e-12 * prior.to(F)).log()[graph.targets]
