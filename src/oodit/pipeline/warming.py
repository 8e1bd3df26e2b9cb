"""Doing now what the first input would otherwise wait for."""

from oodit.errors import without_warnings
from oodit.pipeline import results
from oodit.pipeline.model import Model


def warm_up(model: Model) -> None:
    """Loads the backbones and compiles the kernels, by scoring and explaining a made-up input."""
    with without_warnings():
        batch = model.schema.example_batch()
        batch.records.ids = [0]
        scored = model.score(batch)
        results.examine(model, scored, "", rate=1.0)
        model.observe(scored)
