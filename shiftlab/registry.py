"""Every method by name, with its source, its defaults and the space in which it is tuned."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from torch import nn

from shiftlab._utils import ShiftlabError, refuse_unknown
from shiftlab._utils.options import default_options, distribute, options_of
from shiftlab.baselines import RIVALS, SIMPLE
from shiftlab.compiled.es_gnn import CompiledESGNN, CompiledPairwise
from shiftlab.methods import es_gnn, informed, pairwise, shift
from shiftlab.nn import Method, Prefix, Range, Schedule, Space, backbones, read_space
from shiftlab.own_model.adapters import Factory

BUILT_IN = {
    **backbones.METHODS,
    "es-gnn": replace(es_gnn.METHOD, model=CompiledESGNN),
    "es-gnn-d": replace(es_gnn.DUAL, model=CompiledESGNN),
    "es-gnn-pairwise": replace(pairwise.METHOD, model=CompiledPairwise),
    **SIMPLE,
    **RIVALS,
}
METHODS = dict(BUILT_IN)
PREFIXES = {"shift": shift.PREFIX, "flip": shift.FLIP, "informed": informed.PREFIX}


def register(
    name: str,
    factory: Callable[..., nn.Module],
    defaults: Mapping[str, Any] | None = None,
    space: Mapping[str, Any] | None = None,
) -> None:
    """Give your own model a name, for `fit`, `compare`, `tune` and studies, with or without a prefix such as `shift-`.

    `factory(in_channels, classes, **options)` returns a module with `forward(x, edge_index)`. Each run calls it
    afresh under the run's seed. `defaults` holds options of the factory or of training, such as `lr`.
    In `space`, a list is a set of choices and a tuple `(low, high)` is a range: of whole numbers if both ends are, and
    on a log scale if `high` is at least ten times a positive `low`. Without one, `lr` and `weight_decay` are tuned.
    Registering a name again replaces the model. shiftlab's own names are refused.
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.+-]*", name):
        raise ShiftlabError(f"A model's name has letters, digits and hyphens, as 'my-net' has, unlike {name!r}.")
    key = name.lower()
    if key.partition("-")[0] in PREFIXES or key in BUILT_IN:
        raise ShiftlabError(f"{name!r} is, or starts with, one of shiftlab's own names. Try 'my-{key}'.")
    if not isinstance(defaults or {}, Mapping):
        raise ShiftlabError(f"defaults is a dict, such as {{'hidden': 32}}, not {defaults!r}.")
    model = Factory(name, factory)
    searched = read_space({"lr": (1e-3, 1e-1), "weight_decay": (1e-6, 1e-2)} if space is None else space)
    required = set(options_of(model)) - set(default_options(model))
    lowest = {n: v.low if isinstance(v, Range) else v[0] for n, v in searched.items()}
    given = {n: v for n, v in lowest.items() if n in required} | dict(defaults or {})
    distribute(lowest | given, name, Schedule, model, *(prefix.shift for prefix in PREFIXES.values()))
    METHODS[key] = Method(model, name, "", "Your own model.", "", given, searched)


def lookup(name: str, methods: Mapping[str, Method] = METHODS) -> tuple[Prefix | None, Method]:
    """Split a name such as `shift-gcn` into its prefix and its method."""
    head, _, rest = name.lower().partition("-")
    if name.lower() in methods:
        return None, methods[name.lower()]
    if head not in PREFIXES:
        refuse_unknown("model", [*methods, *(f"{prefix}-gcn" for prefix in PREFIXES)], name)
    refuse_unknown(f"model after {head}-:", methods, rest)
    if not methods[rest].shiftable:
        raise ShiftlabError(f"{head}- needs a model that starts with a linear map of X; {rest} does not. Use {rest}.")
    return PREFIXES[head], methods[rest]


def search_space(name: str) -> Space:
    """The options that tuning varies for a model, with those of its prefix."""
    prefix, method = lookup(name)
    return method.space | (prefix.space_on(method) if prefix else {})


def title(name: str) -> str:
    """The name as tables and figures print it. Approximations carry a dagger."""
    prefix, method = lookup(name)
    head = f"{name.partition('-')[0].capitalize()}-" if prefix else ""
    return head + method.title + ("†" if method.approximation else "")
