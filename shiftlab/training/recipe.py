"""From a model's name and a user's options to everything that one run needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import scipy.sparse as sp
from torch import nn

from shiftlab import registry
from shiftlab._utils import ShiftlabError
from shiftlab._utils.options import default_options, distribute, options_of
from shiftlab.methods.informed import Informed
from shiftlab.methods.shift import Shift
from shiftlab.nn import Graph, Method, Model, Scaling, Schedule, move
from shiftlab.own_model.adapters import Factory, UserModel, as_model

_ABILITIES = {"weighted": ("takes_weights", "edge weights"), "directed": ("takes_direction", "the edges' direction")}


def takes(model: object, option: str) -> bool:
    """Whether a model, or its class, can be `weighted` or `directed`."""
    return getattr(model, _ABILITIES[option][0], False)


@dataclass(frozen=True)
class Recipe:
    """A checked choice of model, schedule and shift. `options` holds all their settings, and `given` the user's."""

    model: Callable[..., Model] | nn.Module
    model_options: dict[str, Any]
    schedule: Schedule
    shift: Shift | Informed | None
    name: str = "your own model"
    given: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, model: str | nn.Module, options: dict[str, Any], methods: Mapping[str, Method] = registry.METHODS
    ) -> "Recipe":
        if isinstance(model, nn.Module):
            kept = {"normalize": model.normalize} if isinstance(model, Model) else {}
            return cls(model, {}, Schedule(**distribute(kept | options, "your own model", Schedule)[0]), None)
        if not isinstance(model, str):
            raise ShiftlabError(f"The model must be a name or a torch.nn.Module, not {type(model).__name__}.")
        prefix, method = registry.lookup(model, methods)
        given = method.defaults | (prefix.defaults_on(method) if prefix else {}) | options
        schedule, own, *shift = distribute(given, model, Schedule, method.model, *([prefix.shift] if prefix else []))
        own = {name: v for name, v in default_options(method.model).items() if not hasattr(Schedule, name)} | own
        if "directed" in options_of(method.model) or getattr(method.model, "takes_any", False):
            own |= {} if given.get("directed") is None else {"directed": given["directed"]}  # it shapes the model too
        shifts = prefix.shift(**shift[0]) if prefix else None
        recipe = cls(method.model, own, Schedule(**schedule), shifts, model.lower(), options)
        if not isinstance(method.model, Factory):  # a user's model shows what it takes once it is built
            recipe._check(method.model)
        return recipe

    def _check(self, model: object) -> None:
        for option, (_, what) in _ABILITIES.items():
            if getattr(self.schedule, option) and not takes(model, option) and option not in self.model_options:
                able = ", ".join(name for name, method in registry.BUILT_IN.items() if takes(method.model, option))
                remedy = f"Train it with {option}=False, or choose from: {able}."
                raise ShiftlabError(f"{self.name} cannot use {what}. {remedy}")

    def using(self, options: dict[str, Any]) -> "Recipe":
        """With other values for some options. One that both the model and its schedule have changes in both."""
        if self.shift and options.keys() <= vars(self.shift).keys():
            return replace(self, shift=replace(self.shift, **options))
        common = {name: value for name, value in options.items() if name in vars(self.schedule)}
        own = {name: v for name, v in options.items() if name not in common or name in self._own_names}
        return replace(self, schedule=replace(self.schedule, **common), model_options=self.model_options | own)

    @property
    def _own_names(self) -> list[str]:
        return [] if isinstance(self.model, nn.Module | Factory) else [*options_of(self.model)]

    @property
    def options(self) -> dict[str, Any]:
        own = vars(self.schedule) | self.model_options
        return own | {name: v for name, v in (vars(self.shift) if self.shift else {}).items() if name not in own}

    def build(self, graph: Graph, classes: int, scaling: Scaling | None = None) -> Model:
        """The model, set to read graphs as this one is to be read."""
        schedule = self.schedule
        if isinstance(self.model, nn.Module):
            model = as_model(self.model, classes)
        else:
            model = self.model(graph.features.shape[1], classes, **self.model_options)
        self._check(model)
        model.normalize = sp.issparse(graph.features) if schedule.normalize == "sparse" else schedule.normalize
        model.rescaling = None if schedule.rescale is False else scaling
        if model.rescaling and isinstance(model, UserModel):
            model.rescaling = model.rescaling.without(model.looked_up(graph))
        model.directed = bool(schedule.directed)
        model.needs_one_way = model.directed and model.takes_direction and graph.one_way

        offered = [name for name in ("edge_weight", "edge_attr") if name in graph.source]
        wanted = model.asks if isinstance(model, UserModel) else ["edge_weight"] if model.takes_weights else []
        model.weighted = any(name in wanted for name in offered) if schedule.weighted is None else schedule.weighted
        heeds_weights = "edge_weight" in offered and schedule.weighted is not False and model.reads_edges
        model.typical_weight = graph.typical_weight if heeds_weights else None
        move(model, graph.device)
        return model.to(graph.dtype)
