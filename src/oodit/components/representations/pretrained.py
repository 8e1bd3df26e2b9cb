import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from oodit.components.options import option
from oodit.components.representations.base import Representation
from oodit.data.batch import Batch, GraphBatch, Kind
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.errors import InputError
from oodit.numerics.backbones.base import Backbone
from oodit.state import fitted

DEFAULT_BACKBONES = {
    "images": "facebook/dinov2-small",
    "text": "sentence-transformers/all-MiniLM-L6-v2",
}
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

    kind: Kind = fitted()
    #: A hub name or an absolute path.
    location: str = fitted()
    revision: str | None = fitted()
    fingerprint: str = fitted()

    def adopt(self, kind: Kind) -> None:
        name = self.backbone or DEFAULT_BACKBONES.get(kind, "")
        if kind not in DEFAULT_BACKBONES and not (kind == "vectors" and _is_onnx(name)):
            raise InputError(
                f"pretrained takes images or text (or vectors, through an .onnx file), not {kind}. "
                "Use raw, pca or autoencoder."
            )
        self.kind = kind
        self.move_to(name)

    def move_to(self, name: str) -> None:
        path = Path(name).expanduser()
        local = path.exists() or _is_onnx(name) or name.startswith((".", "~"))
        self.location = str(path.resolve()) if local else name

    @property
    def network(self) -> Backbone:
        if "_network" not in vars(self):
            with _opening:
                self._network: Backbone = vars(self).get("_network") or self._checked(self._open())
        return self._network

    def _checked(self, found: Backbone) -> Backbone:
        if self.fingerprint not in (None, found.fingerprint):
            raise InputError(
                f"The weights in {self.location} are not those that the model was fitted with. "
                "Point --backbone at the original ones, or fit again."
            )
        self.fingerprint, self.revision = found.fingerprint, found.revision
        return found

    def _open(self) -> Backbone:
        if _is_onnx(self.location):
            from oodit.numerics.backbones.onnx_file import OnnxModel

            return OnnxModel(Path(self.location), self.kind, self.pixels == "imagenet")
        if self.kind == "text":
            from oodit.numerics.backbones.hub_text import HubTextModel

            return HubTextModel(self.location, self.revision)
        from oodit.numerics.backbones.hub_images import HubImageModel

        return HubImageModel(self.location, self.revision, self.crop)

    def encode(self, batch: Batch) -> Encoding:
        return self.network.embed(batch)

    def encode_graph(self, batch: GraphBatch) -> GraphEncoding:
        from oodit.numerics.backbones.hub_images import HubImageModel
        from oodit.numerics.graphs.backbone import run_backbone

        if not isinstance(self.network, HubImageModel) or batch.originals is None:
            raise InputError(f"Cannot export pretrained, with the ONNX backbone {self.location}.")
        return GraphEncoding(*run_backbone(self.network, batch.originals, batch.original_shape))

    def may_know_training_data(self) -> bool:
        return self.network.has_head and self.revision is None

    def __getstate__(self) -> dict[str, Any]:
        """A pickle, like a model file, names the backbone instead of holding it."""
        return {name: value for name, value in vars(self).items() if name != "_network"}


def _is_onnx(name: str) -> bool:
    return name.lower().endswith(".onnx")
