"""The search behind `tune` and the studies: which run comes next, and which trial wins. It reads no test score.

Every decision is a function of the runs before it. So a study can keep them in records, make them on any worker, and
take the same path after an interruption.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import optuna
import pandas as pd
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import TPESampler
from optuna.trial import create_trial

from shiftlab.nn import LogRange, Range, Space, is_number

CHECKPOINTS = {25: 6, 50: 3, 100: 2, 200: 2, 400: 2}  # an epoch, and how many leaders a trial is compared with there
FINALISTS, SEEDS = 4, 4  # the best trials, and the seeds that each is run with before one is chosen
_UNPRUNED_TRIALS = 3


@dataclass(frozen=True)
class Trial:
    """`status` is ok, pruned, diverged or failed. `curve` is the best score so far at each checkpoint reached."""

    proposed: dict[str, Any]
    status: str
    val: float = 0.0
    curve: Sequence[float] = ()
    seed: int = 0


def _standings(trials: Sequence[Trial]) -> list[float]:
    """Each trial's rank, in (0, 1), among those with its seed. Scores on different splits cannot be compared."""
    scores = pd.Series([trial.val for trial in trials]).groupby([trial.seed for trial in trials])
    return ((scores.rank() - 0.5) / scores.transform("size")).tolist()


@contextmanager
def _quietly() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _distribution(values: Range | tuple[Any, ...], ordered: bool) -> BaseDistribution:
    """Choices are sampled by position. Among `ordered` numbers, a good value speaks for its neighbours."""
    if isinstance(values, Range):
        if isinstance(values.low, int) and isinstance(values.high, int):
            return IntDistribution(values.low, values.high, log=isinstance(values, LogRange))
        return FloatDistribution(values.low, values.high, log=isinstance(values, LogRange))
    if ordered and all(map(is_number, values)):
        return IntDistribution(0, len(values) - 1)
    return CategoricalDistribution(range(len(values)))


@_quietly()
def propose(space: Space, trials: Sequence[Trial], seed: int = 0, ordered: bool = True) -> dict[str, Any]:
    """The options of the next trial, from Optuna's TPE. The first proposes nothing, and so tries the defaults."""
    if not trials:
        return {}
    listed = {name: values for name, values in space.items() if not isinstance(values, Range)}
    choices = {name: sorted(v) if ordered and all(map(is_number, v)) else list(v) for name, v in listed.items()}
    distributions = {name: _distribution(space[name], ordered) for name in sorted(space)}
    sampler = TPESampler(n_startup_trials=10 if ordered else 4, seed=(1000 * seed + len(trials)) % 2**32)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    scores = _standings(trials) if ordered else [trial.val for trial in trials]
    for trial, score in zip(trials[1:], scores[1:], strict=True):
        params = {name: choices[name].index(v) if name in choices else v for name, v in trial.proposed.items()}
        study.add_trial(create_trial(value=score, params=params, distributions={n: distributions[n] for n in params}))
    return {name: choices[name][v] if name in choices else v for name, v in study.ask(distributions).params.items()}


class Pruner:
    """Gives a trial up if, at a checkpoint, it trails all the leaders: the trials with its seed that ended best.

    So where the best settings start slowly, a slow start is forgiven.
    """

    def __init__(self, earlier: Sequence[Trial], seed: int = 0) -> None:
        self._finished = sorted((t for t in earlier if t.status == "ok" and t.seed == seed), key=lambda t: -t.val)
        self.curve: list[float] = []
        self.status = "ok"

    def __call__(self, epoch: int, best: float) -> bool:
        if epoch in CHECKPOINTS:
            self.curve.append(round(best, 6))
            if len(self._finished) >= _UNPRUNED_TRIALS and self._trails(epoch):
                self.status = "pruned"
        return self.status == "pruned"

    def _trails(self, epoch: int) -> bool:
        leaders = self._finished[: CHECKPOINTS[epoch]]  # one may have stopped before this epoch
        return self.curve[-1] < min(dict(zip(CHECKPOINTS, t.curve, strict=False)).get(epoch, t.val) for t in leaders)


def finalists(trials: Sequence[Trial]) -> list[int]:
    """The numbers of the best trials that ran to their end, each with other options. The earlier wins a tie.

    Trials that took turns on several seeds give twice as many.
    """
    numbers, standings = [k for k, trial in enumerate(trials) if trial.status == "ok"], _standings(trials)
    firsts = [k for k in numbers if not any(trials[j].proposed == trials[k].proposed for j in numbers if j < k)]
    return sorted(firsts, key=lambda k: -standings[k])[: FINALISTS * (1 + any(trial.seed for trial in trials))]


def rescorings(trials: Sequence[Trial]) -> dict[int, list[int]]:
    """For each of the `finalists`, the seeds that it has still to be run with, counted from the search's own."""
    best = finalists(trials)
    return {k: [j for j in range(SEEDS) if j != trials[k].seed and len(best) > 1] for k in best}


def ranked(scores: dict[int, list[float]]) -> dict[int, float]:
    """Each finalist's mean over its runs, the best first. A run that diverged scores 0, so that luck cannot win."""
    means = {k: round(fmean(runs), 9) for k, runs in scores.items()}
    return dict(sorted(means.items(), key=lambda entry: -entry[1]))
