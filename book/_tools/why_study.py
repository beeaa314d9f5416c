"""Measure how often `sl.why` names a planted fault: python book/_tools/why_study.py [FILE]. It resumes from FILE."""

import random
import sys
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from shiftlab import why
from shiftlab._utils import replacing
from shiftlab.probes.patient import Patient
from shiftlab.studies.planted import FAULTS, TABLE, Case, healthy, plant, suited
from shiftlab.studies.planted.graphs import GRAPHS
from shiftlab.studies.planted.network import LAYERS

FIRST_SEED, ROUNDS, HEALTHY_A_ROUND = 500_000, 10, 5  # the method was developed on lower seeds
LEAST_HARM = {"leak": 0.05, "rare-class": 0.25}  # for the others, 0.1
SLIPS = ("random-at-test", "untrained-layers", "squashed-output")  # faults even where they cost nothing


def score(case: Case, metric: str = "accuracy") -> float:
    """On all held-out nodes, in a run with a seed that `why` does not use."""
    patient = Patient.of(case.build, case.data, seed=50, device="cpu", **case.options)
    return patient.score(patient.train().logits, torch.cat([patient.split.val, patient.split.test]), metric)


def harm_of(cause: str, case: Case, twin: Case) -> float:
    """How far the fault lowers the accuracy, or for two causes, how far the accuracy flatters."""
    if cause == "rare-class":
        return score(case) - score(case, "balanced-accuracy")
    return score(case) - score(twin) if cause == "leak" else score(twin) - score(case)


def draw(cause: str, first_seed: int, graphs: list[str], architectures: list[str]) -> tuple[Case, dict[str, object]]:
    """The first case in which the fault does harm, with what the table says of it. "none" plants nothing."""
    graphs = [graph for graph in graphs if graph in suited(cause)]
    for seed in count(first_seed):
        choice = random.Random(f"case {seed}").choice
        graph, architecture = choice(graphs), choice(architectures)
        twin = healthy(graph, architecture, seed)
        case = twin if cause == "none" else plant(twin, cause, seed=seed)
        harm = np.nan if cause == "none" else harm_of(cause, case, twin)
        if cause in ("none", *SLIPS) or harm >= LEAST_HARM.get(cause, 0.1):
            break
    facts = {"seed": seed, "graph": graph, "architecture": architecture, "planted": cause}
    return case, facts | {"form": case.planted.get(cause, ""), "harm": harm, "harmless_draws": seed - first_seed}


def plan(first_seed: int, rounds: int) -> Iterator[tuple[str, int]]:
    """Each case's cause, and the first of the hundred seeds that it may draw from."""
    return zip([*FAULTS, *["none"] * HEALTHY_A_ROUND] * rounds, count(first_seed, 100))


def main(path: Path) -> None:
    torch.set_num_threads(1)
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    for cause, seed in list(plan(FIRST_SEED, ROUNDS))[len(rows) :]:
        case, facts = draw(cause, seed, list(GRAPHS), list(LAYERS))
        report = why(case.build, case.data, device="cpu", progress=False, **case.options)
        first = report.findings[0].gain.mean if report.causes else np.nan
        found = {"named": (report.causes or ["none"])[0], "causes": " ".join(report.causes), "gain": first}
        rows.append(facts | found | {"trainings": report.trainings})
        with replacing(path) as scratch:
            pd.DataFrame(rows).round(4).to_csv(scratch, index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else TABLE)
