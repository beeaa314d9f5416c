"""Time `sl.why` on Cora for two-layer PyG models, sound and faulty: python book/_tools/why_cost.py."""

import time
from functools import partial

import shiftlab as sl

# isort: split
from torch import Tensor, nn
from torch_geometric.nn import GAT, GCN, GIN, GraphSAGE

FAULTS: list[dict[str, float]] = [{}, {"lr": 1e-5}]


class InputDropout(GCN):
    """Drops half of the features too, as most tutorials do."""

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return super().forward(nn.functional.dropout(x, 0.5, self.training), edge_index)


def main() -> None:
    data = sl.load("cora")
    for model in (GCN, InputDropout, GAT, GraphSAGE, GIN):
        build = partial(model, hidden_channels=16, num_layers=2, dropout=0.5)
        for fault in FAULTS:
            start = time.perf_counter()
            report = sl.why(build, data, device="cpu", progress=False, **fault)
            alone = time.perf_counter() - start
            report.html()
            cost = f"{report.trainings} trainings, {alone:.0f} s, {time.perf_counter() - start:.0f} s with the page"
            print(model.__name__, fault, report.causes, cost, flush=True)


if __name__ == "__main__":
    main()
