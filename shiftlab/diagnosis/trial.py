"""The results of a race, in words. Choices are made on validation alone, and intervals speak of unseen nodes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shiftlab import registry
from shiftlab.analysis import OUTCOMES, Estimate, unseen
from shiftlab.training import Recipe

BASELINE, CONTROL, NO_EDGES = "GCN", "GCN, more weight decay", ", no edges"
DECAYS = (0.002, 0.01, 0.05)
_METRICS = {
    "accuracy": ("accuracy", "The share of nodes that get the right class."),
    "balanced-accuracy": ("balanced accuracy", "The share of a class that is found, averaged over the classes."),
    "macro-f1": ("macro-F1", "The mean over the classes of F1, which is high only if few are missed or wrongly named."),
    "roc-auc": ("ROC-AUC", "The chance that two nodes of different classes are ranked in the right order."),
    "average-precision": (
        "average precision",
        "With the nodes ranked by risk, the rarer class's share of those above each of its members, on average.",
    ),
}


@dataclass(frozen=True, eq=False)
class Trial:
    """The `runs`, the mean test score of the best constant answer, and the recipe of each contender."""

    runs: pd.DataFrame
    constant: float
    recipes: dict[str, Recipe]

    @property
    def metric(self) -> str:
        return _METRICS[self.runs["metric"].iloc[0]][0]

    def _best(self, among: pd.Series) -> str:
        """On validation; the earlier, and so the cheaper, if two are level."""
        return str(self.runs[among].groupby("model", sort=False)["val"].mean().round(9).idxmax())

    @property
    def choice(self) -> str:
        """The best on validation of the models that can be trained by name, which the controls without edges cannot."""
        return self._best(~self.runs["model"].str.endswith(NO_EDGES))

    def _test(self, label: str) -> Estimate:
        return unseen(self.runs, label)

    def _gap(self, label: str, other: str = BASELINE) -> str:
        gap = unseen(self.runs, label, other)
        return in_points(gap, "+") if gap.runs == 1 else f"{OUTCOMES[gap.sign]}, {in_points(gap, '+')}"

    def summary(self) -> pd.DataFrame:
        """One row a model, as text: percentages with their 95% intervals."""
        rows = [
            {
                "model": label,
                "validation": f"{100 * runs['val'].mean():.1f}",
                "test (95% interval)": in_points(self._test(str(label))),
                f"test, against {BASELINE}": "" if label == BASELINE else self._gap(str(label)),
                "seconds": f"{runs['seconds'].mean():.1f}",
            }
            for label, runs in self.runs.groupby("model", sort=False)
        ]
        return pd.DataFrame(rows)

    def verdict(self) -> str:
        name, test = self.choice.rstrip("*"), self._test(self.choice)
        extension = ", one of this book's extensions" if self.choice.endswith("*") else ""
        leader = self._best(self.runs["model"].notna())
        words = f"Validation picks {name}{extension}."
        if leader != self.choice:
            words = f"The control “{leader}” leads on validation. Of the other models, it picks {name}{extension}."
        runs = f"{test.runs} runs" if test.runs > 1 else "one run, which cannot tell a gap from noise"
        words += f" Its test {self.metric} is {test.mean:.1%} over {runs}."
        scores = {label: self._test(label) for label in self.runs["model"].unique()}
        above = [label for label, s in scores.items() if np.fmin(s.low, s.mean) > self.constant + 1e-9]
        constant = f"the {self.constant:.1%} of always giving the same answer"
        if not above:
            return f"No model clearly beats {constant}. {words}"
        if self.choice not in above:
            words += f" That is not clearly above {constant}."
        if self.choice == BASELINE:
            return words
        gap = unseen(self.runs, self.choice, BASELINE)
        outcome = ("not significant", "a gain", "a loss")[gap.sign if gap.runs > 1 else 0]
        return f"{words} Its gap to the GCN is {in_points(gap, '+')} points: {outcome}."

    def worth(self) -> str:
        """Whether the best model that reads the edges beats the best that does not."""
        blind = self.runs["model"].str.contains(f"MLP|{NO_EDGES}")
        using, without = self._best(~blind), self._best(blind)
        gap = unseen(self.runs, using, without)
        answer = ("Not clearly.", "Yes.", "No: the edges do harm.")[gap.sign] if gap.runs > 1 else "One run cannot say."
        return (
            f"{answer} With edges, validation picks {using.rstrip('*')}, and without them "
            f"{without.rstrip('*').removesuffix(NO_EDGES)}. The edges are worth {in_points(gap, '+')} points of test "
            f"{self.metric}."
        )

    def outcomes(self, labels: Iterable[str]) -> str:
        """How some remedies did, in a sentence; empty if none of them ran."""
        results = [f"{label.rstrip('*')}: {self._gap(label)}" for label in labels if label in set(self.runs["model"])]
        return f"Tried here, in test points against the plain GCN. {'. '.join(results)}." if results else ""

    def glossary(self) -> dict[str, str]:
        """What the metric and each model is."""
        terms = dict([_METRICS[self.runs["metric"].iloc[0]]])
        for label in self.runs["model"].unique():
            if label in self.recipes:
                prefix, method = registry.lookup(self.recipes[label].name, registry.BUILT_IN)
                terms[label] = (prefix or method).idea
        if CONTROL in terms:
            decay = self.recipes[CONTROL].schedule.weight_decay
            terms[CONTROL] = f"The control for Shift. Validation chose {decay} from {', '.join(map(str, DECAYS))}."
        return terms | {"no edges": "The same model, on the nodes' own features alone."}


def in_points(value: Estimate, sign: str = "") -> str:
    """A score lies between 0 and 1, and a gap, which has a `sign`, between −1 and 1."""
    ends = np.clip([value.mean, value.low, value.high], -1 if sign else 0, 1)
    mean, low, high = (f"{100 * v:{sign}z.1f}".replace("-", "−") for v in ends)
    return mean if np.isnan(value.low) else f"{mean} ({low} to {high})"
