"""Errors, warnings, checks of options and atomic writes: what every part needs."""

from shiftlab._utils.errors import Diverged, GraphUnavailable, ShiftlabError, ShiftlabWarning, refuse_unknown, warn
from shiftlab._utils.files import as_text, naming, replacing
from shiftlab._utils.options import Count, Natural, NonNegative, Positive, Rate, Rule, Seed, Share, require
