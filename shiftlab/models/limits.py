"""Size limits of the methods whose cost can grow with the square of the graph."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from shiftlab.errors import ShiftlabError


@dataclass(frozen=True)
class Limit:
    """The `most` of something that a method accepts. Check it before allocating."""

    most: int
    unit: str
    remedy: str

    def __str__(self) -> str:
        return f"at most {self.most:,} {self.unit}"

    def check(self, method: str, size: float) -> None:
        if size > self.most:
            raise ShiftlabError(f"{method} takes {self}, and this graph has {int(size):,}. {self.remedy}")


def pairs_within(adjacency: sp.csr_array, hops: int) -> float:
    """An upper bound, found in linear time, on the ordered pairs joined by a walk of `hops` edges."""
    ends = np.ones(adjacency.shape[0])
    for _ in range(hops):
        ends = np.minimum(adjacency @ ends, len(ends))
    return float(ends.sum())
