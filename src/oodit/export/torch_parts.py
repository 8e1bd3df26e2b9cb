"""Converters for the representations that run in torch."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor

from oodit.core import Encoding
from oodit.errors import InputError
from oodit.export.converters import GraphBatch, encode_graph, run_layers
from oodit.export.graphs.tracing import run_traced
from oodit.export.graphs.value import Traced
from oodit.methods.representations.autoencoder import Vae
from oodit.methods.representations.encoder import Encoder
from oodit.methods.representations.torch_module import TorchModule
from oodit.numerics.backbones import anatomy


@encode_graph.register
def _encoder(part: Encoder, batch: GraphBatch) -> Encoding:
    on_cpu = copy.deepcopy(part)
    module = on_cpu.module.to("cpu", memory_format=torch.contiguous_format)
    return Encoding(**run_traced(module, on_cpu.outputs_of_values, batch.values, part.shape))


# docs/production.md lists the parts that export, and this is not one.
encode_graph.register(Vae, encode_graph.dispatch(object))


@run_layers.register
def _torch_module(part: TorchModule, batch: GraphBatch, layers: Sequence[str]) -> dict[str, Traced]:
    if part.has_transform or part.input_shape is None or batch.originals is None:
        why = "a transform" if part.has_transform else "whole numbers as its input"
        raise InputError(f"Cannot export your {part.class_name}, because it has {why}.")
    with part.borrowed():
        network = copy.deepcopy(part.model).cpu().float()

    def compute(inputs: Tensor) -> dict[str, Tensor]:
        with anatomy.reading_layers(network, layers, part.head) as found:
            network(inputs)
        return found

    given = batch.originals
    shape = list(batch.original_shape)
    if part.input_shape != shape and part.input_shape == [*shape[1:], shape[0]]:
        given = given.op("Transpose", perm=[0, 2, 3, 1])
    given = given.op("Reshape", [-1, *part.input_shape])
    return run_traced(network, compute, given, part.input_shape)
