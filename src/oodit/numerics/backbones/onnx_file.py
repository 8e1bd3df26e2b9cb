"""Images or vectors through an ONNX file."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from oodit import runtime
from oodit.arrays import Array
from oodit.errors import InputError, needing_extra
from oodit.numerics.backbones.base import Outputs, fingerprint_files, joined
from oodit.numerics.pixels import as_images, channels_first, resized, unit_pixels
from oodit.numerics.pooling import mean_pooled

_IMAGENET = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]
_BATCH, _USUAL_SIDE = 32, 224


class OnnxModel:
    """With one output that a linear layer makes, that output may serve as logits and the layer's
    input is the latent. With several, the one named `logits` is that, and the widest other is the
    latent."""

    revision: str | None = None

    def __init__(self, path: Path) -> None:
        with needing_extra("onnx"):
            import onnx
            import onnxruntime  # noqa: F401

        if not path.is_file():
            raise InputError(f"There is no ONNX file {path}. Say where it is with --backbone.")
        self.path = path
        self._sessions: dict[int, Any] = {}
        try:
            model = onnx.load(path, load_external_data=False)
            entries = (
                entry for tensor in model.graph.initializer for entry in tensor.external_data
            )
            external = {path.parent / entry.value for entry in entries if entry.key == "location"}
            self.logits = _expose_features(model.graph)
            session = self.session
        except Exception as error:  # onnxruntime's errors share no base class
            raise InputError(f"{path} cannot be loaded as an ONNX model: {error}") from error
        self.settings = {"external data": fingerprint_files(external)} if external else {}
        inputs = session.get_inputs()
        if len(inputs) != 1 or inputs[0].type != "tensor(float)":
            found = ", ".join(f"{entry.name} {entry.type}" for entry in inputs)
            raise InputError(f"{path} must take one float32 input, but takes: {found}.")
        self.input = inputs[0]
        self.shape = [size if isinstance(size, int) else None for size in inputs[0].shape]
        self.has_head = self.logits is not None
        self.fingerprint = fingerprint_files([path])

    @property
    def session(self) -> Any:
        """One for each process, because a forked child has none of its parent's threads."""
        import onnx
        import onnxruntime

        if os.getpid() not in self._sessions:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = runtime.thread_count()
            options.log_severity_level = 4
            model = onnx.load(self.path)
            _expose_features(model.graph)
            session = onnxruntime.InferenceSession(model.SerializeToString(), options)
            self._sessions[os.getpid()] = session
        return self._sessions[os.getpid()]

    def has_weights(self, fingerprint: str) -> bool:
        return fingerprint == self.fingerprint

    def warn_of_inputs(self, originals: Any) -> None:
        pass

    def embed(self, originals: Any, values: Array) -> Outputs:
        size = self.shape[0] or _BATCH
        pieces = []
        for start in range(0, len(values), size):
            rows = slice(start, start + size)
            pieces.append(self._run(self.network_input(originals[rows], values[rows])))
        return joined(pieces)

    def network_input(self, originals: Any, values: Array) -> Array:
        return values.reshape(len(values), -1).astype(np.float32)

    def _run(self, inputs: Array) -> Outputs:
        count = len(inputs)
        if self.shape[0]:  # exported for one batch size only
            inputs = np.resize(inputs, (self.shape[0], *inputs.shape[1:]))
        names = [output.name for output in self.session.get_outputs()]
        try:
            results = self.session.run(names, {self.input.name: inputs})
        except Exception as error:
            raise InputError(
                f"{self.path} takes {self.input.shape}, and failed on {inputs.shape}: {error}"
            ) from error
        pooled = {name: mean_pooled(out[:count]) for name, out in zip(names, results, strict=True)}
        found = {"logits": pooled.pop(self.logits)} if self.logits else {}
        candidates = pooled.values() or found.values()
        return {"latent": max(candidates, key=lambda array: array.shape[1])} | found


class OnnxImageModel(OnnxModel):
    def __init__(self, path: Path, imagenet_pixels: bool) -> None:
        super().__init__(path)
        self.imagenet_pixels = imagenet_pixels

    def network_input(self, originals: Any, values: Array) -> Array:
        if len(self.shape) != 4:  # a dense network: pixels, flat or in rows
            return values.reshape(-1, *(size or -1 for size in self.shape[1:]))
        channels_last = self.shape[3] in (1, 3) and self.shape[1] not in (1, 3)
        axes = (3, 1, 2) if channels_last else (1, 2, 3)
        pixels = _pixels(originals, *(self.shape[axis] for axis in axes))
        if self.imagenet_pixels:
            pixels = (pixels - _IMAGENET[0]) / _IMAGENET[1]
        return np.ascontiguousarray(np.moveaxis(pixels, 1, 3) if channels_last else pixels)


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


def _expose_features(graph: Any) -> str | None:
    """Make the last linear layer's input an output too. Returns the name of the logits."""
    outputs = [output.name for output in graph.output]
    logits = "logits" if "logits" in outputs else None
    if len(outputs) > 1:
        return logits
    makers = {name: node for node in graph.node for name in node.output}
    name = outputs[0]
    while name in makers and makers[name].op_type in ("Softmax", "LogSoftmax", "Identity"):
        name = makers[name].input[0]
    node = makers.get(name)
    if node is not None and node.op_type == "Add":
        node = next((makers[entry] for entry in node.input if entry in makers), None)
    if node is None or node.op_type not in ("Gemm", "MatMul"):
        return logits
    del graph.output[:]
    for wanted in (name, node.input[0]):
        graph.output.add().name = wanted
    return str(name)
