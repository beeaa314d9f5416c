"""Options set to "auto": train the plain model first, and take each bolder step only if validation gains by it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from shiftlab._utils.errors import Diverged
from shiftlab.methods.informed import Informed, best_hops
from shiftlab.methods.pairwise import PairwiseESGNN
from shiftlab.training.recipe import Recipe

if TYPE_CHECKING:
    from shiftlab.training.loop import GiveUp, Run

_MARGIN = 2  # validation nodes. Among a few dozen, a smaller lead is mostly luck.


def plainest(recipe: Recipe) -> Recipe | None:
    """The recipe with its first "auto" option switched off; None if it has none."""
    if isinstance(recipe.shift, Informed) and recipe.shift.strength == "auto":
        return replace(recipe, shift=replace(recipe.shift, strength=0.0))
    if recipe.model is PairwiseESGNN and recipe.model_options["caution"] == "auto":
        return _with_caution(recipe, 1.0)
    return None


def _bolder(recipe: Recipe, plain: Run) -> Iterator[Recipe]:
    if isinstance(shift := recipe.shift, Informed) and shift.strength == "auto":
        known, val = (plain._prepared.labelled(plain._graph, nodes) for nodes in (plain.split.train, plain.split.val))
        hops = best_hops(plain._graph, known, val, shift.hops)
        yield replace(recipe, shift=replace(shift, strength=Informed.strength, hops=hops, centre_first=True))
    elif recipe.model_options["splitting"]:
        yield from (_with_caution(recipe, caution) for caution in (0.5, 0.0))


def _with_caution(recipe: Recipe, caution: float) -> Recipe:
    return replace(recipe, model_options=recipe.model_options | {"caution": caution})


def climb(recipe: Recipe, start: Recipe, train: Callable[[Recipe, GiveUp | None], Run], give_up: GiveUp | None) -> Run:
    """The run of the last step that led the one before it. To `give_up`, all the steps are one long run."""
    runs: list[Run] = []
    given_up = False

    def hopeless(epoch: int, best: float) -> bool:
        nonlocal given_up
        epoch, best = epoch + sum(len(run.history) for run in runs), max([best, *(run.val for run in runs)])
        given_up = given_up or (give_up is not None and give_up(epoch, best))
        return given_up

    runs.append(kept := train(start, hopeless if give_up else None))
    for step in () if given_up else _bolder(recipe, kept):
        try:
            runs.append(run := train(step, hopeless if give_up else None))
        except Diverged:
            break
        if given_up or round((run.val - kept.val) * len(run.split.val), 6) <= _MARGIN:
            break
        kept = run
    return replace(kept, _seconds=sum(run._seconds for run in runs))
