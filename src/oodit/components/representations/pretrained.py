import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from oodit.components.options import option
from oodit.components.representations.base import Representation
from oodit.data.batch import Batch, GraphBatch
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.data.kinds import KINDS
from oodit.data.schema import Schema
from oodit.errors import InputError
from oodit.numerics.backbones.base import Backbone, BackboneSpec, is_onnx
from oodit.state import fitted

#: transformers changes global settings while it loads a model, so threads take turns.
_opening = threading.Lock()


@dataclass(eq=False)
class Pretrained(Representation):
    """The embedding of a frozen network: a Hugging Face model or an ONNX file.

    It follows the model's own preprocessing and pooling. A classifier gives its logits too, and as
    the latent the input of its last layer.
    """

    name = "pretrained"
    exportable = True
    gives = frozenset({"logits"})
    frozen = True

    backbone: str | None = option(None, "a hub name, a folder or an .onnx file; auto: by kind")
    crop: bool = option(True, "false: squeeze in the whole image, where the model would crop it")
    pixels: Literal["unit", "imagenet"] = option(
        "unit", "what an .onnx file takes: 0 to 1, or ImageNet's standardisation"
    )

    kind: str = fitted()
    #: A hub name or an absolute path.
    location: str = fitted()
    revision: str | None = fitted()
    fingerprint: str = fitted()

    def __post_init__(self) -> None:
        super().__post_init__()
        self._network: Backbone | None = None

    def adopt(self, schema: Schema) -> None:
        name = self.backbone or schema.usual_backbone
        if name is None or not schema.takes_backbone(name):
            raise InputError(
                "pretrained takes images or text (or vectors, through an .onnx file), not "
                f"{schema.describe()}. Use raw, pca or autoencoder."
            )
        self.kind = schema.kind
        self.move_to(name)

    def move_to(self, name: str) -> None:
        path = Path(name).expanduser()
        local = path.exists() or is_onnx(name) or name.startswith((".", "~"))
        self.location = str(path.resolve()) if local else name

    def load(self) -> None:
        """The first load fixes the weights' fingerprint, and later ones are held to it."""
        if self._network is not None:
            return
        with _opening:
            if self._network is None:
                self._pin(self._open())

    def _pin(self, found: Backbone) -> None:
        if self.fingerprint not in (None, found.fingerprint):
            raise InputError(
                f"The weights in {self.location} are not those that the model was fitted with. "
                "Point --backbone at the original ones, or fit again."
            )
        self.fingerprint = found.fingerprint
        self.revision = found.revision
        self._network = found

    def _open(self) -> Backbone:
        spec = BackboneSpec(self.location, self.revision, self.crop, self.pixels == "imagenet")
        return KINDS[self.kind].open_backbone(spec)

    @property
    def network(self) -> Backbone:
        assert self._network is not None, "call load first"
        return self._network

    def encode(self, batch: Batch) -> Encoding:
        self.load()
        return Encoding(**self.network.embed(batch.originals, batch.values))

    def encode_graph(self, batch: GraphBatch) -> GraphEncoding:
        from oodit.numerics.backbones.hub_images import HubImageModel
        from oodit.numerics.graphs.backbone import run_backbone

        self.load()
        if not isinstance(self.network, HubImageModel) or batch.originals is None:
            raise InputError(f"Cannot export pretrained, with the ONNX backbone {self.location}.")
        return GraphEncoding(*run_backbone(self.network, batch.originals, batch.original_shape))

    def may_know_training_data(self) -> bool:
        return self.network.has_head and self.revision is None

    def __getstate__(self) -> dict[str, Any]:
        """A pickle, like a model file, names the backbone instead of holding it."""
        return vars(self) | {"_network": None}
