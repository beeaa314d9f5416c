"""The five analyses, each as one call that gives a table and a figure."""

import io
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import nn
from torch_geometric.data import Data
from tqdm import tqdm

from shiftlab import analysis, plots, registry
from shiftlab._utils import Count, ShiftlabError, require
from shiftlab.data.splits import Split
from shiftlab.data.statistics import feature_types, z_value
from shiftlab.methods.es_gnn import ESGNN
from shiftlab.methods.shift import shifted
from shiftlab.nn import input_axis
from shiftlab.own_model.copies import AnyModel, arguments
from shiftlab.own_model.tracing import feature_weights, gradient_rows, parts
from shiftlab.probes.patient import Patient, Trained
from shiftlab.training import Recipe

_Trainings = dict[tuple[Any, ...], Callable[[int], Trained]]
_DEPTHS = ("layers", "num_layers", "n_layers", "nlayers", "num_layer", "depth")
_TYPES = {"T1": ("indigo", "-"), "T2": ("green", "--"), "T3": ("orange", "-."), "T4": ("red", ":")}
_PLACES = "T1 features occur in a training node, T2 one hop from one, T3 two hops, and T4 farther or nowhere."


@dataclass(frozen=True)
class Probe:
    """The `table` of an analysis, with its `figure` and that figure's `caption`.

    The figure still fits after `figure.set_figwidth(3.3)`. `runs` holds the scores behind `depth`'s curve.
    """

    table: pd.DataFrame = field(repr=False)
    figure: Figure = field(repr=False)
    caption: str
    runs: pd.DataFrame | None = field(default=None, repr=False)

    def _repr_png_(self) -> bytes:
        self.figure.savefig(file := io.BytesIO(), format="png", dpi=110)
        return file.getvalue()


def _examined(patient: Patient) -> tuple[nn.Module, str]:
    """A copy of a module as it is, or any other model after training, and the words that say which."""
    if isinstance(patient.model, nn.Module):
        return patient.copy(), "with its weights as they are"
    trained = patient.train()
    return trained.module, f"at epoch {trained.epoch} of one run"


def _weights(patient: Patient, module: nn.Module) -> dict[tuple[str, str], int]:
    """The matrices that multiply X, which then hold the gradient of one training step."""
    return feature_weights(module, patient.calls(module, as_in_training=True), patient.data.num_features)


def _scored(patient: Patient, trainings: _Trainings, seeds: int, *keys: str) -> pd.DataFrame:
    """One row for each training and seed, under the parts of the training's key."""
    rows = []
    for key, run in tqdm(list(product(trainings, range(seeds))), unit="run", leave=False, disable=None):
        score = partial(patient.score, trainings[key](run).logits)
        rows.append((*key, patient.seed + run, score(patient.split.val), score(patient.split.test)))
    return pd.DataFrame(rows, columns=[*keys, "seed", "val", "test"])


def _log_scale(ax: Axes, values: pd.Series) -> None:
    """Logarithmic, with a linear stretch at the bottom that shows an exact zero."""
    powers = np.log10(values[(values > 0) & np.isfinite(values)])
    low, high = (np.floor(powers.min()), powers.max()) if len(powers) else (0, 0)
    stretch = max(0.5, (high - low) / 4)  # in powers of ten
    ax.set_yscale("symlog", linthresh=10.0**low, linscale=stretch)
    ax.set_ylim(-0.3 * 10.0**low, 10.0 ** (high + stretch / 2))
    ax.locator_params(axis="y", numticks=5)
    ax.minorticks_off()


@rc_context()
def dead_rows(model: AnyModel, data: Data, split: Split | str | None = None, **options: Any) -> Probe:
    """Which features get no gradient at all? One row a `feature`, with its `type`, `gradient` and whether it is `dead`.

    The gradient is the norm, over all the weights that multiply the feature, of one training step without dropout.
    A name or a builder is measured at the start of training.
    """
    patient = Patient.of(model, data, split, **options)
    module = patient.copy()
    gradient = gradient_rows(module, _weights(patient, module)).numpy()
    types = [f"T{kind}" for kind in feature_types(patient.data, patient.split).tolist()]
    table = pd.DataFrame({"feature": range(len(types)), "type": types, "gradient": gradient, "dead": gradient == 0})
    counts = pd.crosstab(table["type"], table["dead"]).reindex(index=list(_TYPES), columns=[False, True], fill_value=0)
    live, dead = counts[False], counts[True]
    summary = f"{dead.sum():,} of {len(table):,} rows are dead"

    figure, ax = plots.panels(height=2.8)
    ax.barh(counts.index, live, color=plots.PALETTE["blue"], label="Live")
    bars = ax.barh(counts.index, dead, left=live, color=plots.PALETTE["red"], label="Dead")
    ax.bar_label(bars, [f"{count:,} dead" for count in dead], padding=3)
    ax.set(title=summary, xlabel="Features", ylabel="Type of feature", xlim=(0, 1.5 * (live + dead).max()))
    ax.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=2)
    caption = f"In the weights that multiply X, {summary}: the loss gives them no gradient. {_PLACES}"
    return Probe(table, figure, caption)


