"""The Shift method of Choi, Choi, Ko and Kim (arXiv 2211.15081).

With G the gradient at the output of the first projection XW, the original space gives ∇W = XᵀG. The shifted
space (Eqs. 6 and 7) computes (X + s)W − d with d = s·1ᵀW held constant: the same output, but the gradient
(X + s)ᵀG = XᵀG + s·1(1ᵀG). The extra term has rank one, so X + s is never built and X stays sparse.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, Literal

from torch import Tensor, nn

from shiftlab._utils import Count, NonNegative, Positive, ShiftlabError, require
from shiftlab.nn import Prefix, Task, input_axis
from shiftlab.nn.matrices import seen_features

StepContext = Callable[[int], AbstractContextManager[Any]]
"""Gives the context in which training step number 0, 1, 2, ... runs."""


def _feature_axis(layer: nn.Module) -> int:
    if (axis := input_axis(layer)) is None:
        raise ShiftlabError(
            f"shifted needs a torch or PyG Linear layer, not {type(layer).__name__}. "
            "Pass the linear map inside it, such as conv.lin."
        )
    if isinstance(layer.weight, nn.UninitializedParameter):
        raise ShiftlabError("This lazy layer has no weights yet. Run the model once before shifting it.")
    return axis


def borrow(gradient: Tensor, axis: int | None, U: Tensor, s: float) -> Tensor:
    """The informed shift, in place: ∇W ← (I + s·UUᵀ)∇W, where `axis` runs over the features."""
    rows = gradient.T if axis else gradient
    rows.addmm_(U, U.T @ rows, alpha=s)
    return gradient


@contextmanager
def shifted(layer: nn.Module, s: float = 0.1, scale: float = 1.0, directions: Tensor | None = None) -> Iterator[None]:
    """Within this block, `layer` gives its usual output, and its weight gets the gradient scale·(X + s)ᵀG.

    `layer` is a torch or PyG `Linear`, and X is whatever it receives. Run both the forward and the backward
    pass inside the block. The paper uses s = 0.1 and scale = z, on every second step.
    With `directions`, a matrix U from `feature_directions`, the shift is s·XUUᵀ in place of the constant s.
    """
    require("s", s, float)
    require("scale", scale, NonNegative)
    axis, weight = _feature_axis(layer), layer.get_parameter("weight")
    if directions is not None and (directions.dim() != 2 or len(directions) != weight.shape[axis]):
        raise ShiftlabError(f"directions needs one row for each of this layer's {weight.shape[axis]} inputs.")
    totals: list[Tensor] = []  # 1ᵀG, once for each call of the layer

    def watch(_layer: nn.Module, _inputs: Any, output: Tensor) -> None:
        if output.requires_grad:
            output.register_hook(lambda g: totals.append(g.flatten(end_dim=-2).sum(dim=0) if g.dim() > 1 else g))

    def constant(gradient: Tensor) -> Tensor:
        extra = sum((totals.pop() for _ in range(len(totals))), gradient.new_zeros(gradient.shape[1 - axis]))
        return (scale * s * extra).unsqueeze(axis).add(gradient, alpha=scale)

    def informed(U: Tensor, gradient: Tensor) -> Tensor:
        return borrow(scale * gradient, axis, U, s)

    with ExitStack() as hooks:
        if weight.requires_grad and directions is None:
            hooks.enter_context(layer.register_forward_hook(watch))
            hooks.enter_context(weight.register_hook(constant))
        elif weight.requires_grad and directions is not None:
            hooks.enter_context(weight.register_hook(partial(informed, directions.to(weight))))
        yield


def _move_features(s: float, layer: Any, _inputs: Any, output: Tensor) -> Tensor:
    return output + s * layer.weight.sum(dim=input_axis(layer))  # (X + s)W, Eq. 4


def _move_plane(s: float, layer: Any, _inputs: Any, output: Tensor) -> Tensor:
    return output - s * layer.weight.detach().sum(dim=input_axis(layer))  # XW − d


@dataclass(frozen=True, kw_only=True)
class Shift:
    """The options of the `shift-` prefix, which cover the variants of the paper's Table 5.

    Input dropout comes before the shift, which keeps the outputs of the two spaces equal.

    s: the shift; (c) is s = 1.
    move: "both" is the method. "plane" is (a) and "features" is (e), or Eq. 4. These two change the output, so
        they hold for every step and for prediction, without alternation or scaling.
    layer: which linear map is shifted; (b) is layer = 2.
    alternate: take turns with the original space; (d) is False.
    original_scale, shifted_scale: multiply the gradient of every linear map by this in that space, in place of z.
        They are the α and β of the authors' earlier script. With `shifted_scale=1`, no gradient is scaled.
    """

    s: float = 0.1
    move: Literal["both", "features", "plane"] = "both"
    layer: Count = 1
    alternate: bool = True
    original_scale: Positive | None = None
    shifted_scale: Positive | None = None

    def attach(self, linear_layers: list[list[nn.Module]], task: Task) -> StepContext:
        if self.layer > len(linear_layers):
            raise ShiftlabError(f"layer is {self.layer}, but this model has only {len(linear_layers)} linear maps.")
        maps = linear_layers[self.layer - 1]
        if self.move != "both":
            for layer in maps:
                layer.register_forward_hook(partial(_move_features if self.move == "features" else _move_plane, self.s))
            return nullcontext
        z = float(seen_features(task.graph.features, task.train.nodes.cpu().numpy()).mean())

        @contextmanager
        def space(step: int) -> Iterator[None]:
            moved = step % 2 or not self.alternate
            scale = self.shifted_scale if moved else self.original_scale
            with ExitStack() as shifts:
                for layer in chain(*linear_layers):
                    if moved and layer in maps:
                        shifts.enter_context(shifted(layer, self.s, scale or z))
                    elif scale:
                        shifts.enter_context(shifted(layer, 0.0, scale))
                yield

        return space


PREFIX = Prefix(Shift, "Takes every second step in a space where features and plane are shifted by s.")
FLIP = Prefix(
    Shift,
    "Shift with s = −1, the same authors' earlier method. So large a shift needs their small scale, too.",
    {"s": -1.0, "shifted_scale": 0.01},
)
