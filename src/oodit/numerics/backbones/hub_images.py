"""Images through a Hugging Face model."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from oodit.core import Array, runtime
from oodit.core.runtime import Job, Result
from oodit.errors import InputError
from oodit.numerics.backbones.base import PATCHES, Outputs, joined
from oodit.numerics.backbones.exact import weights
from oodit.numerics.backbones.exact.formula import Read
from oodit.numerics.backbones.exact.passes import exact_outputs
from oodit.numerics.backbones.hub import HubModel, run_apart
from oodit.numerics.backbones.patch_features import (
    COARSE,
    FINE,
    STRIDES,
    patch_features,
    patch_size,
)
from oodit.numerics.backbones.tiles import Tiling, detail_size
from oodit.numerics.byte_products import has_fast_products
from oodit.numerics.networks.training import infer
from oodit.numerics.pixels import as_images, resampled
from oodit.numerics.pooling import mean_pooled

_DECODED_AT_ONCE = 32
_NEARLY_SQUARE = 1.2
_CPU_BATCH = 8  # larger batches of activations fall out of the cache and run slower


class HubImageModel(HubModel):
    takes = "images"
    #: Its weights for the exact pass, if it runs in that.
    exact: weights.Weights | None = None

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
        # Some transformers stretch their grid of positions only when told to.
        stretches = "interpolate_pos_encoding" in inspect.signature(self.network.forward).parameters
        self.for_any_size = {"interpolate_pos_encoding": True} if stretches else {}
        if self.spec.image_size is not None:
            self.size, self.options = (self.spec.image_size,) * 2, self.for_any_size

    def fast_precision(self) -> str:
        """Never int8, whose verdicts differ a little from one processor to the next."""
        return "exact" if weights.suits(self.network) and has_fast_products() else "float32"

    def use_precision(self, precision: str) -> None:
        if precision == "exact" and weights.suits(self.network):
            self.precision, self.exact = precision, weights.Weights(self.network, *self.colours)
        else:
            super().use_precision(precision)
        if self.spec.detail is not None and not self._reads_tiles:
            raise InputError(f"{self.name} gives no patches of tiles, so it cannot read in detail.")

    @cached_property
    def colours(self) -> tuple[Array, Array]:
        """What the network is given for black and for white, in each channel."""
        plain = (Image.new("RGB", (64, 64), colour) for colour in ("black", "white"))
        black, white = (self.pixel_values(each)[:, 0, 0].astype(float) for each in plain)
        return black, white

    @cached_property
    def has_patches(self) -> bool:
        if self.spec.detail is not None:
            return True
        return not self.crop and PATCHES in self.embed(self.trial_inputs(), np.zeros(0), [PATCHES])

    @property
    def patch(self) -> int:
        """The pixels from one patch to the next."""
        is_staged = hasattr(self.network.config, "depths")
        return (not is_staged and patch_size(self.network.config)) or STRIDES[-1]

    @cached_property
    def _reads_tiles(self) -> bool:
        try:
            with runtime.using(device="cpu"):
                found = self._of_tiles([np.zeros((3 * self.patch, 5 * self.patch, 3), np.uint8)])
        except (ValueError, RuntimeError, KeyError):  # it takes one size, or has no grid
            return False
        return bool(found[0].shape[:2] == (3, 5))

    def detail_for(self, size: Sequence[int]) -> list[int] | None:
        if not self._reads_tiles:
            return None
        # The pass over the whole picture then loses nothing, and gives the patches too.
        is_small = max(size) <= min(self.size) and max(size) <= _NEARLY_SQUARE * min(size)
        return list(self.size) if is_small else detail_size(size, self.patch, self.spec.image_size)

    @cached_property
    def tiling(self) -> Tiling:
        assert self.spec.detail is not None
        return Tiling.of(*(max(1, side // self.patch) for side in self.spec.detail))

    def exact_read(self, latent: bool, patches: tuple[float, int] | None) -> Read:
        depth, width = patches or (0, 0)
        return Read(latent, round(depth * self.network.config.num_hidden_layers), width)

    @property
    def read_of_tile(self) -> Read:
        return self.exact_read(False, FINE)

    def read_of_whole(self, layers: Sequence[str]) -> Read:
        patches = COARSE if self.spec.detail is None else FINE
        return self.exact_read(True, patches if PATCHES in layers and not self.crop else None)

    @property
    def is_one_pass(self) -> bool:
        """Whether the pass over the whole picture gives any patches that are wanted."""
        if self.spec.detail is None:
            return True
        is_whole = self.spec.detail == tuple(self.size) and len(self.tiling.corners) == 1
        return is_whole and self.exact is not None

    def pixel_values(self, image: Image.Image, **changes: bool) -> Array:
        image = image.convert("RGB")
        if self.overrides and self.exact is not None:
            image = resampled(image, self.size, self.resample)
        elif self.overrides:
            image = image.resize((self.size[1], self.size[0]), self.resample)
        prepared = self.processor(image, **self.overrides, **changes)["pixel_values"][0]
        return np.asarray(prepared, np.float32)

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
        patches = patch_features(output, self.network.config, self.size, fine=False)
        return found if patches is None else found | {PATCHES: patches}

    def tile_outputs(self, pixels: Tensor) -> dict[str, Tensor]:
        inputs = {"pixel_values": pixels, "output_hidden_states": True, **self.for_any_size}
        size = [int(side) for side in pixels.shape[2:]]
        patches = patch_features(self._whole_image(inputs, ())[1], self.network.config, size, True)
        return {} if patches is None else {PATCHES: patches}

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
        pieces = []
        for start in range(0, len(originals), _DECODED_AT_ONCE):
            some = originals[start : start + _DECODED_AT_ONCE]
            if self.spec.detail is None:
                images = as_images(some)
            else:
                work = partial(in_detail, self.spec.detail)
                images = runtime.in_threads(work, [some[at : at + 1] for at in range(len(some))])
            if self.is_one_pass or PATCHES not in layers:
                pieces.append(self._of_whole(images, layers))
            else:
                whole = self._of_whole(images, [layer for layer in layers if layer != PATCHES])
                pieces.append(whole | {PATCHES: self._fine_patches(images)})
        return joined(pieces)

    def _of_whole(self, images: list[Image.Image], layers: Sequence[str]) -> Outputs:
        compute, device = partial(self.outputs, layers=layers), runtime.torch_device()

        def in_exact(image: Image.Image) -> Outputs:
            assert self.exact is not None
            levels = self.pixel_values(image, do_rescale=False, do_normalize=False)
            rows, columns = (side // self.patch for side in self.size)
            whole = np.moveaxis(levels, 0, 2)[: rows * self.patch, : columns * self.patch]
            read = self.read_of_whole(layers)
            latent, *patches = exact_outputs(self.exact, whole.astype(np.uint8), read, device)
            found = {"latent": latent}
            if patches:
                found[PATCHES] = patches[0].reshape(1, rows, columns, -1).astype(np.int8)
            return found

        def embed_one(image: Image.Image) -> Outputs:
            found = compute(torch.from_numpy(self.pixel_values(image)[None]))
            return {name: tensor.numpy().copy() for name, tensor in found.items()}

        if self.exact is not None:
            return joined(self._each(in_exact, images))
        if self.runs_apart:
            self.network.cpu()
            return joined(run_apart(embed_one, images))
        pixels = np.stack(runtime.in_threads(self.pixel_values, images))
        size = _CPU_BATCH if device.type == "cpu" else _DECODED_AT_ONCE
        return infer(self.network, compute, pixels, size)

    def _fine_patches(self, images: list[Image.Image]) -> Array:
        found, count = [], len(self.tiling.corners)
        step = max(1, _DECODED_AT_ONCE // count)
        for start in range(0, len(images), step):
            pictures = (np.asarray(image.convert("RGB")) for image in images[start : start + step])
            tiles = self._of_tiles([t for p in pictures for t in self.tiling.tiles(p, self.patch)])
            found += [
                self.tiling.joined(tiles[at : at + count]) for at in range(0, len(tiles), count)
            ]
        return np.stack(found)

    def _of_tiles(self, tiles: list[Array]) -> list[Array]:
        """Each is (height, width, 3) bytes, and gives (rows, columns, width)."""
        device = runtime.torch_device()

        def of_tile(tile: Array) -> Array:
            if self.exact is not None:
                [patches] = exact_outputs(self.exact, tile, self.read_of_tile, device)
                return patches.reshape(len(tile) // self.patch, -1, patches.shape[1]).astype(
                    np.int8
                )
            black, white = self.colours
            pixels = np.moveaxis(tile * ((white - black) / 255) + black, 2, 0)[None]
            given = torch.from_numpy(np.ascontiguousarray(pixels, np.float32)).to(device)
            return np.asarray(self.tile_outputs(given)[PATCHES][0].cpu().numpy())

        if self.exact is None:
            self.network.to(device)
        return self._each(of_tile, tiles)

    def _each(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        """A kernel uses one thread, where torch spreads a lone job over all. A GPU takes turns."""
        is_cpu = runtime.torch_device().type == "cpu"
        if is_cpu and self.exact is not None and has_fast_products():
            return runtime.in_threads(work, jobs)
        if is_cpu:
            return run_apart(work, jobs)
        with runtime.torch_session(), torch.no_grad():
            return [work(job) for job in jobs]


def in_detail(size: Sequence[int], original: Any) -> Image.Image:
    """The one image of a batch, at that height and width. The whole picture is made from this."""
    return resampled(as_images(original)[0], size)
