"""Whatever model a user hands over, as one object that can be copied, changed, trained and looked into."""

import math
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from shiftlab import registry
from shiftlab._utils import Seed, ShiftlabError, require
from shiftlab._utils.options import distribute, options_of
from shiftlab.data.splits import Split
from shiftlab.nn import Graph, Labelled, Model, Schedule, Task, balanced, move
from shiftlab.nn.matrices import feature_matrix, labels
from shiftlab.own_model.adapters import AsGiven, Factory, called
from shiftlab.own_model.copies import AnyModel, built, copied, redraw
from shiftlab.own_model.repairs import Repair
from shiftlab.own_model.shortcuts import shortcuts
from shiftlab.own_model.tracing import Call, following, parts
from shiftlab.training import Recipe, best_run, prepare
from shiftlab.training.loop import Callback, descend
from shiftlab.training.prepared import seeded

_TRAINING = options_of(Schedule)


class Trained(NamedTuple):
    module: nn.Module
    logits: Tensor
    epoch: int


@dataclass(eq=False)
class Patient:
    """A model, a graph and one split. Unlike `fit`, it does not help: the model gets the graph exactly as it is.

    `options` are those of `fit`, with any for the builder. `repairs` are made to each new copy. `runs` is for `why`.
    """

    model: AnyModel
    data: Data
    split: Split
    classes: int
    seed: int
    device: torch.device
    options: dict[str, Any]
    is_trained: bool = False
    repairs: tuple[Repair, ...] = ()
    runs: list[Trained] = field(default_factory=list, init=False)

    @classmethod
    def of(
        cls, model: AnyModel, data: Data, split: Any = None, seed: int = 0, device: Any = "auto", **options: Any
    ) -> Self:
        """From what a user gives, which is checked and never changed."""
        require("seed", seed, Seed)
        if isinstance(model, str):
            prefix, method = registry.lookup(model)
            if method is registry.BUILT_IN["auto"]:
                raise ShiftlabError("auto chooses among several models. Name one of them, such as a run's kept.")
            if isinstance(method.model, Factory) and not prefix:  # a user's model, whatever it is called
                model, options = method.model.build, method.defaults | options
        elif not callable(model):
            raise ShiftlabError(f"The model must be a name, a class, a function or a module, not {model!r:.40}.")
        if not isinstance(model, str) and (options.get("rescale") or options.get("directed")):
            raise ShiftlabError("Your model gets the graph exactly as it is. Leave out rescale and directed.")
        prepared = prepare(data, device)
        options |= {"rescale": False, "metric": options.get("metric") or prepared.metric or "accuracy"}
        data = copy(prepared.data)
        data.y = prepared.y if isinstance(model, str) else labels(data)
        data.x, data.edge_index = data.x.detach().to_dense().float(), data.edge_index.long()
        device, classes = prepared.graph.device, int(data.y.max()) + 1
        patient = cls(model, data.to(device), prepared.split(split, seed), classes, seed, device, options)
        prepared.check(patient.split, patient.schedule.metric)
        if isinstance(model, nn.Module):  # training leaves gradients, or at least a loss well below that of guessing
            is_low = patient.loss(patient.answers(patient.copy())) < 0.8 * math.log(patient.classes)
            patient.is_trained = bool(is_low) or any(weight.grad is not None for weight in model.parameters())
        return patient

    def with_options(self, **options: Any) -> Self:
        return replace(self, options=self.options | options)

    def with_data(self, **changes: Tensor) -> Self:
        return replace(self, data=copy(self.data).update(changes))

    def with_edges(self, edge_index: Tensor, like: Tensor | None = None) -> Self:
        """Each edge takes the weight and attributes of the old edge that it is `like`, or else their mean."""
        values = {name: self.data[name] for name in ("edge_weight", "edge_attr") if name in self.data}
        if like is None:
            values = {name: old.float().mean(dim=0, keepdim=True).to(old) for name, old in values.items()}
            like = torch.zeros_like(edge_index[0])
        return self.with_data(edge_index=edge_index, **{name: old[like] for name, old in values.items()})

    def repaired(self, repair: Repair) -> Self:
        return replace(self, repairs=(*self.repairs, repair))

    @cached_property
    def schedule(self) -> Schedule:
        if isinstance(self.model, str | nn.Module):
            return Recipe.of(self.model, self.options).schedule
        training = {name: value for name, value in self.options.items() if name in _TRAINING}
        return Schedule(**distribute(training, "your own model", Schedule)[0])

    @cached_property
    def task(self) -> Task:
        """It holds no test label."""
        graph, y = Graph.of(self.data, feature_matrix(self.data.x), self.device), self.data.y
        train, val = (Labelled(nodes, y[nodes], graph.focus(nodes)) for nodes in (self.split.train, self.split.val))
        weight = balanced(train.y, self.classes).float() if self.schedule.class_weight else None
        return Task(graph, train, val, self.options["metric"], weight, rarest=int(train.y.float().mean() <= 0.5))

    def copy(self, run: int = 0, fresh: bool = False) -> nn.Module:
        """A module, with the weights that it was given unless it is `fresh`. Each `run` has other initial weights."""
        with seeded(self.seed + run, self.device):
            if isinstance(self.model, str):  # some methods cannot answer before they have seen the training nodes
                module = replace(self, repairs=()).with_options(epochs=1).train(run).module
            elif isinstance(self.model, nn.Module):
                module = copied(self.model)
                if fresh and (run or self.is_trained):
                    redraw(module, self.is_trained)
            else:
                options = {name: value for name, value in self.options.items() if name not in _TRAINING}
                module = copied(built(self.model, self.data.num_features, self.classes, options))
        if not isinstance(self.model, str):
            for part in parts(module).values():
                move(part.float(), self.device)
            self.answers(module, run)  # lazy layers get their weights
        for repair in self.repairs:
            repair(module)
        return module

    def logits(self, module: nn.Module) -> Tensor:
        """One forward pass, in the mode that the module is in."""
        data, normalize = copy(self.data), self.schedule.normalize
        if normalize and not isinstance(module, Model) and (normalize is True or (data.x == 0).float().mean() > 0.75):
            data.x = F.normalize(data.x, p=1)
        if self.schedule.weighted is False:
            data.edge_weight = data.edge_attr = None
        with shortcuts(module, data.x):
            return called(module, data, self.classes)

    def answers(self, module: nn.Module, run: int = 0) -> Tensor:
        """The logits as they are scored: after `eval()`."""
        with seeded(self.seed + run, self.device), torch.no_grad():
            return self.logits(module.eval())

    def loss(self, logits: Tensor) -> Tensor:
        return F.cross_entropy(logits[self.split.train], self.data.y[self.split.train])

    def score(self, logits: Tensor, nodes: Tensor, metric: str | None = None) -> float:
        """The score of some nodes, from the logits of all."""
        return float(replace(self.task, metric=metric or self.task.metric).score(logits[nodes], self.data.y[nodes]))

    def mean_score(self, nodes: Tensor, metric: str | None = None) -> float:
        return sum(self.score(run.logits, nodes, metric) for run in self.runs) / len(self.runs)

    @property
    def constant(self) -> float:
        """The validation score of always answering with the commonest class of the training nodes."""
        commonest = F.one_hot(self.task.train.y.mode().values, self.classes).float()
        return self.score(commonest.expand(len(self.data.y), -1), self.split.val)

    @property
    def learns(self) -> bool:
        """Whether the runs get at least a tenth of the way from a `constant` answer to a perfect one."""
        return self.mean_score(self.split.val) > self.constant + 0.1 * (1 - self.constant)

    def train(self, run: int = 0, callback: Callback | None = None) -> Trained:
        """Train a fresh copy with Adam and the cross-entropy. A built-in method keeps its own loss and stages."""
        if isinstance(self.model, str) and not self.repairs:
            recipe, prepared = Recipe.of(self.model, self.options), prepare(self.data, self.device)
            done = best_run(recipe, prepared, self.split, self.seed + run, callback)
            return Trained(done.model, done.logits().to(self.device), done.epoch)
        model = AsGiven(self.copy(run, fresh=True), self.logits).to(self.device)
        with seeded(self.seed + run, self.device):
            epoch, _, _ = descend(model, self.task, self.schedule, nullcontext, callback, None)
        return Trained(model.module, self.answers(model.module, run), epoch)

    def calls(self, module: nn.Module, as_in_training: bool = False) -> list[Call]:
        """Every call of a layer, or of a map within one, in a pass without dropout. The weights get its gradients.

        `as_in_training` lets batch normalisation use the graph's statistics, which spreads gradient to every node.
        """
        module.zero_grad()
        for part in parts(module).values():
            part.training = as_in_training and hasattr(part, "running_mean")
        with seeded(self.seed, self.device), following(module) as calls:
            loss = self.loss(self.logits(module))
        if loss.requires_grad:
            loss.backward()
        return calls

    def layers(self, module: nn.Module, as_in_training: bool = False) -> list[Call]:
        """The convolutions and linear maps, in the order in which they run."""
        calls = self.calls(module, as_in_training)
        return [call for call in calls if not call.nested and len(call.output) == self.data.num_nodes]
