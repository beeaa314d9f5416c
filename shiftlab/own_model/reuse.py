"""A module remembers the nodes that it has trained on, so that a later run does not score it on them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from shiftlab._utils import ShiftlabError
from shiftlab.data.names import node_ids
from shiftlab.nn import Graph, Model
from shiftlab.nn.matrices import known_labels

Marks = dict[str, tuple[int, int, float]]
"""For each node's id: its label, its degree and a checksum of its features."""


def _marks(data: Data, graph: Graph, nodes: Tensor) -> Marks:
    at = nodes.numpy()
    ids = node_ids(data) if len(data.get("node_ids", ())) == graph.num_nodes else None
    names = [ids[node] if ids else str(node) for node in at]
    degrees = np.diff(graph.adjacency.indptr)[at].tolist()
    checksums = (graph.features[at] * np.cos(np.arange(graph.features.shape[1]))).sum(axis=1).round(4).tolist()
    return dict(zip(names, zip(known_labels(data)[nodes].tolist(), degrees, checksums, strict=True), strict=True))


def _sums(module: nn.Module) -> dict[str, float]:
    matrices = ((name, w) for name, w in module.named_parameters() if not nn.parameter.is_lazy(w) and w.dim() > 1)
    return {name: float(weight.detach().cpu().double().sum()) for name, weight in matrices}


def note(model: Model, initial: dict[str, Any], data: Data, graph: Graph, nodes: Tensor) -> None:
    """Leave on the module the nodes that trained it, and the sums of the weights that they changed."""
    module, changed = model.bare, {}
    for name, total in _sums(module).items():
        before = initial.get(name if module is model else f"module.{name}")
        if before is not None and not torch.equal(before.cpu(), module.get_parameter(name).cpu()):
            changed[name] = total
    _, earlier = getattr(module, "_trained_on", ({}, {}))
    module._trained_on = changed, earlier | _marks(data, graph, nodes)  # type: ignore[assignment]


def _trained_on(module: nn.Module) -> Marks:
    """The nodes that `fit` has trained this module on. It forgets them once its weights have been drawn again."""
    sums, nodes = getattr(module, "_trained_on", ({}, {}))
    if sums and not sums.items() & _sums(module).items():
        del module._trained_on
        return {}
    return nodes


def refuse_seen(module: nn.Module, data: Data, graph: Graph, nodes: Tensor) -> None:
    """A module that has trained on these nodes cannot be scored on them."""
    trained, scored = _trained_on(module), _marks(data, graph, nodes)
    pairs = [(trained[name], mark) for name, mark in scored.items() if name in trained]
    seen = sum(then[0] == now[0] and (then[1] == now[1] or then[2] == now[2]) for then, now in pairs)
    if seen and seen >= 0.9 * len(pairs):  # in another graph, a few nodes agree by chance
        raise ShiftlabError(
            f"This module has already trained on {seen:,} of the nodes that would now score it. Build a new one for "
            "each run, or call shiftlab.register('my-net', MyNet) and fit 'my-net'. To train on, pass the same split."
        )
