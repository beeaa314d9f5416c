"""Every graph that `load` knows by name."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch_geometric.data import Data
from torch_geometric.utils import coalesce, remove_self_loops

from shiftlab._utils import ShiftlabError, refuse_unknown
from shiftlab._utils.options import distribute
from shiftlab.data import download, readers, synthetic
from shiftlab.nn.matrices import undirected


@dataclass(frozen=True)
class Benchmark:
    about: str
    credit: str
    read: Callable[[list[Path]], Data] = readers.npz
    split: str = "given"
    metric: str = "accuracy"
    labels_per_class: int = 20
    directed: bool = False


_SEN, _WIKI, _PLATONOV = "Sen et al. 2008", "Rozemberczki et al. 2021", "Platonov et al. 2023"
_ADAMIC = "Adamic and Glance 2005"
_WEBKB = Benchmark("university web pages", "CMU WebKB project", labels_per_class=5)
BENCHMARKS = {
    "cora": Benchmark("machine-learning papers and citations", _SEN, readers.planetoid, "public"),
    "citeseer": Benchmark("computer-science papers and citations", _SEN, readers.planetoid, "public"),
    "pubmed": Benchmark("diabetes papers and citations", "Namata et al. 2012", readers.planetoid, "public"),
    "actor": Benchmark("actors named on the same Wikipedia page", "Tang et al. 2009"),
    "cornell": _WEBKB,
    "texas": _WEBKB,
    "wisconsin": _WEBKB,
    "chameleon": Benchmark("Wikipedia pages on chameleons", _WIKI),
    "squirrel": Benchmark("Wikipedia pages on squirrels", _WIKI),
    "chameleon-filtered": Benchmark("Chameleon without duplicate nodes", _PLATONOV),
    "squirrel-filtered": Benchmark("Squirrel without duplicate nodes", _PLATONOV),
    "twitch-de": Benchmark("German streamers and friendships", _WIKI, readers.twitch, "dense", "roc-auc"),
    "polblogs": Benchmark("political blogs and links", _ADAMIC, readers.polblogs, "sparse"),
    "minesweeper": Benchmark("a grid with hidden mines", _PLATONOV, metric="roc-auc"),
    "tolokers": Benchmark("crowd workers who shared a task", _PLATONOV, metric="roc-auc"),
    "polblogs-full": Benchmark("Polblogs with its isolated blogs", _ADAMIC, readers.polblogs_full, "sparse"),
    "cora-text": Benchmark("papers, citations and abstracts", "Tu et al. 2017", readers.abstracts, "sparse"),
    "airports": Benchmark("US airports and flights", "Ribeiro et al. 2017", readers.airports, "dense"),
    "chameleon-directed": Benchmark("Chameleon with one-way links", _PLATONOV, directed=True),
    "chameleon-filtered-directed": Benchmark("the same without duplicate nodes", _PLATONOV, directed=True),
    "twitch-es": Benchmark("Spanish-language streamers", _WIKI, readers.twitch, "dense", "roc-auc"),
    "twitch-ptbr": Benchmark("Portuguese-language streamers", _WIKI, readers.twitch, "dense", "roc-auc"),
    "twitch-ru": Benchmark("Russian-language streamers", _WIKI, readers.twitch, "dense", "roc-auc"),
}
GENERATORS: dict[str, tuple[Callable[..., Data], str]] = {
    "synthetic-words": (synthetic.words, "sparse bags of words"),
    "synthetic-homophily": (synthetic.two_attributes, "ES-GNN's graphs, at any homophily"),
}


def load(name: str, **options: Any) -> Data:
    """A benchmark graph, downloaded once and cached, or a generated graph with the given options.

    The result has features `x` [nodes, features], classes `y` [nodes] and an undirected `edge_index`
    [2, 2·edges] without self-loops, as well as its `name`, `metric` and `default_split`. The graphs whose names
    end in "-directed" keep each edge one way. `cora-text` has its abstracts as `texts`.
    """
    refuse_unknown("dataset", [*BENCHMARKS, *GENERATORS], name := str(name).lower())
    if name in GENERATORS:
        generate, _ = GENERATORS[name]
        data = generate(**distribute(options, name, generate)[0])
        data.metric = "accuracy"
    else:
        if options:
            raise ShiftlabError(f"{name} is a fixed graph and takes no options. Remove {', '.join(options)}.")
        entry = BENCHMARKS[name]
        data = entry.read(download.fetch(name))
        if entry.directed:
            data.edge_index = coalesce(remove_self_loops(data.edge_index)[0])
        else:
            data.edge_index = undirected(data.edge_index, data.num_nodes)
        data.metric, data.default_split, data.labels_per_class = entry.metric, entry.split, entry.labels_per_class
    data.name = name
    return data
