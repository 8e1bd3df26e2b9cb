"""Representations turn inputs into an `Encoding`."""

from oodit.components.registry import Registry
from oodit.components.representations.base import Representation

REPRESENTATIONS: Registry[Representation] = Registry(
    Representation,
    __name__,
    {
        "raw": "raw.Raw",
        "pca": "pca.Pca",
        "quantiles": "quantiles.Quantiles",
        "relations": "relations.Relations",
        "baseline": "baseline.FromBaseline",
        "forecast": "forecast.Forecast",
        "shape": "shape.Shape",
        "classifier": "classifier.Classifier",
        "autoencoder": "autoencoder.Autoencoder",
        "vae": "vae.Vae",
        "hybrid": "hybrid.Hybrid",
        "isometric": "isometric.Isometric",
        "bilipschitz": "bilipschitz.Bilipschitz",
        "flow": "flow.FlowLatent",
        "pretrained": "pretrained.Pretrained",
        "network": "user_network.NetworkLayer",
    },
)
