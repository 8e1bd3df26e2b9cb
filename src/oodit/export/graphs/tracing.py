"""A torch module, inside the graph."""

import logging
import warnings
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from oodit.errors import InputError, naming_extras
from oodit.export.graphs.builder import OPSET
from oodit.export.graphs.value import Traced

Compute = Callable[[Tensor], dict[str, Tensor]]


class _Traceable(nn.Module):
    def __init__(self, network: nn.Module, compute: Compute, names: list[str]) -> None:
        super().__init__()
        self.network = network
        self.compute = compute
        self.names = names

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        found = self.compute(inputs)
        return tuple(found[name] for name in self.names)


def run_traced(
    network: nn.Module, compute: Compute, given: Traced, shape: Sequence[int]
) -> dict[str, Traced]:
    """What `compute`, which uses `network`, makes of float32 inputs that each have this shape."""
    with naming_extras():
        import onnxscript  # noqa: F401  # torch's exporter needs it

    example = torch.zeros(2, *shape)
    with torch.no_grad():
        names = list(compute(example))
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _Traceable(network, compute, names).eval(),
                (example,),
                output_names=[f"output{place}" for place in range(len(names))],
                dynamic_shapes=({0: "batch"},),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0][:300]
        raise InputError(f"torch cannot export {type(network).__name__}: {cause}") from error
    finally:
        logger.setLevel(level)
    assert program is not None
    traced = program.model_proto.graph
    for node in traced.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    return dict(zip(names, given.graph.include(traced, OPSET, given), strict=True))
