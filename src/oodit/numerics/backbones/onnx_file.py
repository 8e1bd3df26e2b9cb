"""Images or vectors through an ONNX file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from oodit.core import Array, LinearHead, runtime
from oodit.errors import InputError, naming_extras
from oodit.numerics.backbones.base import (
    Backbone,
    BackboneSpec,
    Outputs,
    fingerprint_files,
    joined,
    layer_key,
)
from oodit.numerics.pixels import as_images, channels_first, resized, unit_pixels
from oodit.numerics.pooling import coarsely_pooled, mean_pooled

_ENDINGS = ("Softmax", "LogSoftmax", "Identity")
_RESHAPING = ("Flatten", "Reshape")


class OnnxHead(NamedTuple):
    #: The names of its output and its input.
    logits: str
    latent: str
    #: None if its weights are computed, rather than stored.
    layer: LinearHead | None


def _makers(graph: Any) -> dict[str, Any]:
    return {name: node for node in graph.node for name in node.output}


def _stored(graph: Any, name: str) -> Array | None:
    from onnx import numpy_helper

    return next((numpy_helper.to_array(t) for t in graph.initializer if t.name == name), None)


def find_head(graph: Any, output: str, endings: tuple[str, ...] = ()) -> OnnxHead | None:
    """The linear layer behind an output, and behind any softmax or other `endings`."""
    makers = _makers(graph)
    while output in makers and makers[output].op_type in _ENDINGS + endings:
        output = makers[output].input[0]
    node, added = makers.get(output), []
    if node is not None and node.op_type == "Add":
        added = [entry for entry in node.input if entry not in makers]
        node = next((makers[entry] for entry in node.input if entry in makers), None)
    if node is None or node.op_type not in ("Gemm", "MatMul"):
        return None
    weights = _stored(graph, node.input[1])
    if weights is None:
        return OnnxHead(output, node.input[0], None)
    if any(entry.name == "transB" and entry.i for entry in node.attribute):
        weights = weights.T
    bias = np.zeros(weights.shape[1], np.float32)
    for name in [*node.input[2:], *added]:
        if (stored := _stored(graph, name)) is not None:
            bias += stored.ravel()
    return OnnxHead(output, node.input[0], LinearHead(np.ascontiguousarray(weights), bias))


def find_layers(graph: Any, latent: str) -> list[str]:
    """What each layer with stored weights reads, apart from the first such layer and the head."""
    makers = _makers(graph)
    stored = {tensor.name for tensor in graph.initializer}
    read = []
    for node in graph.node:
        if node.op_type in ("Conv", "Gemm", "MatMul") and node.input[1] in stored:
            name = node.input[0]
            while name != latent and name in makers and makers[name].op_type in _RESHAPING:
                name = makers[name].input[0]
            read.append(name)
    before = read[: read.index(latent)] if latent in read else read
    return list(dict.fromkeys(before))[1:]


IMAGENET = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]
_BATCH, _USUAL_SIDE = 32, 224


class OnnxModel(Backbone):
    """With one output that a linear layer makes, that output may serve as logits and the layer's
    input is the latent. With several, the one named `logits` is that, and the widest other is the
    latent."""

    reads_as_given = True

    def __init__(self, spec: BackboneSpec) -> None:
        with naming_extras():
            import onnx
            import onnxruntime  # noqa: F401

        self.spec = spec
        self.path = path = Path(spec.location)
        if not path.is_file():
            raise InputError(f"There is no ONNX file {path}. Say where it is with --backbone.")
        self._sessions: dict[tuple[int, tuple[str, ...]], Any] = {}
        try:
            tensors = onnx.load(path, load_external_data=False).graph.initializer
            entries = (entry for tensor in tensors for entry in tensor.external_data)
            external = {path.parent / entry.value for entry in entries if entry.key == "location"}
            self._choose_outputs(onnx.load(path).graph)
            inputs = self._session(()).get_inputs()
        except Exception as error:  # onnxruntime's errors share no base class
            raise InputError(f"{path} cannot be loaded as an ONNX model: {error}") from error
        if len(inputs) != 1 or inputs[0].type != "tensor(float)":
            found = ", ".join(f"{entry.name} {entry.type}" for entry in inputs)
            raise InputError(f"{path} must take one float32 input, but takes: {found}.")
        self.input = inputs[0]
        self.shape = [size if isinstance(size, int) else None for size in inputs[0].shape]
        self.has_head = self.logits is not None
        self.fingerprint = fingerprint_files([path])
        self.settings = {"external data": fingerprint_files(external)} if external else {}

    def _choose_outputs(self, graph: Any) -> None:
        self.outputs = [output.name for output in graph.output]
        self.logits = "logits" if "logits" in self.outputs else None
        self._layers: list[str] = []
        if len(self.outputs) > 1 and not self.spec.as_classifier:
            return
        endings = ("Sigmoid",) if self.spec.as_classifier else ()
        head = find_head(graph, self.logits or self.outputs[0], endings)
        if head is not None:
            self.outputs = [head.logits, head.latent]
            self.logits = head.logits
            self.head = head.layer
        self._layers = find_layers(graph, self.outputs[-1])

    def model_with(self, layers: Sequence[str]) -> Any:
        """Whose outputs are `outputs` and then those layers."""
        import onnx

        model = onnx.load(self.path)
        del model.graph.output[:]
        for name in [*self.outputs, *layers]:
            model.graph.output.add().name = name
        return model

    def _session(self, layers: Sequence[str]) -> Any:
        """One for each process, because a forked child has none of its parent's threads."""
        import onnxruntime

        key = (os.getpid(), tuple(layers))
        if key not in self._sessions:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = runtime.thread_count()
            options.log_severity_level = 4
            content = self.model_with(layers).SerializeToString()
            self._sessions[key] = onnxruntime.InferenceSession(content, options)
        return self._sessions[key]

    def find_layers(self, originals: Any, values: Array) -> list[str]:
        inputs = self.network_input(originals[:1], values[:1]).repeat(self.shape[0] or 3, axis=0)
        results = self.run(inputs, self._layers)
        return [name for name in self._layers if results[name].shape[0] == len(inputs)]

    def embed(self, originals: Any, values: Array, layers: Sequence[str] = ()) -> Outputs:
        size = self.shape[0] or _BATCH
        pieces = []
        for start in range(0, len(values), size):
            rows = slice(start, start + size)
            pieces.append(self._pooled(self.network_input(originals[rows], values[rows]), layers))
        return joined(pieces)

    def network_input(self, originals: Any, values: Array) -> Array:
        return values.reshape(len(values), -1).astype(np.float32)

    def run(self, inputs: Array, layers: Sequence[str]) -> dict[str, Array]:
        if self.shape[0]:  # exported for one batch size only
            inputs = np.resize(inputs, (self.shape[0], *inputs.shape[1:]))
        try:
            results = self._session(layers).run(None, {self.input.name: inputs})
        except Exception as error:
            raise InputError(
                f"{self.path} takes {self.input.shape}, and failed on {inputs.shape}: {error}"
            ) from error
        return dict(zip([*self.outputs, *layers], results, strict=True))

    def _pooled(self, inputs: Array, layers: Sequence[str]) -> Outputs:
        results = {name: out[: len(inputs)] for name, out in self.run(inputs, layers).items()}
        pooled = {name: mean_pooled(results[name]) for name in self.outputs}
        found = {"logits": pooled.pop(self.logits)} if self.logits else {}
        found["latent"] = max(pooled.values() or found.values(), key=lambda array: array.shape[1])
        return found | {layer_key(name): coarsely_pooled(results[name]) for name in layers}


