"""Scorers turn an `Encoding` into one number for each input. Higher always means stranger."""

from oodit.components.registry import Registry
from oodit.components.scorers.base import Scorer

SCORERS: Registry[Scorer] = Registry(
    Scorer,
    __name__,
    {
        "forest-entropy": "forest.ForestEntropy",
        "forest-variance": "forest.ForestVariance",
        "knn": "knn.Knn",
        "local-knn": "knn.LocalKnn",
        "kde": "kde.Kde",
        "mahalanobis": "mahalanobis.Mahalanobis",
        "relative-mahalanobis": "relative_mahalanobis.RelativeMahalanobis",
        "range": "range.Range",
        "reconstruction": "reconstruction.Reconstruction",
        "residual": "reconstruction.Residual",
        "logistic": "logistic.Logistic",
        "msp": "logits.Msp",
        "max-logit": "logits.MaxLogit",
        "energy": "logits.Energy",
        "vim": "logits.Vim",
        "gen": "gen.Gen",
        "react": "react.React",
        "ash": "ash.Ash",
        "scale": "scale.Scale",
        "nnguide": "nnguide.NnGuide",
        "fdbd": "fdbd.Fdbd",
        "laplace": "laplace.Laplace",
        "ensemble": "ensembles.Ensemble",
        "dropout": "ensembles.Dropout",
        "dropconnect": "ensembles.DropConnect",
        "evidential": "dirichlet.Evidential",
        "posterior-network": "dirichlet.PosteriorNetwork",
        "gmm": "gmm.Gmm",
        "flow": "flow.FlowDensity",
        "relative-likelihood": "local_counts.RelativeLikelihood",
        "credal": "local_counts.Credal",
        "belief": "belief.Belief",
        "fuzzy": "fuzzy.Fuzzy",
    },
)
