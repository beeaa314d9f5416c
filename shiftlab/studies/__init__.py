"""Declarative grids of runs, their resumable runner, and the records that the book ships."""

from shiftlab.studies.catalogue import results

__all__ = ["results"]
