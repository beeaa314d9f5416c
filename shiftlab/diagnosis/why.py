"""`why`, which runs the controls of `shiftlab.probes` on a model, and its report: as data, as text and as a page."""

import json
import textwrap
import warnings
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data
from tqdm.auto import tqdm

from shiftlab import probes
from shiftlab._utils import ShiftlabError, ShiftlabWarning
from shiftlab.analysis import Estimate
from shiftlab.data.splits import Split
from shiftlab.diagnosis import page
from shiftlab.diagnosis.trial import in_points
from shiftlab.nn import Stepwise
from shiftlab.own_model.copies import AnyModel
from shiftlab.probes.controls import Control
from shiftlab.probes.patient import Patient
from shiftlab.probes.search import Search

_BOOK = json.loads(files(__package__).joinpath("book.json").read_text("utf-8"))


def why(
    model: AnyModel,
    data: Data,
    split: Split | str | None = None,
    *,
    seed: int = 0,
    device: str | torch.device = "auto",
    progress: bool = True,
    **options: Any,
) -> "Report":
    """Train copies of a model, with one suspect taken away at a time, and report what gains on the validation nodes.

    The `model` is a class or function that builds a module, a module, or a name. Pass the `options` you train with,
    such as `lr`, `weight_decay` and `epochs`; any that `fit` does not know go to the builder. Nothing is rescaled or
    mended unasked, and neither the model nor the graph is changed. See the chapter "Why does my model fail?".
    """
    patient = Patient.of(model, data, split, seed, device, **options)
    bar = tqdm(bar_format="Training {n}: {desc} [{elapsed}]", leave=False, disable=not progress)
    with bar, warnings.catch_warnings(action="ignore", category=ShiftlabWarning):  # many controls are meant to fail
        if isinstance(patient.copy(), Stepwise):
            raise ShiftlabError(f"{model} is not trained by gradient descent. Ask about a network, or call diagnose.")
        search = Search(patient, bar)
        search.run()
    return Report(patient, search)


@dataclass(frozen=True)
class Finding:
    """A cause, what was measured, what its control gained, what to do about it, and the chapter to read."""

    cause: str
    headline: str
    evidence: str
    effect: str
    cure: str
    chapter: str
    gain: Estimate | None


