"""A user's own module, made to fit the training loop."""

import copy
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakSet

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from shiftlab._utils import ShiftlabError, warn
from shiftlab.nn.graph import Graph
from shiftlab.nn.matrices import edge_list, merged_weights
from shiftlab.nn.model import Model, input_axis, scaled_in_torch
from shiftlab.nn.ops import Sparse
from shiftlab.nn.scaling import Scaling
from shiftlab.nn.task import Task
from shiftlab.own_model.copies import arguments
from shiftlab.own_model.tracing import Call, following

MAX_DENSE_CELLS = 500_000_000
_BUILT: WeakSet[nn.Module] = WeakSet()


def _dense_features(graph: Graph) -> Tensor:
    """A tensor of the module's own: it may work in place without changing the user's data."""
    if not isinstance(graph.x, Sparse):
        return graph.x.clone()
    nodes, features = graph.x.shape
    if nodes * features > MAX_DENSE_CELLS:
        raise ShiftlabError(
            f"Your own module gets dense features, and {nodes:,} × {features:,} is beyond the limit of "
            f"{MAX_DENSE_CELLS:,} cells. Lower max_words in read_graph, or train a model by name, which stays sparse."
        )
    return graph.x.to_dense()


def _edge_weight(graph: Graph) -> Tensor:
    """Merged as for shiftlab's own models, but any sign is allowed."""
    (i, j), weights = graph.source.edge_index.cpu().long().numpy(), graph.source.edge_weight.detach().cpu().float()
    return torch.from_numpy(merged_weights(graph.adjacency, i, j, weights.numpy().ravel())).to(graph.device)


def _edge_attr(graph: Graph) -> Tensor:
    """An edge keeps the row that it was first listed with. One that was not listed gets that of its reverse."""
    (i, j), rows = graph.source.edge_index.cpu().long().numpy(), graph.source.edge_attr.detach().to(graph.device)
    pairs, first = np.unique(np.concatenate([i, j]) * graph.num_nodes + np.concatenate([j, i]), return_index=True)
    senders, receivers = edge_list(graph.adjacency).numpy()
    rows = rows[torch.from_numpy(first[pairs.searchsorted(senders * graph.num_nodes + receivers)] % len(i))]
    return rows.to(graph.dtype) if rows.is_floating_point() else rows


_EDGE_VALUES = {"edge_weight": _edge_weight, "edge_attr": _edge_attr}


