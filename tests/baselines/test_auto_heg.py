"""Auto-HeG's graphs, operators, mixture and search."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from graphs import awkward, dense_adjacency, graphs, randomised, task_of
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric import nn as pyg

import shiftlab as sl
from shiftlab.baselines import _hops
from shiftlab.baselines.auto_heg import OPERATORS, AutoHeG, Supernet, class_mixing, search, select
from shiftlab.nn.graph import Graph


@given(graphs, st.sampled_from([2, 3]), st.sampled_from([2, 100]))
def test_wider_graphs_count_walks(data, length, partners):
    walks = dense_adjacency(data).matrix_power(length).fill_diagonal_(0)
    rivals = (walks[:, None, :] >= walks[:, :, None]).sum(dim=2)
    picked = (walks >= length) & (rivals <= partners)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_hops, "_ROWS", 5)
        found = _hops.well_connected(task_of(data).graph.adjacency, length, partners)
    np.testing.assert_array_equal(found.toarray(), picked | picked.T)


def pyg_twin(name, op):
    """PyG's layer, and our operator's weights under its names."""
    if name in ("gcn", "gat", "gin"):
        W, b = op.layer.linear.weight.T, op.layer.bias
        if name == "gin":
            return pyg.GINConv(torch.nn.Linear(4, 4)), {"nn.weight": W, "nn.bias": b}
        if name == "gcn":
            return pyg.GCNConv(4, 4), {"lin.weight": W, "bias": b}
        attention = {"att_dst": op.layer.a_receiver[None], "att_src": op.layer.a_sender[None]}
        return pyg.GATConv(4, 4), {"lin.weight": W, "bias": b, **attention}
    if name == "sage":
        own, mean = op.linear.weight.chunk(2)
        return pyg.SAGEConv(4, 4), {"lin_r.weight": own.T, "lin_l.weight": mean.T, "lin_l.bias": op.linear.bias}
    if name == "chebyshev":
        weights = {f"lins.{k}.weight": W.T for k, W in enumerate(op.linear.weight.chunk(3))}
        return pyg.ChebConv(4, 4, 3), {"bias": op.linear.bias, **weights}
    if name == "gcnii":
        return pyg.GCN2Conv(4, 0.5), {"weight1": op.layer.weight}
    if name == "fagcn":
        return pyg.FAConv(4, add_self_loops=False), {"att_r.weight": op.gate.g[:1], "att_l.weight": op.gate.g[1:]}
    return pyg.APPNP(2, {"appnp": 0.5, "gpr": 1.0}[name]), {}


@pytest.mark.parametrize("name", OPERATORS)
def test_each_operator_is_pygs(name):
    data, op = awkward(features=8, density=1), OPERATORS[name](4).double().eval()
    h, h0 = data.x.chunk(2, dim=1)
    inputs = (h, h0, data.edge_index) if name in ("gcnii", "fagcn") else (h, data.edge_index)
    expected = torch.func.functional_call(*pyg_twin(name, op), inputs)
    torch.testing.assert_close(op(h, h0, Graph.from_tensors(data.x, data.edge_index)), expected)


@given(st.randoms(use_true_random=False))
def test_a_one_hot_mixture_is_the_discrete_network(random):
    data, mixture = (
        awkward(edges=40),
        randomised(Supernet(9, 3, hidden=4, dropout=0, input_dropout=0)).requires_grad_(False),
    )
    discrete, picks = copy.deepcopy(mixture), [[random.choice(names)] for names in mixture.architecture]
    discrete.narrow(picks)
    for choice, (name,) in zip(mixture.choices, picks, strict=True):
        choice.phi[name].fill_(1000)
    torch.testing.assert_close(mixture(data.x, data.edge_index), discrete(data.x, data.edge_index))


@pytest.mark.parametrize(("name", "mode"), [("concat", "cat"), ("max", "max")])
def test_merging_is_jumping_knowledge(name, mode):
    merge, states = Supernet(9, 3, hidden=4, dropout=0, input_dropout=0).merge.candidates[name], torch.randn(5, 3, 4)
    torch.testing.assert_close(merge(states), merge.linear(pyg.JumpingKnowledge(mode)(states.unbind(1)).relu()))


@given(graphs)
def test_class_mixing_counts_edges(data):
    counts = torch.zeros(3, 3).double().index_put(tuple(data.y[data.edge_index]), torch.ones(()).double(), True)
    found = class_mixing(task_of(data).graph.A, F.one_hot(data.y).double())
    torch.testing.assert_close(found, counts / counts.sum(dim=1, keepdim=True).clamp(min=1))


class Noise(torch.nn.Module):
    def forward(self, h, h0, graph):
        return torch.randn_like(h)


def test_the_search_prefers_a_real_operator_to_noise(easy):
    easy.x = easy.x.double()
    task = task_of(easy, sl.split(easy))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        net = Supernet(90, 3, hidden=16, dropout=0, input_dropout=0).double()
        net.narrow([["gin", "gcn"], ["gpr"], ["gpr"], ["use"], ["use"], ["concat"]])
        net.layers[0].candidates["gin"] = Noise()
        search(net, task, 40, 1)
        assert net.layers[0].phi["gcn"] > net.layers[0].phi["gin"] + 0.01
        assert select(net, task)[0] == ["gcn"]


def test_a_run_ends_with_one_architecture_that_can_be_restored(easy):
    run = sl.fit("auto-heg", easy, epochs=2, search_epochs=1)
    assert [len(names) for names in run.model.architecture] == [1] * 6
    restored = AutoHeG(90, 3).eval()
    restored.load_state_dict(run.model.state_dict())
    torch.testing.assert_close(restored(easy.x, easy.edge_index), run.logits())
