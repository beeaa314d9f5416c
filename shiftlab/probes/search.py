"""The method of `why`: which controls run, how often, and which cause is named."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm

from shiftlab.analysis import Estimate, estimate, unseen
from shiftlab.data.twins import row_groups, twin_groups
from shiftlab.probes.controls import CONTROLS, SLIPS, Control
from shiftlab.probes.patient import Patient
from shiftlab.training import jackknife

# A cause comes before those that it can pass for: tiny features look like too much weight decay.
PRECEDENCE = (
    *("feature-scale", "learning-rate", "weight-decay", "over-smoothing", "vanishing-gradient", "one-way-edges"),
    *("expressive-power", "rare-class", "unseen-features", "misleading-edges", "under-reaching"),
)
TRAININGS = 34  # the page's figures take the rest of 40
_FEWEST_RUNS, _MOST_RUNS = 3, 5
_WORTH_RUNS = 0.02  # a first run that gains less ends its control
_WORTH_NAMING = 0.04
_WORTH_NAMING_IF_PROVEN = {"misleading-edges": -0.02, "one-way-edges": 0.02}
_BARS = {"proof": 0.0, "sign": 0.0, "hunch": 0.06}  # what a gain's whole interval must exceed


class Result(NamedTuple):
    """A control's `gain` over the validation score from `before`, with the cures found `earlier`."""

    gain: Estimate
    before: float
    earlier: list[str]


def _scores(patient: Patient, nodes: Tensor, metric: str) -> pd.DataFrame:
    """The patient's runs as `compare` would list them, had it tested them on these nodes."""
    rows = []
    for seed, run in enumerate(patient.runs):
        score = partial(patient.score, run.logits, metric=metric)
        rows.append({"seed": seed, "test": score(nodes), **jackknife.scored(score, nodes, len(run.logits))})
    return pd.DataFrame(rows)


