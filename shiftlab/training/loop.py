"""The one training loop. It names no model: each supplies its own loss, parameter groups and preprocessing.

It reads from the inside out: one epoch, the epochs of a run, and a run from start to end.
"""

import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from shiftlab._utils import Diverged, ShiftlabError
from shiftlab.data.splits import Split
from shiftlab.methods.shift import StepContext
from shiftlab.nn import Model, Schedule, Stepwise, Task
from shiftlab.training import cautions
from shiftlab.training.calibration import Calibration
from shiftlab.training.prepared import Prepared, seeded
from shiftlab.training.recipe import Recipe
from shiftlab.training.run import Outcome, Run

GiveUp = Callable[[int, float], bool]
Callback = Callable[[int, nn.Module], object]


def _epoch(model: Model, task: Task, optimizer: torch.optim.Adam, space: AbstractContextManager[Any]) -> Tensor:
    """One step on all the training nodes, in the original or the shifted `space`. Returns the loss."""
    model.train()
    optimizer.zero_grad()
    with space:
        loss = model.loss(task)
        loss.backward()
    optimizer.step()
    return loss.detach()


def _validate(model: Model, task: Task) -> float:
    """The validation score, or NaN if a logit is not finite. This is an epoch's only transfer to the host."""
    model.eval()
    with torch.no_grad():
        logits = model.logits(task.val.graph)
        return float(torch.where(logits.sum().isfinite(), task.validation_score(logits), math.nan))


def _adam(model: Model, schedule: Schedule) -> torch.optim.Adam:
    if not (groups := model.parameter_groups()):
        raise ShiftlabError("This model has no parameters to train.")
    return torch.optim.Adam(groups, float(schedule.lr), weight_decay=float(schedule.weight_decay), fused=True)


def _snapshot(model: Model) -> dict[str, Any]:
    return {name: value.clone() if isinstance(value, Tensor) else value for name, value in model.state_dict().items()}


def descend(
    model: Model, task: Task, schedule: Schedule, spaces: StepContext, callback: Callback | None, give_up: GiveUp | None
) -> tuple[int, pd.DataFrame, dict[str, Any]]:
    """Leave `model` at its best epoch on validation. Returns that epoch, the history and the first state."""
    losses: list[Tensor] = []
    scores: list[float] = []
    seconds: list[float] = []
    chosen, given_up = 0, False
    for _ in model.stages(task):
        optimizer = None if isinstance(model, Stepwise) else _adam(model, schedule)
        if not (first := len(scores)):
            state = initial = _snapshot(model)
        for epoch in range(first + 1, first + schedule.epochs + 1):
            start = time.perf_counter()
            if isinstance(model, Stepwise):
                losses.append(model.improve(task, schedule.lr))
            elif optimizer:
                losses.append(_epoch(model, task, optimizer, spaces(epoch - 1)))
            if callback:
                callback(epoch, model.bare)

            score = _validate(model, task) if len(task.val.y) else math.nan
            if math.isnan(score) and len(task.val.y):
                raise Diverged(f"Training diverged at epoch {epoch}. Lower lr, or rescale the features.")
            if not scores or score > scores[chosen - 1] or schedule.select == "last":
                chosen, state = epoch, _snapshot(model)
            scores.append(score)
            seconds.append(time.perf_counter() - start)
            given_up = give_up is not None and give_up(epoch, scores[chosen - 1])
            if given_up or (schedule.patience is not None and epoch - max(chosen, first) >= schedule.patience):
                break
        model.load_state_dict(state)
        if given_up:
            break
    history = {"loss": torch.stack(losses).cpu().numpy(), "val": scores, "seconds": seconds}
    return chosen, pd.DataFrame({"epoch": range(1, len(scores) + 1), **history}), initial


def train(
    recipe: Recipe,
    prepared: Prepared,
    split: Split,
    seed: int,
    callback: Callback | None = None,
    give_up: GiveUp | None = None,
) -> Run:
    """One run of a recipe that leaves nothing to choose. It ends early once `give_up(epoch, best score)` is true."""
    start, schedule = time.perf_counter(), recipe.schedule
    prepared.check(split, schedule.metric)
    metric = schedule.metric or prepared.metric_for(split)
    with seeded(seed, prepared.graph.device), _within_memory():
        model = recipe.build(prepared.graph, prepared.classes, prepared.scaling)
        cautions.unread(recipe, model, prepared)
        model.observe(prepared.graph, split.train, prepared.y[split.train])
        task = prepared.task(model.read(prepared.graph), split, metric, bool(schedule.class_weight))
        spaces = recipe.shift.attach(model.linear_layers(task.graph), task) if recipe.shift else nullcontext
        epoch, history, initial = descend(model, task, schedule, spaces, callback, give_up)
        model.finish(task.graph)
        with torch.no_grad():
            val_logits = model.eval().logits(task.val.graph)
            test_logits = model.logits(task.graph.focus(split.test)) if len(split.test) else val_logits[:0]

    calibration = Calibration.of(val_logits, task, skewed=bool(schedule.class_weight) or prepared.has_rare_class(split))
    outcome = Outcome(model, task, recipe, prepared, initial, calibration, test_logits.cpu())
    val = float(history["val"].iloc[epoch - 1])
    if calibration.boost is not None:
        val = outcome.score(val_logits.cpu(), split.val)
    return Run(
        val=val,
        test=outcome.score(outcome.test_logits, split.test),
        epoch=epoch,
        metric=metric,
        seed=seed,
        history=history,
        split=split,
        _outcome=outcome,
        _tried=pd.DataFrame({"model": [recipe.name], "val": val, "seconds": time.perf_counter() - start}),
    )


@contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:  # torch has no class for a failed allocation on the CPU
        if not isinstance(error, MemoryError) and not re.search("allocate memory|out of memory|overflowed", str(error)):
            raise
        raise ShiftlabError("This model does not fit in memory on this graph. Lower hidden or layers.") from None
