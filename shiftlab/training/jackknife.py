"""How far a score may lie from the score on nodes not yet seen.

Reruns on one graph are all tested on the same few nodes, so their spread misses the luck of those nodes. The jackknife
measures it: the graph's nodes are dealt into folds, the same for every run, and each run is scored without each fold.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from scipy import stats
from torch import Tensor

from shiftlab.training.run import Run

FOLDS = 30
COLUMNS = ["test_nodes", "jackknife"]
_SHARED_TRAINING = 0.25  # of the variance between runs does not average out, as their training nodes overlap


def columns(run: Run) -> dict[str, float | str]:
    """What a table of runs keeps of this one."""
    outcome, total = run._outcome, len(run._outcome.prepared.y)
    logits = outcome.test_logits.new_zeros(total, outcome.test_logits.shape[1])
    logits[run.split.test] = outcome.test_logits
    return scored(lambda nodes: outcome.score(logits[nodes], nodes), run.split.test, total)


def scored(score: Callable[[Tensor], float], nodes: Tensor, total: int) -> dict[str, float | str]:
    """How many `nodes` of a graph's `total` are scored, and as text how their `score` moves without each fold."""
    folds = torch.randperm(total, generator=torch.Generator().manual_seed(0))[nodes] % FOLDS
    moves = np.nan_to_num(np.array([score(nodes[folds != k]) for k in range(FOLDS)]) - score(nodes))
    return {"test_nodes": len(nodes), "jackknife": " ".join(f"{move:z.5f}" for move in moves)}


def has_columns(runs: pd.DataFrame) -> bool:
    """For every run that has a score. A study also lists those that failed."""
    if not {"test", *COLUMNS} <= set(runs):
        return False
    return bool(runs.dropna(subset="test")["jackknife"].fillna("").astype(bool).all())


def margin(runs: pd.DataFrame, others: pd.DataFrame | None = None) -> float:
    """Half the width of the 95% interval of the runs' mean test score, or of its gap to `others`, paired row by row."""
    scores, moves = runs["test"].to_numpy(float), _moves(runs)
    if others is not None:
        scores, moves = scores - others["test"].to_numpy(float), moves - _moves(others)
    count = len(scores)
    of_nodes = (FOLDS - 1) * moves.mean(axis=0).var() + 1 / runs["test_nodes"].mean() ** 2  # at least one node's worth
    of_training = scores.var(ddof=1) * (1 / count + _SHARED_TRAINING) if count > 1 else 0.0
    variance = of_nodes + of_training
    freedom = variance**2 / (of_nodes**2 / (FOLDS - 1) + of_training**2 / max(count - 1, 1))  # Welch and Satterthwaite
    return float(stats.t.ppf(0.975, freedom) * np.sqrt(variance))


def _moves(runs: pd.DataFrame) -> np.ndarray:
    return np.array([text.split() for text in runs["jackknife"]], dtype=float)