class OnnxImageModel(OnnxModel):
    @property
    def channels_last(self) -> bool:
        return self.shape[3] in (1, 3) and self.shape[1] not in (1, 3)

    @property
    def image_shape(self) -> list[int | None]:
        """The channels, height and width that it takes."""
        return [self.shape[axis] for axis in ((3, 1, 2) if self.channels_last else (1, 2, 3))]

    def network_input(self, originals: Any, values: Array) -> Array:
        if len(self.shape) != 4:  # a dense network: pixels, flat or in rows
            return values.reshape(-1, *(size or -1 for size in self.shape[1:]))
        pixels = _pixels(originals, *self.image_shape)
        if self.spec.imagenet_pixels:
            pixels = (pixels - IMAGENET[0]) / IMAGENET[1]
        return np.ascontiguousarray(np.moveaxis(pixels, 1, 3) if self.channels_last else pixels)


def _pixels(originals: Any, channels: int | None, height: int | None, width: int | None) -> Array:
    """From 0 to 1, with the channels first. A size of None is one that the network leaves open."""
    if isinstance(originals, np.ndarray) and channels in (None, channels_first(originals).shape[1]):
        pixels = unit_pixels(originals)
        return resized(pixels, height or pixels.shape[2], width or pixels.shape[3])
    mode = "L" if channels == 1 else "RGB"
    size = (width or _USUAL_SIDE, height or _USUAL_SIDE)
    images = [
        np.atleast_3d(np.asarray(image.convert(mode).resize(size, Image.Resampling.BILINEAR)))
        for image in as_images(originals)
    ]
    return np.moveaxis(np.stack(images), 3, 1).astype(np.float32) / 255
