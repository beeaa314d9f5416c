"""A fingerprint of a user's model, so that a record is not taken for a run of code that has since changed.

Each setting is trained for a few seeded steps on a small graph. The fingerprint is a digest of the source text and the
shapes of the weights, followed by numbers that sum up what the steps did. Those are compared with a tolerance, since
CPUs round differently.
"""

import ast
import inspect
import random
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn
from torch_geometric.data import Data

from shiftlab import registry
from shiftlab._utils import ShiftlabError
from shiftlab.data.splits import Split
from shiftlab.own_model.adapters import Factory
from shiftlab.studies.engine.provenance import digest
from shiftlab.training import Prepared, Run, fit, resolve_device
from shiftlab.training.prepared import seeded

_STEPS: dict[str, Any] = {"epochs": 3, "patience": None, "select": "last"}
_TOLERANCE = 1e-4
_LIBRARIES = ("torch", "torch_geometric", "shiftlab")


def fingerprint(model: str, settings: Sequence[dict[str, Any]], prepared: Prepared, split: Split) -> str:
    """Of a registered `model`, in a study that gives it these `settings` on this graph."""
    first, second = (_once(model, settings, prepared, split) for _ in range(2))
    if not alike(first, second):
        raise ShiftlabError(
            f"Two runs of {model} with one seed differ, so a study cannot tell whether its records still hold. "
            "Draw its random numbers from torch, or give its own generator a seed."
        )
    return first


def _once(model: str, settings: Sequence[dict[str, Any]], prepared: Prepared, split: Split) -> str:
    method = registry.lookup(model)[1]
    assert isinstance(method.model, Factory)
    made_of: list[Any] = [_source(method.model.build), method.defaults]
    small, totals, errors = _small_graph(prepared), np.zeros(4), []
    for options in settings:
        try:
            run = _steps(model, options, *small, "cpu")
        except Exception:  # it may only work on the real graph, or on a GPU
            try:
                run = _steps(model, options, prepared.data, split, "auto")
            except Exception as error:  # its trials will fail too, and their records say why
                errors.append(error)
                continue
        made_of.append(_parts(run.model))
        totals += _numbers(run)
    if len(errors) == len(settings):
        raise ShiftlabError(f"{model} cannot be trained. {type(errors[0]).__name__}: {errors[0]}") from errors[0]
    return " ".join([digest(made_of), *(f"{total:.6f}" for total in totals)])


def alike(first: str, second: str) -> bool:
    """Whether two fingerprints differ by rounding at most."""
    (made_of, *numbers), (other_made_of, *other_numbers) = first.split(), second.split()
    if made_of != other_made_of:
        return False
    return all(abs(float(a) - float(b)) <= _TOLERANCE for a, b in zip(numbers, other_numbers, strict=True))


def _small_graph(prepared: Prepared) -> tuple[Data, Split]:
    """Random, but with the real graph's number of features and classes, and values on its edges if it has any."""
    real, generator = prepared.data, torch.Generator().manual_seed(0)
    nodes = 3 * max(20, prepared.classes)
    x = torch.rand(nodes, prepared.graph.features.shape[1], generator=generator)
    edge_index = torch.randint(nodes, (2, 3 * nodes), generator=generator)
    data = Data(x * (x > 0.5), edge_index, y=torch.arange(nodes) % prepared.classes)
    for name in ("edge_weight", "edge_attr"):
        values = real.get(name)
        if values is not None and len(values):
            data[name] = values[torch.randint(len(values), (3 * nodes,), generator=generator)].cpu()
    return data, Split(*torch.arange(nodes).chunk(3))


def _steps(model: str, options: dict[str, Any], data: Data, split: Split, device: str) -> Run:
    with _other_generators_seeded(), warnings.catch_warnings(action="ignore"):
        return fit(model, data, split, seed=0, device=device, **options | _STEPS)


def _parts(model: nn.Module) -> list[Any]:
    shapes = [getattr(weight, "shape", None) for weight in model.state_dict().values()]
    return [shapes, sorted({_source(method) for method in _own_methods(model)})]


def _numbers(run: Run) -> np.ndarray:
    with _other_generators_seeded(), seeded(0, resolve_device("auto")):
        logits = run.logits()
    losses = run.history["loss"]
    numbers = np.array([losses.iloc[0], losses.iloc[-1], logits.std().item(), logits[::2].mean().item()], float)
    return np.arcsinh(np.nan_to_num(numbers))  # so that no setting drowns the others


@contextmanager
def _other_generators_seeded() -> Iterator[None]:
    """`fit` seeds torch, and scikit-learn draws from NumPy."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(0)
    np.random.seed(0)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _own_methods(model: nn.Module) -> Iterator[Callable[..., Any]]:
    """Those that the user wrote for the model and for its layers."""
    kinds = {kind for layer in model.modules() for kind in type(layer).__mro__}
    for kind in kinds:
        if kind.__module__.partition(".")[0] in _LIBRARIES:
            continue
        for member in vars(kind).values():
            method = inspect.unwrap(member)
            if inspect.isfunction(method) and method.__module__ == kind.__module__:  # PyG adds generated ones
                yield method


def _source(function: Any) -> str:
    """A function's text without its comments and layout. Empty for a class, whose methods count instead."""
    if not inspect.isfunction(function):
        return ""
    try:
        text = textwrap.dedent(inspect.getsource(function))
    except OSError:  # it was typed at a prompt
        return ""
    try:
        return ast.unparse(ast.parse(text))
    except SyntaxError:  # a lambda in the middle of a statement
        return text
