"""A user's graph, stored in the form of a benchmark, so that a chapter's kernel can load it by its path."""

from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

from shiftlab._utils import ShiftlabError, replacing
from shiftlab.data import splits
from shiftlab.data.names import scaling_of
from shiftlab.nn.matrices import feature_matrix

OWN = "your graph"
MAX_CELLS = 200_000_000


def store(data: Data, kind: str | None, path: str) -> None:
    """With dense, rescaled features, and with masks for the split of seed 0, which serve as its public split."""
    if (cells := data.num_nodes * data.num_features) > MAX_CELLS:
        raise ShiftlabError(
            f"The chapters hold the features densely, and {cells:,} cells are beyond the limit of {MAX_CELLS:,}. "
            "Use a subgraph, or fewer features."
        )
    x, split = feature_matrix(data.x), splits.split(data, kind)
    x = scaling(x) if (scaling := scaling_of(data, x)) else x
    content = {name: data[name] for name in ("edge_index", "y", "class_names", "feature_names")}
    content |= {"x": torch.from_numpy(x if isinstance(x, np.ndarray) else x.toarray()).to_sparse(), "name": OWN}
    for part, nodes in vars(split).items():
        content[f"{part}_mask"] = torch.zeros(data.num_nodes, dtype=torch.bool).index_fill(0, nodes, True)
    with replacing(path) as scratch:
        torch.save(content | {"default_split": kind or data.default_split}, scratch)


def restore(path: str) -> Data:
    """The graph that `store` wrote."""
    if not Path(path).is_file():
        raise ShiftlabError(f"{path}: there is no such file. Run 'shiftlab figures' on your graph again.")
    content = torch.load(path, weights_only=True)
    return Data(**content | {"x": content["x"].to_dense()})
