"""The book profile keeps the promises that the manual makes for it."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from export_tables import JOURNALS

from shiftlab.nn.settings import LogRange
from shiftlab.registry import METHODS, PREFIXES, title
from shiftlab.studies import judge, results, tables
from shiftlab.studies.definitions import catalogue, es_gnn, shift_gnn
from shiftlab.studies.definitions.profiles import cell, tuned
from shiftlab.studies.engine import runner, store, workers
from shiftlab.studies.engine.grid import Cell, Setup
from shiftlab.studies.tables import printed_scores


@pytest.mark.parametrize(
    ("study", "own", "shape"), [("shift-table-3", shift_gnn.OWN, (9, 20)), ("es-table-3", es_gnn.OWN, (10, 10))]
)
def test_a_main_table_has_its_cells_and_runs(study, own, shape):
    cells = catalogue.cells(study, "book")
    assert (len({c.setup.graph for c in cells}), len({c.setup.model for c in cells})) == shape
    assert all(c.runs >= (10 if c.setup.model in own else 5) for c in cells)


CAUTIOUS = METHODS["es-gnn-pairwise"].defaults | {"caution": "auto"}
MANUAL = (Path(__file__).parents[2] / "book" / "manual" / "studies.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def journals():
    return store.read(JOURNALS)


@pytest.mark.parametrize("study", catalogue.STUDIES)
def test_the_book_ships_every_run_as_its_journals_have_it(study, journals):
    shipped, collected = results(study), runner.collect(catalogue.cells(study, "book"), journals)
    assert set(collected["status"]) <= {"ok", "diverged"}, "Run: make tables"
    pd.testing.assert_frame_equal(shipped.drop(columns="options"), collected.drop(columns="options"), check_exact=True)


def test_every_table_and_journal_has_its_study():
    assert tables.names() == sorted(catalogue.STUDIES) == sorted(path.stem for path in JOURNALS.glob("*.csv"))


@pytest.mark.parametrize(
    ("study", "option", "value"), [("informed-held-out", "strength", 100), ("pairwise-held-out", "caution", 0)]
)
def test_the_extensions_keep_their_fixed_forms_whatever_their_defaults(study, option, value, journals, monkeypatch):
    monkeypatch.setitem(PREFIXES["informed"].defaults, "strength", "auto")
    monkeypatch.setitem(METHODS, "es-gnn-pairwise", replace(METHODS["es-gnn-pairwise"], defaults=CAUTIOUS))
    cells = catalogue.cells(study, "book")
    assert {c.setup.settings.get(option) for c in cells} == {None, value}
    assert "missing" not in set(runner.collect(cells, journals)["status"])


def test_every_claim_is_confirmed_and_the_manual_says_how_many_held():
    rows = judge()
    assert [row["claim"] for row in rows if None in (row["measured"], row["confirmation"])] == []
    assert f"{sum(row['confirmation'] == row['verdict'] for row in rows)} of the {len(rows)} verdicts held" in MANUAL


TUNED = {
    *("es-polblogs-full", "es-figure-3-tuned", "es-figure-5-all-rivals", "es-figure-6-full", "es-figure-7-mean"),
    "es-figure-6-filtered",
    *("shift-controls", "es-table-3", "es-longer-search", "es-careful-search", "shift-es-gnn"),
    *("es-head-to-head", "es-tuned-gcn", "es-pruning", "informed-backbones"),
    *(f"es-figure-{number}-tuned" for number in (5, 8)),
    *(f"es-figure-{number}" for number in (5, 6, 7, 9)),
    *(f"{method}-{part}" for method in ("informed", "pairwise") for part in ("development", "held-out")),
}


@pytest.mark.parametrize("study", [name for name in catalogue.STUDIES if name != "confirmation"])
def test_all_methods_on_a_graph_get_the_same_ten_or_more_trials_or_none_does(study):
    runs = results(study)
    tuned = runs["decay"] == "tuned" if "decay" in runs else runs["trials"].notna() & (study in TUNED)
    assert (runs["trials"] >= 10).tolist() == tuned.tolist()
    searches = ["search"] if study == "es-pruning" else []  # it compares searches, and not methods
    assert set(runs.groupby(["graph", tuned, *searches])["trials"].nunique()) == {1}
    assert set(runs["failed_trials"]) == {0}


def test_the_manual_gives_the_recorded_cost_of_pruning():
    records, scores = store.read(JOURNALS), results("es-pruning").groupby(["search", "graph"])["val"].mean()
    searches = {(c.labels["search"], c.setup.graph): c.tuning for c in catalogue.cells("es-pruning", "book")}

    def epochs(search):
        finals = runner._finals(search, runner._finished(search, records))
        runs = [records[key] for key in (*search.keys, *(job.key for job in finals))]
        return sum(json.loads(r["measured"] or "{}").get("epochs", min(1000, int(r["epoch"]) + 100)) for r in runs)

    shares = []
    for graph, trials in (("citeseer", 25), ("chameleon", 50)):
        pruned, whole = (f"one seed, {trials} trials", graph), ("unpruned", graph)
        assert scores[pruned] >= scores[whole]
        shares.append(f"{epochs(searches[pruned]) / epochs(searches[whole]):.0%}")
    assert " and ".join(shares) in MANUAL


def test_a_shipped_study_searches_its_own_space(monkeypatch):
    before = [c.tuning.keys for c in catalogue.cells("es-table-3", "book")]
    monkeypatch.setitem(METHODS["gcn"].space, "lr", LogRange(1e-5, 1.0))
    monkeypatch.setitem(METHODS["es-gnn"].space, "layers", (1, 64))
    assert [c.tuning.keys for c in catalogue.cells("es-table-3", "book")] == before


@pytest.mark.parametrize("study", ["shift-table-3", "es-table-3"])
def test_only_the_book_profile_cuts_budgets_and_no_search_undoes_a_cut(study):
    assert not any(c.labels["budget"] for c in catalogue.cells(study, "paper"))
    cut = [c for c in catalogue.cells(study, "book") if c.labels["budget"]]
    assert cut
    for c in cut:
        for name, value in (limit.split() for limit in c.labels["budget"].split(", ")):
            assert c.setup.options[name] == int(value)
            assert not (c.tuning and name in c.tuning.space)


def test_a_search_tries_its_starts_first_and_only_its_trials_are_short(tmp_path):
    setup = Setup("synthetic-words", "dense", "gcn", {"epochs": 4}, {"nodes": 60, "vocabulary": 30})
    space = {"lr": LogRange(1e-3, 0.1), "dropout": (0.0, 0.5)}
    starts = [{"lr": 0.06, "dropout": 0.1, "eps_r": 0.1}, {"lr": 5.0, "dropout": 0.5}]
    search = tuned(cell(setup.using(epochs=2), 1), 7, space, starts).tuning
    runner.run("search", [Cell({"model": "GCN"}, setup, 1, search)], tmp_path, workers.Workers(), "cpu")

    *trials, final = store.read(tmp_path).values()
    assert [trial["proposed"] for trial in trials[:3]] == ["", '{"lr":0.06}', '{"dropout":0.5}']
    assert [trial["status"] for trial in trials] == ["ok"] * 7
    assert all('"epochs":2' in trial["setup"] for trial in trials)
    assert '"epochs":4' in final["setup"]


def test_a_trial_on_several_splits_scores_the_mean_of_their_runs(tmp_path):
    setup = Setup("synthetic-words", "dense", "gcn", {"epochs": 4}, {"nodes": 60, "vocabulary": 30})
    cells = [tuned(cell(setup, 2), 1, {"lr": LogRange(1e-3, 0.1)}, splits=splits) for splits in (1, 2)]
    runner.run("search", cells, tmp_path, workers.Workers(), "cpu")

    records = store.read(tmp_path)
    one, two = (records[c.tuning.keys[0]] for c in cells)
    runs = runner.collect(cells[:1], records)["val"]
    assert runs[0] != pytest.approx(runs.mean(), abs=1e-3)
    assert [float(one["val"]), float(two["val"])] == pytest.approx([runs[0], runs.mean()], abs=1e-5)
    assert two["test"] == ""


def test_pruned_trials_take_turns_on_the_seeds_and_each_finalist_is_run_on_all(tmp_path):
    setup = Setup("synthetic-words", "dense", "gcn", {"epochs": 2}, {"nodes": 60, "vocabulary": 30})
    cells = [tuned(cell(setup, 1), 10, {"lr": LogRange(1e-3, 0.1)}, splits=4, pruned=True)]
    runner.run("search", cells, tmp_path, workers.Workers(), "cpu")

    records = pd.DataFrame(store.read(tmp_path).values())
    assert records["seed"][:10].tolist() == list("0123012301")
    final = records[records["trial"] != ""].groupby("proposed").filter(lambda runs: len(runs) > 1)
    assert final.groupby("proposed")["seed"].agg(sorted).tolist() == [list("0123")] * 8
    means = final["val"].astype(float).groupby(final["proposed"]).mean()
    chosen = json.loads(records["setup"].iloc[-1])["options"].get("lr")
    assert chosen in [json.loads(best or "{}").get("lr") for best in means.index[means > means.max() - 1e-9]]


def test_a_shipped_study_keeps_its_keys_and_its_settings_when_a_default_changes(monkeypatch, tmp_path):
    def first_cell():
        return next(c for c in catalogue.cells("shift-table-4", "smoke") if c.setup.model == "mlp")

    runner.run("before", [first_cell()], tmp_path / "a", workers.Workers(), "cpu")
    monkeypatch.setitem(METHODS["mlp"].defaults, "layers", 5)
    monkeypatch.setitem(METHODS["mlp"].defaults, "class_weight", "balanced")
    runner.run("after", [first_cell()], tmp_path / "b", workers.Workers(), "cpu")

    before, after = ({key: r["val"] for key, r in store.read(tmp_path / name).items()} for name in "ab")
    assert before == after
    assert first_cell().setup.settings.items() >= {"layers": 2, "class_weight": None}.items()


def test_the_low_cells_are_those_of_table_3():
    printed = printed_scores()
    runs = results("shift-table-3").query("~model.str.startswith('Shift')")
    means = runs.groupby(["model", "graph"])["test"].mean()
    low = {(m, g) for (m, g), mean in means.items() if mean < printed["shift-gnn", 3, m.rstrip("†"), g] - 0.05}
    assert low == {(c.labels["model"], c.setup.graph) for c in catalogue.cells("shift-low-cells", "book")}


def test_no_model_collapses_with_its_defaults_or_falls_far_behind_on_cora():
    runs = results("defaults")
    assert (runs["val"] > 0.6 * runs.groupby(["graph", "model"])["val"].transform("max")).all()
    cora = runs.query("graph == 'cora'").groupby("model")["val"].mean()
    for name, method in METHODS.items():
        if title(name) in cora:
            reads_both = method.model.reads_edges and name != "label-propagation"  # the edges and the features
            assert cora[title(name)] > cora["GCN" if reads_both else "MLP"] - 0.07, name
    assert cora[["ES-GNN", "Flip-GCN", "Auto-HeG†"]].min() > cora["GCN"] - 0.01


def test_the_manual_gives_what_auto_scores():
    means = results("auto").groupby("graph").mean(numeric_only=True)
    searches = pd.concat(map(results, ("es-head-to-head", "es-tuned-gcn"))).groupby(["graph", "model"])["test"].mean()
    behind_candidate = 100 * (means.filter(like="test ").max(axis=1) - means["test"])
    behind_search = 100 * (searches.groupby("graph").max() - means["test"]).dropna()
    allowed = pd.Series(1, means.index).mask(means.index.isin(shift_gnn.WEBKB), 3)
    for behind, most, words in ((behind_candidate, allowed, "of"), (behind_search, 0.5, "of the")):
        assert f"On {(behind <= most).sum()} {words} {len(behind)} graphs" in MANUAL
        assert all(f"{gap:.1f} on `{graph}`" in MANUAL for graph, gap in behind[behind > most].items())
