"""A quick, fair trial of the book's remedies on one graph."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

from shiftlab._utils.notices import ShiftlabWarning
from shiftlab.analysis import Estimate, estimate, paired
from shiftlab.data import splits
from shiftlab.nn.task import METRICS
from shiftlab.training.comparison import compare, seed_list
from shiftlab.training.prepared import prepare

BASELINE, CONTROL, WEIGHTED = "GCN", "GCN, more weight decay", "GCN, edge weights"
REMEDIES: dict[str, tuple[str, dict[str, Any]]] = {
    "MLP": ("mlp", {}),
    BASELINE: ("gcn", {}),
    CONTROL: ("gcn", {"weight_decay": 5e-2}),
    "Shift-GCN": ("shift-gcn", {}),
    "ES-GNN": ("es-gnn", {}),
    "Informed-GCN*": ("informed-gcn", {"strength": "auto"}),
    "ES-GNN-pairwise*": ("es-gnn-pairwise", {"caution": "auto"}),
}
EXTENSIONS = "* This book's extensions, which are in neither paper."
EPOCHS, PATIENCE = 200, 50
DECAYS = (0.002, 0.01, 0.05)
_OUTCOMES = {1: "gain", 0: "tie", -1: "loss"}


@dataclass(frozen=True, eq=False)
class Trial:
    """The `runs`, as `compare` gives them, the mean test score of the best constant answer, and what was run."""

    runs: pd.DataFrame
    constant: float
    models: dict[str, tuple[str, dict[str, Any]]] = field(default_factory=lambda: REMEDIES)

    @property
    def metric(self) -> str:
        return {"roc-auc": "ROC-AUC"}.get(name := self.runs["metric"].iloc[0], name)

    @property
    def choice(self) -> str:
        """The remedy with the best mean validation score; the simpler one if two are level."""
        return str(self.runs.groupby("model", sort=False)["val"].mean().round(9).idxmax())

    def summary(self) -> pd.DataFrame:
        """One row a remedy, as text: percentages with their 95% intervals."""
        rows = [
            {
                "model": label,
                "validation": f"{100 * runs['val'].mean():.1f}",
                "test (95% interval)": _interval(estimate(runs["test"])),
                f"test, against {BASELINE}": "" if label == BASELINE else self._against_baseline(str(label)),
            }
            for label, runs in self.runs.groupby("model", sort=False)
        ]
        return pd.DataFrame(rows)

    @property
    def advised(self) -> str:
        """The `choice`, unless the test nodes show it to lose to the baseline."""
        return BASELINE if self.choice == BASELINE or paired(self.runs, self.choice, BASELINE).sign < 0 else self.choice

    def verdict(self) -> str:
        test = estimate(self.runs.loc[self.runs["model"] == self.choice, "test"])
        extension = ", one of this book's extensions" if self.choice.endswith("*") else ""
        runs = f"{test.runs} runs" if test.runs > 1 else "one run"
        words = f"Validation picks {self.choice.rstrip('*')}{extension}. "
        words += f"Its test {self.metric} is {test.mean:.1%} over {runs}."
        if self.choice == BASELINE:
            words += " No remedy did better on validation."
        else:
            gap = paired(self.runs, self.choice, BASELINE)
            outcome = f", which is a {_OUTCOMES[gap.sign]}" if gap.runs > 1 else ""
            words += f" Its gap to {BASELINE} is {_interval(gap, '+')} points{outcome}."
        if test.low <= self.constant or test.mean <= self.constant:
            words += f" That is not clearly above the {self.constant:.1%} of always giving the same answer."
        return words + (" One run cannot tell a gap from noise." if test.runs == 1 else "")

    def advice(self) -> str:
        """What to do about the verdict, leading up to `command`."""
        name = self.choice.rstrip("*")
        if self.choice == BASELINE:
            words = "Keep the plain GCN: no remedy did better on validation."
        elif (gap := paired(self.runs, self.choice, BASELINE)).sign > 0:
            words = f"Use {name}: it led on validation, and beat the plain GCN by {100 * gap.mean:.1f} points on test."
        elif gap.sign < 0:
            words = f"Keep the plain GCN: {name} led on validation, but lost to it on the test nodes."
        else:
            words = f"{name} led on validation, but these runs cannot tell it from the plain GCN. More --seeds may."
        return f"{words} This command trains {self.advised.rstrip('*')}, saves it, and writes its answers:"

    def outcomes(self, labels: Iterable[str]) -> str:
        """How some remedies did, in a sentence."""
        results = [f"{label.rstrip('*')}: {self._against_baseline(label)}" for label in labels]
        return f"Tried here, in test points against the plain GCN. {'. '.join(results)}."

    def method(self) -> str:
        decays = ", ".join(map(str, DECAYS))
        return (
            f"Runs of each model: {self.runs['seed'].nunique()}. All have the same splits and seeds, their default "
            f"settings, and at most {EPOCHS} epochs, stopping after {PATIENCE} without a better validation score. "
            f"More weight decay is the control for Shift: validation chose {self.models[CONTROL][1]['weight_decay']} "
            f"from {decays}. The two extensions, marked *, choose on validation how far to depart from their plain "
            f"models. Nothing else was tuned, and tuning may change the order. Gaps to {BASELINE} are taken "
            "seed by seed; one whose interval includes zero is a tie. The intervals (Student's t, cut to what a score "
            "can be) reflect reruns on this one graph, and do not allow for the number of comparisons."
        )

    def command(self) -> str:
        """The options of `shiftlab train` that repeat the advised remedy's runs."""
        name, options = self.models[self.advised]
        options = {key: value for key, value in options.items() if key != "weighted"}  # --weight-column says that
        settings = [
            f"--set {key}={value}" for key, value in {**options, "epochs": EPOCHS, "patience": PATIENCE}.items()
        ]
        return " ".join([f"--model {name} --seeds {self.runs['seed'].nunique()}", *settings])

    def _against_baseline(self, label: str) -> str:
        gap = paired(self.runs, label, BASELINE)
        return _interval(gap, "+") if gap.runs == 1 else f"{_OUTCOMES[gap.sign]}, {_interval(gap, '+')}"