def _shiftable(patient: Patient) -> list[str]:
    """The names of the linear maps that receive X. A model that is shifted already has none to offer."""
    if not (isinstance(patient.model, str) and registry.lookup(patient.model)[0]):
        module = patient.copy()
        with suppress(ShiftlabError):
            return [name for name, _ in _weights(patient, module) if input_axis(parts(module)[name]) is not None]
    return []


def _in_turns(patient: Patient, names: list[str], s: float, run: int) -> Trained:
    """Train as Shift-GNN does, with every second step in the shifted space."""
    z = z_value(patient.data, patient.split)

    def take_turns(epoch: int, module: nn.Module) -> None:
        shifts.close()
        for name in names if epoch % 2 else []:
            shifts.enter_context(shifted(parts(module)[name], s, z))

    with ExitStack() as shifts:
        return patient.train(run, take_turns)


@rc_context()
def epsilon(
    model: AnyModel,
    data: Data,
    split: Split | str | None = None,
    *,
    epsilons: Sequence[float] = (0.1, 0.3, 1.0),
    seeds: int = 3,
    **options: Any,
) -> Probe:
    """How large a constant can the model stand? One row a run: `epsilon`, `moved`, `seed`, `val` and `test`.

    Fresh copies are trained at ε = 0 and at each of `epsilons`. `moved` is "features" for training on X + ε, and "both"
    for Shift-GNN's training, which moves the plane as well.
    """
    require("seeds", seeds, Count)
    for value in epsilons:
        require("each of epsilons", value, float)
    patient = Patient.of(model, data, split, **options)
    names = _shiftable(patient)
    trainings: _Trainings = {(0.0, "features"): patient.train}
    for s in filter(None, epsilons):
        trainings[s, "features"] = patient.with_data(x=patient.data.x + s).train
        if names:
            trainings[s, "both"] = partial(_in_turns, patient, names, s)
    table = _scored(patient, trainings, seeds, "epsilon", "moved")
    if names:  # at ε = 0 nothing moves, so both curves start from the same runs
        table = pd.concat([table, table[table["epsilon"] == 0].assign(moved="both")])
    table = table.sort_values(["epsilon", "seed"], ignore_index=True)

    figure, ax = plots.panels(height=3.2)
    labels = {"features": "Features only", "both": "Features and plane"}
    plots.curves(ax, table.replace({"moved": labels}), "epsilon", by="moved")
    ax.set(xlabel="ε", ylabel=f"Test {patient.task.metric} (%)", ylim=(0, 102))
    figure.legend(loc="outside upper center")
    caption = f"Training with ε added to every feature: {_over(seeds)}."
    if not names:
        caption += " The plane is not moved: that needs an unshifted model whose first layer is a linear map of X."
    return Probe(table, figure, caption)


def _over(seeds: int) -> str:
    return f"the mean of {seeds} seeds, ± one standard deviation" if seeds > 1 else "one seed"


@rc_context()
def per_hop(model: AnyModel, data: Data, split: Split | str | None = None, **options: Any) -> Probe:
    """How much gradient reaches the features at each distance from the labels, while a fresh copy trains?

    One row for each `epoch` and `type`, with the `mean` and `std` over that type's features of the gradient's norm.
    """
    patient = Patient.of(model, data, split, **options)
    weights, norms = _weights(patient, patient.copy()), []
    patient.train(callback=lambda _epoch, module: norms.append(gradient_rows(module, weights)))
    table = analysis.by_type(norms, feature_types(patient.data, patient.split))

    figure, ax = plots.panels(height=3.2)
    for kind, own in table.groupby("type"):
        colour, line = _TYPES[str(kind)]
        marker = "o" if len(own) == 1 else ""
        ax.plot(own["epoch"], own["mean"], linestyle=line, marker=marker, color=plots.PALETTE[colour], label=kind)
    _log_scale(ax, table["mean"])
    ax.set(xlabel="Epoch", ylabel="Mean length of a row of ∇W")
    figure.legend(loc="outside upper center", ncols=4, handlelength=1.5, columnspacing=0.8)
    return Probe(table, figure, f"The loss gradient of the weights that multiply X, in one run. {_PLACES}")


