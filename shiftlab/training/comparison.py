"""Many runs in this process: `tune` compares one model's settings, and `compare` several models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import pandas as pd
import torch
from torch import nn
from torch_geometric.data import Data
from tqdm import tqdm

from shiftlab import registry
from shiftlab._utils import Count, Diverged, Natural, Seed, ShiftlabError, require
from shiftlab.data import splits
from shiftlab.data.splits import Split
from shiftlab.nn import Range, Space, read_space
from shiftlab.training import jackknife
from shiftlab.training.choosing import best_run
from shiftlab.training.fitting import fit
from shiftlab.training.prepared import Prepared, prepare
from shiftlab.training.recipe import Recipe
from shiftlab.training.run import Run
from shiftlab.training.search import SEEDS, Pruner, Trial, propose, ranked, rescorings


@dataclass(frozen=True, eq=False)
class Search:
    """The result of `tune`. It holds no test score.

    `options` are the chosen ones, with any that you fixed, ready for `fit`; `val` is their trial's validation score.
    `trials` has one row a trial: `trial`, `status` (ok, pruned or diverged), `val`, a finalist's `rescored` mean, and
    the options that it tried.
    """

    options: dict[str, Any]
    val: float
    trials: pd.DataFrame = field(repr=False)


def tune(
    model: str,
    data: Data | Prepared,
    split: Split | str | None = None,
    trials: int = 50,
    seed: int = 0,
    device: str | torch.device = "auto",
    progress: bool = False,
    space: Mapping[str, Any] | None = None,
    **options: Any,
) -> Search:
    """Search a model's options on the validation nodes. Trial 0 is the defaults, and `options` are held fixed.

    Each trial is a run with `seed`, and is pruned if it lags. The four best are run with the next three seeds too, and
    the best mean is chosen. No test node of `seed`'s split takes part: where the kind of split is random, those runs
    deal its training and validation nodes again. So test the result on that split, as `compare` does with `trials`.
    `space`, written as for `register`, replaces the model's own.
    """
    require("trials", trials, Count)
    require("seed", seed, Seed)
    searched, prepared = space_of(model, options, space), prepare(data, device)
    seeds = [(seed + offset) % 2**32 for offset in range(SEEDS)]
    drawn = splits_for(prepared, split, seeds, searched=True)
    scoring = {"metric": Recipe.of(model, options).schedule.metric or prepared.metric_for(*drawn)}

    def run(proposed: dict[str, Any], offset: int, earlier: Sequence[Trial] = ()) -> Trial:
        recipe, pruner = Recipe.of(model, options | scoring | proposed), Pruner(earlier)
        try:
            val = best_run(recipe, prepared, drawn[offset], seeds[offset], give_up=pruner).val
        except Diverged:
            return Trial(proposed, "diverged")
        return Trial(proposed, pruner.status, val, pruner.curve)

    history: list[Trial] = []
    for _ in tqdm(range(trials), desc=model, unit="trial", leave=False, disable=None if progress else True):
        history.append(run(propose(searched, history, seed), 0, history))
    finals = rescorings(history).items()
    means = ranked({k: [history[k].val, *(run(history[k].proposed, j).val for j in offsets)] for k, offsets in finals})
    if not means:
        raise Diverged(f"Every trial of {model} diverged. Lower the range of lr, or rescale the features.")
    chosen, defaults = history[next(iter(means))], Recipe.of(model, options).options
    rows = [
        {"trial": k, "status": t.status, "val": None if t.status == "diverged" else t.val, "rescored": means.get(k)}
        | {name: t.proposed.get(name, defaults.get(name)) for name in searched}
        for k, t in enumerate(history)
    ]
    tried = {name: defaults[name] for name in searched if name in defaults} | chosen.proposed
    return Search(options | tried, chosen.val, pd.DataFrame(rows))


def space_of(model: str, fixed: Mapping[str, Any], given: Mapping[str, Any] | None = None) -> Space:
    """What a search varies: the `given` space or the model's own, less the `fixed` options. Its ends are checked."""
    if not isinstance(model, str):
        raise ShiftlabError("A search builds its model afresh for each trial, so it needs a name. See register.")
    whole = registry.search_space(model) if given is None else read_space(given)
    if not whole and given is None:
        raise ShiftlabError(f"{model} has no options to tune. Tune the model that it keeps.")
    if not (space := {name: values for name, values in whole.items() if name not in fixed}):
        raise ShiftlabError(f"There is nothing to tune for {model}: every option of its space is fixed.")
    for name, values in space.items():
        for value in (values.low, values.high) if isinstance(values, Range) else values:
            Recipe.of(model, {**fixed, name: value})
    return space


