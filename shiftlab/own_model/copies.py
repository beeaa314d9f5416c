"""New modules from what a user hands over: a class or function that builds one, or a module to copy."""

import copy
import inspect
import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from shiftlab._utils import ShiftlabError
from shiftlab.own_model.tracing import parts

AnyModel = str | nn.Module | Callable[..., nn.Module]

_INPUTS = re.compile(r"(^|_)(in|input)(_|$)|^(num_|n_?)(node_)?feat")
_OUTPUTS = re.compile(r"(^|_)(out|output)(_|$)|class")
_OTHERS = re.compile(r"hid|layer|depth|drop|head")


def arguments(builder: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """A builder's named arguments."""
    parameters = inspect.signature(builder).parameters
    return {name: p for name, p in parameters.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def built(builder: Callable[..., Any], features: int, classes: int, options: dict[str, Any]) -> nn.Module:
    """Call a builder. The two sizes go to arguments with names such as `in_channels` and `num_classes`, or else to
    those that it requires. A builder may take neither."""
    free = {name: p for name, p in arguments(builder).items() if name not in options}
    given, unplaced = dict(options), []
    for size, pattern in ((features, _INPUTS), (classes, _OUTPUTS)):
        names = [name for name in free if pattern.search(name)]
        if names:
            given[names[0]] = size
        else:
            unplaced.append(size)
    required = [name for name, p in free.items() if p.default is p.empty and name not in given]
    sizes = [name for name in required if not _OTHERS.search(name)]
    if len(sizes) == len(unplaced):
        given |= dict(zip(sizes, unplaced, strict=True))
    if missing := [name for name in required if name not in given]:
        raise ShiftlabError(f"This model needs {' and '.join(missing)} to be built. Pass {missing[0]}=... with it.")
    try:
        module = builder(**given)
    except TypeError as error:
        raise ShiftlabError(f"This model could not be built from its options: {error}") from error
    if not isinstance(module, nn.Module):
        raise ShiftlabError(f"A builder must return a torch module, not {type(module).__name__}.")
    return module


def copied(module: nn.Module) -> nn.Module:
    """A deep copy, without the graph that a PyG layer may have cached, and without `torch.compile`."""
    if isinstance(module, torch.jit.ScriptModule):
        raise ShiftlabError("A TorchScript module hides its layers. Pass the model as it was before torch.jit.")
    module = getattr(module, "_orig_mod", module)
    attributes = [value for part in parts(module).values() for value in vars(part).values()]
    computed = {id(v): v.detach().clone() for v in attributes if isinstance(v, Tensor) and not v.is_leaf}
    twin = copy.deepcopy(module, computed)  # torch refuses to copy a state that was kept from a training pass
    for part in parts(twin).values():
        for name in vars(part):
            if name.startswith("_cached_"):
                setattr(part, name, None)
    return twin


def redraw(module: nn.Module, trained: bool) -> None:
    """New initial weights, in place. Shuffling those of an untrained module keeps its author's initialisation."""
    for part in reversed(parts(module).values()):  # a module's own reset comes after those of its parts
        weights = [p for p in part.parameters(recurse=False) if not nn.parameter.is_lazy(p)]
        for weight in weights:
            if weight.requires_grad:
                weight.data = weight.data.flatten()[torch.randperm(weight.numel())].view_as(weight)
        if trained and hasattr(part, "reset_parameters"):
            part.reset_parameters()  # type: ignore[operator]
