"""The one training loop. It names no model: each supplies its own loss, parameter groups and preprocessing.

It reads from the inside out: one epoch, the epochs of a run, a run from start to end, and `fit`.
"""

import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from shiftlab._utils import Diverged, Seed, ShiftlabError, require
from shiftlab.data.splits import Split
from shiftlab.methods.shift import StepContext
from shiftlab.nn import Adam, Labelled, Model, Schedule, Stepwise, Task, UserModel, device_of, move
from shiftlab.nn.matrices import labels
from shiftlab.training import cautions
from shiftlab.training.choosing import GiveUp, choose
from shiftlab.training.prepared import Prepared, prepare, seeded
from shiftlab.training.recipe import Recipe
from shiftlab.training.run import Run

Callback = Callable[[int, nn.Module], object]


def _epoch(model: Model, task: Task, optimizer: Adam, space: AbstractContextManager[Any]) -> Tensor:
    """One step on all the training nodes, in the original or the shifted `space`. Returns the loss."""
    model.train()
    optimizer.zero_grad()
    with space:
        loss = model.loss(task)
        loss.backward()
    optimizer.step()
    return loss.detach()


def _score(model: Model, task: Task, part: Labelled) -> tuple[float, Tensor]:
    """The score on some nodes, NaN if a logit is not finite, and the logits. An epoch's only transfer to the host."""
    model.eval()
    with torch.no_grad():
        logits = model.logits(part.graph)
        return float(task.score(logits, part.y).add_(logits.sum(), alpha=0)) if len(logits) else math.nan, logits


def _descend(
    model: Model,
    task: Task,
    schedule: Schedule,
    spaces: StepContext,
    after_step: Callable[[int], object],
    give_up: GiveUp | None,
) -> tuple[int, pd.DataFrame]:
    """Leave `model` at the epoch with the best validation score, and return that epoch and the history."""
    losses: list[Tensor] = []
    scores: list[float] = []
    seconds: list[float] = []
    chosen, state, given_up = 0, {}, False
    for _ in model.stages(task):
        if not (groups := model.parameter_groups()) and not isinstance(model, Stepwise):
            raise ShiftlabError("This model has no parameters to train.")
        optimizer = Adam(groups, schedule.lr, schedule.weight_decay)
        first = len(scores)
        for epoch in range(first + 1, first + schedule.epochs + 1):
            start = time.perf_counter()
            if isinstance(model, Stepwise):
                losses.append(model.improve(task, schedule.lr))
            else:
                losses.append(_epoch(model, task, optimizer, spaces(epoch - 1)))
            after_step(epoch)

            score, _ = _score(model, task, task.val)
            if math.isnan(score) and len(task.val.y):
                raise Diverged(f"Training diverged at epoch {epoch}. Lower lr, or rescale the features.")
            if not scores or score > scores[chosen - 1] or schedule.select == "last":
                chosen = epoch
                state = {name: v.clone() if isinstance(v, Tensor) else v for name, v in model.state_dict().items()}
            scores.append(score)
            seconds.append(time.perf_counter() - start)
            given_up = give_up is not None and give_up(epoch, scores[chosen - 1])
            if given_up or (schedule.patience is not None and epoch - max(chosen, first) >= schedule.patience):
                break
        model.load_state_dict(state)
        if given_up:
            break
    history = {"loss": torch.stack(losses).cpu().numpy(), "val": scores, "seconds": seconds}
    return chosen, pd.DataFrame({"epoch": range(1, len(scores) + 1), **history})


