"""The default views of the user's own network. docs/defaults.md gives the reasons."""

from oodit.components.representations.user_network import NetworkLayer, UserNetwork
from oodit.data.schema import DefaultViews


def layer_spec(layer: str | None) -> str:
    return NetworkLayer(layer).spec


def network_representations(network: UserNetwork, more: int) -> list[str]:
    """Those of the default views, and up to `more` layers besides."""
    return [layer_spec(layer) for count in (2, more) for layer in network.spread_layers(count)]


def network_views(network: UserNetwork, of_input: list[str]) -> DefaultViews:
    earlier = [layer_spec(layer) for layer in network.spread_layers(2)] or [layer_spec(None)]
    views = [
        # The last layer learnt every class, so leaving one out would flatter its views.
        f"{layer_spec(None)}:knn(trust=0.7,k=10,metric=cosine,average=true)",
        f"{layer_spec(None)}:fdbd",
        f"{earlier[0]}:relative-mahalanobis(trust=auto)",
        f"{earlier[0]}:knn(trust=auto,k=3,metric=cosine,whiten=true,average=true)",
        f"{earlier[-1]}:local-knn(trust=auto,metric=cosine)",
    ]
    return DefaultViews(
        "your network: its last layer, earlier ones, and the input", views + of_input
    )
