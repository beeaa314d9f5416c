"""The errors that a user can cause, and warnings that a result may mislead. Each names the cause and the remedy."""

import inspect
import warnings
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches
from typing import Any


class ShiftlabError(ValueError):
    """Bad input or a refused request. The command line prints it as one line and exits with status 2."""


class GraphUnavailable(ShiftlabError):
    """A benchmark graph is not in the cache and cannot be fetched."""


class Diverged(ShiftlabError):
    """Training produced values that are not finite."""


def refuse_unknown(what: str, known: Iterable[Any], *given: object) -> None:
    """Refuse any `given` name that is not `known`. The error suggests the nearest one, or lists them all."""
    known = list(known)
    for name in (name for name in given if name not in known):
        names, typed = sorted(map(str, known)), str(name).lower()
        nearest = get_close_matches(typed, names)
        nearest.sort(key=lambda near: (-SequenceMatcher(None, near, typed).ratio(), near[:1] != typed[:1]))
        remedy = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names) or 'none'}."
        raise ShiftlabError(f"Unknown {what} {name!r}. {remedy}")


class ShiftlabWarning(UserWarning):
    """Something was changed or ignored, or a score may mislead. The command line prints it as one line."""


def warn(message: str, told: set[str] | None = None) -> None:
    """Warn at the caller's own line, unless the message is among those already `told`."""
    if told is not None:
        if message in told:
            return
        told.add(message)
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("shiftlab."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ShiftlabWarning, stacklevel=level)