def train(
    recipe: Recipe,
    prepared: Prepared,
    split: Split | str | None,
    seed: int,
    callback: Callback | None = None,
    give_up: GiveUp | None = None,
    progress: bool = False,
) -> Run:
    """`fit`, for checked inputs. Training ends early once `give_up(epoch, best validation score)` is true."""
    start, nodes = time.perf_counter(), prepared.split(split, seed, getattr(recipe.model, "needs_validation", True))
    prepared.check(nodes, metric := recipe.schedule.metric or prepared.metric)
    run = choose(recipe, prepared, lambda one, stop: train(one, prepared, nodes, seed, None, stop), give_up, progress)
    if run:
        return replace(train(run._recipe, prepared, nodes, seed, callback), _tried=run._tried) if callback else run

    with seeded(seed, prepared.graph.device), _within_memory():
        network = recipe.build(prepared.graph, prepared.classes, prepared.scaling)
        cautions.unread(recipe, network, prepared)
        network.observe(prepared.graph, nodes.train, prepared.y[nodes.train])
        task = prepared.task(network.preprocess(prepared.graph), nodes, metric, bool(recipe.schedule.class_weight))
        spaces = recipe.shift.attach(network.linear_layers(task.graph), task) if recipe.shift else nullcontext
        shown = network.module if isinstance(network, UserModel) else network
        after_step = (lambda epoch: callback(epoch, shown)) if callback else lambda _: None
        epoch, history = _descend(network, task, recipe.schedule, spaces, after_step, give_up)
        test, logits = _score(network, task, prepared.labelled(task.graph, nodes.test))
    val = float(history["val"].iloc[epoch - 1])
    tried = pd.DataFrame({"model": [recipe.name], "val": val, "seconds": time.perf_counter() - start})
    private = network, task, recipe, prepared, logits.argmax(dim=1).cpu(), tried
    return Run(val, test, epoch, metric, seed, shown, history, nodes, recipe.options, *private)


@contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:  # torch has no class for a failed allocation on the CPU
        if not isinstance(error, MemoryError) and not re.search("allocate memory|out of memory|overflowed", str(error)):
            raise
        raise ShiftlabError("This model does not fit in memory on this graph. Lower hidden or layers.") from None


def fit(
    model: str | nn.Module,
    data: Data | Prepared,
    split: Split | str | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
    callback: Callback | None = None,
    **options: Any,
) -> Run:
    """Train one model with Adam, keep the epoch with the best validation score, and test it once.

    `model` is a name, or your own module with `forward(x, edge_index)`, which is trained in place. The name "auto"
    tries a short list of unlike models, and keeps the best on validation.
    `split` is a `Split`, or a kind of split to draw with `seed`. `callback(epoch, model)` runs after each
    step, while the parameters still hold their gradients. Every model takes the options `epochs`, `patience`,
    `lr`, `weight_decay`, `normalize`, `select`, `metric`, `class_weight`, `weighted`, `directed` and `rescale`;
    `shiftlab models` lists the others. A `ShiftlabWarning` says when a score may mislead.

    With `device="auto"` the model is handed back on the device of the data, or of your module, wherever it trained.
    """
    recipe = Recipe.of(model, options)
    require("seed", seed, Seed)
    prepared = prepare(data, device)
    home = device_of(model) if isinstance(model, nn.Module) else prepared.data.x.device
    if isinstance(model, nn.Module) and prepared.values is not None:
        prepared = _numbered_for(recipe, prepared)
    cautions.before(recipe, prepared)
    run = train(recipe, prepared, split, seed, callback, progress=True)
    cautions.after(run._recipe, prepared, run.split, run._test_answers)
    if device == "auto":  # the caller chose no device, so their code must not need to know which was used
        move(run.model, home)
    return run


def _numbered_for(recipe: Recipe, prepared: Prepared) -> Prepared:
    """Labels with gaps keep their numbers for a module that has an output for every number up to the largest."""
    with seeded(0, prepared.graph.device), torch.no_grad():
        network = recipe.build(prepared.graph, prepared.classes).eval()
        out = network.output(prepared.graph) if isinstance(network, UserModel) else network.logits(prepared.graph)
    if getattr(out, "shape", ())[1:] == (prepared.class_values[-1] + 1,):
        return replace(prepared, y=labels(prepared.data), values=None)
    return prepared
