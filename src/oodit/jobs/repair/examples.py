"""Labelled inputs, as the tensors that the user's network is called with."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from oodit.core import Array
from oodit.errors import InputError, without_warnings
from oodit.fitting.settings import Settings
from oodit.fitting.training_set import TrainingSet, read_training_set
from oodit.kinds.loading import open_training, read_again
from oodit.methods.representations.base import ClassifierSource
from oodit.methods.scorers.base import required
from oodit.numerics.networks.remembering import Arguments
from oodit.numerics.sampling import sample_of

#: A larger set is sampled. As floats, these values take a gigabyte.
MOST_INPUTS, _MOST_VALUES = 50_000, 250_000_000
FEWEST_INPUTS = 100
_MOST_HELD_OUT = 2000


@dataclass(frozen=True)
class Examples:
    tensors: dict[Any, Tensor]
    #: Class k is the network's output k.
    labels: Tensor

    @classmethod
    def of(cls, training: TrainingSet, rows: Array) -> Self:
        """Of those inputs, or of as many as fit in memory."""
        source = required(training.builder.network).source

        def pieces(wanted: Array) -> list[dict[Any, Tensor]]:
            batches = read_again(training.source, training.kind, training.batch.rows[wanted])
            return [source.arguments(batch) for _, batch in batches]

        size = sum(each.numel() for each in pieces(rows[:1])[0].values())
        rows = np.sort(sample_of(rows, max(_MOST_VALUES // size, FEWEST_INPUTS), training.seed))
        read = pieces(rows)
        tensors = {name: _joined([piece[name] for piece in read]) for name in read[0]}
        return cls(tensors, torch.as_tensor(required(training.labels)[rows]).long())

    def __len__(self) -> int:
        return len(self.labels)

    def by_length(self, rows: Tensor) -> Tensor:
        """The shortest texts first, so that neighbours need little padding."""
        mask = self.tensors.get("attention_mask")
        return rows if mask is None else rows[mask[rows].sum(1).argsort(stable=True)]

    def minibatches(self, size: int) -> Iterator[Tensor]:
        while True:
            batches = self.by_length(torch.randperm(len(self))).split(size)
            yield from (batches[place] for place in torch.randperm(len(batches)))

    def arguments(self, rows: Any, device: torch.device) -> Arguments:
        found = {name: tensor[rows] for name, tensor in self.tensors.items()}
        if "attention_mask" in found:  # padding that no text of these needs is only work
            longest = int(found["attention_mask"].sum(1).max())
            found = {name: tensor[:, :longest] for name, tensor in found.items()}
        return {name: tensor.to(device) for name, tensor in found.items()}


def _joined(pieces: list[Tensor]) -> Tensor:
    """Only texts differ in length, and their mask hides what is added."""
    longest = max(piece.shape[-1] for piece in pieces)
    return torch.cat([functional.pad(piece, (0, longest - piece.shape[-1])) for piece in pieces])


def read_examples(
    data: Any, settings: Settings, of_calibration: Settings
) -> tuple[ClassifierSource, Examples, Examples]:
    """The network, the examples to learn from, and those that are held out."""
    training = _read(data, settings)
    source = required(training.builder.network).source
    if settings.calibration is None:
        learnt, held = training.splitter.holdout(min(len(training.batch) // 5, _MOST_HELD_OUT))
        return source, Examples.of(training, learnt), Examples.of(training, held)
    with without_warnings():  # those of the network were given
        other = _read(settings.calibration, of_calibration)
    held = sample_of(np.arange(len(other.batch)), _MOST_HELD_OUT, settings.seed)
    return source, Examples.of(training, np.arange(len(training.batch))), Examples.of(other, held)


def _read(data: Any, settings: Settings) -> TrainingSet:
    settings = replace(settings, views=["network:knn"], calibration=None, most_embedded=MOST_INPUTS)
    training = read_training_set(*open_training(data, settings), settings)
    network, title = required(training.builder.network), training.source.title
    network.source.torch_module()
    if settings.labels is None and training.batch.records.labels is None:
        raise InputError(f"{title} has no labels, which a repair needs to keep the accuracy.")
    if required(training.labels).max() >= len(network.head.bias):
        unknown = training.class_names[len(network.head.bias)]
        raise InputError(f"{title} has the label {unknown!r}, for which the network has no output.")
    if len(training.batch) < FEWEST_INPUTS:
        raise InputError(
            f"{title} has {len(training.batch)} inputs, and a repair needs {FEWEST_INPUTS}."
        )
    return training
