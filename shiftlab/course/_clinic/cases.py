"""Drawing a case: a new graph, and two of the faults that measure `why`, each of which is seen to do harm."""

from dataclasses import dataclass, replace
from statistics import mean

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from shiftlab._utils import ShiftlabError
from shiftlab.data import synthetic
from shiftlab.nn.matrices import undirected
from shiftlab.probes.patient import Patient
from shiftlab.studies.planted import Case, healthy, plant

NODES, CLASSES = 1200, 4
PARTS = {"train_mask": range(80), "val_mask": range(80, 320), "test_mask": range(320, 400)}
WITHHELD = slice(400, NODES)
LAYERS = {"gcn": "GCNConv", "sage": "SAGEConv", "gat": "GATConv"}
# The other faults do little harm, or destroy what the twin knows, so that no repair could reach it.
CURABLE = (
    "feature-scale",
    "one-way-edges",
    "under-reaching",
    "over-smoothing",
    "vanishing-gradient",
    "learning-rate",
    "weight-decay",
    "untrained-layers",
    "squashed-output",
)
LEAST_HARM, LEAST_GAP = 0.08, 0.25  # in accuracy: of each fault alone, and of the two together
_RUNS, _MOST_GRAPHS = 3, 20


@dataclass(frozen=True)
class Measured:
    """A `case`, with all its labels, and two accuracies on the withheld nodes."""

    case: Case
    patient: float
    twin: float


def _graph(rng: np.random.Generator) -> Data:
    """The generator is public, so its seed is too long to search for, and its order of nodes and words is undone."""
    seed = int.from_bytes(rng.bytes(16))
    data = synthetic.words(
        nodes=NODES,
        classes=CLASSES,
        vocabulary=64,
        words_per_node=8,
        topicality=0.38,
        degree=5,
        homophily=0.75,
        seed=seed,
    )
    nodes, words = (torch.from_numpy(rng.permutation(size)) for size in data.x.shape)
    edges = undirected(nodes.argsort()[data.edge_index], NODES)  # sorted anew
    masks = {name: torch.isin(torch.arange(NODES), torch.tensor(part)) for name, part in PARTS.items()}
    return Data(data.x[nodes][:, words], edges, y=data.y[nodes], **masks)


def _accuracy(case: Case, run: int = 0) -> float:
    logits: Tensor = Patient.of(case.build, case.data, device="cpu", **case.options).train(run).logits
    return float((logits.argmax(dim=1) == case.data.y)[WITHHELD].float().mean())


def _harmful_pair(twin: Case, score: float, rng: np.random.Generator) -> Case | None:
    """Either fault alone does harm, so half a repair earns only part of the mark."""
    seed = int(rng.integers(2**32))
    causes: list[str] = []
    for cause in rng.permutation(CURABLE).tolist():
        if {cause, *causes} == {"over-smoothing", "under-reaching"}:  # together they are one fault
            continue
        if score - _accuracy(plant(twin, cause, seed=seed)) >= LEAST_HARM:
            causes.append(cause)
        if len(causes) == 2:
            return plant(twin, *causes, seed=seed)
    return None


def draw(seed: int) -> Measured:
    """The twin's score is its mean run. The patient's is its best, or a constant guess's, lest luck earn points."""
    rng = np.random.default_rng(seed)
    for _ in range(_MOST_GRAPHS):
        twin = replace(healthy("words", str(rng.choice(list(LAYERS)))), data=_graph(rng))
        healthy_score = mean(_accuracy(twin, run) for run in range(_RUNS))
        case = _harmful_pair(twin, healthy_score, rng)
        if case is None:
            continue
        withheld = case.data.y[WITHHELD]
        guessing = int(withheld.bincount().max()) / len(withheld)
        score = max(guessing, *(_accuracy(case, run) for run in range(_RUNS)))
        if healthy_score - score >= LEAST_GAP:
            return Measured(case, score, healthy_score)
    raise ShiftlabError(f"No two faults did enough harm on any of {_MOST_GRAPHS} graphs. Run the command again.")
