import math
from dataclasses import dataclass

from torch import Tensor, nn

from oodit.methods.part import option
from oodit.methods.representations.trained import Trained
from oodit.numerics.networks.flows import FLOW_PLAN, MaskedFlow, rename_zuko_weights


@dataclass(eq=False)
class FlowLatent(Trained):
    """The Gaussian base space of a normalizing flow: invertible, so that nothing is lost.

    A masked autoregressive flow, trained by maximum likelihood. The latent is as wide as the input.
    """

    name = "flow"
    plan = FLOW_PLAN
    migrations = (rename_zuko_weights,)

    transforms: int = option(3, "layers of the flow", 1, 32)
    jitter: float = option(0.2, "noise added to the flow's training inputs", 0, 10)

    def layers(self) -> dict[str, nn.Module]:
        return {"flow": MaskedFlow(math.prod(self.shape), self.transforms)}

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        loss: Tensor = self.module.flow.loss(inputs.flatten(1), self.jitter)
        return loss

    def outputs(self, inputs: Tensor) -> dict[str, Tensor]:
        return {"latent": self.module.flow(inputs.flatten(1))[0]}
