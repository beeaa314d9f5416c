"""`why` names a cause on evidence, and otherwise none."""

import copy
import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from nets import Net
from simulated_cuda import simulated_cuda
from torch import nn
from torch_geometric import nn as pyg

import shiftlab as sl
from shiftlab.cli import main
from shiftlab.diagnosis import why as reports
from shiftlab.probes import controls, search
from shiftlab.probes.patient import Patient
from shiftlab.studies.planted import FAULTS, healthy, plant, suited


def examined(case, **options):
    return sl.why(case.build, case.data, progress=False, **case.options | options)


def quick(graph="blocks"):
    return healthy(graph, "hand-written").with_options(epochs=20, lr=0.03)


def planted(cause, form, graph):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return FAULTS[cause][0](quick(graph), form)


@pytest.mark.parametrize(
    ("cause", "form", "graph"),
    [
        ("feature-scale", "an income column", "blocks"),
        ("misleading-edges", "misread ids", "words"),
        ("one-way-edges", "low id to high", "relay"),
        ("expressive-power", "constant features", "roles"),
        ("under-reaching", "no hop", "blocks"),
        ("over-smoothing", "128 rounds", "words"),
        ("vanishing-gradient", "6 sigmoid layers", "blocks"),
        ("rare-class", "2 training nodes", "blocks"),
        ("learning-rate", "0.00001", "blocks"),
        ("weight-decay", "5", "blocks"),
    ],
)
def test_a_planted_cause_comes_first(cause, form, graph):
    report = examined(planted(cause, form, graph))
    assert report.causes[0] == cause
    assert report.findings[0].gain.low > 0
    assert report.trainings <= search.TRAININGS


def test_words_that_no_label_reaches_come_before_the_short_reach_that_they_resemble():
    data = sl.load("synthetic-words", nodes=400, classes=3, vocabulary=900, words_per_node=6, topicality=0.6)
    patient = Patient.of("mlp", data, split := sl.split(data, "per-class", per_class=5), epochs=20)
    further = next(controls.under_reaching(patient)).treated
    before, after = (each.score(each.train().logits, split.val) for each in (patient, further))
    assert after - before > 0.1
    assert sl.why("mlp", data, split, epochs=20, progress=False).causes == ["unseen-features"]


def test_a_deep_model_on_misleading_edges_is_not_called_over_smoothed():
    case = planted("misleading-edges", "misread ids", "words")
    report = sl.why("sgc", case.data, layers=32, epochs=40, lr=0.1, progress=False)
    gains = report.controls.groupby("cause")["gain"].first()
    assert report.causes == ["misleading-edges"] and gains["misleading-edges"] > gains["over-smoothing"] > 0.04


def test_no_hunch_is_trained_before_a_clear_cause_is_cured():
    first, *later = examined(planted("learning-rate", "0.00001", "blocks")).controls["control"]
    assert first == "lr=0.01" and later and all("with learning-rate cured" in label for label in later)


def test_averaging_beforehand_does_not_mend_one_way_edges():
    case = planted("one-way-edges", "low id to high", "blocks")
    patient = Patient.of(case.build, case.data)
    further = next(controls.under_reaching(patient))
    first = [each.data.x[:2].diff(dim=0)[0] for each in (patient, further.treated)]  # no edge leads to either node
    assert not torch.isin(case.data.edge_index[1], torch.arange(2)).any()
    assert F.cosine_similarity(*first, dim=0) == pytest.approx(1)


def test_a_leak_is_the_score_that_the_duplicates_add():
    report = examined(planted("leak", "half copied", "blocks").with_design(hops=0), epochs=40)
    assert report.causes[0] == "leak"
    assert report.findings[0].gain.high < 0


def test_a_healthy_model_is_not_accused_and_nothing_is_changed(easy):
    net = Net(90, 3)
    weights, before = copy.deepcopy(net.state_dict()), easy.clone()
    report = sl.why(net, easy, epochs=20, lr=0.03, progress=False)
    assert report.causes == [] and "No fault was found" in repr(report)
    assert list(report.controls) == ["control", "cause", "gain", "low", "high", "runs"]
    torch.testing.assert_close(net.state_dict(), weights)
    assert torch.equal(easy.x, before.x) and torch.equal(easy.edge_index, before.edge_index)


def test_a_failure_without_a_cause_is_called_that():
    case = quick()
    shuffled = case.data.y[torch.randperm(400, generator=torch.Generator().manual_seed(0))]
    report = examined(case.with_data(y=shuffled))
    assert report.causes == [] and "It fails, but no cause was confirmed" in report.verdict


