"""Feeding images to a backbone, or to a user's own module."""

from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.data.schema import Transform
from oodit.errors import InputError
from oodit.numerics.backbones.base import Backbone, BackboneSpec
from oodit.numerics.pixels import (
    as_images,
    unit_pixels,
)


def open_backbone(spec: BackboneSpec) -> Backbone:
    if spec.is_onnx:
        from oodit.numerics.backbones.onnx_file import OnnxImageModel

        return OnnxImageModel(spec)
    from oodit.numerics.backbones.hub_images import HubImageModel

    return HubImageModel(spec)


def module_inputs(originals: Any, transform: Transform | None) -> Array | list[Any]:
    """Files and bytes become floats from 0 to 1, channels first. Other arrays stay as they are."""
    decoded = isinstance(originals, list)
    as_given = not decoded and originals.dtype != np.uint8
    if transform is not None:
        return [transform(item) for item in (originals if as_given else as_images(originals))]
    if as_given:
        return np.ascontiguousarray(originals)
    if decoded and len({(image.size, image.mode) for image in originals}) > 1:
        raise InputError("These images differ in size or colour. Give TorchModule a transform.")
    return unit_pixels(np.stack([np.asarray(image) for image in originals]))
