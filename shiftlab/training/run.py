"""What training gives back."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from shiftlab.data.splits import Split
from shiftlab.nn import RANKINGS, Model, Task, device_of, move
from shiftlab.training.calibration import Calibration
from shiftlab.training.prepared import Prepared
from shiftlab.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Outcome:
    """The inside of a `Run`: the model with what it was trained from, its `initial` state, and its test logits."""

    model: Model
    task: Task
    recipe: Recipe
    prepared: Prepared
    initial: dict[str, Any]
    calibration: Calibration
    test_logits: Tensor

    def score(self, logits: Tensor, nodes: Tensor) -> float:
        """The metric for these nodes' logits; NaN if there are none, or one is not finite."""
        if not len(nodes) or not logits.isfinite().all():
            return math.nan
        standings = logits if self.task.metric in RANKINGS else self.calibration.standings(logits)
        return float(self.task.score(standings, self.prepared.y[nodes]))

    @contextmanager
    def inspected(self) -> Iterator[Model]:
        """The model beside its graph, without dropout or gradients. Afterwards it goes back to where it was."""
        home = device_of(self.model)
        try:
            move(self.model, self.task.graph.device)
            with torch.no_grad():
                yield self.model.eval()
        finally:
            move(self.model, home)


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """A trained model and its scores, in [0, 1] and by `metric`, at the chosen `epoch` (counted from 1).

    `val` is the score on the validation nodes. It chose the epoch, so it flatters, but it is the one to compare
    settings by. `test` is the score on the test nodes, which chose nothing, and is the one to report.
    `history` has one row an epoch: `epoch`, training `loss`, `val` score and `seconds`.
    """

    val: float
    test: float
    epoch: int
    metric: str
    seed: int
    history: pd.DataFrame = field(repr=False)
    split: Split = field(repr=False)
    _outcome: Outcome = field(repr=False)
    _tried: pd.DataFrame = field(repr=False)

    @property
    def model(self) -> nn.Module:
        """The trained module. Call it as `model(x, edge_index)` with the raw features: any rescaling is inside it."""
        return self._outcome.model.bare

    @property
    def options(self) -> dict[str, Any]:
        """Every setting that was used, defaults included, with the chosen value in place of "auto"."""
        return self._outcome.recipe.options | ({"weighted": True} if self._outcome.model.weighted else {})

    @property
    def kept(self) -> str:
        """The name of the model that was trained. For "auto", that of the one that validation kept."""
        return self._outcome.recipe.name

    @property
    def tried(self) -> pd.DataFrame:
        """One row for each run that was made to choose this one: its `model`, `val` score and `seconds`.

        A model that was skipped has NaN.
        """
        return self._tried[["model", "val", "seconds"]]

    @property
    def classes(self) -> list[int]:
        """The label that each column of `logits` stands for: 0, 1, 2 and so on, unless the labels have gaps."""
        return self._outcome.prepared.class_values

    def logits(self) -> Tensor:
        """The model's raw output [nodes, classes], on the CPU."""
        with self._outcome.inspected() as model:
            return model.logits(self._outcome.task.graph).cpu()

    def predict_proba(self) -> Tensor:
        """Class probabilities [nodes, classes], calibrated on the validation nodes, on the CPU."""
        return self._outcome.calibration.probabilities(self.logits())

    def predict(self) -> Tensor:
        """The predicted class of every node, numbered as in `data.y`, on the CPU.

        It is the class with the largest logit. But where a class is rare, and the metric is not accuracy, that class
        is the answer from a threshold chosen on the validation nodes.
        """
        return torch.tensor(self.classes)[self._outcome.calibration.standings(self.logits()).argmax(dim=1)]

    def refit(self) -> "Run":
        """A new run with the kept settings, trained afresh on all the labels for `epoch` epochs.

        No label is left to score it, so it keeps this run's scores, calibration and threshold.
        """
        from shiftlab.training.fitting import refit

        return refit(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file for `load_model`, with its vocabulary, scaling and class names."""
        from shiftlab.own_graph.saving import save

        save(self, path)
