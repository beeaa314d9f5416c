"""`fit`, which checks what a user gives it and trains; and `refit`, which trains the result on all the labels."""

import copy
from dataclasses import replace
from typing import Any

import torch
from torch import nn
from torch_geometric.data import Data

from shiftlab._utils import Seed, require
from shiftlab.data.splits import Split
from shiftlab.nn import device_of, move
from shiftlab.nn.matrices import labels
from shiftlab.own_model import reuse
from shiftlab.own_model.adapters import UserModel
from shiftlab.training import cautions
from shiftlab.training.choosing import best_run
from shiftlab.training.loop import Callback, train
from shiftlab.training.prepared import AllLabels, Prepared, prepare, seeded
from shiftlab.training.recipe import Recipe
from shiftlab.training.run import Run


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
    `shiftlab models` lists the others.

    With `device="auto"` the model is handed back on the device of the data, or of your module, wherever it trained.
    """
    recipe = Recipe.of(model, options)
    require("seed", seed, Seed)
    prepared = prepare(data, device)
    home = device_of(model) if isinstance(model, nn.Module) else prepared.data.x.device
    nodes = prepared.split(split, seed, getattr(recipe.model, "needs_validation", True))
    if isinstance(model, nn.Module):
        prepared.check(nodes, recipe.schedule.metric)
        reuse.refuse_seen(model, prepared.data, prepared.graph, torch.cat([nodes.val, nodes.test]))
        prepared = _numbered_for(recipe, prepared)
    cautions.numbering(prepared)

    run = best_run(recipe, prepared, nodes, seed, callback, progress=True)
    cautions.one_answer(run)
    reuse.note(run._outcome.model, run._outcome.initial, prepared.data, prepared.graph, nodes.train)
    if isinstance(model, nn.Module) and (scaling := run._outcome.model.rescaling):
        # Without this, the weights would load into a new module that does not rescale, and answer wrongly.
        model.register_buffer("features_rescaled_by_fit", torch.tensor(scaling.columns, device=device_of(model)))
    if device == "auto":  # the caller chose no device, so their code must not need to know which was used
        move(run.model, home)
    return run


def _numbered_for(recipe: Recipe, prepared: Prepared) -> Prepared:
    """Labels with gaps keep their numbers for a module that has an output for every number up to the largest."""
    if prepared.values is None:
        return prepared
    with seeded(0, prepared.graph.device), torch.no_grad():
        model = recipe.build(prepared.graph, prepared.classes).eval()
        out = model.output(prepared.graph) if isinstance(model, UserModel) else model.logits(prepared.graph)
    if getattr(out, "shape", ())[1:] == (prepared.class_values[-1] + 1,):
        return replace(prepared, y=labels(prepared.data), values=None)
    return prepared


def refit(run: Run) -> Run:
    """See `Run.refit`. A class that is in no part of the split stands for unknown, and stays out."""
    outcome, prepared = run._outcome, run._outcome.prepared
    epochs = min(run.epoch, outcome.recipe.schedule.epochs)
    recipe = outcome.recipe.using({"epochs": epochs, "patience": None, "select": "last", "metric": run.metric})
    if isinstance(recipe.model, nn.Module):
        fresh = copy.deepcopy(outcome.model)
        fresh.load_state_dict(outcome.initial, strict=False)
        recipe = replace(recipe, model=fresh.bare)
    known = (prepared.y >= 0) & (prepared.class_sizes(run.split) > 0)[prepared.y]
    again = train(recipe, prepared, AllLabels(known.nonzero().flatten(), run.split.val, torch.arange(0)), run.seed)
    reuse.note(again._outcome.model, again._outcome.initial, prepared.data, prepared.graph, again.split.train)
    move(again.model, device_of(run.model))
    return replace(run, _outcome=replace(outcome, model=again._outcome.model, task=again._outcome.task))
