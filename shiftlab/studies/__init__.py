"""Declarative grids of runs, their resumable runner, and the records that the book ships."""

from shiftlab.studies.catalogue import results
from shiftlab.studies.claims import judge

__all__ = ["judge", "results"]
