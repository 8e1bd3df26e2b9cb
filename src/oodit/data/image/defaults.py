"""The default backbone and views for images."""

import numpy as np

from oodit.arrays import Array

#: Images of up to this many pixels are used as they are. Larger ones shrink to about 32 x 32
#: for every representation but a backbone.
SMALL_PIXELS = 64 * 64
#: A centre crop would never see what appears at the edge of the picture.
WHOLE_PICTURE = "pretrained(crop=false)"


def are_photos(channels: int, pixels: int, sample: Array) -> bool:
    """Whether a backbone that was trained on photos suits them."""
    small_grey = channels == 1 and pixels <= SMALL_PIXELS
    unit_range = bool(np.all((sample >= 0) & (sample <= 1)))
    return channels in (1, 3, 4) and unit_range and not small_grey


def _components(values: Array) -> tuple[str, str]:
    """A fine and a coarse PCA of the pixels."""
    rows, size = len(values), values[0].size
    fine, coarse = (max(1, min(most, rows // 4, size // 2)) for most in (128, 64))
    return f"pca(latent_dim={fine})", f"pca(latent_dim={coarse})"


def pixel_views(values: Array) -> list[str]:
    """Beside a network's."""
    fine, coarse = _components(values)
    return [f"{fine}:residual(trust=0.5)", f"{coarse}:local-knn(trust=0.7)"]


def small_image_views(values: Array, classes: int) -> list[str]:
    if classes < 2:
        fine, coarse = _components(values)
        nearest = "raw:knn(k=1,metric=cosine,max_reference=10000)"
        return [f"{fine}:residual", f"{coarse}:local-knn", nearest]
    scorers = ["local-knn(metric=cosine)", "knn(k=10,metric=cosine,average=true)", "gen"]
    return [*(f"classifier(latent_dim=128):{scorer}" for scorer in scorers), *pixel_views(values)]
