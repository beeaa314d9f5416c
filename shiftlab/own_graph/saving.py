"""A trained model apart from its graph: in a file, and applied to other graphs.

The file is what `torch.save` writes for a dict of tensors and plain values. Format 3 has the keys `format`, `shiftlab`
(the version that wrote it), and the fields of `SavedModel` without their underscores. `migrations` reads the others.
"""

from __future__ import annotations

import io
import os
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, cast
from zipfile import ZipFile

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from shiftlab import __version__, registry
from shiftlab._utils import ShiftlabError, replacing
from shiftlab.baselines._parts import is_identity
from shiftlab.baselines.label_propagation import Remembering
from shiftlab.data.names import class_names
from shiftlab.methods.shift import Shift
from shiftlab.nn import Graph, Scaling, Task
from shiftlab.nn.matrices import completed, feature_matrix
from shiftlab.own_graph import migrations, recognising
from shiftlab.own_graph.recognising import Labels
from shiftlab.own_graph.vocabulary import Vocabulary
from shiftlab.own_model.adapters import Factory
from shiftlab.training import Recipe, Run, resolve_device
from shiftlab.training.calibration import Calibration
from shiftlab.training.prepared import seeded

FORMAT = 3


def why_bound(recipe: Recipe) -> str:
    """Why a model cannot leave the graph that it was trained on, with the remedy; empty if it can."""
    if isinstance(recipe.model, nn.Module):
        return "a module passed to fit cannot be built again. Name its class with shiftlab.register, and fit that name."
    return f"{recipe.name} {bound}" if (bound := getattr(recipe.model, "bound", "")) else ""


@dataclass(frozen=True, eq=False)
class SavedModel:
    """What `load_model` gives: a trained model, for `prediction_table` or the methods below.

    `name` and `options` are those of its run. Column k of its output is the class `class_names[k]`, which the
    training graph numbered `classes[k]`.

    It holds no label. A model that reads labels takes them from the graph that it is applied to, all but those of any
    stored test nodes, and refuses a graph with too few. A model that was trained without features refuses a graph
    unless its nodes, and their edges, are mostly there.
    """

    name: str
    options: dict[str, Any] = field(repr=False)
    class_names: list[str]
    classes: list[int] = field(repr=False)
    _seed: int = field(repr=False)
    _own: bool = field(repr=False)
    _state: dict[str, Any] = field(repr=False)
    _vocabulary: dict[str, Any] = field(repr=False)
    _normalize: bool = field(repr=False)
    _scaling: dict[str, list[Any]] | None = field(repr=False)
    _typical_weight: float | None = field(repr=False)
    _needs_one_way: bool = field(repr=False)
    _calibration: dict[str, Any] = field(repr=False)
    _labelled_share: float = field(repr=False)  # of the training graph's nodes
    _some_edges: list[list[int]] | None = field(repr=False)  # of a featureless graph
    _stored_labels: dict[str, Any] | None = field(repr=False)  # only in a file of format 1 or 2

    @classmethod
    def of(cls, run: Run) -> SavedModel:
        """The model of a `Run`, without a file."""
        outcome = run._outcome
        data, graph, model = outcome.prepared.data, outcome.prepared.graph, outcome.model
        options = {name: v.item() if isinstance(v, np.generic) else v for name, v in run.options.items()}
        state = {name: v.detach().cpu() if isinstance(v, Tensor) else v for name, v in model.state_dict().items()}
        vocabulary = Vocabulary.of(data, graph.features)
        if _reads_edges_only(state):
            vocabulary = replace(vocabulary, keys=[], medians={}, forms={})
        knows_nodes = is_identity(graph.features) and not _reads_edges_only(state)
        return cls(
            name=run.kept,
            options=options | {"weighted": model.weighted},
            class_names=class_names(data, run.classes),
            classes=run.classes,
            _seed=int(run.seed),
            _own=isinstance(outcome.recipe.model, Factory),
            _state=state,
            _vocabulary=vars(vocabulary),
            _normalize=bool(model.normalize),
            _scaling=vars(model.rescaling) if model.rescaling else None,
            _typical_weight=model.typical_weight,
            _needs_one_way=bool(model.needs_one_way),
            _calibration=vars(outcome.calibration),
            _labelled_share=len(outcome.task.train.nodes) / graph.num_nodes,
            _some_edges=recognising.some_edges(graph) if knows_nodes else None,
            _stored_labels=None,
        )

    def predict_proba(self, data: Data, device: str | torch.device = "auto") -> Tensor:
        """Calibrated class probabilities [nodes, classes] for a graph, on the CPU. Its features are matched by name."""
        logits, _ = self._applied(data, resolve_device(device))
        return self._calibrated.probabilities(logits)

    def predict(self, data: Data, device: str | torch.device = "auto") -> Tensor:
        """The predicted class of every node, numbered as in the training graph, on the CPU."""
        logits, _ = self._applied(data, resolve_device(device))
        return torch.tensor(self.classes)[self._calibrated.standings(logits).argmax(dim=1)]

    @property
    def _calibrated(self) -> Calibration:
        return Calibration(**self._calibration)

    @property
    def _reads_weights(self) -> bool:
        return self.options.get("weighted") is not False or self._typical_weight is not None

    def _graph_of(self, data: Data, device: torch.device) -> Graph:
        """`data` with the columns that the model knows. One that has learned from the edges alone needs none."""
        data = completed(data)
        x = feature_matrix(data.x)
        if not _reads_edges_only(self._state):
            x = Vocabulary(**self._vocabulary).align(data, x)
        return Graph.of(data, x, device)

    def _applied(self, data: Data, device: torch.device, graph: Graph | None = None) -> tuple[Tensor, Labels | None]:
        """The logits for a graph, and the labels that they were made from, if the model reads any."""
        data = completed(data)
        graph, labels = graph or self._graph_of(data, device), None
        if self._some_edges is not None:
            recognising.check_nodes(graph, self._some_edges)
        if self._reads_labels:
            given = recognising.labels_in(data, self.class_names, self.classes, self._seed)
            labels = migrations.labels_of(self._stored_labels, data, graph, given) if self._stored_labels else None
            labels = labels or recognising.enough(given, graph.num_nodes, self._labelled_share, self.class_names)
        return self._logits(graph, labels), labels

    @property
    def _reads_labels(self) -> bool:
        return not self._own and (self.name == "label-propagation" or bool(self.options.get("labels")))

    def _logits(self, graph: Graph, labels: Labels | None) -> Tensor:
        """The model is built afresh, so that nothing that a layer has cached of one graph reaches another."""
        recipe = Recipe.of(self.name, self.options | {"normalize": self._normalize})
        with seeded(self._seed, graph.device):
            model = recipe.build(graph, len(self.classes))
            model.rescaling = Scaling(**self._scaling) if self._scaling else None
            model.typical_weight, model.needs_one_way = self._typical_weight, self._needs_one_way
            try:
                model.load_state_dict(self._state)
                if labels and isinstance(model, Remembering):
                    model.show_labels(graph, labels.nodes, labels.y)
                graph = model.eval().read(graph)
                if isinstance(recipe.shift, Shift) and recipe.shift.move != "both":  # the others act only in training
                    recipe.shift.attach(model.linear_layers(graph), cast(Task, None))
                with torch.no_grad():
                    return model.logits(graph).cpu()
            except (RuntimeError, IndexError) as error:
                cause = " ".join(str(error).split())[:200]
                raise ShiftlabError(
                    f"{self.name} has changed since it was trained, or cannot be applied to this graph: {cause}"
                ) from error


