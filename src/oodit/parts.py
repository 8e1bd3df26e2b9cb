"""What another package imports to add a representation or a scorer to oodit.

It names its class in the entry point group `oodit.parts`. docs/extending.md has an example.
"""

from oodit.components.options import option
from oodit.components.representations.base import Representation
from oodit.components.scorers.base import Scorer
from oodit.data.batch import Batch
from oodit.data.encoding import Encoding
from oodit.state import fitted

__all__ = ["Batch", "Encoding", "Representation", "Scorer", "fitted", "option"]