def try_remedies(
    data: Data, kind: str | None = None, seeds: int | Iterable[int] = 5, device: str = "auto", progress: bool = False
) -> Trial:
    """Train every remedy at its defaults, on the same splits and seeds and with the same budget of epochs.

    The control's weight decay is the one of `DECAYS` with the best mean validation score.
    """
    seeds, prepared = seed_list(seeds), prepare(data, device)
    models = {label: REMEDIES[label] for label in REMEDIES if label != CONTROL}
    models |= {WEIGHTED: ("gcn", {"weighted": True})} if prepared.data.edge_weight is not None else {}
    controls = {str(decay): ("gcn", {"weight_decay": decay}) for decay in DECAYS}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* predicts one class", ShiftlabWarning)  # the verdict says what matters
        budget = {"epochs": EPOCHS, "patience": PATIENCE, "weighted": False}
        runs = compare(models | controls, prepared, kind, seeds, device, progress, **budget)
    best = runs.groupby("model")["val"].mean()[list(controls)].round(9).idxmax()
    runs = runs.replace({"model": {best: CONTROL}})
    order = [label for label in (*REMEDIES, WEIGHTED) if label in {*models, CONTROL}]
    runs = pd.concat([runs[runs["model"] == label] for label in order]).sort_values("seed", kind="stable")
    tests = [prepared.y[splits.split(prepared.data, kind, seed).test] for seed in seeds]
    answers = [torch.eye(prepared.classes)[y.mode().values].expand(len(y), -1) for y in tests]
    constant = np.mean([float(METRICS[prepared.metric](*pair)) for pair in zip(answers, tests, strict=True)])
    return Trial(runs.reset_index(drop=True), float(constant), models | {CONTROL: controls[best]})


def _interval(value: Estimate, sign: str = "") -> str:
    """A score lies between 0 and 1, and a gap, which has a `sign`, between −1 and 1."""
    ends = np.clip([value.mean, value.low, value.high], -1 if sign else 0, 1)
    mean, low, high = (f"{100 * v:{sign}z.1f}".replace("-", "−") for v in ends)
    return f"{mean} ({low} to {high})" if value.runs > 1 else mean