Contenders = str | Iterable[str] | Mapping[str, str | tuple[str, Mapping[str, Any]]]


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    """A count means the seeds 0, 1, 2, and so on."""
    if isinstance(seeds, Integral) or not isinstance(seeds, Iterable):
        require("seeds", seeds, Count)
        return list(range(int(seeds)))
    if not (listed := list(seeds)):
        raise ShiftlabError("The list of seeds is empty. Give a count, or at least one seed.")
    for seed in listed:
        require("seed", seed, Seed)
    return listed


def contenders(models: Contenders, options: Mapping[str, Any]) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each label's model and options. A mistake shows now, not after the runs before it."""
    if not isinstance(models, Mapping):
        models = {name: name for name in ([models] if isinstance(models, str | nn.Module) else models)}
    plans = {}
    for label, entry in models.items():
        name, own = entry if isinstance(entry, tuple) else (entry, {})
        if not isinstance(name, str):
            raise ShiftlabError(
                "Each run needs a fresh model, so compare takes names. Give yours one with "
                "shiftlab.register('my-net', MyNet), where MyNet(in_channels, classes) builds it."
            )
        plans[label] = name, {**options, **own}
        Recipe.of(*plans[label])
    if not plans:
        raise ShiftlabError("There is nothing to compare. Name at least one model.")
    return plans


def compare(
    models: Contenders,
    data: Data | Prepared,
    split: Split | str | None = None,
    seeds: int | Iterable[int] = 10,
    device: str | torch.device = "auto",
    progress: bool = False,
    trials: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Train each model once a seed. One row a run: `model`, `seed`, `val`, `test`, `epoch`, `seconds`, `metric`.

    `models` lists names, or maps a label to a name or to `(name, options)`. `options` apply to all.
    A kind of split is drawn afresh for each seed and shared by all models, so that runs can be paired.
    The columns `test_nodes` and `jackknife` let `leaderboard` allow for the luck of the test nodes.

    With `trials`, each model first gets the same `tune`, and the columns `trials` and `options` say what it chose.
    All seeds are then tested on the first one's test nodes, which the search did not see. "auto" has nothing to tune,
    and runs as it is. `progress` shows a bar on a terminal.
    """
    require("trials", trials, Natural)
    plans, seeds, prepared = contenders(models, options), seed_list(seeds), prepare(data, device)
    drawn = splits_for(prepared, split, seeds, searched=trials > 0)
    if trials:
        tunable = {label: plan for label, plan in plans.items() if registry.search_space(plan[0]) and space_of(*plan)}
        plans |= {
            label: (name, tune(name, prepared, split, trials, seeds[0], progress=progress, **settings).options)
            for label, (name, settings) in tunable.items()
        }

    rows, metric = [], prepared.metric_for(*drawn)
    with tqdm(total=len(seeds) * len(plans), unit="run", leave=False, disable=None if progress else True) as bar:
        for seed, nodes in zip(seeds, drawn, strict=True):
            for label, (name, settings) in plans.items():
                scoring: dict[str, Any] = {"metric": Recipe.of(name, settings).schedule.metric or metric}
                run = fit(name, prepared, nodes, seed, **settings | scoring)
                rows.append({"model": label, **row_of(run)})
                bar.update()
    runs = pd.DataFrame(rows)
    return runs.assign(trials=trials, options=[plans[label][1] for label in runs["model"]]) if trials else runs


def splits_for(prepared: Prepared, split: Split | str | None, seeds: list[int], searched: bool = False) -> list[Split]:
    """A checked split for each seed. After a search, all have the test nodes that it left alone."""
    drawn = splits.for_search(prepared.data, split, seeds) if searched else [prepared.split(split, s) for s in seeds]
    for nodes in drawn:
        prepared.check(nodes, "accuracy")
    return drawn


def row_of(run: Run) -> dict[str, Any]:
    scores = {"seed": run.seed, "val": run.val, "test": run.test, "epoch": run.epoch}
    return scores | {"seconds": run.tried["seconds"].sum(), "metric": run.metric} | jackknife.columns(run)
