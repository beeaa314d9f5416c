"""The five analyses, against what plain PyTorch gives."""

import copy

import matplotlib as mpl
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import shiftlab as sl
from shiftlab import analysis, probes

pyg = pytest.importorskip("torch_geometric.nn")
QUICK = {
    probes.dead_rows: {},
    probes.epsilon: {"epsilons": [1], "seeds": 1},
    probes.per_hop: {},
    probes.correlation: {},
    probes.depth: {"depths": [3], "seeds": 1},
}


@pytest.fixture(scope="module")
def data():
    graph = sl.load("synthetic-words", nodes=400, classes=3, vocabulary=900, words_per_node=5, degree=2.0)
    graph.x = graph.x.to_dense()
    return graph


class Sage(nn.Module):
    """Declares first a layer that is as wide as X, and that runs second."""

    def __init__(self, f, c):
        super().__init__()
        self.second, self.first = pyg.SAGEConv(f, c), pyg.SAGEConv(f, f)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


class WithInputLayer(nn.Module):
    def __init__(self, f, c, layers=2):
        super().__init__()
        self.out, self.norm, self.enter = nn.Linear(8, c), nn.BatchNorm1d(8), nn.Linear(f, 8)
        self.convs = nn.ModuleList(pyg.GCNConv(8, 8) for _ in range(layers))

    def forward(self, data):
        h = self.norm(self.enter(data.x))
        for conv in self.convs:
            h = conv(h, data.edge_index).relu()
        return self.out(h)


class Bare(nn.Module):
    def __init__(self, f, c):
        super().__init__()
        self.W = nn.Parameter(torch.randn(f, c))

    def forward(self, x, edge_index):
        return x @ self.W


def backward(net, data):
    nodes = sl.split(data).train
    F.cross_entropy(net(data.x, data.edge_index)[nodes], data.y[nodes]).backward()


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (pyg.GCN, {"norm": "batch_norm"}),
        (pyg.GAT, {"heads": 2, "jk": "max"}),
        (pyg.GraphSAGE, {"jk": "cat"}),
        (pyg.GIN, {"norm": "batch_norm", "jk": "lstm"}),
        (WithInputLayer, None),
    ],
)
def test_every_analysis_takes_every_kind_of_model(easy, model, options):
    options = {} if options is None else options | {"hidden_channels": 8, "num_layers": 2}
    found = {probe.__name__: probe(model, easy, epochs=2, **options, **quick) for probe, quick in QUICK.items()}
    assert len(found["dead_rows"].table) == 90 and found["per_hop"].table["mean"].max() > 0
    assert set(found["epsilon"].table["moved"]) == {"features", "both"}
    assert np.nanmax(found["correlation"].table) == pytest.approx(1)
    assert list(found["depth"].runs["model"]) == ["The model", "No edges", "Averaging only"]


def test_a_module_the_graph_and_matplotlib_are_left_as_they_were(easy):
    net = WithInputLayer(90, 3)
    before, x = copy.deepcopy(net.state_dict()), easy.x.clone()
    with mpl.rc_context({"font.size": 17}):
        for probe, quick in QUICK.items():
            probe(net, easy, epochs=2, **quick)
        assert mpl.rcParams["font.size"] == 17
    assert all(torch.equal(before[name], value) for name, value in net.state_dict().items())
    assert net.training and net.out.weight.grad is None and torch.equal(x.to_dense(), easy.x.to_dense())


@pytest.mark.parametrize(("model", "reach"), [(Bare, 1), ("gcn", 3), (lambda f, c: pyg.GCN(f, 64, 1, c), 2)])
def test_the_dead_rows_are_those_beyond_the_models_reach(data, model, reach):
    beyond = sl.feature_types(data, sl.split(data)) > reach
    assert beyond.any() and probes.dead_rows(model, data).table["dead"].tolist() == beyond.tolist()


@pytest.mark.filterwarnings("error::shiftlab.ShiftlabWarning")
def test_a_method_that_is_measured_at_the_start_is_not_said_to_have_learnt_nothing(data):
    data = data.clone().update({"x": torch.ones_like(data.x)})
    assert not probes.dead_rows("mlp", data).table["dead"].any()


def test_batch_normalisation_carries_gradient_to_every_feature_that_occurs(data):
    assert probes.dead_rows(WithInputLayer, data).table["dead"].tolist() == (data.x.sum(dim=0) == 0).tolist()


