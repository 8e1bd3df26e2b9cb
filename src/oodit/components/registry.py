"""From a part's name to its class: oodit's own, and those that other packages install."""

import importlib
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

from oodit.components.part import Part
from oodit.components.spec import parse_part
from oodit.errors import InputError, suggest, warn

ENTRY_POINT_GROUP = "oodit.parts"

PartType = TypeVar("PartType", bound=Part)


@dataclass(frozen=True)
class Registry(Generic[PartType]):
    """A module is imported only when its part is asked for, which keeps torch out."""

    base: type[PartType]
    package: str
    #: Each name, and its class within `package`. No other package can take these names.
    built_in: dict[str, str]

    @property
    def role(self) -> str:
        return self.base.role

    def names(self) -> list[str]:
        """This imports every installed part, and warns of those that cannot be used."""
        names = list(self.built_in)
        for name in sorted(entry_points(group=ENTRY_POINT_GROUP).names):
            try:
                if self._installed(name) is None:
                    continue
            except InputError as error:
                warn(str(error))
                continue
            if name in self.built_in:
                warn(f"An installed {self.role} is not used, because oodit has its name, {name}.")
            else:
                names.append(name)
        return names

    def find(self, name: str) -> type[PartType] | None:
        if name not in self.built_in:
            return self._installed(name)
        module, _, attribute = f"{self.package}.{self.built_in[name]}".rpartition(".")
        found: type[PartType] = getattr(importlib.import_module(module), attribute)
        return found

    def __getitem__(self, name: str) -> type[PartType]:
        found = self.find(name)
        if found is None:
            raise InputError(f"There is no {self.role} {name!r}. {suggest(name, self.names())}")
        return found

    def build(self, spec: str, shared_options: dict[str, Any] | None = None) -> PartType:
        """`shared_options` apply where the part has them and the spec does not set them."""
        name, given = parse_part(spec)
        part_type = self[name]
        known = [entry.name for entry in part_type.options()]
        for key in given:
            if key not in known:
                raise InputError(f"{name} has no option {key!r}. {suggest(key, known)}")
        shared = {key: value for key, value in (shared_options or {}).items() if key in known}
        return part_type(**(shared | given))

    def _installed(self, name: str) -> type[PartType] | None:
        offers = {_load(entry): entry for entry in entry_points(group=ENTRY_POINT_GROUP, name=name)}
        parts = [part for part in offers if issubclass(part, self.base)]
        if len(parts) > 1:
            places = " and ".join(sorted(offers[part].value for part in parts))
            raise InputError(f"Two packages offer the {self.role} {name}: {places}. Remove one.")
        return parts[0] if parts else None


def _load(entry: EntryPoint) -> type[Part]:
    title = f"The installed part {entry.name} ({entry.value})"
    try:
        found = entry.load()
    except Exception as error:  # importing another package can raise anything
        raise InputError(f"{title} cannot be imported: {error!r}.") from error
    if not (isinstance(found, type) and issubclass(found, Part)):
        raise InputError(f"{title} is no subclass of oodit.parts.Representation or Scorer.")
    if getattr(found, "name", None) != entry.name:
        raise InputError(f'{title} must set name = "{entry.name}", as its entry point says.')
    return found
