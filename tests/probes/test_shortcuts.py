"""The shortcuts against PyG's own layers and torch's own dropout."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_geometric import nn as pyg

from shiftlab.own_model.shortcuts import shortcuts

WIDTH = 256


class Doubling(pyg.SAGEConv):
    def message(self, x_j):
        return 2 * x_j


LAYERS = {  # the builder, whether it takes weights, and whether it has a shortcut
    "sage": (lambda: pyg.SAGEConv(WIDTH, 3), False, True),
    "sage, projected": (lambda: pyg.SAGEConv(WIDTH, 3, project=True), False, True),
    "sage, max": (lambda: pyg.SAGEConv(WIDTH, 3, aggr="max"), False, False),
    "sage, two aggregators": (lambda: pyg.SAGEConv(WIDTH, 3, aggr=["mean", "sum"]), False, False),
    "sage, reversed": (lambda: pyg.SAGEConv(WIDTH, 3, flow="target_to_source"), False, False),
    "a subclass": (lambda: Doubling(WIDTH, 3), False, False),
    "gin": (lambda: pyg.GINConv(nn.Linear(WIDTH, 3), train_eps=True), False, True),
    "graph, mean": (lambda: pyg.GraphConv(WIDTH, 3, aggr="mean"), True, True),
    "cheb": (lambda: pyg.ChebConv(WIDTH, 3, K=3), True, True),
    "tag": (lambda: pyg.TAGConv(WIDTH, 3), True, True),
    "sg": (lambda: pyg.SGConv(WIDTH, 3, K=2), True, True),
    "ssg": (lambda: pyg.SSGConv(WIDTH, 3, alpha=0.1, K=2), True, True),
}


@pytest.mark.parametrize("name", LAYERS)
@given(edges=st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=15))
def test_outputs_and_gradients_are_pygs_with_one_way_repeated_and_missing_edges(name, edges):
    torch.manual_seed(0)
    build, weighted, is_shortened = LAYERS[name]
    layer, messages = build().double(), []
    layer.register_message_forward_hook(lambda *_: messages.append(1))
    x, edge_index = torch.randn(6, WIDTH).double().requires_grad_(), torch.tensor(edges).long().view(-1, 2).T
    weights = [(0.5 + torch.rand(len(edges)).double()).requires_grad_()] * weighted

    def answers():
        out = layer(x, edge_index, *weights)
        return out, torch.autograd.grad(out.square().sum(), [x, *weights, *layer.parameters()])

    with shortcuts(layer, x):
        fast = answers()
    assert bool(messages) != is_shortened and "propagate" not in vars(layer)
    torch.testing.assert_close(fast, answers(), equal_nan=True)


@pytest.mark.parametrize("drop", [nn.Dropout(0.6), lambda x: F.dropout(x, 0.6)], ids=["module", "function"])
def test_dropout_keeps_its_rate_and_scale(drop):
    torch.manual_seed(0)
    x = torch.ones(400, WIDTH)
    with shortcuts(nn.Identity(), x):
        out = drop(x)
        assert torch.equal(F.dropout(x, 0.6, training=False), x)
    assert float((out == 0).float().mean()) == pytest.approx(0.6, abs=0.01)
    assert out.unique().tolist() == pytest.approx([0, 2.5], rel=1e-3)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpointed_step_gets_the_gradient_of_its_own_pass(reentrant):
    layer, x = pyg.SAGEConv(WIDTH, 3, bias=False), torch.randn(3, WIDTH, requires_grad=True)
    edges = torch.tensor([[0, 1], [1, 2]])
    with shortcuts(layer, x):
        out = checkpoint(lambda x: layer(F.dropout(x), edges), x, use_reentrant=reentrant).sum()
    out.backward()
    torch.testing.assert_close((x * x.grad).sum(), out)  # the step is linear in x