def test_per_hop_and_gradient_history_measure_the_layer_that_runs_first(data):
    torch.manual_seed(0)
    net, split = Sage(900, 3), sl.split(data)
    tables = [
        probes.per_hop(net, data, epochs=2).table,
        analysis.gradient_history(copy.deepcopy(net), data, split, epochs=2),
    ]
    backward(net, data)
    norms = torch.cat([net.first.lin_l.weight.grad, net.first.lin_r.weight.grad]).norm(dim=0)
    expected = [float(norms[sl.feature_types(data, split) == kind].mean()) for kind in (1, 2, 3, 4)]
    for table in tables:
        assert table.query("epoch == 1")["mean"].tolist() == pytest.approx(expected, rel=1e-4)


def test_epsilon_trains_as_the_shift_does(data):
    runs = probes.epsilon("mlp", data, epsilons=[1.0], seeds=1, epochs=12).table.set_index(["epsilon", "moved"])
    for moved in ("features", "both"):
        run = sl.fit("shift-mlp", data, s=1.0, move=moved, epochs=12)
        assert runs.loc[(1.0, moved), ["val", "test"]].tolist() == pytest.approx([run.val, run.test], abs=0.005)
    assert runs.loc[(1.0, "features"), "test"] < runs.loc[(1.0, "both"), "test"] - 0.05


def test_correlation_is_that_of_the_last_hidden_units(easy):
    net = pyg.GCN(90, 8, 2, 3)
    net.convs[0].bias.data[0] = -100
    hidden = net.convs[0](easy.x.to_dense(), easy.edge_index).relu().detach()
    np.testing.assert_allclose(probes.correlation(net, easy).table, hidden.T.corrcoef().abs(), atol=1e-5)


def test_the_units_of_es_gnn_are_its_two_channels(easy):
    last = analysis.edge_splits(sl.fit("es-gnn", easy, epochs=3))[-1]
    expected = analysis.correlations(torch.cat([last.z_r, last.z_ir], dim=1))
    np.testing.assert_allclose(probes.correlation("es-gnn", easy, epochs=3).table, expected, atol=1e-4)


def test_depth_shows_a_module_as_it_is(data):
    torch.manual_seed(0)
    net = pyg.GCN(900, 8, 3, 3)
    net.convs[1].bias.data[:] = torch.tensor([-100.0] * 2 + [100] * 6)
    probe = probes.depth(net, data)
    backward(net, data)
    energy = analysis.dirichlet_energy(net.convs[0](data.x, data.edge_index).detach(), data.edge_index)
    assert probe.table["gradient"].tolist() == pytest.approx([float(c.lin.weight.grad.norm()) for c in net.convs], 1e-4)
    assert probe.table["silent"].tolist() == [0, 0.25, 0] and probe.table["energy"][0] == pytest.approx(energy)
    assert probe.runs is None and "needs a builder" in probe.caption


def test_the_controls_of_depth_are_the_model_without_edges_and_sgc(easy):
    runs = probes.depth("gcn", easy, depths=[3], seeds=1, epochs=5).runs
    edgeless = easy.clone().update({"edge_index": easy.edge_index[:, :0]})
    same = [
        sl.fit(name, graph, layers=3, epochs=5) for name, graph in [("gcn", easy), ("gcn", edgeless), ("sgc", easy)]
    ]
    assert runs["val"].tolist() == pytest.approx([run.val for run in same])


@pytest.mark.parametrize(
    ("probe", "model", "message"),
    [
        (probes.dead_rows, "label-propagation", "no layer of this model receives"),
        (probes.per_hop, "trees", "no layer of this model receives"),
        (probes.epsilon, "auto", "Name one of them"),
        (probes.correlation, "sgc", "no hidden units"),
        (probes.depth, "label-propagation", "no layers to show"),
    ],
)
def test_an_analysis_that_does_not_apply_says_why(easy, probe, model, message):
    with pytest.raises(sl.ShiftlabError, match=message):
        probe(model, easy, epochs=2)


@pytest.mark.parametrize("probe", QUICK, ids=lambda probe: probe.__name__)
def test_a_figure_fits_one_column_of_a_paper(easy, probe):
    figure = probe("gcn", easy, epochs=2, metric="balanced-accuracy", **QUICK[probe]).figure
    figure.set_figwidth(3.3)
    figure.draw_without_rendering()
    drawn = figure.get_tightbbox()
    assert figure.bbox_inches.contains(*drawn.p0) and figure.bbox_inches.contains(*drawn.p1)
    assert min(text.get_size() for text in figure.findobj(mpl.text.Text) if text.get_text()) >= 8