class Search:
    """Mend the slips. Then try each control once, confirm the likeliest, apply its cure, and look again.

    A cause that only passed for another gains nothing once that other is cured, so it is never named.
    """

    def __init__(self, patient: Patient, bar: tqdm) -> None:
        self.patient, self.bar = patient, bar
        self.results: dict[Control, Result] = {}
        self.named: list[Control] = []
        self.skipped: dict[str, str] = {}
        self.trainings, self.stopped = 0, ""

    def run(self) -> None:
        self._train(self.patient, _FEWEST_RUNS, "as it is")
        for slip in SLIPS:
            for control in self._offered(slip, self.patient):
                if not any(self._offered(slip, control.treated)):
                    self._confirm(control)  # only to measure the cure: a slip is named whatever it costs
                if control in self.results:
                    self.patient = control.treated
                else:
                    self.stopped = f"A copy could not be cured of {control.cause}, which may pass for other causes."
                self.named.append(control)
        self._leak()
        while not self.stopped and (confirmed := self._likeliest()):
            self.named.append(confirmed)
            self.patient = confirmed.treated

    def _likeliest(self) -> Control | None:
        cured = {control.cause for control in self.named}
        if "vanishing-gradient" in cured:  # its control weakens each layer, and so shortens the reach
            cured.add("under-reaching")
        offered = [c for offer in CONTROLS for c in self._offered(offer, self.patient) if c.cause not in cured]
        offered.sort(key=lambda control: (control.strength == "hunch", PRECEDENCE.index(control.cause)))
        tried = [control for control in offered if self._measure(control, 1)]
        hopeful = [control for control in tried if self._gain(control) > _BARS[control.strength] + _WORTH_RUNS]
        while hopeful:
            best = max(hopeful, key=lambda c: (c.cause != "rare-class", self._gain(c)))  # its metric is another
            signed = (c for c in hopeful if c.strength != "hunch" and self._gain(c) > self._gain(best) / 2)
            control = next(signed, best)
            if self._confirm(control):
                return control
            hopeful.remove(control)
        return next((control for control in tried if control.strength == "proof" and self._stands(control)), None)

    def _confirm(self, control: Control) -> bool:
        """Add runs until the answer is clear. A second cause has a higher bar."""
        bar = _BARS[control.strength]
        for runs in range(_FEWEST_RUNS, _MOST_RUNS + 1):
            if not (self._train(self.patient, runs, "as it is") and self._measure(control, runs)):
                break
            gain, _, earlier = self.results[control]
            if gain.low > bar + (_WORTH_RUNS if earlier else 0) and gain.mean > _WORTH_NAMING:
                return True
            if gain.mean < bar + _WORTH_NAMING:
                break
        return False

    def _stands(self, control: Control) -> bool:
        """Whether a cause that was measured directly is named, though its control's gain is within noise.

        Edges that are no better than random are a fault if the model learns as well without them. If it learns
        nothing either way, the labels may be what is random.
        """
        least = _WORTH_NAMING_IF_PROVEN.get(control.cause, _WORTH_NAMING)
        if self._gain(control) <= least or (self.results[control].before > 0.85 and control.cause != "rare-class"):
            return False
        return self._measure(control, _FEWEST_RUNS) and self._gain(control) > least and control.treated.learns

    def _leak(self) -> None:
        """Score the validation nodes without those that have a duplicate in training."""
        graph, (train, val) = self.patient.task.graph, (self.patient.split.train, self.patient.split.val)
        few_kinds = 10 * len(set(row_groups(graph.features))) < graph.num_nodes  # such as degrees: no duplicates
        features = np.ones((graph.num_nodes, 1)) if few_kinds else graph.features
        groups = torch.from_numpy(twin_groups(features, graph.adjacency))
        copied = torch.isin(groups[val], groups[train])
        if 0.02 * len(val) < copied.sum() < len(val) - 10:
            evidence = f"{copied.sum():,} of {len(val):,} validation nodes have a duplicate among the training nodes."
            control = Control("leak", "score without the duplicates", self.patient, evidence, "sign")
            self._record(control, val[~copied])
            if self.results[control].gain.high < 0:
                self.named.append(control)

    def _gain(self, control: Control) -> float:
        return self.results[control].gain.mean

    def _offered(self, offer: Callable[[Patient], Iterator[Control]], patient: Patient) -> Iterator[Control]:
        try:
            yield from offer(patient)
        except Exception as error:  # a user's model may be bound to its own graph in any way
            self.skipped[offer.__name__.replace("_", " ")] = f"{type(error).__name__}: {error}"

    def _train(self, patient: Patient, runs: int, label: str) -> bool:
        """Up to this many runs, if the budget has room for them."""
        if self.trainings + runs - len(patient.runs) > TRAININGS:
            self.stopped = "The budget of trainings ran out."
            return False
        for run in range(len(patient.runs), runs):
            self.bar.set_description_str(label, refresh=False)
            self.bar.update()
            self.trainings += 1
            patient.runs.append(patient.train(run))
        return True

    def _measure(self, control: Control, runs: int) -> bool:
        before = self.patient.mean_score(self.patient.split.val, control.treated.task.metric)
        if control.strength != "proof" and before + _BARS[control.strength] + _WORTH_RUNS > 1:
            return False  # it has nothing to gain
        try:
            if not self._train(control.treated, runs, control.name):
                return False
        except Exception as error:
            self.skipped[control.name] = f"{type(error).__name__}: {error}"
            return False
        self._record(control, self.patient.split.val)
        return True

    def _record(self, control: Control, nodes: Tensor) -> None:
        """The interval is that of `diagnose`: it allows for the luck of the runs, and for that of the nodes."""
        metric = control.treated.task.metric
        after, before = _scores(control.treated, nodes, metric), _scores(self.patient, self.patient.split.val, metric)
        if len(after) == 1:
            gain = estimate([after["test"][0] - before["test"].mean()])
        else:
            gain = unseen(pd.concat([after.assign(model="after"), before.assign(model="before")]), "after", "before")
        earlier = [named.cause for named in self.named if named.cause != "leak"]
        self.results[control] = Result(gain, after["test"].mean() - gain.mean, earlier)
