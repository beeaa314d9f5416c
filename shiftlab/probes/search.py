"""The method of `why`: which controls run, how often, and which cause is named."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import pandas as pd
from torch import Tensor
from tqdm import tqdm

from shiftlab.analysis import Estimate, estimate, unseen
from shiftlab.probes.controls import SLIPS, SUSPECTS, Control, leak
from shiftlab.probes.patient import Patient
from shiftlab.training import jackknife

Suspect = Callable[[Patient], Iterator[Control]]
TRAININGS = 34  # the page's figures take the rest of 40
_FEWEST_RUNS, _MOST_RUNS = 3, 5
_WORTH_RUNS = 0.02  # a first run that gains less ends its control
_WORTH_NAMING = 0.04
_WORTH_NAMING_IF_PROVEN = {"misleading-edges": -0.02, "one-way-edges": 0.02}
_BARS = {"proof": 0.0, "sign": 0.0, "hunch": 0.06}  # what a gain's whole interval must exceed


class Result(NamedTuple):
    """A control's `gain` over the validation score from `before`. Its `label` names the cures that were in place."""

    label: str
    gain: Estimate
    before: float


def _scores(patient: Patient, nodes: Tensor, metric: str) -> pd.DataFrame:
    """The patient's runs as `compare` would list them, had it tested them on these nodes."""
    rows = []
    for seed, run in enumerate(patient.runs):
        score = partial(patient.score, run.logits, metric=metric)
        rows.append({"seed": seed, "test": score(nodes), **jackknife.scored(score, nodes, len(run.logits))})
    return pd.DataFrame(rows)


class Search:
    """Mend the slips. Then stop at the first suspect that is confirmed, apply its cure, and look again.

    A cause that only passed for another gains nothing once that other is cured, so it is never named.
    """

    def __init__(self, patient: Patient, bar: tqdm) -> None:
        self.patient, self.bar = patient, bar
        self.results: dict[Control, Result] = {}
        self.named: list[Control] = []
        self.cured: list[str] = []
        self.skipped: dict[str, str] = {}
        self.trainings, self.stopped = 0, ""

    def run(self) -> None:
        self._train(self.patient, _FEWEST_RUNS, "as it is")
        for slip in SLIPS:
            self._mend(slip)
        for control in self._offered(leak, self.patient):
            if self._record(control).high < 0:
                self.named.append(control)
        while not self.stopped and (confirmed := next(self._confirmed(), None)):
            self._cure(confirmed)

    def _mend(self, slip: Suspect) -> None:
        """A slip is named whatever it costs. Its control runs only to measure the cure."""
        for control in self._offered(slip, self.patient):
            if not any(self._offered(slip, control.treated)):
                self._confirm(control)
            if control in self.results:
                self._cure(control)
            else:
                self.named.append(control)
                self.stopped = f"A copy could not be cured of {control.cause}, which may pass for other causes."

    def _confirmed(self) -> Iterator[Control]:
        """Go down the suspects that have a sign, and then the hunches. Train each control once, and pursue the best."""
        settled = set(self.cured)
        if "vanishing-gradient" in settled:  # its control weakens each layer, and so shortens the reach
            settled.add("under-reaching")
        offers = [list(self._offered(suspect, self.patient)) for suspect in SUSPECTS]
        for hunches, offer in product((False, True), offers):
            due = [c for c in offer if (c.strength == "hunch") == hunches and c.cause not in settled]
            if tried := [control for control in due if self._measure(control, 1)]:
                settled |= {control.cause for control in tried}
                best = max(tried, key=self._gain)
                is_hopeful = self._gain(best) > _BARS[best.strength] + _WORTH_RUNS
                if (is_hopeful and self._confirm(best)) or (best.strength == "proof" and self._stands(best)):
                    yield best

    def _cure(self, control: Control) -> None:
        self.named.append(control)
        self.cured.append(control.cause)
        self.patient = control.treated

    def _confirm(self, control: Control) -> bool:
        """Add runs until the answer is clear. A second cause has a higher bar."""
        bar = _BARS[control.strength]
        for runs in range(_FEWEST_RUNS, _MOST_RUNS + 1):
            if not (self._train(self.patient, runs, "as it is") and self._measure(control, runs)):
                break
            gain = self.results[control].gain
            if gain.low > bar + (_WORTH_RUNS if self.cured else 0) and gain.mean > _WORTH_NAMING:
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

    def _gain(self, control: Control) -> float:
        return self.results[control].gain.mean

    def _offered(self, suspect: Suspect, patient: Patient) -> Iterator[Control]:
        try:
            yield from suspect(patient)
        except Exception as error:  # a user's model may be bound to its own graph in any way
            self.skipped[suspect.__name__.replace("_", " ")] = f"{type(error).__name__}: {error}"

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
        self._record(control)
        return True

    def _record(self, control: Control) -> Estimate:
        """The interval is that of `diagnose`: it allows for the luck of the runs, and for that of the nodes."""
        metric, val = control.treated.task.metric, self.patient.split.val
        after = _scores(control.treated, val if control.nodes is None else control.nodes, metric)
        before = _scores(self.patient, val, metric)
        if len(after) == 1:
            gain = estimate([after["test"][0] - before["test"].mean()])
        else:
            gain = unseen(pd.concat([after.assign(model="after"), before.assign(model="before")]), "after", "before")
        label = control.name + (f" (with {' and '.join(self.cured)} cured)" if self.cured else "")
        self.results[control] = Result(label, gain, after["test"].mean() - gain.mean)
        return gain
