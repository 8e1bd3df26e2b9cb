"""Images through a Hugging Face model."""

import inspect
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from oodit.core import Array, runtime
from oodit.numerics.backbones.base import PATCHES, Outputs, joined
from oodit.numerics.backbones.hub import HubModel, run_apart
from oodit.numerics.geometry.coreset import UNIT_LENGTH
from oodit.numerics.networks.training import infer
from oodit.numerics.pixels import as_images
from oodit.numerics.pooling import mean_pooled

_WIDTH = 192
#: Later layers of a transformer describe the whole picture, and earlier ones only its texture.
_DEPTH = 0.75
#: Of the two stages of a convolutional network that PatchCore reads (Roth et al. 2022).
_STRIDES = (8, 16)


def patch_features(output: Any, config: Any, size: tuple[int, ...]) -> Tensor | None:
    """(images, rows, columns, width), as whole numbers. None if the network shows no such grid."""
    states = getattr(output, "reshaped_hidden_states", None) or getattr(
        output, "hidden_states", None
    )
    if not states:
        return None
    patch = getattr(getattr(config, "vision_config", config), "patch_size", None)
    if states[-1].ndim == 4:
        features = _of_feature_maps(states, size)
    elif isinstance(patch, int):
        tokens, grid = states[round(_DEPTH * (len(states) - 1))], [side // patch for side in size]
        if not 0 <= tokens.shape[1] - grid[0] * grid[1] <= 16:  # the class token, and registers
            return None
        features = _folded(tokens[:, -grid[0] * grid[1] :].unflatten(1, grid), _WIDTH)
    else:
        return None
    return (UNIT_LENGTH * functional.normalize(features, dim=-1)).round().to(torch.int8)


def _of_feature_maps(states: list[Tensor], size: tuple[int, ...]) -> Tensor:
    chosen = [
        min(reversed(states), key=lambda maps: abs(maps.shape[2] - size[0] / stride))
        for stride in _STRIDES
    ]
    parts, grid = [], (chosen[-1].shape[2], chosen[-1].shape[3])
    for maps in chosen:
        smooth = functional.avg_pool2d(maps, 3, 1, 1, count_include_pad=False)
        coarse = functional.adaptive_avg_pool2d(smooth, grid).permute(0, 2, 3, 1)
        parts.append(functional.normalize(_folded(coarse, _WIDTH // 2), dim=-1))
    return torch.cat(parts, dim=-1)


def _folded(features: Tensor, width: int) -> Tensor:
    """Channels added up onto fewer, which keeps distances about as they were."""
    if features.shape[-1] <= width:
        return features
    padded = functional.pad(features, (0, -features.shape[-1] % width))
    return torch.stack(padded.split(width, dim=-1)).sum(dim=0)


_DECODED_AT_ONCE = 32
_CPU_BATCH = 8  # larger batches of activations fall out of the cache and run slower


class HubImageModel(HubModel):
    takes = "images"

    def preprocessing_files(self) -> list[str]:
        return ["preprocessor_config.json", "processor_config.json"]

    def trial_inputs(self) -> list[Any]:
        return [Image.linear_gradient("L")]

    def load_preprocessing(self) -> None:
        # Always through Pillow, so that installing torchvision cannot change a saved model's
        # scores.
        self.processor = self.from_pretrained(AutoImageProcessor, backend="pil")
        self.resample = int(getattr(self.processor, "resample", Image.Resampling.BICUBIC))
        self.crop = self.spec.crop
        self.overrides: dict[str, Any] = {}
        blank = Image.new("RGB", (64, 64))
        self.size: tuple[int, ...] = self.pixel_values(blank).shape[1:]
        self.options: dict[str, Any] = {}
        if not self.crop:
            self.overrides = {"do_resize": False, "do_center_crop": False}
        if self.spec.image_size is not None:
            self.size = (self.spec.image_size,) * 2
            # Some transformers stretch their grid of positions only when told to.
            if "interpolate_pos_encoding" in inspect.signature(self.network.forward).parameters:
                self.options = {"interpolate_pos_encoding": True}

    @cached_property
    def has_patches(self) -> bool:
        return not self.crop and PATCHES in self.embed(self.trial_inputs(), np.zeros(0), [PATCHES])

    def pixel_values(self, image: Image.Image) -> Array:
        image = image.convert("RGB")
        if self.overrides:
            image = image.resize((self.size[1], self.size[0]), self.resample)
        return np.asarray(self.processor(image, **self.overrides)["pixel_values"][0], np.float32)

    def preprocessor(self) -> Any:
        return self.processor

    def arguments(self, originals: Any) -> dict[str, Tensor]:
        pixels = runtime.in_threads(self.pixel_values, as_images(originals))
        return {"pixel_values": torch.from_numpy(np.stack(pixels))}

    def outputs(self, pixels: Tensor, layers: Sequence[str] = ()) -> dict[str, Tensor]:
        inputs = {"pixel_values": pixels, **self.options}
        if PATCHES not in layers:
            return self._whole_image(inputs, layers)[0]
        others = [layer for layer in layers if layer != PATCHES]
        found, output = self._whole_image(inputs | {"output_hidden_states": True}, others)
        patches = patch_features(output, self.network.config, self.size)
        return found if patches is None else found | {PATCHES: patches}

    def _whole_image(
        self, inputs: dict[str, Any], layers: Sequence[str]
    ) -> tuple[dict[str, Tensor], Any]:
        if self.has_head:
            return self.classify(layers, **inputs)
        if hasattr(self.network, "get_image_features"):  # CLIP and its kin
            output = self.network.get_image_features(**inputs)
            return {"latent": getattr(output, "pooler_output", output)}, output
        output = self.network(**inputs)
        if self.has_pooler and getattr(output, "pooler_output", None) is not None:
            return {"latent": output.pooler_output.flatten(1)}, output
        hidden = output.last_hidden_state
        return {"latent": hidden[:, 0] if hidden.ndim == 3 else mean_pooled(hidden)}, output

    def embed(self, originals: Any, values: Array, layers: Sequence[str] = ()) -> Outputs:
        compute = partial(self.outputs, layers=layers)

        def embed_one(image: Image.Image) -> Outputs:
            found = compute(torch.from_numpy(self.pixel_values(image)[None]))
            return {name: tensor.numpy().copy() for name, tensor in found.items()}

        size = _CPU_BATCH if runtime.torch_device().type == "cpu" else _DECODED_AT_ONCE
        pieces = []
        for start in range(0, len(originals), _DECODED_AT_ONCE):
            images = as_images(originals[start : start + _DECODED_AT_ONCE])
            if self.runs_apart:
                self.network.cpu()
                pieces += run_apart(embed_one, images)
            else:
                pixels = np.stack(runtime.in_threads(self.pixel_values, images))
                pieces.append(infer(self.network, compute, pixels, size))
        return joined(pieces)
