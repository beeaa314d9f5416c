"""The controls of "From symptom to cure". Each measures a sign on the patient, and yields what is worth a training."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch_geometric.utils import coalesce

from shiftlab._utils import ShiftlabError
from shiftlab.data.names import class_names
from shiftlab.data.statistics import homophily
from shiftlab.data.twins import row_groups, twin_groups
from shiftlab.methods.informed import feature_directions
from shiftlab.nn import normalised
from shiftlab.own_model import repairs
from shiftlab.probes.patient import Patient

FAR = 10  # hops beyond which a change may be lost in rounding
Strength = Literal["proof", "sign", "hunch"]


@dataclass(eq=False)
class Control:
    """The `treated` patient is the same experiment with one suspect taken away.

    The `evidence` was measured before it ran. It is a "proof" if it shows the cause by itself, and a "sign" if it
    only points there. On a mere "hunch", the control has to gain more.
    """

    cause: str
    name: str
    treated: Patient
    evidence: str
    strength: Strength = "proof"
    nodes: Tensor | None = None  # those that are scored, if not all the validation nodes


def _differ(a: Tensor, b: Tensor) -> bool:
    """By more than the rounding of sums, whose order varies on a GPU."""
    return bool((a - b).abs().max() > 1e-4 * a.abs().max())


def untrained_layers(patient: Patient) -> Iterator[Control]:
    """Look for weights that change the answers, and that the optimiser or the gradient does not reach."""
    module = patient.copy(fresh=True)
    patient.calls(module)
    known, answers, stuck = set(module.parameters()), patient.answers(module), []
    for name, weight in repairs.matrices(module).items():
        if weight not in known or weight.grad is None:
            weight.data.neg_()
            if _differ(answers, patient.answers(module)):  # a layer that is declared and never used does no harm
                held = "it is cut off from the loss" if weight.requires_grad else "it is frozen"
                reason = held if weight in known else "model.parameters() does not hold it"
                stuck.append(f"{name} shapes the answers and never trains: {reason}.")
            weight.data.neg_()
    if stuck:
        evidence = stuck[0] + (f" {len(stuck)} weight matrices never train." if len(stuck) > 1 else "")
        yield Control("untrained-layers", "train every layer", patient.repaired(repairs.release), evidence)


def random_at_test(patient: Patient) -> Iterator[Control]:
    """Score the same model twice."""
    module = patient.copy(fresh=True)
    if _differ(patient.answers(module, run=0), patient.answers(module, run=1)):
        evidence = "After model.eval(), two passes over the same graph give different answers."
        yield Control("random-at-test", "no dropout when scoring", patient.repaired(repairs.quieten), evidence)


def squashed_output(patient: Patient) -> Iterator[Control]:
    """See what the forward pass does last."""
    module = patient.copy(fresh=True)
    with repairs.Ending() as ending:
        logits = patient.answers(module)
    if squash := ending.undone(logits)[1]:
        evidence = f"The forward pass ends in a {squash}, and the cross-entropy then applies a softmax of its own."
        yield Control("squashed-output", f"no {squash} at the end", patient.repaired(repairs.unsquash), evidence)


def leak(patient: Patient) -> Iterator[Control]:
    """Score the same runs without the validation nodes that have a duplicate in training."""
    graph, train, val = patient.task.graph, patient.split.train, patient.split.val
    few_kinds = 10 * len(set(row_groups(graph.features))) < graph.num_nodes  # such as degrees: no duplicates
    features = np.ones((graph.num_nodes, 1)) if few_kinds else graph.features
    groups = torch.from_numpy(twin_groups(features, graph.adjacency))
    copied = torch.isin(groups[val], groups[train])
    if 0.02 * len(val) < copied.sum() < len(val) - 10:
        evidence = f"{copied.sum():,} of {len(val):,} validation nodes have a duplicate among the training nodes."
        yield Control("leak", "score without the duplicates", patient, evidence, "sign", nodes=val[~copied])


def feature_scale(patient: Patient) -> Iterator[Control]:
    """If some features are large, tiny or far from zero, standardise them. A sparse column is brought within ±1."""
    x = patient.data.x
    sizes, offset, spread = x.square().mean(dim=0).sqrt(), x.mean(dim=0).norm(), x.std(dim=0).norm()
    if offset > 2 * spread > 0 and x.mean(dim=0).abs().median() > 2 * x.std(dim=0).median():
        evidence = f"The features share an offset, {offset / spread:,.0f} times as large as their differences."
    elif sizes.max() > 5:
        evidence = f"Column {int(sizes.argmax())} has values of about {sizes.max():,.0f}, where training expects 1."
    elif 0 < spread < 0.15:
        evidence = f"The features are tiny: a node's row differs from the mean row by about {spread:.1g}."
    else:
        return
    x = x - x.median(dim=0).values
    units = torch.where((x == 0).float().mean(dim=0) > 0.5, x.abs().amax(dim=0), x.std(dim=0))
    treated = patient.with_data(x=x / units.where(units > 0, 1))
    yield Control("feature-scale", "standardise the features", treated, evidence, "sign")


def learning_rate(patient: Patient) -> Iterator[Control]:
    """Try a larger rate if the training labels are not yet fitted, and a smaller one."""
    lr, fitted = patient.schedule.lr, patient.mean_score(patient.split.train, "accuracy")
    evidence = f"At lr={lr:g}, the model gets {fitted:.0%} of its own training nodes right."
    rates: dict[float, Strength] = {}
    if lr < 0.001 or (lr < 0.03 and fitted < 0.95):
        rates[max(5 * lr, 0.01)] = "sign" if lr < 0.001 else "hunch"
    if lr > 0.03 or (lr > 0.002 and fitted < 0.95):
        rates[min(lr / 10, 0.01)] = "sign" if lr > 0.1 else "hunch"
    for rate, strength in rates.items():
        yield Control("learning-rate", f"lr={rate:g}", patient.with_options(lr=rate), evidence, strength)


def weight_decay(patient: Patient) -> Iterator[Control]:
    """Try less decay if it is large or the training labels are not fitted, and more if they are."""
    decay, fitted = patient.schedule.weight_decay, patient.mean_score(patient.split.train, "accuracy")
    if decay >= 0.01 or (decay > 0 and fitted < 0.95):
        tried = min(decay / 100, 5e-4)
    elif decay < 0.002 and fitted >= 0.95:
        tried = 0.005
    else:
        return
    evidence = f"At weight_decay={decay:g}, the model gets {fitted:.0%} of its own training nodes right."
    strength: Strength = "hunch" if 1e-5 <= decay < 0.01 else "sign"
    treated = patient.with_options(weight_decay=tried)
    yield Control("weight-decay", f"weight_decay={tried:g}", treated, evidence, strength)


def reach(patient: Patient) -> int:
    """How many hops the model sees, up to `FAR`: lay the nodes in a line, shout at one end, and see who hears."""
    node = torch.arange(patient.data.num_nodes - 1, device=patient.device)
    line = patient.with_edges(torch.stack([torch.cat([node, node + 1]), torch.cat([node + 1, node])]))
    x = patient.data.x.clone()
    x[0] = 1e6 * torch.randn(x.shape[1], generator=torch.Generator().manual_seed(0))
    loud, module = line.with_data(x=x), line.copy(fresh=True)
    twin = module if isinstance(patient.model, str) else loud.copy(fresh=True)  # a user's module may cache its input
    heard = ~torch.isclose(line.answers(module), loud.answers(twin), rtol=1e-6, atol=0).all(dim=1)
    return int(heard[1 : FAR + 1].cumprod(dim=0).sum())


def _averaged(patient: Patient, rounds: int) -> Tensor:
    """The features after rounds of averaging over each node and those that send to it. One-way edges stay so."""
    x, (sender, receiver) = patient.data.x, patient.data.edge_index.cpu().numpy()
    links = sp.csr_array((np.ones(len(sender)), (receiver, sender)), (len(x), len(x))) + sp.eye_array(len(x))
    mean = patient.task.graph.sparse(normalised(links, 1, 0))
    for _ in range(rounds):
        x = mean @ x
    return x


def _with_features(patient: Patient, x: Tensor) -> Patient:
    """With `x`, whose rows are put as far from their mean as the old rows are."""
    old, centred = patient.data.x, x - x.mean(dim=0)
    scale = (old - old.mean(dim=0)).norm() / centred.norm().clamp(min=1e-4 * old.norm())
    return patient.with_data(x=old.mean(dim=0) + scale * centred)


def _known_homophily(patient: Patient) -> tuple[float, str]:
    """The adjusted homophily of the training and validation nodes, and in words. NaN if their edges are too few."""
    known, graph = torch.cat([patient.split.train, patient.split.val]), patient.task.graph
    if graph.adjacency[known.numpy()][:, known.numpy()].nnz < 60:
        return np.nan, "Few edges join two labelled nodes."
    seen = copy(patient.data)
    seen.y = torch.full_like(seen.y, -1).index_put((known,), seen.y[known])
    within, adjusted = (homophily(seen)[kind] for kind in ("edge", "adjusted"))
    chance = (within - adjusted) / (1 - adjusted) if adjusted < 1 else np.nan
    words = f"{within:.0%} of labelled edges stay within a class: a homophily of {adjusted:z.2f}, where chance is 0."
    return np.nan if chance >= 0.9 else adjusted, words


def _alone(patient: Patient) -> Patient:
    """Each node is its own only neighbour, so that a mean is still defined."""
    return patient.with_edges(torch.arange(patient.data.num_nodes, device=patient.device).repeat(2, 1))


def over_smoothing(patient: Patient) -> Iterator[Control]:
    """If the model averages many times, give it two rounds instead. If no edges do better still, they are the cause."""
    if patient.task.graph.adjacency.nnz and (hops := reach(patient)) > 3:
        treated = _alone(_with_features(patient, _averaged(patient, 2)))
        evidence = f"The model sees {hops} hops{' or more' * (hops == FAR)}. {_known_homophily(patient)[1]}"
        yield Control("over-smoothing", "two rounds in place of the model's own", treated, evidence, "sign")
        yield from misleading_edges(patient)


def misleading_edges(patient: Patient) -> Iterator[Control]:
    """Unless most edges stay within a class, take them away."""
    agreement, evidence = _known_homophily(patient)
    if patient.task.graph.adjacency.nnz and reach(patient) and not agreement > 0.5:
        strength: Strength = "proof" if abs(agreement) < 0.2 else "sign" if agreement < 0.3 else "hunch"
        yield Control("misleading-edges", "no edges", _alone(patient), evidence, strength)


def under_reaching(patient: Patient) -> Iterator[Control]:
    """Bring distant evidence within reach, by averaging the features before the model sees them."""
    if patient.task.graph.adjacency.nnz and (hops := reach(patient)) < FAR:
        evidence = f"The model sees {hops} hop{'s' * (hops != 1)}."
        for rounds in (2, 8):
            name = f"average the features {rounds} times beforehand"
            treated = _with_features(patient, _averaged(patient, rounds))
            yield Control("under-reaching", name, treated, evidence, "sign" if hops < 2 else "hunch")


def vanishing_gradient(patient: Patient) -> Iterator[Control]:
    """If little of the gradient reaches the first layer of a deep model, add skip connections."""
    layers = patient.layers(patient.copy(fresh=True))
    sizes = [float(c.gradient.norm()) for c in layers if c.gradient is not None and list(c.module.parameters())]
    if len(sizes) >= 5 and sizes[0] < 0.1 * sizes[-1]:
        share = sizes[0] / sizes[-1]
        evidence = f"At the start, the first of {len(sizes)} layers gets {share:.1g} of the last's gradient."
        treated = patient.repaired(partial(repairs.add_skips, [call.name for call in layers[:-1]]))
        strength: Strength = "proof" if share < 1e-3 else "sign"
        yield Control("vanishing-gradient", "add skip connections", treated, evidence, strength)


def one_way_edges(patient: Patient) -> Iterator[Control]:
    """If most edges are listed in one direction only, list them in both. A built-in model does that itself."""
    edges, listed = patient.data.edge_index, torch.arange(patient.data.num_edges, device=patient.device)
    both, like = coalesce(torch.cat([edges, edges.flip(0)], dim=1), listed.repeat(2), patient.data.num_nodes, "min")
    real = coalesce(edges[:, edges[0] != edges[1]]).shape[1]
    lonely = both.shape[1] - coalesce(edges).shape[1]
    if lonely > real / 2 and not isinstance(patient.model, str):
        evidence = f"{lonely:,} of {real:,} edges have no reverse, so one end never hears the other."
        strength: Strength = "proof" if lonely == real else "sign"
        yield Control("one-way-edges", "list each edge both ways", patient.with_edges(both, like), evidence, strength)


def expressive_power(patient: Patient) -> Iterator[Control]:
    """Give the model what averaging cannot compute: the degree, and a walk's chances of returning in 3 to 8 steps."""
    x, links = patient.data.x, patient.task.graph.adjacency
    columns = [np.log1p(links.sum(axis=1))]
    if len(x) <= 5000:  # the powers of a matrix fill in
        step = normalised(links, 1, 0)
        walks = (step @ step).toarray()
        for _ in range(6):
            walks = step @ walks
            columns.append(walks.diagonal().copy())
    if not (varied := [(column - column.mean()) / column.std() for column in columns if column.std() > 1e-5]):
        return
    extra = torch.from_numpy(np.stack(varied, axis=1)).to(x)
    try:
        treated = patient.with_data(x=torch.cat([x, extra], dim=1))
        treated.copy(fresh=True)
    except (RuntimeError, ShiftlabError):  # its width is fixed, so they are added to the first columns
        treated = patient.with_data(x=x + torch.nn.functional.pad(extra, (0, x.shape[1] - extra.shape[1])))
    kinds = len(set(row_groups(patient.task.graph.features)))
    evidence = f"The {len(x):,} nodes have {kinds:,} different row{'s' * (kinds > 1)} of features."
    name = "add the degree and the chances of returning"
    yield Control("expressive-power", name, treated, evidence, "sign" if kinds <= 10 else "hunch")


