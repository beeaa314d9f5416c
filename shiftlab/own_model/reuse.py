"""A module remembers the nodes that it has trained on, so that a later run does not score it on them."""

from typing import Any

import torch
from torch import nn

from shiftlab._utils import ShiftlabError
from shiftlab.nn import Model

Marks = dict[str, tuple[int, int, float]]
"""For each node's id: its label, its degree and a checksum of its features."""


def _sums(module: nn.Module) -> dict[str, float]:
    matrices = ((name, w) for name, w in module.named_parameters() if not nn.parameter.is_lazy(w) and w.dim() > 1)
    return {name: float(weight.detach().cpu().double().sum()) for name, weight in matrices}


def note(model: Model, initial: dict[str, Any], nodes: Marks) -> None:
    """Leave on the module the nodes that trained it, and the sums of the weights that they changed."""
    module, changed = model.bare, {}
    for name, total in _sums(module).items():
        before = initial.get(name if module is model else f"module.{name}")
        if before is not None and not torch.equal(before.cpu(), module.get_parameter(name).cpu()):
            changed[name] = total
    _, earlier = getattr(module, "_trained_on", ({}, {}))
    module._trained_on = changed, earlier | nodes  # type: ignore[assignment]


def trained_on(module: nn.Module) -> Marks:
    """The nodes that `fit` has trained this module on. It forgets them once its weights have been drawn again."""
    sums, nodes = getattr(module, "_trained_on", ({}, {}))
    if sums and not sums.items() & _sums(module).items():
        del module._trained_on
        return {}
    return nodes


def refuse_seen(trained: Marks, scored: Marks) -> None:
    pairs = [(trained[name], mark) for name, mark in scored.items() if name in trained]
    seen = sum(then[0] == now[0] and (then[1] == now[1] or then[2] == now[2]) for then, now in pairs)
    if seen and seen >= 0.9 * len(pairs):  # in another graph, a few nodes agree by chance
        raise ShiftlabError(
            f"This module has already trained on {seen:,} of the nodes that would now score it. Build a new one for "
            "each run, or call shiftlab.register('my-net', MyNet) and fit 'my-net'. To train on, pass the same split."
        )
