"""A few training inputs, kept in the model so that a report can show what is nearest."""

from dataclasses import dataclass

from oodit.arrays import Array
from oodit.data.previews import Preview
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.state import Stateful

#: At most this many examples, and this many latent values between them.
MOST_EXAMPLES, MOST_VALUES = 400, 200_000


@dataclass(eq=False)
class Examples(Stateful):
    #: In the representation of the first view.
    neighbours: Neighbours
    previews: list[Preview]
    #: Each one's class name, or else its id.
    captions: list[str]

    def nearest(self, latent: Array, count: int) -> list[list[dict[str, Preview]]]:
        return [
            [{"preview": self.previews[i], "caption": self.captions[i]} for i in row]
            for row in self.neighbours.nearest(latent, count)[1]
        ]
