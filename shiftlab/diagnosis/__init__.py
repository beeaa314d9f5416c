"""The reports on a user's own work: `diagnose` for a graph, here, and `why` for a model, in `why.py`."""

from dataclasses import dataclass

from torch_geometric.data import Data

from shiftlab.data.splits import Split
from shiftlab.diagnosis.advice import Finding, advise
from shiftlab.diagnosis.facts import Facts, measure

__all__ = ["Diagnosis", "diagnose"]


@dataclass(frozen=True)
class Diagnosis:
    """What was measured, and what it suggests."""

    facts: Facts
    findings: list[Finding]


def diagnose(data: Data, split: Split | str | None = None) -> Diagnosis:
    """Describe a graph without training on it. `split` is a `Split`, or a kind of split to draw with seed 0."""
    facts = measure(data, split)
    return Diagnosis(facts, advise(facts))