def test_two_faults_are_both_found_and_no_test_label_matters():
    case = plant(quick(), "feature-scale", "untrained-layers", seed=1)
    report = examined(case)
    assert report.causes == ["untrained-layers", "feature-scale"]
    y = torch.where(case.data.test_mask, (case.data.y + 1) % 4, case.data.y)
    assert examined(case.with_data(y=y)).to_dict() == report.to_dict()


def test_the_budget_is_kept(monkeypatch):
    monkeypatch.setattr(search, "TRAININGS", 4)
    report = examined(planted("learning-rate", "0.00001", "blocks"), epochs=2)
    assert report.trainings == 4 and report.causes == []
    assert any("budget" in note for note in report.notes)


class Ending(nn.Module):
    def __init__(self, in_channels, classes, end=lambda out, _: out, hold=nn.ModuleList):
        super().__init__()
        self.layers, self.unused, self.end = hold([nn.Linear(in_channels, classes)]), nn.Linear(2, 2), end

    def forward(self, data):
        return self.end(self.layers[0](data.x), self.training)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, None),
        ({"end": lambda out, _: out.log_softmax(dim=1)}, None),
        ({"end": lambda out, _: out.softmax(dim=1).log()}, None),
        ({"end": lambda out, training: F.dropout(out, 0.5, training)}, None),
        ({"end": lambda out, _: F.softmax(out, dim=1)}, "squashed-output"),
        ({"end": lambda out, _: nn.Sigmoid()(out)}, "squashed-output"),
        ({"end": lambda out, _: F.log_softmax(F.relu(out, inplace=True), dim=1)}, "squashed-output"),
        ({"end": lambda out, _: (out.softmax(dim=1), torch.zeros(len(out), 9))}, "squashed-output"),
        ({"end": lambda out, _: F.dropout(out)}, "random-at-test"),
        ({"end": lambda out, _: nn.Dropout()(out)}, "random-at-test"),
        ({"end": lambda out, _: out.detach()}, "untrained-layers"),
        ({"hold": list}, "untrained-layers"),
        ({"hold": lambda layers: nn.ModuleList(layers).requires_grad_(False)}, "untrained-layers"),
    ],
)
def test_a_slip_is_seen_and_its_cure_gives_the_sound_model(options, cause, easy):
    patient = Patient.of(partial(Ending, **options), easy, epochs=3, select="last")
    found = [control for slip in controls.SLIPS for control in slip(patient)]
    assert [control.cause for control in found] == ([cause] if cause else [])
    if cause:
        dropped = {"end": lambda out, training: F.dropout(out, 0.5, training)} if cause == "random-at-test" else {}
        sound = Patient.of(partial(Ending, **dropped), easy, epochs=3, select="last").train()
        torch.testing.assert_close(found[0].treated.train().logits, sound.logits)


@pytest.mark.parametrize(
    ("end", "cause"),
    [
        (lambda out, _: torch.no_grad()(torch.clone)(out), "untrained-layers"),
        (lambda out, _: out + torch.randn_like(out), "random-at-test"),
    ],
)
def test_a_slip_that_a_copy_cannot_be_cured_of_gets_no_figure_and_no_second_cause(end, cause, easy):
    report = sl.why(partial(Ending, end=end), easy, epochs=10, progress=False)
    assert report.causes == [cause] and report.findings[0].gain is None
    assert "could not be cured" in repr(report) and "could not be measured" in report.html()


def test_a_model_with_all_its_layers_in_a_list_is_examined(easy):
    net = Ending(90, 3, hold=list)
    del net.unused
    assert sl.why(net, easy, epochs=3, progress=False).causes[0] == "untrained-layers"


@pytest.mark.parametrize(
    ("model", "options", "hops"),
    [("mlp", {}, 0), ("sgc", {"layers": 3}, 3), (Net, {}, 2), (pyg.GAT, {"hidden_channels": 8, "num_layers": 4}, 4)],
)
def test_the_reach_is_the_number_of_rounds(model, options, hops, easy):
    assert controls.reach(Patient.of(model, easy, **options)) == hops


def test_a_gain_has_the_interval_that_compare_would_give_on_the_validation_nodes(easy):
    split = sl.split(easy)
    swapped = sl.Split(split.train, split.test, split.val)
    models = {"slow": ("gcn", {"lr": 1e-5}), "cured": ("gcn", {"lr": 0.01})}
    last = sl.why("gcn", easy, split, lr=1e-5, epochs=10, select="last", progress=False).findings[0].gain
    expected = sl.analysis.unseen(
        sl.compare(models, easy, swapped, last.runs, epochs=10, select="last"), "cured", "slow"
    )
    assert (last.low, last.high) == pytest.approx((expected.low, expected.high))


