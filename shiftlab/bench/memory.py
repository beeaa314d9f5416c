"""The peak size of the tensors that a piece of code holds, on any device."""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


def _storages(values: Any) -> list[torch.UntypedStorage]:
    tensors = [t for t in tree_leaves(values) if isinstance(t, torch.Tensor)]
    parts = [t.values() if t.layout == torch.sparse_csr else t for t in tensors]
    return [t.untyped_storage() for t in parts if t.layout == torch.strided]


class _Ledger(TorchDispatchMode):
    held = peak = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        existing = {storage.data_ptr() for storage in _storages((args, kwargs))}
        for storage in _storages(result):
            if storage.data_ptr() not in existing:
                self._book(storage.nbytes())
                weakref.finalize(storage, self._book, -storage.nbytes())
        return result

    def _book(self, size: int) -> None:
        self.held += size
        self.peak = max(self.peak, self.held)


def peak_megabytes(run: Callable[[], object]) -> float:
    """The most that the tensors made during `run` hold at one time. A kernel's own scratch space is not seen."""
    with _Ledger() as ledger:
        run()
    return ledger.peak / 1e6
