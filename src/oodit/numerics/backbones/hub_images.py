"""Images through a Hugging Face model."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from oodit import runtime
from oodit.arrays import Array
from oodit.numerics.backbones.base import Outputs, joined
from oodit.numerics.backbones.hub import HubModel
from oodit.numerics.networks.training import infer
from oodit.numerics.pixels import as_images
from oodit.numerics.pooling import mean_pooled

_DECODED_AT_ONCE = 32
_CPU_BATCH = 8  # larger batches of activations fall out of the cache and run slower


class HubImageModel(HubModel):
    takes = "images"

    @property
    def crop(self) -> bool:
        return self.spec.crop

    def preprocessing_files(self) -> list[str]:
        return ["preprocessor_config.json", "processor_config.json"]

    def trial_inputs(self) -> list[Any]:
        return [Image.linear_gradient("L")]

    def load_preprocessing(self) -> None:
        # Always through Pillow, so that installing torchvision cannot change a saved model's
        # scores.
        self.processor = self.from_pretrained(AutoImageProcessor, backend="pil")
        self.overrides: dict[str, Any] = {}
        blank = Image.new("RGB", (64, 64))
        self.size: tuple[int, ...] = self.pixel_values(blank).shape[1:]
        if not self.crop:
            self.overrides = {"do_resize": False, "do_center_crop": False}

    def pixel_values(self, image: Image.Image) -> Array:
        image = image.convert("RGB")
        if self.overrides:
            image = image.resize((self.size[1], self.size[0]), self.resample)
        return np.asarray(self.processor(image, **self.overrides)["pixel_values"][0], np.float32)

    @property
    def resample(self) -> int:
        return int(getattr(self.processor, "resample", Image.Resampling.BICUBIC))

    def outputs(self, pixels: Tensor, layers: Sequence[str] = ()) -> dict[str, Tensor]:
        if self.has_head:
            return self.classify(layers, pixel_values=pixels)
        if hasattr(self.network, "get_image_features"):  # CLIP and its kin
            found = self.network.get_image_features(pixel_values=pixels)
            return {"latent": getattr(found, "pooler_output", found)}
        found = self.network(pixel_values=pixels)
        if self.has_pooler and getattr(found, "pooler_output", None) is not None:
            return {"latent": found.pooler_output.flatten(1)}
        hidden = found.last_hidden_state
        return {"latent": hidden[:, 0] if hidden.ndim == 3 else mean_pooled(hidden)}

    def embed(self, originals: Any, values: Array, layers: Sequence[str] = ()) -> Outputs:
        size = _CPU_BATCH if runtime.torch_device().type == "cpu" else _DECODED_AT_ONCE
        pieces = []
        for start in range(0, len(originals), _DECODED_AT_ONCE):
            images = as_images(originals[start : start + _DECODED_AT_ONCE])
            pixels = np.stack(runtime.in_threads(self.pixel_values, images))
            pieces.append(infer(self.network, partial(self.outputs, layers=layers), pixels, size))
        return joined(pieces)
