from dataclasses import dataclass

from torch import Tensor

from oodit.components.representations.encoder import Encoder
from oodit.numerics.networks.training import Plan


@dataclass(eq=False)
class Classifier(Encoder):
    """The last hidden layer of a network trained to tell the classes apart.

    Cross-entropy, with label smoothing of 0.1 except in the paper's recipe.
    """

    name = "classifier"
    needs = frozenset({"labels"})
    gives = frozenset({"logits"})
    plan = Plan(usual_epochs=5, step_range=(400, 2500), learning_rate=4e-3)
    paper_epochs = 4

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return self.class_loss(self.latent(inputs), labels)