def test_a_control_that_a_model_cannot_take_is_reported():
    case = quick("words")

    class Bound(Net):
        def forward(self, x, edge_index):
            return super().forward(x, edge_index[:, torch.ones(case.data.num_edges, dtype=torch.bool)])

    assert any("could not run" in note for note in sl.why(Bound, case.data, epochs=2, progress=False).notes)


def test_the_page_has_five_figures_within_forty_trainings_and_links_only_to_a_published_book(easy, monkeypatch):
    report, trainings, train = sl.why(Net, easy, epochs=2, lr=1e-6, progress=False), [], Patient.train
    monkeypatch.setattr(Patient, "train", lambda *args, **more: trainings.append(1) or train(*args, **more))
    monkeypatch.setitem(reports._BOOK, "site", "")
    page = report.html("<b>")
    assert page.count("<img") == 5 and "href" not in page and "<b>" not in page
    assert search.TRAININGS + len(trainings) <= 40
    monkeypatch.setitem(reports._BOOK, "site", "https://example.org")
    assert 'href="https://example.org/notebooks/20-over-smoothing.html"' in report._repr_html_()


def test_every_control_runs_on_a_gpu():
    causes = ["unseen-features", "one-way-edges", "feature-scale", "squashed-output", "random-at-test"]
    case = plant(quick("words"), *causes, "untrained-layers").with_design(fillers=6, filler_activation="sigmoid")
    with simulated_cuda():
        report = examined(case, epochs=1, device="cuda")
    assert {"one-way-edges", "vanishing-gradient", "under-reaching", "squashed-output"} <= {*report.controls["cause"]}
    assert not any("could not run" in note for note in report.notes)


def test_planting_repeats_and_leaves_the_twin_alone():
    twin = healthy("words", "gcn", seed=3)
    before = replace(twin, data=twin.data.clone())
    for cause in (cause for cause in FAULTS if "words" in suited(cause)):
        first, again = plant(twin, cause, seed=3), plant(twin, cause, seed=3)
        torch.testing.assert_close(first.data.to_dict(), again.data.to_dict())
        assert first.planted.keys() == {cause} and twin.planted == {}
    torch.testing.assert_close(twin.data.to_dict(), before.data.to_dict())


def test_the_manuals_python_runs(easy, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "book/manual/why.md").read_text(encoding="utf-8")
    monkeypatch.setattr(sl, "load", lambda _: easy)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)).replace("epochs=100", "epochs=20"), {})
    assert capsys.readouterr().out.endswith("['untrained-layers', 'feature-scale']\n")


@pytest.fixture
def command(tmp_path, monkeypatch, easy):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("shiftlab.cli.why.load_graph", lambda _: easy)
    monkeypatch.syspath_prepend(tmp_path)
    Path("net.py").write_text(
        "import torch\nprint('noise')\n"
        "class Net(torch.nn.Linear):\n"
        "    def forward(self, x):\n"
        "        return super().forward(x).softmax(dim=1)\n"
    )
    return lambda *words: main(["why", "cora", "--set", "epochs=2", *words])


def test_the_command_gives_json_and_a_page_that_it_may_replace(command, capsys):
    assert command("--file", "net.py", "--json", "--html", "why.html") == 0
    assert json.loads(capsys.readouterr().out)["causes"][0] == "squashed-output"
    assert "no hidden units" in Path("why.html").read_text(encoding="utf-8")
    assert command("--file", "net.py", "--model", "Net", "--html", "why.html") == 0
    assert "squashed-output: The output is squashed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--file", "none.py"], "There is no file"),
        (["--file", "net.py", "--html", "net.py", "--force"], "the model's own file"),
        (["--file", "net.py", "--model", "Other"], "Unknown model"),
        (["--file", "empty.py"], "defines no model"),
        (["--file", "broken.py"], "broken.py, line 2: ZeroDivisionError"),
        (["--model", "trees"], "not trained by gradient descent"),
    ],
)
def test_a_mistake_gets_one_line(words, message, command, capsys):
    Path("empty.py").write_text("")
    Path("broken.py").write_text("\n1 / 0")
    assert command(*words) == 2
    assert message in capsys.readouterr().err