def rare_class(patient: Patient) -> Iterator[Control]:
    """If accuracy hides a small class that is seldom found, let each class count alike."""
    y, val = patient.data.y, patient.split.val
    counts = y[patient.split.train].bincount(minlength=patient.classes)
    small = [label for label in y[val].unique().tolist() if 0 < 4 * counts[label] < counts.max()]
    if patient.task.metric != "accuracy" or not small:
        return
    found, label = min((patient.mean_score(val[(y[val] == label).cpu()]), label) for label in small)
    score, constant = patient.mean_score(val), patient.constant
    if found < 0.5:
        evidence = (
            f"It finds {found:.0%} of the class {class_names(patient.data, [label])[0]}. Its accuracy is "
            f"{score:.1%}, and always giving the same answer scores {constant:.1%}."
        )
        treated = patient.with_options(class_weight="balanced", metric="balanced-accuracy")
        strength: Strength = "proof" if constant > 0.75 and score < constant + 0.03 else "sign"
        yield Control("rare-class", "let each class count alike, in balanced accuracy", treated, evidence, strength)


def unseen_features(patient: Patient) -> Iterator[Control]:
    """If many words occur in no training node, let each word stand for those that occur near it."""
    x = patient.data.x
    seen, uses = (x[patient.split.train] != 0).any(dim=0), (x[patient.split.val] != 0).sum(dim=0)
    share = float(uses[~seen].sum() / uses.sum())
    evidence = f"{share:.0%} of the features that validation nodes have occur in no training node."
    strength: Strength = "proof" if share > 0.6 else "sign" if share > 0.45 else "hunch"
    for hops, where in ((2, "within two hops"), (0, "in one node")) if share > 0.3 else ():
        topics = feature_directions(patient.data, (2 + hops) * patient.classes, hops, centre_first=True).to(x)
        treated = _with_features(patient, _averaged(patient, hops) @ topics @ topics.T)
        yield Control("unseen-features", f"group the features that occur {where}", treated, evidence, strength)


SLIPS = (untrained_layers, random_at_test, squashed_output)
# A cause comes before those that it can pass for: tiny features look like too much weight decay.
SUSPECTS = (
    *(feature_scale, learning_rate, weight_decay, over_smoothing, vanishing_gradient, one_way_edges),
    *(expressive_power, unseen_features, misleading_edges, under_reaching, rare_class),
)
