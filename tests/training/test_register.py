"""A user's model under a name: in `fit`, with the prefixes, and with its own loss."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from nets import Net, register  # noqa: F401  (a fixture)
from torch import nn
from torch_geometric.nn import GATConv, GCNConv, SAGEConv
from torch_geometric.nn.models import GraphSAGE

import shiftlab as sl
from shiftlab.nn.backbones import GCN
from shiftlab.nn.settings import LogRange, Range
from shiftlab.registry import search_space

pytestmark = pytest.mark.usefixtures("register")


def test_each_run_builds_the_model_afresh_under_its_seed(easy):
    sl.register("My-Net", Net, defaults={"hidden": 4, "lr": 0.05})
    first, other, again = (sl.fit("my-net", easy, seed=seed, epochs=3) for seed in (0, 1, 0))
    assert isinstance(first.model, Net) and first.model.first.out_channels == 4
    assert (first.options["lr"], first.options["dropout"]) == (0.05, 0.0)
    assert torch.equal(first.logits(), again.logits()) and not torch.equal(first.logits(), other.logits())
    assert sl.compare(["my-net"], easy, seeds=2, epochs=3)["test"].tolist() == [first.test, other.test]


def test_a_factory_may_pass_its_options_on(easy):
    sl.register("my-sage", lambda features, classes, **rest: GraphSAGE(features, 8, 2, classes, **rest))
    assert sl.fit("shift-my-sage", easy, epochs=2, dropout=0.25).model.dropout.p == 0.25


@pytest.mark.parametrize("layer", [GCNConv, GATConv, SAGEConv])
@pytest.mark.parametrize("prefix", ["shift", "informed"])
def test_a_prefix_changes_the_gradient_of_the_maps_that_receive_x(easy, layer, prefix):
    sl.register("net", lambda features, classes: Net(features, classes, hidden=features, layer=layer))
    plain = sl.fit("net", easy, epochs=1, lr=1e-12)
    options = {"shifted_scale": 1} if prefix == "shift" else {"strength": 100}
    moved = sl.fit(f"{prefix}-net", easy, epochs=1, lr=1e-12, alternate=False, **options).model
    model, train = plain.model, plain.split.train
    maps = [model.first.lin_l, model.first.lin_r] if layer is SAGEConv else [model.first.lin]
    how = {"s": 0.1} if prefix == "shift" else {"s": 100.0, "directions": sl.feature_directions(easy, hops=2)}
    model.zero_grad()
    with sl.shifted(maps[0], **how), sl.shifted(maps[-1], **how | ({} if len(maps) > 1 else {"s": 0.0})):
        F.cross_entropy(model(easy.x, easy.edge_index)[train], easy.y[train]).backward()
    for ours, expected in zip(moved.parameters(), model.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, expected.grad, rtol=1e-3, atol=1e-5)


def test_moving_the_features_of_a_registered_model_is_adding_a_constant(easy):
    sl.register("net", Net)
    moved = sl.fit("shift-net", easy, epochs=1, lr=1e-12, move="features", s=0.5)
    plain = sl.fit("net", easy, epochs=1, lr=1e-12).model
    torch.testing.assert_close(moved.logits(), plain(easy.x + 0.5, easy.edge_index).detach(), rtol=1e-4, atol=1e-4)


def test_an_option_shared_with_a_prefix_is_the_models(easy):
    sl.register("net", lambda features, classes, hops=3: Net(features, classes, hidden=hops))
    run = sl.fit("informed-net", easy, epochs=2, hops=5)
    assert run.options["hops"] == run.model.first.out_channels == 5
    assert "hops" not in search_space("informed-net")


def test_lists_are_choices_and_tuples_are_ranges():
    sl.register("net", Net, space={"hidden": [4, 8], "lr": (1e-3, 1e-1), "dropout": (0.1, 0.8)})
    assert search_space("net") == {"hidden": (4, 8), "lr": LogRange(1e-3, 1e-1), "dropout": Range(0.1, 0.8)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("gcn", Net), "own names"),
        (("shift-net", Net), "own names"),
        (("my net", Net), "letters, digits"),
        (("net", Net(3, 2)), "not one that is built"),
        (("net", lambda: None), r"factory\(in_channels, classes\)"),
        (("net", Net, {"hiden": 4}), "Did you mean 'hidden'"),
        (("net", Net, None, {"hidden": (4, 8, 16)}), "list of choices"),
        (("net", Net, None, {"lr": (0.0, 0.1)}), "lr must be"),
    ],
)
def test_a_bad_registration_is_refused(arguments, message):
    with pytest.raises(sl.ShiftlabError, match=message):
        sl.register(*arguments)


def test_a_factory_that_hands_out_one_module_is_refused(easy):
    sl.register("net", partial(lambda net, *_: net, Net(90, 3)))
    with pytest.raises(sl.ShiftlabError, match="Build a new one"):
        sl.compare("net", easy, seeds=2, epochs=1)


def test_an_extra_loss_is_added(easy):
    class Penalised(Net):
        def extra_loss(self):
            return 3 + self.second.bias.sum()

    sl.register("plain", Net)
    sl.register("penalised", Penalised)
    plain, penalised = (sl.fit(name, easy, epochs=1) for name in ("plain", "penalised"))
    assert penalised.history["loss"][0] == pytest.approx(plain.history["loss"][0] + 3)
    torch.testing.assert_close(penalised.model.second.bias.grad, plain.model.second.bias.grad + 1)


def test_the_loss_of_a_model_instance_is_used_and_any_other_is_not_ignored_in_silence(easy):
    class Raised(GCN):
        def loss(self, task):
            return super().loss(task) + 100

    assert sl.fit(Raised(90, 3), easy, epochs=1).history["loss"][0] > 100
    own = Net(90, 3)
    own.loss = nn.NLLLoss()
    with pytest.warns(UserWarning, match="extra_loss"):
        sl.fit(own, easy, epochs=1)


def test_a_model_too_large_for_memory_gets_one_line(easy):
    with pytest.raises(sl.ShiftlabError, match="does not fit in memory"):
        sl.fit("gcn", easy, hidden=10**13)
