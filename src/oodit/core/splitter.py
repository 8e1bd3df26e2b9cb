"""Which training inputs are held out from which."""

from typing import ClassVar, NamedTuple

from oodit.core.arrays import Array


class Round(NamedTuple):
    """Places among the inputs: those that views learn from, and those that they then score."""

    learnt: Array
    held: Array


class Needs(NamedTuple):
    """What a fit asks of a splitter."""

    #: The option `calibration_method`.
    method: str
    #: The fewest held-out scores that will do. It is 0 if calibration data is to come.
    scores: int
    #: Whether some view is too costly to fit often, and whether there are several to fuse.
    is_slow: bool
    fuses: bool


class Splits(NamedTuple):
    #: `split`, `cross` or `forward`.
    method: str
    #: What the final views learn from.
    learnt: Array
    #: These give the held-out scores.
    rounds: list[Round]
    #: Inputs that only set the fusion. If there are some, the final views serve the one round.
    tuning: Array | None = None
    #: Whether the user's groups were held out whole.
    grouped: bool = False


class Splitter:
    """It knows how the inputs depend on each other, so that nothing else has to."""

    #: Whether neighbours are alike, so that one event is a run of many inputs.
    in_runs: ClassVar[bool] = False

    def for_fit(self, needs: Needs) -> Splits:
        raise NotImplementedError

    def holdout(self, size: int) -> Round:
        """One round that holds out about that many inputs."""
        raise NotImplementedError

    def folds(self, count: int, originals: Array) -> list[Array]:
        """Every input is in one. `originals` has the place of the input that each copies."""
        raise NotImplementedError

    def sequence(self) -> Array | None:
        """The inputs in an order in which alike ones are adjacent. None if they are independent."""
        raise NotImplementedError
