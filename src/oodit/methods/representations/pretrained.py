import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, cast

from oodit.core import Batch, Encoding, Kind, LinearHead, fitted
from oodit.errors import InputError
from oodit.kinds import KINDS
from oodit.kinds.abilities import Networks
from oodit.methods.part import option
from oodit.methods.representations.base import ClassifierSource, no_head
from oodit.numerics.backbones.base import PATCHES, Backbone, BackboneSpec, Outputs, is_onnx

#: transformers changes global settings while it loads a model, so threads take turns.
_opening = threading.Lock()


@dataclass(eq=False)
class Pretrained(ClassifierSource):
    """The embedding of a frozen network: a Hugging Face model or an ONNX file.

    It follows the model's own preprocessing and pooling. A classifier gives its logits too, and as
    the latent the input of its last layer.
    """

    name = "pretrained"
    gives = frozenset({"logits", "patches"})

    backbone: str | None = option(None, "a hub name, a folder or an .onnx file; auto: by kind")
    crop: bool = option(True, "false: squeeze in the whole image, where the model would crop it")
    pixels: Literal["unit", "imagenet"] = option(
        "unit", "what an .onnx file takes: 0 to 1, or ImageNet's standardisation"
    )

    precision: Literal["float32", "int8", "exact"] | None = option(
        None, "of its arithmetic; auto: exact for DINOv2 and int8 for text, where those are faster"
    )
    image_size: int | None = option(None, "the side that photos are resized to", 32, 518)
    detail: list[int] | None = option(
        None, "the [height,width] at which patches are read, in tiles; auto: no more", 32, 8192
    )

    kind: str = fitted()
    #: A hub name or an absolute path.
    location: str = fitted()
    revision: str | None = fitted()
    fingerprint: str = fitted()
    #: `Backbone.settings`.
    settings: dict[str, str] = fitted(older=None)
    #: Whether it is the user's network.
    as_classifier: bool | None = fitted(older=None)
    #: What the fit ran in. The calibration holds only for that.
    arithmetic: str | None = fitted(older="float32")
    with_patches: bool | None = fitted(older=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._network: Backbone | None = None

    def adopt(self, kind: Kind) -> None:
        name = self.backbone or Networks.of(kind).usual_backbone
        if name is None or not Networks.of(kind).takes_backbone(name):
            raise InputError(
                "pretrained takes images or text (or vectors, through an .onnx file), not "
                f"{kind.describe()}. Use raw, pca or autoencoder, or name a column with --text."
            )
        is_sized = self.image_size is not None or self.detail is not None
        if is_onnx(name) and (is_sized or self.precision in ("int8", "exact")):
            raise InputError(f"{name} fixes its own image_size and precision.")
        if self.detail is not None:
            if len(self.detail) != 2:
                raise InputError("pretrained: detail is a height and a width, such as [448,896].")
            Networks.of(kind).keep_detail(self.detail)
        self.kind = kind.name
        self.location = _location(name)

    def provide(self, needs: frozenset[str]) -> None:
        self.with_patches = self.with_patches or "patches" in needs

    def load(self) -> None:
        """The first load fixes the weights' fingerprint, and later ones are held to it."""
        if self._network is not None:
            return
        with _opening:
            if self._network is None:
                self._pin(Networks.of_type(KINDS[self.kind]).open_backbone(self.backbone_spec()))

    def _pin(self, found: Backbone) -> None:
        if self.fingerprint is None:
            self.fingerprint = found.fingerprint
            self.settings = found.settings
            self.arithmetic = found.precision
        elif (changed := self.what_differs(found)) is not None:
            raise InputError(
                f"The backbone in {self.location} is not the one that the model was fitted with: "
                f"it differs in its {changed}. Point --backbone at the original, or fit again."
            )
        self.revision = found.revision
        self._network = found

    def what_differs(self, found: Backbone) -> str | None:
        if found.fingerprint != self.fingerprint:
            return "weights"
        names = sorted({*self.settings, *found.settings})
        return next((n for n in names if self.settings.get(n) != found.settings.get(n)), None)

    def backbone_spec(self) -> BackboneSpec:
        # The user's network must give its own answers.
        usual = "float32" if self.as_classifier else None
        return BackboneSpec(
            self.location,
            self.revision,
            self.crop and self.image_size is None and self.detail is None,
            imagenet_pixels=self.pixels == "imagenet",
            as_classifier=bool(self.as_classifier),
            precision=self.arithmetic or self.precision or usual,
            image_size=self.image_size,
            detail=None if self.detail is None else tuple(self.detail),
        )

    def warn_of_inputs(self, batch: Batch) -> None:
        self.network.warn_of_inputs(batch.originals)

    @property
    def network(self) -> Backbone:
        self.load()
        return cast(Backbone, self._network)

    @property
    def network_name(self) -> str:
        return self.location

    def as_network(self) -> str:
        has_options = not self.crop or self.pixels != "unit"
        return replace(self, backbone=self.location).spec if has_options else self.location

    def _originals(self, batch: Batch) -> Any:
        return batch.own_originals if self.network.reads_as_given else batch.originals

    def find_anatomy(self, batch: Batch) -> tuple[LinearHead, list[str]]:
        if not self.network.has_head and not is_onnx(self.location):
            raise InputError(
                f"{self.location} has no classification head, so it cannot be the network. To use "
                "it as an embedding, pass it as --backbone."
            )
        layers = self.network.find_layers(self._originals(batch), batch.values)
        if self.network.head is None:
            raise no_head(self.location, layers)
        return self.network.head, layers

    @property
    def head_name(self) -> str | None:
        return getattr(self.network, "_head_name", None)

    def class_names(self) -> list[str] | None:
        return self.network.class_names

    def run_layers(self, batch: Batch, layers: Sequence[str]) -> Outputs:
        return self.network.embed(self._originals(batch), batch.values, layers)

    def torch_module(self) -> Any:
        if is_onnx(self.location):
            raise InputError(
                f"{self.location} cannot be trained. Pass the torch module or the Hugging Face "
                "folder that it was exported from."
            )
        return cast(Any, self.network).network

    def arguments(self, batch: Batch) -> dict[Any, Any]:
        return dict(cast(Any, self.network).arguments(self._originals(batch)))

    def save(self, module: Any, folder: Path) -> None:
        cast(Any, self.network).save(module, folder)

    def extra_layers(self) -> list[str]:
        return [PATCHES] if self.with_patches and self.network.has_patches else []

    def patch_bytes(self) -> int:
        """About how many a photo's patches take."""
        if not self.with_patches:
            return 0
        return 50_000 if self.detail is None else 2 * self.detail[0] * self.detail[1]

    def encode(self, batch: Batch) -> Encoding:
        outputs: dict[str, Any] = self.run_layers(batch, self.extra_layers())
        return Encoding(**outputs, head=self.network.head)

    def may_know_training_data(self) -> bool:
        return self.network.has_head and self.revision is None

    def __getstate__(self) -> dict[str, Any]:
        """A pickle, like a model file, names the backbone instead of holding it."""
        return vars(self) | {"_network": None}


def _location(name: str) -> str:
    path = Path(name).expanduser()
    local = path.exists() or is_onnx(name) or name.startswith((".", "~"))
    return str(path.resolve()) if local else name


def move_backbone(parts: Sequence[Pretrained], name: str) -> None:
    """Of several backbones, only those that `name` holds are moved there."""
    location = _location(name)
    if len({(part.location, part.fingerprint) for part in parts}) == 1:
        for part in parts:
            part.location = location
        return
    moved = [part for part in parts if _loads_from(part, location)]
    if parts and not moved:
        known = ", ".join(dict.fromkeys(part.location for part in parts))
        raise InputError(
            f"{name} holds none of the model's backbones, which were in: {known}. A network whose "
            "weights have changed, as by a repair, needs a new fit."
        )


def _loads_from(part: Pretrained, location: str) -> bool:
    before, part.location = part.location, location
    try:
        part.load()
    except InputError:
        part.location = before
        return False
    return True
