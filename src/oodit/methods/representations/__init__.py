"""Representations turn inputs into an `Encoding`."""

from oodit.methods.part import PartRegistry
from oodit.methods.representations.base import Representation

REPRESENTATIONS = PartRegistry(
    Representation,
    __name__,
    {
        "raw": "raw.Raw",
        "pca": "raw.Pca",
        "quantiles": "columns.Quantiles",
        "relations": "columns.Relations",
        "baseline": "baseline.FromBaseline",
        "errors": "errors.RecentErrors",
        "forecast": "forecast.Forecast",
        "shape": "shape.Shape",
        "classifier": "classifier.Classifier",
        "autoencoder": "autoencoder.Autoencoder",
        "vae": "autoencoder.Vae",
        "hybrid": "autoencoder.Hybrid",
        "isometric": "classifier.Isometric",
        "bilipschitz": "classifier.Bilipschitz",
        "flow": "flow.FlowLatent",
        "pretrained": "pretrained.Pretrained",
        "network": "user_network.NetworkLayer",
    },
)