def _reads_edges_only(state: dict[str, Any]) -> bool:
    memory = state.get("_extra_state")
    return isinstance(memory, dict) and bool(memory.get("edges only"))


def save(run: Run, path: str | os.PathLike[str]) -> None:
    """Nothing is written until the model has been read back from memory, and has given the run's own answers."""
    outcome = run._outcome
    if reason := why_bound(outcome.recipe):
        raise ShiftlabError(f"This run cannot be saved: {reason}")
    content = {name.lstrip("_"): value for name, value in vars(SavedModel.of(run)).items()}
    try:
        torch.save({"format": FORMAT, "shiftlab": __version__, **content}, file := io.BytesIO())
        again = _model_in(torch.load(io.BytesIO(file.getvalue()), map_location="cpu", weights_only=True))
    except Exception as error:
        raise ShiftlabError(
            "This run cannot be saved: its options and state must be tensors, numbers, text, or lists of them."
        ) from error
    graph, known = outcome.prepared.graph, outcome.task.train
    labels = Labels(known.nodes.cpu(), known.y.cpu()) if again._reads_labels else None
    logits = again._logits(graph.with_features(graph.features), labels)
    if not torch.allclose(logits, run.logits(), rtol=1e-3, atol=1e-3):
        raise ShiftlabError(
            f"This run cannot be saved: built again, {again.name} gives other answers. "
            "Keep all that it learns in parameters or buffers, and draw nothing at random in eval mode."
        )
    with replacing(Path(path).expanduser()) as scratch:
        scratch.write_bytes(file.getvalue())


def _model_in(content: dict[str, Any]) -> SavedModel:
    return SavedModel(**{part.name: content[part.name.lstrip("_")] for part in fields(SavedModel)})


def _verified(path: Path) -> io.BytesIO:
    """The file is a ZIP, whose checksums torch does not read. So torch is handed a copy of what passed them."""
    with ZipFile(path) as archive, ZipFile(copy := io.BytesIO(), "w") as checked:
        for name in archive.namelist():
            checked.writestr(name, archive.read(name))
    copy.seek(0)
    return copy


def load_model(path: str | os.PathLike[str]) -> SavedModel:
    """Read a file that `Run.save` or `shiftlab train --save` wrote. No code in the file is run.

    A model of your own must be registered again first, under the same name.
    """
    name, path = os.fspath(path), Path(path).expanduser()
    if not path.is_file():
        raise ShiftlabError(f"{name}: there is no such file. Write one with run.save or 'shiftlab train --save'.")
    damaged = ShiftlabError(f"{name} is not a model that shiftlab saved, or is damaged. Save the model again.")
    try:
        content = torch.load(_verified(path), map_location="cpu", weights_only=True)
        if not isinstance(content, dict):
            raise damaged
        if (found := content["format"]) > FORMAT:
            raise ShiftlabError(f"{name} has format {found}, and this shiftlab reads up to {FORMAT}. Upgrade shiftlab.")
        model = _model_in(migrations.upgraded(content))
        if not isinstance(model.name, str) or Vocabulary(**model._vocabulary).width < 1:
            raise damaged
    except (ShiftlabError, PermissionError):
        raise
    except Exception:
        raise damaged from None
    with suppress(ShiftlabError):
        if isinstance(registry.lookup(model.name)[1].model, Factory) == model._own:
            return model
    raise ShiftlabError(
        f"{name} holds a {model.name!r}, which is not one of shiftlab's models. "
        "In Python, give your model that name with shiftlab.register, and then call load_model."
    )
