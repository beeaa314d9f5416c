"""Options set to "auto" start from the plain model, and keep only what validation supports."""

import pytest
import torch

import shiftlab as sl
from shiftlab._utils.errors import Diverged
from shiftlab.training import best_run, loop
from shiftlab.training.prepared import prepare
from shiftlab.training.recipe import Recipe

pytestmark = pytest.mark.filterwarnings("ignore::shiftlab.ShiftlabWarning")
AUTO = ["informed-gcn", "informed-mlp", "es-gnn-pairwise"]


def words(**shape):
    return sl.load("synthetic-words", **{"nodes": 400, "classes": 4, "vocabulary": 300} | shape)


@pytest.fixture(scope="module")
def crowded():
    return words(words_per_node=130, topicality=0.1, homophily=0.5, degree=30)


def test_auto_gains_on_the_dense_graph_that_the_fixed_shift_ruins(crowded):
    plain, fixed, auto = (sl.fit("informed-gcn", crowded, epochs=40, strength=s) for s in (0, 100, "auto"))
    assert fixed.test < plain.test - 0.1
    assert auto.test > plain.test
    assert auto.options.items() >= {"strength": 100, "centre_first": True}.items()


def test_auto_is_the_backbone_when_the_main_directions_are_not_the_classes():
    pages, generator = words(words_per_node=130, topicality=0.15), torch.Generator().manual_seed(0)
    boilerplate = (torch.rand(40, 300, generator=generator) < 0.2).float()
    pages.x = torch.maximum(pages.x, boilerplate[torch.arange(400) // 10])
    auto = sl.fit("informed-mlp", pages, epochs=40, strength="auto", rank=8)
    assert auto.options["strength"] == 0
    assert torch.equal(auto.logits(), sl.fit("mlp", pages, epochs=40).logits())


@pytest.mark.parametrize(("homophily", "most", "expected"), [(0.95, 2, {1, 2}), (0.25, 2, {0}), (0.95, 0, {0})])
def test_hops_are_taken_only_where_neighbours_share_a_class(monkeypatch, homophily, most, expected):
    monkeypatch.setattr("shiftlab.training.choosing._MARGIN", -1000)
    run = sl.fit("informed-gcn", words(homophily=homophily, topicality=0.3), epochs=2, strength="auto", hops=most)
    assert run.options["hops"] in expected


def test_pairwise_keeps_every_edge_of_a_graph_of_opposites_and_cuts_a_noisy_one():
    opposites = words(classes=2, degree=6, homophily=0.05, topicality=0.15)
    kept = sl.fit("es-gnn-pairwise", opposites, epochs=40, layers=4)
    assert kept.options["caution"] == 1
    assert torch.equal(kept.logits(), sl.fit("es-gnn", opposites, epochs=40, layers=4, splitting=False).logits())
    noisy = sl.add_fake_edges(words(homophily=0.95, topicality=0.3), 3.0)
    assert sl.fit("es-gnn-pairwise", noisy, epochs=40, layers=4).options["caution"] < 1


@pytest.mark.parametrize(
    ("scores", "kept", "trained"),
    [((10, 12, 90), 1, 2), ((10, 13, 15), 0.5, 3), ((10, 13, 16), 0, 3), ((10, None, 90), 1, 2)],
)
def test_each_step_must_gain_over_two_validation_nodes(monkeypatch, easy, scores, kept, trained):
    split, left, descend = sl.split(easy), list(scores), loop.descend

    def scripted(*given):
        epoch, history, initial = descend(*given)
        if (right := left.pop(0)) is None:
            raise Diverged("as scripted")
        return epoch, history.assign(val=right / len(split.val)), initial

    monkeypatch.setattr(loop, "descend", scripted)
    run = sl.fit("es-gnn-pairwise", easy, split, epochs=1)
    assert (run.options["caution"], len(scores) - len(left)) == (kept, trained)
    assert len(run.tried) == trained - (None in scores)


@pytest.mark.parametrize("model", [*AUTO, "informed-es-gnn-pairwise"])
def test_the_kept_run_can_be_replayed_watched_and_saved(crowded, tmp_path, model):
    run, seen = sl.fit(model, crowded, epochs=6), []
    assert "auto" not in run.options.values()
    assert torch.equal(sl.fit(model, crowded, **run.options).logits(), run.logits())
    watched = sl.fit(model, crowded, epochs=6, callback=lambda *given: seen.append(given))
    assert seen == [(epoch, watched.model) for epoch in range(1, 7)]
    assert torch.equal(watched.logits(), run.logits())
    run.save(tmp_path / "model.pt")
    assert torch.equal(sl.load_model(tmp_path / "model.pt").predict(crowded), run.predict())


@pytest.mark.parametrize("model", AUTO)
def test_the_choice_does_not_read_the_test_labels(crowded, model):
    split, scrambled = sl.split(crowded), crowded.clone()
    scrambled.y[split.test] = (crowded.y[split.test] + 1) % 4
    first, second = (sl.fit(model, data, split, epochs=6) for data in (crowded, scrambled))
    assert torch.equal(first.logits(), second.logits())


@pytest.mark.parametrize("last", [3, 7])
def test_a_pruner_sees_the_steps_as_one_run_and_can_end_it(easy, last):
    epochs, recipe = [], Recipe.of("informed-gcn", {"strength": "auto", "epochs": 5})
    best_run(recipe, prepare(easy), sl.split(easy), 0, None, lambda epoch, _: epochs.append(epoch) or epoch == last)
    assert epochs == list(range(1, last + 1))


def test_another_word_is_refused(easy):
    with pytest.raises(sl.ShiftlabError, match="strength must be a number, 0 or more, or 'auto', not 'high'"):
        sl.fit("informed-gcn", easy, strength="high")


def test_train_never_calls_itself_and_every_run_is_shown(monkeypatch):
    depths, open_calls = [], []

    def watched(*given, **named):
        depths.append(len(open_calls))
        open_calls.append(None)
        run = loop.train(*given, **named)
        open_calls.pop()
        return run

    monkeypatch.setattr("shiftlab.training.choosing.train", watched)
    tried = sl.fit("auto", words(), epochs=2).tried
    assert depths == [0] * len(tried) and {"linear, labels=False", "linear, labels=True", "sage"} < set(tried["model"])


def test_new_unlinked_nodes_move_no_answer_of_the_pairwise_model(easy):
    run = sl.fit("es-gnn-pairwise", easy, epochs=20, caution=0.0, device="cpu")
    grown = torch.cat([easy.x, easy.x[easy.y == 0].repeat(4, 1)])
    edges = torch.cat([easy.edge_index, torch.arange(150, 250).view(2, -1)], dim=1)
    torch.testing.assert_close(run.model(grown, edges)[:150], run.logits(), atol=1e-4, rtol=1e-4)
