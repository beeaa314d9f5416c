"""Changes to a module whose source we cannot edit. Each is made in place, on a copy, to see what a cure is worth."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from shiftlab.own_model.tracing import parts

Repair = Callable[[nn.Module], object]

_DROPOUTS = (F.dropout, F.dropout1d, F.dropout2d, F.alpha_dropout, torch.dropout)
_SQUASHES = {
    **dict.fromkeys((F.softmax, torch.softmax, Tensor.softmax), "softmax"),
    **dict.fromkeys((torch.sigmoid, Tensor.sigmoid, Tensor.sigmoid_, torch.special.expit), "sigmoid"),
    **dict.fromkeys((F.relu, torch.relu, torch.relu_, Tensor.relu, Tensor.relu_), "ReLU"),
    **dict.fromkeys((torch.tanh, Tensor.tanh, Tensor.tanh_), "tanh"),
}
_HARMLESS = (F.log_softmax, torch.log_softmax, Tensor.log_softmax, Tensor.squeeze, Tensor.float, *_DROPOUTS)


class _Skipping(TorchFunctionMode):
    """Within this block, these functions return their input."""

    def __init__(self, *skipped: Callable[..., Tensor]) -> None:
        super().__init__()
        self.skipped = skipped

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0] if func in self.skipped and args else func(*args, **kwargs or {})


class Ending(TorchFunctionMode):
    """Records the calls of activations, so that those that end a forward pass can be undone."""

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[tuple[Any, Tensor, Tensor, Tensor]] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not args or (func not in _SQUASHES and func not in _HARMLESS):
            return func(*args, **kwargs or {})
        before = args[0].clone()  # a ReLU may work in place
        returned = func(*args, **kwargs or {})
        self.steps.append((func, args[0], before, returned))
        return returned

    def undone(self, out: Tensor) -> tuple[Tensor, str]:
        """What `out` was before it was squashed, and by what."""
        found = out, ""
        for func, given, before, returned in reversed(self.steps):
            if returned is out:
                out = given
                found = (before, _SQUASHES[func]) if func in _SQUASHES else found
        return found


def _around(module: nn.Module, call: Callable[[Callable[[], Any]], Any]) -> None:
    """Let `call` run the module's forward pass, whose arguments keep their names."""
    forward = module.forward
    module.forward = wraps(forward)(lambda *args, **keywords: call(lambda: forward(*args, **keywords)))


def quieten(module: nn.Module) -> None:
    """No dropout after `eval()`."""

    def call(forward: Callable[[], Any]) -> Any:
        with nullcontext() if module.training else _Skipping(*_DROPOUTS):
            return forward()

    _around(module, call)


def unsquash(module: nn.Module) -> None:
    """No activation at the end."""

    def call(forward: Callable[[], Any]) -> Any:
        with Ending() as ending:
            out = forward()
        return [ending.undone(each)[0] for each in (out if isinstance(out, tuple | list) else [out])]

    _around(module, call)


def matrices(module: nn.Module) -> dict[str, Tensor]:
    """Every weight matrix, whether torch knows of it or not."""
    found: dict[str, Tensor] = {}
    for name, part in parts(module).items():
        held: dict[str, Tensor] = dict(part.named_parameters(recurse=False))
        for key, value in vars(part).items():
            items = dict(enumerate(value)) if isinstance(value, list | tuple) else {"": value}
            held |= {f"{key}.{at}": v for at, v in items.items() if isinstance(v, Tensor) and v.requires_grad}
        found |= {f"{name}.{key}".strip("."): weight for key, weight in held.items()}
    return {name: w for name, w in found.items() if not nn.parameter.is_lazy(w) and w.is_leaf and w.dim() > 1}


def release(module: nn.Module) -> None:
    """Register and thaw all weights, and let the gradient through every `detach`."""
    known = set(module.modules())
    module.overlooked = nn.ModuleList(part for part in parts(module).values() if part not in known)
    for at, weight in enumerate(set(matrices(module).values()) - set(module.parameters())):
        module._parameters[f"overlooked_{at}"] = weight  # type: ignore[assignment]
    for weight in module.parameters():
        weight.requires_grad = weight.is_floating_point()

    def call(forward: Callable[[], Any]) -> Any:
        with _Skipping(Tensor.detach, torch.detach) if torch.is_grad_enabled() else nullcontext():
            return forward()

    _around(module, call)


def add_skips(names: list[str], module: nn.Module) -> None:
    """Add to each of these layers' outputs, scaled down, the output of the one before, where their shapes agree."""
    earlier: list[Tensor] = []

    def skip(_layer: nn.Module, _args: object, out: Tensor) -> Tensor:
        if earlier and earlier[-1].shape == out.shape:
            out = earlier[-1] + out / len(names)
        earlier.append(out)
        return out.clone()  # an activation may work in place

    for name in set(names):
        parts(module)[name].register_forward_hook(skip)
    module.register_forward_hook(lambda *_: earlier.clear())
