import pandas as pd
import pytest

from shiftlab import ShiftlabError, analysis, notebook

RUNS = pd.DataFrame(
    [
        ("Squirrel", "GCN", 0, "ok", 0.50, ""),
        ("Squirrel", "GCN", 1, "ok", 0.52, ""),
        ("Squirrel", "GAT", 0, "ok", 0.40, "patience 30"),
        ("Squirrel", "GAT", 1, "diverged", None, "patience 30"),
        ("Cora", "GCN", 0, "ok", 0.80, ""),
        ("Cora", "GAT", 0, "ok", 0.83, ""),
        ("Cora", "Auto-HeG†", 0, "failed", None, ""),
    ],
    columns=["graph", "method", "seed", "status", "test", "budget"],
)


def test_a_scoreboard_shows_published_scores_lost_runs_and_small_budgets(monkeypatch):
    shown = []
    monkeypatch.setattr(notebook, "say", lambda text: shown.append(text.replace("\N{NO-BREAK SPACE}", " ")))
    notebook.scoreboard(RUNS, "shift-gnn", 3)
    assert shown[0].splitlines()[2:] == [
        "| GCN | 51.0 ± 1.4 (31.8) | 80.0 (79.1) |",
        "| GAT | 40.0, 1 diverged‡ (30.8) | 83.0 (80.1) |",
        "| Auto-HeG† |  | 1 failed (81.5) |",
    ]
    assert "GAT on Squirrel: patience 30" in shown[1]


def test_gains_pair_by_graph_and_seed_in_the_order_of_the_study():
    gains = analysis.gains(RUNS, "GAT", "GCN")
    assert gains[["graph", "seed"]].to_numpy().tolist() == [["Squirrel", 0], ["Cora", 0]]
    assert gains["gain"].tolist() == pytest.approx([-0.1, 0.03])
    with pytest.raises(ShiftlabError, match="GCN"):
        analysis.gains(RUNS, "GAT", "GCM")


def test_a_table_keeps_whole_numbers_and_leaves_gaps_empty(monkeypatch):
    shown = []
    monkeypatch.setattr(notebook, "say", shown.append)
    notebook.table(pd.DataFrame({"runs": [3, 4], "score": [0.5, None]}, index=["a|b", "c"]))
    assert shown[0].splitlines()[2:] == [r"| a\|b | 3 | 0.5 |", "| c | 4 |  |"]
