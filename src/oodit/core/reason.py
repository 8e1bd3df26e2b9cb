"""Why an input is strange. Code goes by its fields, and only `sentence` is for people."""

from typing import Literal, NamedTuple

#: `cell`: one cell is odd, alone, beside the rest of its row, or beside its past. `combination`:
#: several are odd together. `view`: nothing is known but the view that raised the flag.
Cause = Literal["cell", "combination", "view"]


class Reason(NamedTuple):
    cause: Cause = "view"
    #: What is odd, in the data's own terms.
    text: str = ""
    #: The column most to blame, its cell as a person would write it, and what was expected there.
    column: str = ""
    cell: str = ""
    expected: float | str | None = None
    #: The name of the view with the most evidence.
    view: str = ""
    #: The part of an image that stands out, and the start of the nearest known text.
    area: str | None = None
    nearest: str | None = None

    def sentence(self) -> str:
        area = "" if self.area is None else f"; look at the {self.area}"
        nearest = "" if self.nearest is None else f'; nearest known: "{self.nearest}"'
        return self.text + area + nearest
