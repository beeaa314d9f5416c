"""The registry's entries for the methods that the two papers compare against."""

from shiftlab.models.entry import Method

BASELINES: dict[str, Method] = {}
