from dataclasses import dataclass

from torch import Tensor, nn

from oodit.core import Array, Encoding
from oodit.methods.part import option
from oodit.methods.scorers.neural import NeuralScorer
from oodit.numerics.networks.flows import FLOW_PLAN, MaskedFlow, rename_zuko_weights


@dataclass(eq=False)
class FlowDensity(NeuralScorer):
    """The negative log density under a normalizing flow.

    A masked autoregressive flow (Papamakarios et al. 2017), trained by maximum likelihood.
    """

    name = "flow"
    symptom = "improbable under the density of known inputs"
    plan = FLOW_PLAN
    migrations = (rename_zuko_weights,)

    transforms: int = option(3, "layers of the flow", 1, 32)
    jitter: float = option(0.2, "noise added to the flow's training inputs", 0, 10)

    def network(self) -> nn.Module:
        return MaskedFlow(self.width, self.transforms)

    def loss(self, latent: Tensor, labels: Tensor) -> Tensor:
        loss: Tensor = self.module.network.loss(latent, self.jitter)
        return loss

    def score(self, encoding: Encoding) -> Array:
        def surprise(latent: Tensor) -> Tensor:
            log_density: Tensor = self.module.network(latent)[1]
            log_scale: Tensor = self.module.scaler.scale.log().sum()
            return log_scale - log_density

        return self.run(surprise, encoding.latent)
