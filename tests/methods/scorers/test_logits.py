import numpy as np
from fitted_parts import Z, scorer
from scipy import special
from sklearn.decomposition import PCA

from oodit.parts import Encoding


def test_logit_scorers():
    logits = Z[:, :3].astype(float)
    msp, largest, energy, vim = (
        scorer(spec, logits=logits).score(Encoding(Z, logits))
        for spec in ("msp", "max-logit", "energy(temperature=2)", "vim")
    )
    np.testing.assert_allclose(special.expit(-msp), special.softmax(logits, axis=1).max(axis=1))
    np.testing.assert_allclose(largest, -logits.max(axis=1))
    np.testing.assert_allclose(energy, -2 * np.log(np.exp(logits / 2).sum(axis=1)))
    residual = np.linalg.norm(PCA(4).fit_transform(Z)[:, 2:], axis=1)
    virtual = residual * logits.max(axis=1).sum() / residual.sum()
    np.testing.assert_allclose(vim, virtual - special.logsumexp(logits, axis=1), atol=0.02)