@dataclass
class _AsTrained:
    """A hook that stays on a user's module, so that a call with the raw features and weights gets the trained answers.

    Training pauses it, having prepared them once and for all.
    """

    scaling: Scaling | None = None
    normalize: bool = False
    unit: float = 1.0
    paused: bool = False

    def __call__(self, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.paused:
            return None
        call = inspect.signature(module.forward).bind(*args, **kwargs)
        if call.arguments.get("edge_weight") is not None:
            call.arguments["edge_weight"] = call.arguments["edge_weight"] / self.unit
        x, *rest = call.args
        return (scaled_in_torch(x, self.scaling, self.normalize), *rest), call.kwargs


class Adapter(Model):
    """Holds a user's `module`. The value of its method `extra_loss()`, if it has one, is added to the cross-entropy."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    @property
    def bare(self) -> nn.Module:
        return self.module

    def loss(self, task: Task) -> Tensor:
        logits, weight = self.logits(task.train.graph), task.class_weight
        if weight is not None:  # a module may have more outputs than there are classes
            weight = F.pad(weight, (0, logits.shape[1] - len(weight)))
        loss = F.cross_entropy(logits, task.train.y, weight=weight)
        if not callable(extra_loss := getattr(self.module, "extra_loss", None)):
            return loss
        if not isinstance(extra := extra_loss(), Tensor) or extra.numel() != 1:
            raise ShiftlabError("extra_loss() must return a tensor that holds one number. Take a sum or a mean.")
        return loss + extra.reshape(())


def called(module: nn.Module, data: Data, classes: int) -> Tensor:
    """The logits of a module whose `forward` takes `(x, edge_index)`, `(data)` or `(x)`. They may come in a tuple."""
    taken = arguments(module.forward)
    required = [name for name, p in taken.items() if p.default is p.empty]
    edges = {name: data[name] for name in _EDGE_VALUES if name in taken and name in data}
    if missing := [name for name in required[2:] if name not in edges]:
        raise ShiftlabError(f"forward needs {missing[0]}. It can be given (x, edge_index) or (data).")
    if len(required) != 1 or "edge_index" in taken:
        out = module(data.x, data.edge_index, **edges)
    elif required[0] in ("x", "input", "features"):
        out = module(data.x)
    else:
        out = module(copy.copy(data))  # it may assign to data.x

    outputs = [each for each in (out if isinstance(out, tuple | list) else [out]) if isinstance(each, Tensor)]
    fitting = [each for each in outputs if each.dim() == 2 and len(each) == len(data.x) and each.shape[1] >= classes]
    if not fitting:
        found = list(outputs[0].shape) if outputs else type(out).__name__
        raise ShiftlabError(f"forward must return logits [{len(data.x)}, {classes}], not {found}.")
    return min(fitting, key=lambda each: each.shape[1])


class AsGiven(Adapter):
    """For the probes: `answer(module)` gives the logits, with no help. It trains to the end, however faulty it is."""

    def __init__(self, module: nn.Module, answer: Callable[[nn.Module], Tensor]) -> None:
        super().__init__(module)
        self.answer = answer
        self.idle = nn.Parameter(torch.zeros(()))  # the optimiser needs a parameter, and the loss a gradient

    def logits(self, graph: Graph) -> Tensor:
        logits = self.answer(self.module)[graph.targets]
        if self.training:
            return logits + 0 * self.idle
        return logits.nan_to_num().clamp(-1e20, 1e20)  # a run that diverges keeps its best epoch


class UserModel(Adapter):
    """For `fit`: calls `module(x, edge_index)` with dense features and each edge in both directions.

    If `forward` names `edge_weight` or `edge_attr` and the graph has them, it gets them, unless `weighted` is False.
    """

    def __init__(self, module: nn.Module, classes: int) -> None:
        super().__init__(module)
        signature = inspect.signature(module.forward)
        self.asks = {name: p.default is p.empty for name, p in signature.parameters.items() if name in _EDGE_VALUES}
        self.takes_weights = bool(self.asks)
        try:
            signature.bind("x", "edge_index", **self.asks)
        except TypeError:
            raise ShiftlabError(
                f"fit calls forward(x, edge_index), but {type(module).__name__} has "
                f"forward({', '.join(signature.parameters)}). Take those two arguments, even if one goes unused."
            ) from None
        if callable(getattr(module, "loss", None)) and not hasattr(module, "extra_loss"):
            warn(
                f"fit does not call {type(module).__name__}.loss: it minimises the cross-entropy. "
                "To add a term, give the module a method extra_loss() that returns it."
            )
        self.classes, self.hook = classes, getattr(module, "_as_trained", _AsTrained())

    def unit(self, trained_on: float, given: float) -> float:
        """Weights near the scale of 1 reach a user's module as they are."""
        return super().unit(trained_on, given) / (trained_on if 0.1 <= trained_on <= 10 else 1)

    def looked_up(self, graph: Graph) -> list[int]:
        """The columns that may be indices into one of the module's embeddings, and so must not be rescaled."""
        tables = [part for part in self.module.modules() if isinstance(part, nn.Embedding | nn.EmbeddingBag)]
        if not tables:
            return []
        x, rows = _dense_features(graph), max(table.num_embeddings for table in tables)
        return ((x % 1 == 0) & (x >= 0) & (x < rows)).all(dim=0).nonzero().flatten().tolist()

    def preprocess(self, graph: Graph) -> Graph:
        hook, typical = self.hook, self.typical_weight
        hook.scaling, hook.normalize = self.rescaling, self.normalize
        hook.unit = self.unit(typical, typical) if typical else 1.0
        if (hook.scaling or hook.normalize or hook.unit != 1) and not hasattr(self.module, "_as_trained"):
            self.module.register_forward_pre_hook(hook, with_kwargs=True)
            self.module._as_trained = hook  # type: ignore[assignment]
        return self.scaled(graph)

    def output(self, graph: Graph) -> Any:
        edges = {}
        for name, required in self.asks.items():
            if self.weighted and (given := graph.source.get(name)) is not None:
                if len(given) != graph.source.edge_index.shape[1]:
                    raise ShiftlabError(f"{name} has {len(given):,} rows. It needs one for each edge of edge_index.")
                edges[name] = graph.cached(name, partial(_EDGE_VALUES[name], graph))
            elif required or (name == "edge_weight" and self.weighted and self.typical_weight):
                raise ShiftlabError(f"This model needs an {name}. Give the graph one, and do not set weighted=False.")
        x = graph.cached("dense x", lambda: _dense_features(graph))
        edge_index = graph.cached("edge_index", lambda: edge_list(graph.adjacency).to(graph.device))
        try:
            self.hook.paused = True
            return self.module(x, edge_index, **edges)
        finally:
            self.hook.paused = False

    def logits(self, graph: Graph) -> Tensor:
        out = self.output(graph)
        if not isinstance(out, Tensor) or out.shape != (graph.num_nodes, self.classes):
            found = list(out.shape) if isinstance(out, Tensor) else type(out).__name__
            raise ShiftlabError(f"forward must return logits [{graph.num_nodes}, {self.classes}], not {found}.")
        return out[graph.targets]

    def stages(self, task: Task) -> Iterator[None]:
        with torch.no_grad():
            self.eval().logits(task.graph)  # lazy layers get their weights before the optimiser is made
        yield

    def linear_layers(self, graph: Graph) -> list[list[nn.Module]]:
        """Found by following one pass. A map receives X if its input has X's width and depends on no weight."""
        with following(self.module) as calls:
            self.eval().logits(graph)
        maps: dict[nn.Module, Call] = {}
        for call in calls:
            if input_axis(call.module) is not None:
                maps.setdefault(call.module, call)
        wide = [layer for layer, call in maps.items() if call.input.shape[-1] == graph.features.shape[1]]
        if not (first := [layer for layer in wide if maps[layer].from_data] or wide[:1]):
            raise ShiftlabError(
                f"A shift needs a torch or PyG Linear layer that receives X, and {type(self.module).__name__} "
                "calls none. Start the model with one, or drop the prefix."
            )
        return [first, *([layer] for layer in maps if layer not in first)]


class Factory:
    """A user's `build(in_channels, classes, **options)`, presented as the class of a `Model` is."""

    def __init__(self, name: str, build: Callable[..., nn.Module]) -> None:
        if isinstance(build, nn.Module) or not callable(build):
            raise ShiftlabError(f"{name} needs a class or a function that builds the module, not one that is built.")
        signature = inspect.signature(build)
        try:
            sizes = signature.bind_partial("in_channels", "classes").arguments
        except TypeError:
            raise ShiftlabError(f"{name} is built as factory(in_channels, classes), but takes {signature}.") from None
        rest = [p for p in signature.parameters.values() if p.name not in sizes and p.kind is not p.VAR_POSITIONAL]
        named = [p.replace(kind=p.KEYWORD_ONLY, annotation=Any) for p in rest if p.kind is not p.VAR_KEYWORD]
        self.name, self.build, self.takes_any = name, build, len(named) < len(rest)
        self.__signature__ = inspect.Signature(named)

    def __call__(self, in_channels: int, classes: int, **options: Any) -> Model:
        try:
            module = self.build(in_channels, classes, **options)
        except TypeError as error:
            raise ShiftlabError(f"{self.name} could not be built from its options: {error}") from error
        if not isinstance(module, nn.Module):
            raise ShiftlabError(f"The factory of {self.name} must return a torch module, not {type(module).__name__}.")
        if module in _BUILT:
            raise ShiftlabError(f"The factory of {self.name} returned a module that has been used. Build a new one.")
        _BUILT.add(module)
        return as_model(module, classes)


def as_model(module: nn.Module, classes: int) -> Model:
    return module if isinstance(module, Model) else UserModel(module, classes)
