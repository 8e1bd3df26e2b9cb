"""The default backbone and views for images, and feeding images to a network."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oodit.core import Array, DefaultViews, Encoding
from oodit.errors import InputError
from oodit.kinds.abilities import Transform
from oodit.kinds.image.preparing import PixelFormat
from oodit.numerics.backbones.base import Backbone, BackboneSpec, is_onnx
from oodit.numerics.pixels import as_images, unit_pixels

#: Images of up to this many pixels are used as they are. Larger ones shrink to about 32 x 32
#: for every representation but a backbone.
SMALL_PIXELS = 64 * 64
#: A centre crop would never see what appears at the edge of the picture.
_WHOLE_PICTURE = "pretrained(crop=false)"
#: Cosines between embeddings: the mean of all pairs, and the usual one to a photo's nearest.
_ALL_ALIKE, _NEAREST_ALIKE = 0.7, 0.95
_INSPECTION_TRUST, _VARIED_TRUST = 5.0, 0.3
_COMPARED, _FEWEST_TO_FUSE, _LARGE_BANK = 1000, 20, 16_384


class ImageNetworks(PixelFormat):
    usual_backbone = "facebook/dinov2-small"
    slow_to_embed = True
    light_backbone = "pretrained(crop=false,image_size=168)"

    def default_backbone(self, given: bool, sample: Array) -> str | None:
        """It was trained on photos, so by default it gets only what looks like those."""
        small_grey = self.channels == 1 and math.prod(self.size) <= SMALL_PIXELS
        unit_range = self.rescales or not self.from_array or np.all((sample >= 0) & (sample <= 1))
        are_photos = self.channels in (1, 3, 4) and unit_range and not small_grey
        return _WHOLE_PICTURE if given or are_photos else None

    def backbone_needs(self) -> frozenset[str]:
        return frozenset({"patches"} if math.prod(self.size) > SMALL_PIXELS else ())

    def closer_look(self, backbone: Backbone, sample: Callable[[], Encoding]) -> dict[str, Any]:
        """Among photos of one kind of object, the unknown is a defect, which may be tiny."""
        detail = backbone.detail_for(self.size) if self.backbone_needs() else None
        return {"detail": detail} if detail and are_alike(sample().latent) else {}

    def backbone_views(self, backbone: str, encoding: Encoding, classes: int) -> list[str]:
        views = super().backbone_views(backbone, encoding, classes)
        if encoding.patches is None:
            return views
        if self.detail is None:  # among varied photos, a rare patch is usual
            trust = _INSPECTION_TRUST if are_alike(encoding.latent) else _VARIED_TRUST
            return [*views, f"{backbone}:patch-knn(trust={trust})"]
        is_large = math.prod(encoding.patches.shape[1:3]) > _LARGE_BANK // 4
        options = {"max_patches": _LARGE_BANK} if is_large else {}
        # Views of the whole picture would take another day's light for a fault. But only they
        # tell a new class from the known ones.
        if classes < 2 or len(encoding) < _FEWEST_TO_FUSE:
            return [f"{backbone}:{_defects(options)}"]
        return [*views, f"{backbone}:{_defects({'trust': _INSPECTION_TRUST} | options)}"]

    def default_views(self, values: Array, classes: int) -> DefaultViews:
        if classes < 2:
            fine, coarse = _components(values)
            nearest = "raw:knn(k=1,metric=cosine,max_reference=10000)"
            views = [f"{fine}:residual", f"{coarse}:local-knn", nearest]
        else:
            scorers = ["local-knn(metric=cosine)", "knn(k=10,metric=cosine,average=true)", "gen"]
            views = [f"classifier(latent_dim=128):{scorer}" for scorer in scorers]
            views += self.input_views(values)
        return DefaultViews("small images, which need no download", views)

    def input_views(self, values: Array) -> list[str]:
        fine, coarse = _components(values)
        return [f"{fine}:residual(trust=0.5)", f"{coarse}:local-knn(trust=0.7)"]

    @classmethod
    def open_backbone(cls, spec: BackboneSpec) -> Backbone:
        if is_onnx(spec.location):
            from oodit.numerics.backbones.onnx_file import OnnxImageModel

            return OnnxImageModel(spec)
        from oodit.numerics.backbones.hub_images import HubImageModel

        return HubImageModel(spec)

    @classmethod
    def module_inputs(cls, originals: Any, transform: Transform | None) -> Array | list[Any]:
        """Files and bytes become floats from 0 to 1, channels first. Other arrays stay as given."""
        decoded = isinstance(originals, list)
        if not decoded and originals.dtype != np.uint8:
            return super().module_inputs(originals, transform)
        if transform is not None:
            return [transform(image) for image in as_images(originals)]
        if decoded and len({(image.size, image.mode) for image in originals}) > 1:
            raise InputError("These images differ in size or colour. Give TorchModule a transform.")
        return unit_pixels(np.stack([np.asarray(image) for image in originals]))


def _components(values: Array) -> tuple[str, str]:
    """A fine and a coarse PCA of the pixels."""
    rows, size = len(values), values[0].size
    fine, coarse = (max(1, min(most, rows // 4, size // 2)) for most in (128, 64))
    return f"pca(latent_dim={fine})", f"pca(latent_dim={coarse})"


def _defects(options: dict[str, Any]) -> str:
    listed = ",".join(f"{name}={value}" for name, value in options.items())
    return f"defects({listed})" if listed else "defects"


def are_alike(embeddings: Array) -> bool:
    """Whether these are photos of one kind of object, or of a few."""
    spread = embeddings[:: max(1, len(embeddings) // _COMPARED)]
    if len(spread) < 2:
        return False
    unit = spread / np.maximum(np.linalg.norm(spread, axis=1, keepdims=True), 1e-12)
    others = (unit @ unit.T)[~np.eye(len(unit), dtype=bool)].reshape(len(unit), -1)
    # The second test is for several products, each of which is photographed alike.
    return bool(others.mean() > _ALL_ALIKE or np.median(others.max(axis=1)) > _NEAREST_ALIKE)
