"""Any model becomes a patient, which is trained as its user would train it."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

import shiftlab as sl
from shiftlab.probes.patient import Patient

pyg = pytest.importorskip("torch_geometric.nn")


class Backwards(nn.Module):
    """Takes `data`, declares its layers against their order, and keeps one in a plain list."""

    def __init__(self, f, c, depth=1):
        super().__init__()
        self.out = nn.Linear(8, c)
        self.hidden = [pyg.GCNConv(8, 8, cached=True) for _ in range(depth)]
        self.first = pyg.SAGEConv(-1, 8)

    def forward(self, data):
        self.h = self.first(data.x, data.edge_index).relu()
        for conv in self.hidden:
            self.h = conv(self.h, data.edge_index).relu()
        return self.out(F.dropout(self.h, 0.5, self.training))


def test_training_equals_a_plain_loop_on_the_graph_as_given(easy):
    easy.x = easy.x.to_dense() * 1000
    easy.edge_index = easy.edge_index[:, easy.edge_index[0] < easy.edge_index[1]]
    net = pyg.GCN(90, 8, 2, 3)
    patient = Patient.of(net, easy, epochs=5, select="last", lr=0.02)
    trained = patient.train()
    optimizer, nodes = torch.optim.Adam(net.parameters(), 0.02, weight_decay=5e-4, fused=True), patient.split.train
    for _ in range(5):
        optimizer.zero_grad()
        F.cross_entropy(net(easy.x, easy.edge_index)[nodes], easy.y[nodes]).backward()
        optimizer.step()
    assert torch.allclose(trained.logits, net(easy.x, easy.edge_index))


def test_layers_come_in_the_order_in_which_they_run(easy):
    patient = Patient.of(Backwards, easy, depth=2)
    assert [layer.name for layer in patient.layers(patient.copy())] == ["first", "hidden.0", "hidden.1", "out"]
    assert len(sl.probes.depth(Backwards, easy, depths=[1], seeds=1, epochs=1).runs) == 3


@pytest.mark.parametrize(
    ("model", "options", "depth"),
    [("gcn", {}, "layers"), (pyg.GAT, {"hidden_channels": 8, "num_layers": 2}, "num_layers")],
)
def test_names_and_pygs_classes_learn(easy, model, options, depth):
    patient = Patient.of(model, easy, epochs=30, **options)
    trained = patient.train()
    assert patient.score(trained.logits, patient.split.val) > 0.8 and len(patient.layers(trained.module)) == 2
    assert len(patient.layers(patient.with_options(**{depth: 3}).copy())) == 3


def test_compiled_and_checkpointed_models_show_their_layers_and_a_scripted_one_is_refused(easy):
    class Checkpointed(Backwards):
        def forward(self, data):
            return checkpoint(super().forward, data, use_reentrant=False)

    for net in (torch.compile(Backwards(90, 3), backend="eager"), Checkpointed(90, 3)):
        patient = Patient.of(net, easy)
        assert [layer.name for layer in patient.layers(patient.copy())] == ["first", "hidden.0", "out"]
    with pytest.raises(sl.ShiftlabError, match="TorchScript"):
        Patient.of(torch.jit.script(nn.Linear(90, 3)), easy)


def test_a_run_that_diverges_keeps_its_best_epoch(easy):
    def explode(epoch, module):
        if epoch == 20:
            module.convs[0].bias.data[:] = torch.nan

    patient = Patient.of(pyg.GCN(90, 8, 2, 3), easy, epochs=25)
    trained = patient.train(callback=explode)
    assert trained.epoch < 20 and trained.logits.isfinite().all()


def test_a_prepared_graph_is_left_alone(easy):
    easy.y = 2 * easy.y
    prepared = sl.prepare(easy)
    Patient.of("gcn", prepared)
    assert torch.equal(prepared.data.y, easy.y)


def test_a_trained_module_is_never_changed_and_its_fresh_copies_know_nothing(easy):
    net = Patient.of(lambda: Backwards(90, 3), easy, epochs=40).train().module
    net(easy)
    net.zero_grad()
    before = copy.deepcopy(net.state_dict())
    patient = Patient.of(net, easy, epochs=2)
    assert patient.is_trained and patient.loss(patient.logits(patient.copy(fresh=True))) > 0.9
    assert patient.loss(patient.logits(patient.copy())) < 0.5
    assert torch.equal(patient.train(1).logits, patient.train(1).logits)
    assert all(torch.equal(before[name], value) for name, value in net.state_dict().items())


def test_copies_of_an_untrained_module_keep_its_initialisation(easy):
    net = pyg.GCN(90, 8, 2, 3)
    nn.init.normal_(net.convs[0].lin.weight, std=1e-4)
    first, second = (Patient.of(net, easy).copy(run, fresh=True).convs[0].lin.weight for run in (0, 1))
    assert not torch.equal(first, second) and second.std() < 2e-4


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (pyg.GCN, {}, "needs hidden_channels and num_layers"),
        (pyg.GCN(90, 8, 2, 1), {}, r"must return logits \[150, 3\]"),
        (pyg.GCN(90, 8, 2, 3), {"hidden": 4}, "Unknown option of your own model: 'hidden'"),
        (Backwards, {"lr": -1}, "lr must be"),
        (3, {}, "must be a name"),
    ],
)
def test_mistakes_are_named(easy, model, options, message):
    with pytest.raises(sl.ShiftlabError, match=message):
        Patient.of(model, easy, **options).copy()
