"""A module's layers in the order in which they run, found by following a forward pass."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from shiftlab._utils import ShiftlabError
from shiftlab.nn.model import input_axis


@dataclass
class Call:
    """One call of a layer, with copies of what it received and returned, before any activation.

    `nested` says that another layer made the call, as a convolution calls its linear map. `from_data` says that the
    input depends on no weight. A backward pass fills in the `gradient` at the output.
    """

    name: str
    module: nn.Module
    input: Any
    nested: bool
    from_data: bool
    output: Any = None
    gradient: Tensor | None = None


def parts(module: nn.Module) -> dict[str, nn.Module]:
    """As `named_modules`, but with the modules that torch overlooks because a plain list or dict holds them."""
    found = dict(module.named_modules())
    for name, part in list(found.items()):
        for attribute, held in vars(part).items():
            if not isinstance(held, list | tuple | dict):
                continue
            for key, item in held.items() if isinstance(held, dict) else enumerate(held):
                if isinstance(item, nn.Module) and item not in found.values():
                    prefix = f"{name}.{attribute}.{key}".lstrip(".")
                    found |= {f"{prefix}.{inner}".rstrip("."): each for inner, each in parts(item).items()}
    return found


def _is_layer(part: nn.Module, is_whole: bool) -> bool:
    """A convolution, a linear map, or a part with weights of its own. A normalisation has no matrix, and is none."""
    if isinstance(part, MessagePassing) or input_axis(part) is not None:
        return True
    has_matrix = any(nn.parameter.is_lazy(p) or p.dim() > 1 for p in part.parameters())
    return has_matrix and not is_whole and bool(list(part.parameters(recurse=False)))


@contextmanager
def following(module: nn.Module) -> Iterator[list[Call]]:
    """Gives a list, which collects the calls of the module's layers within this block."""
    calls: list[Call] = []
    running: list[Call] = []

    def enter(name: str, layer: nn.Module, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        given = next(iter([*args, *keywords.values()]), None)
        from_data = not getattr(given, "requires_grad", False)
        kept = given.detach().clone() if isinstance(given, Tensor) else given
        calls.append(Call(name, layer, kept, bool(running), from_data))
        running.append(calls[-1])

    def leave(_layer: nn.Module, _args: Any, output: Any) -> None:
        call = running.pop()
        states = output[0] if isinstance(output, tuple) else output  # attention weights may come second
        call.output = states.detach().clone()
        if states.requires_grad:
            states.register_hook(partial(setattr, call, "gradient"))

    with ExitStack() as hooks:
        for name, part in parts(module).items():
            if _is_layer(part, part is module):
                hooks.enter_context(part.register_forward_pre_hook(partial(enter, name), with_kwargs=True))
                hooks.enter_context(part.register_forward_hook(leave))
        yield calls


def feature_weights(module: nn.Module, calls: list[Call], features: int) -> dict[tuple[str, str], int]:
    """The matrices that multiply X, by the names of their layer and their own, each with its axis over the features.

    SAGE has two. A model that calls no such layer may hold the matrix itself, as in `x @ self.W`.
    """
    wide: dict[tuple[str, str], int] = {}
    from_data: dict[tuple[str, str], int] = {}
    for call in calls:
        if getattr(call.input, "shape", (0,))[-1] == features:
            wide |= _matrices(call.name, call.module, features)
            from_data |= _matrices(call.name, call.module, features) if call.from_data else {}
    first = dict(list(wide.items())[:1])  # a norm with weights may come before the first map
    if found := from_data or _matrices("", module, features) or first:
        return found
    raise ShiftlabError(
        f"This analysis reads the weights that multiply X, and no layer of this model receives its {features:,} "
        "features. Choose a model that starts with a linear map of X."
    )


def _matrices(name: str, layer: nn.Module, features: int) -> dict[tuple[str, str], int]:
    axis = input_axis(layer)
    return {
        (name, own): weight.shape.index(features) if axis is None else axis
        for own, weight in layer.named_parameters(recurse=False)
        if weight.dim() == 2 and features in weight.shape
    }


def gradient_rows(module: nn.Module, weights: dict[tuple[str, str], int]) -> Tensor:
    """For each feature, the norm of its rows of ∇W in the module's `feature_weights`, after a backward pass."""
    layers = parts(module)
    found = [(layers[layer].get_parameter(own).grad, axis) for (layer, own), axis in weights.items()]
    gradients = [gradient.movedim(axis, 0) for gradient, axis in found if gradient is not None]
    if not gradients:
        raise ShiftlabError("The weights that multiply X get no gradient at all: they are frozen, or detached.")
    return torch.cat(gradients, dim=1).double().norm(dim=1).cpu()