class Report:
    """`causes` lists what was confirmed, the likeliest first, and `findings` has each one's evidence and cure.

    `controls` has a row for each control that ran. Its `gain` is on the validation nodes, with a 95% interval from
    `low` to `high`. A control that stopped after one run has none. `val` is the score of the model as it is.
    """

    def __init__(self, patient: Patient, search: Search) -> None:
        self._patient, self._search = patient, search
        self.causes = [control.cause for control in search.named]
        self.findings = [self._finding(control) for control in search.named]
        rows = [
            (label, control.cause, gain.mean, gain.low, gain.high, gain.runs)
            for control, (label, gain, _) in search.results.items()
        ]
        self.controls = pd.DataFrame(rows, columns=["control", "cause", "gain", "low", "high", "runs"])
        self.val, self.trainings = patient.mean_score(patient.split.val), search.trainings

    def _finding(self, control: Control) -> Finding:
        words, result = _BOOK["causes"][control.cause], self._search.results.get(control)
        cure, gain = words["cure"].format(control=control.name), result.gain if result else None
        effect = self._effect(control)
        return Finding(control.cause, words["headline"], control.evidence, effect, cure, words["chapter"], gain)

    def _effect(self, control: Control) -> str:
        if control not in self._search.results:
            return "What its cure is worth could not be measured."
        label, gain, before = self._search.results[control]
        return (
            f"The control “{label}” takes the validation {control.treated.task.metric} from "
            f"{before:.1%} to {before + gain.mean:.1%}: {in_points(gain, '+')} points"
            f"{'' if gain.sign else ', which is not significant'}."
        )

    @property
    def verdict(self) -> str:
        """The score, and what was or was not confirmed."""
        patient = self._patient
        metric, train = patient.task.metric, patient.mean_score(patient.split.train)
        scores = (
            f"Over {len(patient.runs)} runs, its {metric} is {train:.1%} on the training nodes and {self.val:.1%} on "
            f"the validation nodes, where a constant answer scores {patient.constant:.1%}."
        )
        if self.causes:
            return f"{scores} Confirmed: {', then '.join(self.causes)}."
        if not patient.learns:
            hint = "The labels may be out of order, or two faults may hide each other."
            return f"{scores} It fails, but no cause was confirmed. {hint}"
        return f"{scores} No fault was found: no control gained beyond noise."

    @property
    def notes(self) -> list[str]:
        """What was seen and not confirmed, and what could not be tried."""
        search, patient, notes = self._search, self._patient, []
        latest = {control.cause: control for control in search.results}
        for cause, control in latest.items():
            if control.strength == "proof" and cause not in self.causes:
                notes.append(f"Not confirmed: {cause}. {control.evidence} {self._effect(control)}")
        notes += [f"“{name}” could not run on this model ({error})." for name, error in search.skipped.items()]
        if search.stopped:
            notes.append(f"{search.stopped} Apply these cures, and ask again.")
        if patient.is_trained:
            given = patient.score(patient.answers(patient.copy()), patient.split.val)
            notes.append(
                f"With the weights that you gave it, it scores {given:.1%} on the validation nodes. The controls train "
                "new copies. If those score very differently, look at your own training loop and its settings."
            )
        return notes

    @cached_property
    def probes(self) -> dict[str, probes.Probe | str]:
        """The five analyses of the model as it is, for six more trainings. One that does not apply says why."""
        patient = self._patient
        given: dict[str, Any] = {"data": patient.data, "split": patient.split, "seed": patient.seed}
        given["device"] = patient.device
        trained = patient.model if patient.is_trained else patient.runs[0].module
        as_trained: dict[str, Any] = given | {"normalize": patient.schedule.normalize}
        calls = {
            "dead_rows": partial(probes.dead_rows, patient.model, **given, **patient.options),
            "epsilon": partial(probes.epsilon, patient.model, epsilons=(0.3, 1), seeds=1, **given, **patient.options),
            "per_hop": partial(probes.per_hop, patient.model, **given, **patient.options),
            "correlation": partial(probes.correlation, trained, **as_trained),
            "depth": partial(probes.depth, trained, **as_trained),
        }
        found: dict[str, probes.Probe | str] = {}
        for name, call in calls.items():
            try:
                found[name] = probe = call()
                probe.figure.set_figwidth(page.WIDTH)
            except ShiftlabError as error:
                found[name] = str(error)
        return found

    def table(self) -> pd.DataFrame:
        """`controls` as text, with gains in points."""
        gains = [in_points(result.gain, "+") for result in self._search.results.values()]
        shown = self.controls.assign(gain=gains)[["control", "cause", "gain", "runs"]]
        return shown.rename(columns={"gain": "gain (95% interval)"})

    def to_dict(self) -> dict[str, Any]:
        """Everything but the figures, as plain values for JSON."""
        findings = [{key: text for key, text in vars(each).items() if key != "gain"} for each in self.findings]
        controls = self.controls.replace({np.nan: None}).to_dict("records")
        scores = {"metric": self._patient.task.metric, "val": self.val, "trainings": self.trainings}
        return {"causes": self.causes, "findings": findings, "controls": controls, "notes": self.notes} | scores

    def html(self, title: str = "your model") -> str:
        """The whole page, with the five figures."""
        return page.filled("why.html", report=self, title=title, book=_BOOK, schedule=self._patient.schedule)

    def _repr_html_(self) -> str:
        return self.html(title="")  # only the body

    def __repr__(self) -> str:
        fill = partial(textwrap.fill, width=79, break_on_hyphens=False)
        paragraphs = [fill(self.verdict)]
        for finding in self.findings:
            texts = finding.evidence, finding.effect, finding.cure, f"In the book: “{finding.chapter}”."
            lines = [fill(text, initial_indent="  ", subsequent_indent="  ") for text in texts]
            paragraphs.append("\n".join([f"{finding.cause}: {finding.headline}", *lines]))
        return "\n\n".join([*paragraphs, *map(fill, self.notes)])
