"""Scorers turn an `Encoding` into one number for each input. Higher always means stranger."""

from oodit.parts import Registry
from oodit.scorers.base import Scorer

SCORERS: Registry[Scorer] = Registry(
    "scorer",
    __name__,
    {
        "forest-entropy": "forest.ForestEntropy",
        "forest-variance": "forest.ForestVariance",
        "knn": "knn.Knn",
        "local-knn": "knn.LocalKnn",
        "kde": "kde.Kde",
        "mahalanobis": "mahalanobis.Mahalanobis",
        "range": "range.Range",
        "reconstruction": "reconstruction.Reconstruction",
        "residual": "reconstruction.Residual",
        "msp": "logits.Msp",
        "max-logit": "logits.MaxLogit",
        "energy": "logits.Energy",
        "vim": "logits.Vim",
    },
)
