"""The default views of an embedding, whichever kind of data it was made from."""


def embedding_views(embedding: str, labelled: bool) -> list[str]:
    """Direction carries an embedding's meaning, but only Mahalanobis sees its length."""
    views = [f"{embedding}:knn(k=3,metric=centred-cosine,average=true)"]
    # Without classes, whitening would flatten the very directions that part them.
    if labelled:
        views.append(f"{embedding}:knn(k=10,metric=cosine,whiten=true,average=true)")
    return [*views, f"{embedding}:mahalanobis(trust=0.7)"]