@rc_context()
def correlation(model: AnyModel, data: Data, split: Split | str | None = None, **options: Any) -> Probe:
    """Do the hidden units repeat one another? The table has their absolute correlations, and NaN for a constant unit.

    The units are those that the last layer with weights receives. For ES-GNN they are its two channels.
    """
    patient = Patient.of(model, data, split, **options)
    module, when = _examined(patient)
    if isinstance(module, ESGNN):
        *_, last = module.eval().propagate(module.read(patient.task.graph))
        units = torch.cat([last.z_r, last.z_ir], dim=1)
    elif later := [call for call in patient.layers(module) if not call.from_data and list(call.module.parameters())]:
        units = later[-1].input.flatten(1)
    else:
        raise ShiftlabError("This model has no hidden units to correlate: none of its layers reads a learnt state.")
    table = pd.DataFrame(analysis.correlations(units))
    constant = int(table.isna().all().sum())

    figure, ax = plots.panels(height=3.6)
    channels = ["$Z_R$", "$Z_{IR}$"] if isinstance(module, ESGNN) else []
    title = f"{len(table)} units, {constant} constant"
    mesh = plots.correlation_map(ax, table.to_numpy(), title, channels=channels)
    figure.colorbar(mesh, ax=ax, label="Absolute correlation", location="bottom", shrink=0.6)
    return Probe(table, figure, f"Correlations between the model's last hidden units, {when}. Constant units are grey.")


def _profile(patient: Patient, module: nn.Module) -> pd.DataFrame:
    rows = []
    for number, call in enumerate(patient.layers(module, as_in_training=True), start=1):
        energy = analysis.dirichlet_energy(call.output.flatten(1), patient.data.edge_index)
        gradients = [weight.grad for weight in call.module.parameters() if weight.grad is not None and weight.dim() > 1]
        size = float(nn.utils.parameters_to_vector(gradients).double().norm()) if gradients else np.nan
        silent = np.nan if call.gradient is None else float((call.gradient == 0).all(dim=0).float().mean())
        rows.append((number, call.name or type(module).__name__, energy, size, silent))
    if not rows:
        raise ShiftlabError("This model has no layers to show: it calls no convolution and no linear map.")
    return pd.DataFrame(rows, columns=["layer", "name", "energy", "gradient", "silent"])


def _deepened(patient: Patient, depths: Sequence[int], seeds: int) -> pd.DataFrame | None:
    """Runs of the model and of its two controls at each depth, if it is built with an option for its layers."""
    if isinstance(model := patient.model, nn.Module) or not len(depths):
        return None
    known = [*patient.options, *(Recipe.of(model, {}).options if isinstance(model, str) else arguments(model))]
    if not (option := next((name for name in _DEPTHS if name in known), None)):
        return None
    budget: dict[str, Any] = {"epochs": patient.schedule.epochs, "metric": patient.task.metric}
    averaging = Patient.of("sgc", patient.data, patient.split, patient.seed, patient.device, **budget)
    trainings: _Trainings = {}
    for layers in depths:
        deep = patient.with_options(**{option: layers})
        trainings["The model", layers] = deep.train
        trainings["No edges", layers] = deep.with_edges(patient.data.edge_index[:, :0]).train
        trainings["Averaging only", layers] = averaging.with_options(layers=layers).train
    return _scored(patient, trainings, seeds, "model", "depth")


@rc_context()
def depth(
    model: AnyModel,
    data: Data,
    split: Split | str | None = None,
    *,
    depths: Sequence[int] = (2, 4, 8, 16),
    seeds: int = 3,
    **options: Any,
) -> Probe:
    """What happens from layer to layer? One row for each convolution or linear map, in the order in which they run.

    `energy` is the Dirichlet energy of the layer's output, which is 0 when neighbours are alike. `gradient` is the norm
    of its weight matrices' gradient. `silent` is the share of its units through which no gradient passes.

    A name or builder with an option such as `layers` or `num_layers` is also trained at each of `depths`, beside two
    controls: itself without edges, and averaging without further weights (SGC). Those scores are the probe's `runs`.
    """
    require("seeds", seeds, Count)
    for value in depths:
        require("each of depths", value, Count)
    patient = Patient.of(model, data, split, **options)
    module, when = _examined(patient)
    table, runs = _profile(patient, module), _deepened(patient, depths, seeds)

    count = 3 if runs is None else 4
    figure, axes = plots.panels(rows=count, height=1.5 * count + 0.8, height_ratios=[1, 1, 1, 1.6][:count])
    titles = "Dirichlet energy", "Gradient of the weights", "Silent units (%)"
    shown = table["energy"], table["gradient"], 100 * table["silent"]
    for ax, title, values in zip(axes[:3], titles, shown, strict=True):
        ax.plot(table["layer"], values, marker="o")
        ax.set(title=title, xlim=(0.5, len(table) + 0.5))
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    _log_scale(axes[0], table["energy"])
    _log_scale(axes[1], table["gradient"])
    axes[2].set(xlabel="Layer", ylim=(-8, 108))
    caption = f"The model layer by layer, {when}."
    if runs is None:
        return Probe(table, figure, f"{caption} A curve against depth needs a builder with an option for its layers.")

    plots.curves(axes[3], runs, "depth")
    axes[3].set_xscale("log", base=2)
    axes[3].set_xticks(depths, depths)
    axes[3].set(title=f"Test {patient.task.metric} (%)", xlabel="Depth")
    figure.legend(loc="outside lower center", ncols=2, columnspacing=0.6)
    return Probe(table, figure, f"{caption} Below, its score against depth, with two controls: {_over(seeds)}.", runs)
