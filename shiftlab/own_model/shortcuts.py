"""Faster ways through the two steps that take most of a PyG model's time on a CPU, if the features are many.

They keep the mathematics. A sum differs only in its rounding, and dropout draws other masks at the same rate.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch_geometric import nn as pyg

from shiftlab.nn.ops import dropout
from shiftlab.own_model.tracing import parts

_WIDE = 256
# Each sums its neighbours' rows before any linear map. A subclass may send other messages, so it is left alone.
_SUMMING = (pyg.SAGEConv, pyg.GINConv, pyg.GraphConv, pyg.ChebConv, pyg.TAGConv, pyg.SGConv, pyg.SSGConv)


def _is_wide(x: Tensor) -> bool:
    return x.is_cpu and x.layout == torch.strided and x.dim() == 2 and x.shape[1] >= _WIDE


def _is_checkpointed() -> bool:
    """`torch.utils.checkpoint` repeats a step during the backward pass, and there it would take no shortcut."""
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks("checkpointed"):
            return False
    except RuntimeError:
        return True


class _CheapDropout(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_plain = func is F.dropout and _is_wide(args[0]) and 0 < kwargs["p"] < 1 and not kwargs["inplace"]
        if is_plain and torch.is_grad_enabled() and not _is_checkpointed():  # a reentrant checkpoint has no gradients
            return dropout(args[0], kwargs["p"], kwargs["training"])
        return func(*args, **kwargs or {})


def _summed(propagate: Callable[..., Tensor], mean: bool, edge_index: Tensor, **given: Any) -> Tensor:
    """Each node's weighted sum of its senders' rows, where PyG would first copy a row for every edge."""
    x, own = given["x"] if isinstance(given["x"], tuple) else (given["x"], given["x"])
    is_edge_list = type(edge_index) is Tensor and edge_index.layout == torch.strided
    is_square = own is not None and len(own) == len(x) and not given.get("size")
    if not (is_edge_list and is_square and _is_wide(x)) or _is_checkpointed():
        return propagate(edge_index, **given)
    senders, receivers = edge_index
    degrees, order = receivers.bincount(minlength=len(x)), receivers.argsort(stable=True)
    weight = given.get("norm", given.get("edge_weight"))
    weight = x.new_ones(len(senders)) if weight is None else weight.flatten().to(x)
    if mean:
        weight = weight / degrees[receivers]
    return F.embedding_bag(senders[order], x, degrees.cumsum(0) - degrees, mode="sum", per_sample_weights=weight[order])


@contextmanager
def shortcuts(module: nn.Module, x: Tensor) -> Iterator[None]:
    """For one forward pass over the features `x`. Afterwards the module is as it was."""
    with ExitStack() as stack:
        if _is_wide(x):
            stack.enter_context(_CheapDropout())
            layers: list[pyg.MessagePassing] = [part for part in parts(module).values() if type(part) in _SUMMING]
            for layer in layers:
                if layer.aggr in ("add", "sum", "mean") and layer.flow == "source_to_target":
                    summed = partial(_summed, layer.propagate, layer.aggr == "mean")
                    stack.enter_context(patch.object(layer, "propagate", summed))
        yield
