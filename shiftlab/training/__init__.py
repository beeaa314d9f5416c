"""The one training loop, and what is built on it: comparisons, tuning and predictions."""

from shiftlab.training.loop import Run, fit, train
from shiftlab.training.prepared import Prepared, prepare, resolve_device
from shiftlab.training.recipe import Recipe
