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


def small_image_views(values: Array, labelled: bool) -> list[str]:
    rows, size = len(values), values[0].size
    fine, coarse = (max(1, min(most, rows // 4, size // 2)) for most in (128, 64))
    pixels = [f"pca(latent_dim={fine}):residual", f"pca(latent_dim={coarse}):local-knn"]
    if not labelled:
        return [*pixels, "raw:knn(k=1,metric=cosine,max_reference=10000)"]
    network = "classifier(latent_dim=128)"
    return [
        f"{network}:local-knn(metric=cosine)",
        f"{network}:knn(k=3,metric=cosine,whiten=true,average=true)",
        f"{network}:msp",
        *pixels,
    ]
