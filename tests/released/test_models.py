"""Models saved by earlier releases keep their answers. The files beside this one are never written again."""

from pathlib import Path

import pandas as pd
import pytest
import torch
from nets import Net, register  # noqa: F401
from torch_geometric.data import Data

import shiftlab as sl

pytestmark = pytest.mark.filterwarnings("ignore::shiftlab.ShiftlabWarning")
FORMAT_1 = Path(__file__).with_name("model-format-1.pt")
FORMAT_2 = torch.load(Path(__file__).with_name("models-format-2.pt"))  # a graph, files trained on it, and their answers


@pytest.fixture
def opened(tmp_path):
    def load(content):
        torch.save(content, tmp_path / "model.pt")
        return sl.load_model(tmp_path / "model.pt")

    return load


def test_a_stored_model_of_format_1_gives_the_answers_of_its_weights():
    """The file holds a two-layer GCN on a year, a town and three words."""
    content, model = torch.load(FORMAT_1), sl.load_model(FORMAT_1)
    nodes = pd.DataFrame({"id": [*"abc"], "text": ["purr new", "hoot wing", ""], "year": [2000, None, 2010]})
    data = sl.read_graph(nodes.assign(town="Rome"), pd.DataFrame({"source": ["a"], "target": ["b"]}), "text")
    year = (torch.tensor([2000, 2003.5, 2010]) - 2003.5) / 5.25**0.5
    x = torch.column_stack([year, torch.tensor([[0, 1, 0, 1, 0], [0, 1, 1, 0, 1], [0, 1, 0, 0, 0]])])
    S = torch.tensor([[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]])
    b1, W1, b2, W2 = content["state"].values()
    assert (model.name, model.class_names) == ("gcn", ["cat", "owl"])
    torch.testing.assert_close(model.predict_proba(data), (S @ (S @ x @ W1 + b1).relu() @ W2 + b2).softmax(dim=1))


@pytest.mark.parametrize("kind", FORMAT_2["files"])
def test_a_stored_model_of_format_2_gives_the_answers_that_it_gave(opened, register, kind):  # noqa: F811
    register("my-trees", lambda features, classes, hidden=4: Net(features, classes, hidden))
    answers = opened(FORMAT_2["files"][kind]).predict_proba(Data(**FORMAT_2["graph"]), "cpu")
    torch.testing.assert_close(answers, FORMAT_2["answers"][kind])


@pytest.mark.parametrize("format", [1, 2])
def test_a_users_model_under_one_of_shiftlabs_names_is_not_taken_for_shiftlabs(opened, format):
    with pytest.raises(sl.ShiftlabError, match=r"holds a 'shift-my-trees'.*shiftlab\.register"):
        opened(FORMAT_2["files"]["own"] | {"format": format})


def test_a_shift_that_was_saved_without_z_scaling_opens_with_the_same_setting(opened):
    content = next(file for file in FORMAT_2["files"].values() if file["name"] == "gcn")
    model = opened(content | {"name": "shift-gcn", "options": content["options"] | {"z_scaling": False}})
    assert model.options["shifted_scale"] == 1
    assert torch.equal(*(each.predict(Data(**FORMAT_2["graph"])) for each in (model, opened(content))))


def test_stored_labels_are_not_put_on_other_nodes(opened):
    model, graph = opened(FORMAT_2["files"]["labels"]), FORMAT_2["graph"]
    relabelled = Data(**graph, y=(torch.arange(30) + 1) % 3)
    assert (model.predict(relabelled) == relabelled.y).double().mean() > 0.8
    with pytest.raises(sl.ShiftlabError, match="answers from the labels of the graph"):
        model.predict(Data(**graph | {"node_ids": [f"other{k}" for k in range(30)]}))
