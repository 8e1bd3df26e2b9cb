"""The default views of an embedding, whichever kind of data it was made from."""

from oodit.numerics.uncertainty.linear_classifier import MOST_CLASSES


def embedding_views(embedding: str, classes: int) -> list[str]:
    """Direction carries an embedding's meaning, but only Mahalanobis sees its length."""
    if classes < 2:
        scorers = ["knn(k=3,metric=centred-cosine,average=true)", "mahalanobis(trust=0.7)"]
        return [f"{embedding}:{scorer}" for scorer in scorers]
    scorers = [
        "knn(trust=auto,k=3,metric=centred-cosine,average=true)",
        "local-knn(trust=auto,metric=centred-cosine)",
        # Without classes, whitening would flatten the very directions that part them.
        "knn(trust=auto,k=10,metric=cosine,whiten=true,average=true)",
        "mahalanobis(trust=auto)",
    ]
    # Between two classes, these would see only the one direction that parts them.
    if 2 < classes <= MOST_CLASSES:
        scorers += ["relative-mahalanobis(trust=auto)", "logistic(trust=auto)"]
    return [f"{embedding}:{scorer}" for scorer in scorers]
