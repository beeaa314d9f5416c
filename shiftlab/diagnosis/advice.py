"""From measurements to plain words. The thresholds are rules of thumb; only a comparison can confirm a lead."""

from collections.abc import Iterator
from dataclasses import dataclass

from shiftlab.diagnosis.facts import Facts

_LOW_Z = 0.9
_LOW_AGREEMENT = 0.3  # on a scale from 0, random edges, to 1, no edge between classes
_ENOUGH_EDGES = 30
_ENOUGH_NODES = 50
_DENSE_DEGREE = 20
_MANY_COPIES = 0.05
_LOPSIDED = 0.7
_LARGE_VALUE = 100


@dataclass(frozen=True)
class Finding:
    """A conclusion, the numbers behind it, what to do, and the titles of the chapters that explain why."""

    headline: str
    evidence: str
    remedy: str
    chapters: tuple[str, ...] = ()

    @property
    def reading(self) -> str:
        return f"In the book: {', '.join(f'“{title}”' for title in self.chapters)}." if self.chapters else ""


def advise(facts: Facts) -> list[Finding]:
    return [_features(facts), _edges(facts), *_cautions(facts)]


def _features(facts: Facts) -> Finding:
    if facts.featureless:
        return Finding(
            "There are no features.",
            "Each node has only an indicator of its own, so z says nothing and an MLP cannot beat guessing.",
            "Use a model that follows the edges, such as gcn, or add features or a column of text.",
        )
    if facts.z >= _LOW_Z:
        return Finding(
            "The training nodes cover the features.",
            f"{facts.z:.0%} of the features occur in a training node, so few or no weights go without a gradient.",
            "Shift has little to repair here.",
            ("The sparse-gradient toy example",),
        )
    unseen, _, unreached = facts.dead_features
    return Finding(
        "The training nodes miss some of the features.",
        f"{unseen:,} of the {facts.features:,} features occur in no training node, so an MLP gets no loss gradient "
        f"for their weights. A two-layer GCN reaches {f'all but {unreached:,}' if unreached else 'them all'}.",
        "Try shift-gcn beside gcn with weight_decay=0.05, which often does as well, and this book's extension "
        "informed-gcn. More labels help most.",
        ("The sparse-gradient toy example", "Per-hop gradient plots", "ε-robustness curves"),
    )


def _edges(facts: Facts) -> Finding:
    same, chance = facts.edge_homophily, facts.chance_homophily
    if same is None or chance is None or chance == 1 or facts.labelled_edges < _ENOUGH_EDGES:
        return Finding(
            "The labels say too little about the edges.",
            f"Edges with a label at both ends: {facts.labelled_edges:,}. Judging homophily takes at least "
            f"{_ENOUGH_EDGES}, which touch more than one class.",
            "Compare mlp with gcn: if the edges do not raise the validation score, leave them out.",
        )
    evidence = (
        f"{same:.0%} of the edges between labelled nodes stay within a class; random edges would give {chance:.0%}."
    )
    if (same - chance) / (1 - chance) >= _LOW_AGREEMENT:
        remedy = "Averaging over neighbours should help, so start with gcn. ES-GNN has few misleading edges to remove."
        return Finding("Linked nodes tend to share a class (homophily).", evidence, remedy)
    return Finding(
        f"Linked nodes share a class {'little more' if same > chance else 'no more'} often than chance (heterophily).",
        f"{evidence} Averaging over neighbours may blur the classes together.",
        "Check first whether mlp beats gcn. Then try es-gnn and this book's extension es-gnn-pairwise.",
        ("Feature correlation heatmaps", "Over-smoothing"),
    )


def _cautions(facts: Facts) -> Iterator[Finding]:
    if (degree := 2 * facts.edges / facts.nodes) >= _DENSE_DEGREE:
        yield Finding(
            "The graph is dense.",
            f"A node has {degree:.0f} neighbours on average, so a few layers can make all nodes look alike.",
            "Keep gcn to two layers, or use es-gnn, which mixes a node's own features back in at each layer.",
            ("Over-smoothing",),
        )
    if max(facts.duplicate_nodes, facts.same_neighbours) >= _MANY_COPIES * facts.nodes:
        yield Finding(
            "Many nodes look like copies.",
            f"{facts.same_features:,} nodes repeat the features of another, {facts.same_neighbours:,} repeat its three "
            f"or more neighbours, and {facts.duplicate_nodes:,} cannot be told from another at all.",
            "If they are one thing listed twice, merge them: a copy in training gives away its twin's test label.",
        )
    if facts.majority_rate >= _LOPSIDED:
        yield Finding(
            "One class dominates.",
            f"Always answering the commonest class is right for {facts.majority_rate:.0%} of the test nodes.",
            "Judge accuracy against that, and look at the predictions for the rare classes.",
        )
    if min(facts.split["val"], facts.split["test"]) < _ENOUGH_NODES:
        yield Finding(
            "Scores will be noisy.",
            f"One node moves the validation accuracy by {100 / facts.split['val']:.1f} points and the test accuracy "
            f"by {100 / facts.split['test']:.1f}.",
            "Run several seeds, treat small gaps as ties, and label more nodes if you can.",
        )
    if facts.largest_feature > _LARGE_VALUE:
        yield Finding(
            "Some features are large.",
            f"The largest has size {facts.largest_feature:,.0f}, and the default learning rates suit values near 1.",
            "Divide each such column by its largest value, which keeps zeros at zero.",
        )
