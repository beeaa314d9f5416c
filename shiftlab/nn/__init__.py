"""What models are made of. Other parts import these from here."""

from shiftlab.nn.graph import Graph, normalised, row_normalised
from shiftlab.nn.model import Dropout, EdgeScore, Linear, Model, Stepwise, device_of, input_axis, move
from shiftlab.nn.ops import Pattern, Sparse, dropout, dropout_draws
from shiftlab.nn.scaling import Scaling
from shiftlab.nn.settings import COMMON, TENTHS, LogRange, Method, Prefix, Range, Schedule, Space, is_number, read_space
from shiftlab.nn.task import METRICS, RANKINGS, Labelled, Task, balanced, has_rare_class, roc_auc
