import dataclasses

import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import shiftlab as sl
from shiftlab.diagnosis import diagnose, remedies
from shiftlab.diagnosis.advice import advise


def chapters(diagnosis):
    return {title for finding in diagnosis.findings for title in finding.chapters}


@pytest.mark.parametrize("sparse", [False, True])
def test_facts_of_a_graph_small_enough_for_paper(sparse):
    # A path 0-1-2-3 with the twins 4 and 5 on node 3; node 6 is isolated and unlabelled.
    x = torch.eye(5 if sparse else 4)[[0, 1, 2, 3, 3, 3, 0]]
    edges = torch.tensor([[0, 1, 2, 3, 3], [1, 2, 3, 4, 5]])
    data = Data(x, edges, y=torch.tensor([0, 0, 1, 1, 1, -1, -1]))
    facts = diagnose(data, sl.Split([0], [2], [1, 3, 4])).facts
    assert (facts.nodes, facts.edges, facts.classes, facts.labelled, facts.isolated) == (7, 5, 2, 5, 1)
    assert facts.z == 1 / x.shape[1]
    assert facts.dead_features == ([4, 3, 2] if sparse else [3, 2, 1])
    assert (facts.labelled_edges, facts.edge_homophily) == (4, 3 / 4)
    assert facts.chance_homophily == (3 / 8) ** 2 + (5 / 8) ** 2
    assert (facts.duplicate_nodes, facts.same_features, facts.same_neighbours) == (1, 3, 0)
    assert facts.majority_rate == 2 / 3


def test_facts_agree_with_the_statistics(easy):
    split = sl.split(easy)
    facts = diagnose(easy, split).facts
    assert facts.z == sl.z_value(easy, split)
    assert facts.edge_homophily == pytest.approx(sl.homophily(easy)["edge"])


def test_unseen_words_point_to_shift_and_its_control():
    diagnosis = diagnose(sl.load("synthetic-words", nodes=400))
    assert "Per-hop gradient plots" in chapters(diagnosis) and "Feature correlation heatmaps" not in chapters(diagnosis)
    assert "shift-gcn beside gcn with weight_decay" in diagnosis.findings[0].remedy


def test_heterophily_points_to_es_gnn():
    diagnosis = diagnose(sl.load("synthetic-homophily", homophily=0.1, nodes=360, features=20))
    assert "Feature correlation heatmaps" in chapters(diagnosis) and "Per-hop gradient plots" not in chapters(diagnosis)
    assert "try es-gnn" in diagnosis.findings[1].remedy


@pytest.mark.parametrize(
    ("change", "headline"),
    [
        ({"featureless": True}, "There are no features."),
        ({"labelled_edges": 29}, "The labels say too little about the edges."),
        ({"edge_homophily": 1.0, "chance_homophily": 1.0}, "The labels say too little about the edges."),
        ({"edges": 1500}, "The graph is dense."),
        ({"same_neighbours": 30}, "Many nodes look like copies."),
        ({"majority_rate": 0.9}, "One class dominates."),
        ({"largest_feature": 2024.0}, "Some features are large."),
    ],
)
def test_a_caution_appears_only_with_its_cause(easy, change, headline):
    facts = diagnose(easy).facts
    assert headline not in [finding.headline for finding in advise(facts)]
    assert headline in [finding.headline for finding in advise(dataclasses.replace(facts, **change))]


@pytest.mark.parametrize(("name", "copies"), [("chameleon", True), ("chameleon-filtered", False)])
def test_the_known_duplicates_of_chameleon_are_found(benchmark_graph, name, copies):
    headlines = [finding.headline for finding in diagnose(benchmark_graph(name)).findings]
    assert ("Many nodes look like copies." in headlines) == copies


def test_the_choice_follows_validation_and_a_gap_within_noise_is_a_tie():
    scores = {"GCN": (0.6, [0.60, 0.62, 0.64]), "A": (0.7, [0.65, 0.58, 0.66]), "B": (0.5, [0.90, 0.91, 0.95])}
    rows = [(m, seed, val, test, "accuracy") for m, (val, tests) in scores.items() for seed, test in enumerate(tests)]
    trial = remedies.Trial(pd.DataFrame(rows, columns=["model", "seed", "val", "test", "metric"]), constant=0.6)
    assert trial.choice == "A"
    assert list(trial.summary()["test, against GCN"]) == [
        "",
        "tie, +1.0 (−10.4 to +12.4)",
        "gain, +30.0 (+27.5 to +32.5)",
    ]
    assert "not clearly above the 60.0% of always giving the same answer" in trial.verdict()
