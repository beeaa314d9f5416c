"""Choosing on validation: list the contenders, train each, keep the best.

The model `auto` has several contenders, and any other has itself. A contender may leave settings open: an option that
is "auto", or the edges' direction. It is then trained in its plainest form first, and in ever bolder ones for as long
as each gains on the last.
"""

import math
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
from torch import nn
from tqdm import tqdm

from shiftlab import registry
from shiftlab._utils import Diverged, ShiftlabError
from shiftlab.baselines.auto import Auto, Candidate, candidates, work
from shiftlab.data.splits import Split
from shiftlab.training.loop import Callback, GiveUp, train
from shiftlab.training.prepared import Prepared
from shiftlab.training.recipe import Recipe, takes
from shiftlab.training.run import Run

_MARGIN = 2  # validation nodes. Among a few dozen, a smaller lead is mostly luck.
Contenders = dict[str, tuple[Recipe, Candidate]]


def standing(run: Run, margins: int = 0) -> float:
    """The validation score, counted in nodes, less a handicap."""
    return round(run.val * len(run.split.val) - margins * _MARGIN, 6)


def _undecided(recipe: Recipe) -> list[Any]:
    """The model and the shift, if they have an option that is "auto". Each has a `plainest` form and `bolder` steps."""
    owners = (recipe.model, recipe.model_options), (recipe.shift, vars(recipe.shift) if recipe.shift else {})
    return [owner for owner, options in owners if "auto" in map(options.get, getattr(owner, "plainest", ()))]


class Contest:
    """Trains on one split with one seed, and keeps a row for each run. To `give_up`, they are all one long run."""

    def __init__(self, prepared: Prepared, split: Split, seed: int, give_up: GiveUp | None = None) -> None:
        self.prepared, self.split, self.seed = prepared, split, seed
        self.rows: list[dict[str, Any]] = []
        self._give_up, self._given_up = give_up, False
        self._epochs, self._best = 0, -math.inf

    def _hopeless(self, epoch: int, best: float) -> bool:
        self._given_up = self._give_up is not None and self._give_up(self._epochs + epoch, max(best, self._best))
        return self._given_up

    def _train(self, contender: str, recipe: Recipe, shown: list[str]) -> Run:
        """The row's label has the options that are `shown`."""
        start = time.process_time()
        run = train(recipe, self.prepared, self.split, self.seed, give_up=self._hopeless)
        label = ", ".join([contender, *(f"{name}={recipe.options[name]}" for name in shown)])
        times = {"seconds": run.tried["seconds"].sum(), "cpu": time.process_time() - start}
        self.rows.append({"model": label, "contender": contender, "val": run.val, **times})
        self._epochs, self._best = self._epochs + len(run.history), max(self._best, run.val)
        return run

    def _climb(self, contender: str, leader: Run, steps: Iterable[dict[str, Any]], shown: list[str]) -> Run:
        """Take the steps in turn, up to the first that does not gain a margin."""
        for step in steps:
            if self._given_up:
                break
            try:
                run = self._train(contender, leader._outcome.recipe.using(step), shown)
            except Diverged:
                break
            if self._given_up or standing(run, margins=1) <= standing(leader):
                break
            leader = run
        return leader

    def settle(self, contender: str, recipe: Recipe) -> Run:
        """The run of one contender that validation keeps."""
        owners, shown = _undecided(recipe), []
        for owner in owners:
            recipe = recipe.using(owner.plainest)
            shown += owner.plainest
        leader = self._train(contender, recipe, shown)
        if _may_try_direction(recipe, self.prepared):
            leader = self._climb(contender, leader, [{"directed": True}], [*shown, "directed"])
            shown += ["directed"] if leader.options["directed"] else []
        for owner in owners:
            leader = self._climb(contender, leader, owner.bolder(leader.options, leader._outcome.task), shown)
        return leader

    def settle_all(self, contenders: Contenders, progress: bool = False) -> Iterator[tuple[str, Run]]:
        """One that is too costly for this graph, or fails on it, is passed over with a warning."""
        delay = 0 if sys.stderr.isatty() else 30  # a notebook or a log shows a bar only when the wait is long
        bar = tqdm(contenders.items(), unit="model", leave=False, disable=not progress, delay=delay)
        for label, (recipe, candidate) in bar:
            bar.set_description(label, refresh=not delay)
            try:
                if work(self.prepared.graph) > candidate.most:
                    raise ShiftlabError("It would be slow on a graph of this size. Train it by name to try it.")
                run = self.settle(label, recipe)
            except ShiftlabError as error:
                self.rows.append({"model": label, "contender": label})
                self.prepared.warn(f"Skipped {label}. {error}")
                continue
            for row in self.rows:
                if row["contender"] == label:
                    row |= {"kept val": run.val, "kept test": run.test}
            yield label, run


def _may_try_direction(recipe: Recipe, prepared: Prepared) -> bool:
    by_name = not isinstance(recipe.model, nn.Module)
    return by_name and recipe.schedule.directed is None and takes(recipe.model, "directed") and prepared.has_direction


def suited(name: str, options: dict[str, Any], auto: Recipe, prepared: Prepared) -> Recipe:
    """A contender of `auto`, with the options given to `auto` as far as it can take them.

    An `edge_index` with a direction is taken at its word. For a file's edges, which are often listed one way for no
    reason, the direction is left open.
    """
    model, schedule, data = registry.lookup(name, registry.BUILT_IN)[1].model, auto.schedule, prepared.data
    weighted, directed = schedule.weighted, schedule.directed
    if weighted or (weighted is None and data.edge_weight is not None):
        _ = prepared.graph.weighted  # bad weights are refused once, and not by each contender in turn
    if directed is None and prepared.has_direction and "edge_listed" not in prepared.graph.source:
        directed = True
    edges = {
        "weighted": None if weighted and not takes(model, "weighted") else weighted,
        "directed": directed and takes(model, "directed"),
    }
    budget = {"epochs": schedule.epochs, "patience": schedule.patience}
    return Recipe.of(name, budget | auto.given | options | edges, registry.BUILT_IN)


def best_run(
    recipe: Recipe,
    prepared: Prepared,
    split: Split,
    seed: int,
    callback: Callback | None = None,
    give_up: GiveUp | None = None,
    progress: bool = False,
) -> Run:
    """The run that validation keeps; the earlier, if two are level. It is trained once more for a `callback`."""
    if recipe.model is not Auto and not _undecided(recipe) and not _may_try_direction(recipe, prepared):
        return train(recipe, prepared, split, seed, callback, give_up)
    prepared.check(split, recipe.schedule.metric)
    contest = Contest(prepared, split, seed, give_up)
    if recipe.model is Auto:
        listed = candidates(prepared.graph)
        contenders = {name: (suited(name, entry.options, recipe, prepared), entry) for name, entry in listed.items()}
        runs = contest.settle_all(contenders, progress)
        _, best = max(runs, key=lambda pair: standing(pair[1], listed[pair[0]].handicap), default=("", None))
        if best is None:
            raise ShiftlabError("None of the models could be trained on this graph. The warnings say why.")
    else:
        best = contest.settle(recipe.name, recipe)
    if callback:
        best = train(best._outcome.recipe, prepared, split, seed, callback)
    return replace(best, _tried=pd.DataFrame(contest.rows))
