"""From logits to probabilities that can be believed, and to answers. Both are fitted on the validation nodes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy.ndimage import convolve1d
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController
from torch import Tensor

from shiftlab.nn import METRICS, RANKINGS, Task

_THREADS = ThreadpoolController()
_BIAS_SPREAD = 3.0  # of a normal prior, which keeps a class with few validation nodes from vanishing
_DOUBT_COST = 20.0  # without it, a few dozen nodes often give every answer the same confidence


@dataclass(frozen=True)
class Calibration:
    """The probabilities are (1 − doubt) · softmax(scale · logits + bias) + doubt / classes.

    The answer is the class with the largest logit. With a `boost`, which favours rare classes, it is the class with
    the largest log probability + boost. For two classes that is a threshold on the probability.
    """

    scale: float = 1.0
    doubt: float = 0.0
    bias: list[float] | None = None
    boost: list[float] | None = None

    @classmethod
    def of(cls, logits: Tensor, task: Task, skewed: bool) -> Self:
        """From the validation nodes' logits. Only `skewed` classes need a bias, which can change the likeliest one."""
        if not len(logits):
            return cls()
        logits, y = logits.cpu(), task.val.y.cpu()
        calibrated = cls(*_least_cross_entropy(logits.double(), y, skewed))
        if task.rarity is None:
            return calibrated
        metric = METRICS["macro-f1" if task.metric in RANKINGS else task.metric]
        options = [replace(calibrated, boost=(tenths / 10 * task.rarity).tolist()) for tenths in range(11)]
        scores = [float(metric(option.standings(logits), y)) for option in options]
        return options[convolve1d(scores, [1, 2, 1]).argmax()]  # with few rare nodes, one score alone is mostly luck

    def probabilities(self, logits: Tensor) -> Tensor:
        return _mixed(self.scale * logits + logits.new_tensor(self.bias or 0), self.doubt)

    def standings(self, logits: Tensor) -> Tensor:
        """Scores [nodes, classes] of which the largest is the answer."""
        return logits if self.boost is None else self.probabilities(logits).log() + logits.new_tensor(self.boost)


def _mixed(logits: Tensor, doubt: float | Tensor) -> Tensor:
    return (1 - doubt) * logits.softmax(dim=1) + doubt / logits.shape[1]


def _least_cross_entropy(logits: Tensor, y: Tensor, with_bias: bool) -> tuple[float, float, list[float] | None]:
    """The scale, doubt and bias. The doubt is at least a node's worth, so a few nodes, all right, give no certainty."""
    nodes, classes = logits.shape
    typical = logits.mean(dim=0) if with_bias else logits.new_zeros(classes)  # the bias stands in for this part
    z = logits - typical
    z = z - z.max(dim=1, keepdim=True).values
    size = max(float(z.std()), 1e-6)

    @torch.enable_grad()
    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        theta = torch.tensor(values, requires_grad=True)
        scale, doubt, bias = theta[0].exp(), theta[1].exp(), theta[2:]
        p = _mixed(scale * z / size + bias, doubt)
        prior = theta[0] ** 2 / 2 + _DOUBT_COST * doubt + bias @ bias / (2 * _BIAS_SPREAD**2)
        loss = prior - p[torch.arange(nodes), y].log().sum()
        return loss.item(), torch.autograd.grad(loss, theta)[0].numpy()

    least_doubt = np.log(1 / (nodes + 2))
    start = [0, least_doubt / 2, *[0] * classes]
    bounds = [(-5, 3), (least_doubt, np.log(0.5)), *[(None, None) if with_bias else (0, 0)] * classes]
    with _THREADS.limit(limits=1, user_api="blas"):  # once woken, its threads spin, and slow down the next run
        best = minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-6).x
    scale, doubt = float(np.exp(best[0]) / size), float(np.exp(best[1]))
    return scale, doubt, (best[2:] - scale * typical.numpy()).tolist() if with_bias else None
