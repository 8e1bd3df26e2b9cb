"""The six protocols, and the values that pass between them. docs/architecture.md explains each."""

# Every name here is for export.
# ruff: noqa: F401
# mypy: implicit-reexport

from oodit.core.arrays import Array
from oodit.core.batch import Batch
from oodit.core.calibrator import Calibrator, fdr_cutoff, inputs_needed, is_flagged
from oodit.core.encoding import Encoding, LinearHead
from oodit.core.engine import Engine, Work
from oodit.core.kind import DefaultViews, Features, Kind, too_few
from oodit.core.past import Endings, History, Past
from oodit.core.reason import Reason
from oodit.core.records import DateOrder, Records, TableForm, pick
from oodit.core.source import Partition, ReadPlan, Source, naming
from oodit.core.splitter import Needs, Round, Splits, Splitter
from oodit.core.stored import Stateful, fitted
from oodit.core.stream_state import Episode, StreamState
