"""Trying candidates in turn and keeping the best on validation: for options set to "auto", and for the model `auto`."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd
from tqdm import tqdm

from shiftlab import registry
from shiftlab._utils import Diverged, ShiftlabError
from shiftlab.baselines.auto import Auto, Candidate, candidates, work
from shiftlab.training.prepared import Prepared
from shiftlab.training.recipe import Recipe, takes
from shiftlab.training.run import Run

GiveUp = Callable[[int, float], bool]
Train = Callable[[Recipe, GiveUp | None], Run]
_MARGIN = 2  # validation nodes. Among a few dozen, a smaller lead is mostly luck.


class Contest:
    """Holds the leading run, and a row for each that was tried. To `give_up`, they are all one long run."""

    def __init__(self, train: Train, give_up: GiveUp | None = None) -> None:
        self._train, self._give_up, self._given_up = train, give_up, False
        self._epochs, self._best, self._standing = 0, -math.inf, -math.inf
        self.leader: Run | None = None
        self.rows: list[dict[str, Any]] = []

    def _hopeless(self, epoch: int, best: float) -> bool:
        self._given_up = self._give_up is not None and self._give_up(self._epochs + epoch, max(best, self._best))
        return self._given_up

    def enter(self, label: str, recipe: Recipe, handicap: int = 0) -> bool:
        """Whether this run takes the lead, once `handicap` margins are taken off its score. The earlier wins a tie."""
        if self._given_up:
            return False
        start, run = time.process_time(), self._train(recipe, self._hopeless if self._give_up else None)
        times = {"seconds": run.tried["seconds"].sum(), "cpu": time.process_time() - start}
        standing = run.val * len(run.split.val) - handicap * _MARGIN
        scores = {"val": run.val, "test": run.test, "epoch": run.epoch, "standing": standing}
        self.rows.append({"model": label, **scores, **times})
        self._epochs, self._best = self._epochs + len(run.history), max(self._best, run.val)
        if self.leader and (self._given_up or round(standing - self._standing, 6) <= 0):
            return False
        self.leader, self._standing = run, standing
        return True

    def enter_all(self, contenders: dict[str, tuple[Recipe, Candidate]], prepared: Prepared, progress: bool) -> None:
        """One that is too costly for this graph, or fails on it, is passed over with a warning."""
        delay = 0 if sys.stderr.isatty() else 30  # a notebook or a log shows a bar only when the wait is long
        bar = tqdm(contenders.items(), unit="model", leave=False, disable=not progress, delay=delay)
        for label, (recipe, candidate) in bar:
            bar.set_description(label, refresh=not delay)
            try:
                if work(prepared.graph) > candidate.most:
                    raise ShiftlabError("It would be slow on a graph of this size. Train it by name to try it.")
                self.enter(label, recipe, candidate.handicap)
            except ShiftlabError as error:
                self.rows.append({"model": label})
                prepared.warn(f"Skipped {label}. {error}")

    def result(self) -> Run:
        if self.leader is None:
            raise ShiftlabError("None of the models could be trained on this graph. The warnings say why.")
        return replace(self.leader, _tried=pd.DataFrame(self.rows))


def suited(name: str, options: dict[str, Any], auto: Recipe, prepared: Prepared) -> Recipe:
    """A candidate of `auto`, with the weights and the direction if the graph has them and it takes them."""
    schedule, weights = auto.schedule, prepared.data.edge_weight
    weighted, directed = schedule.weighted, schedule.directed
    if weighted is None and weights is not None and not (weighted := bool((weights >= 0).all())):
        prepared.warn("edge_weight is ignored, since some weights are negative or missing.")
    if directed is None and prepared.one_way:
        directed = True
    model = registry.lookup(name, registry.BUILT_IN)[1].model
    edges = {"weighted": weighted and takes(model, "weighted"), "directed": directed and takes(model, "directed")}
    budget = {"epochs": schedule.epochs, "patience": schedule.patience}
    return Recipe.of(name, budget | auto.given | options | edges, registry.BUILT_IN)


def choose(recipe: Recipe, prepared: Prepared, train: Train, give_up: GiveUp | None, progress: bool) -> Run | None:
    """The run that validation keeps; None if the recipe leaves nothing to choose.

    A model or a shift with an option that may be "auto" names it, with the value that turns it off, in `plainest`.
    Its `bolder` gives the further steps, which end at the first that does not gain a margin on the one before.
    """
    contest = Contest(train, give_up)
    if recipe.model is Auto:
        field = {name: (suited(name, c.options, recipe, prepared), c) for name, c in candidates(prepared.graph).items()}
        contest.enter_all(field, prepared, progress)
        return contest.result()
    parts: list[Any] = [recipe.shift, recipe.model]
    for part, options in zip(parts, (vars(recipe.shift) if recipe.shift else {}, recipe.model_options), strict=True):
        option, off = getattr(part, "plainest", ("", None))
        if options.get(option) == "auto":
            contest.enter(f"{recipe.name}, {option}={off}", recipe.using({option: off}))
            for steps, bolder in enumerate(part.bolder(options, contest.result()._task), start=1):
                try:
                    if not contest.enter(f"{recipe.name}, {option}={bolder[option]}", recipe.using(bolder), steps):
                        break
                except Diverged:
                    break
            return contest.result()
    return None
