"""From a name to its class: oodit's own, and those that other packages install."""

import importlib
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

from oodit.errors import InputError, MissingExtraError, naming_extras, suggest, warn

Named = TypeVar("Named")


@dataclass(frozen=True)
class Registry(Generic[Named]):
    """A module is imported only when its class is asked for, which keeps torch out."""

    #: What one is called in a message, and the entry point group that other packages use.
    role: str
    group: str
    #: What each derives from, and what everything in that group does.
    base: type[Named]
    family: type
    package: str
    #: Each name, and its class within `package`. No other package can take these names.
    built_in: dict[str, str]

    def names(self) -> list[str]:
        """This imports every installed one, and warns of those that cannot be used."""
        names = list(self.built_in)
        for name in sorted(entry_points(group=self.group).names):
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

    def find(self, name: str) -> type[Named] | None:
        if name not in self.built_in:
            return self._installed(name)
        module, _, attribute = f"{self.package}.{self.built_in[name]}".rpartition(".")
        with naming_extras():
            found: type[Named] = getattr(importlib.import_module(module), attribute)
        return found

    def __getitem__(self, name: str) -> type[Named]:
        found = self.find(name)
        if found is None:
            raise InputError(f"There is no {self.role} {name!r}. {suggest(name, self.names())}")
        return found

    def _installed(self, name: str) -> type[Named] | None:
        offers = {self._load(entry): entry for entry in entry_points(group=self.group, name=name)}
        parts = [part for part in offers if issubclass(part, self.base)]
        if len(parts) > 1:
            places = " and ".join(sorted(offers[part].value for part in parts))
            raise InputError(f"Two packages offer the {self.role} {name}: {places}. Remove one.")
        return parts[0] if parts else None

    def _load(self, entry: EntryPoint) -> Any:
        title = f"The installed {self.family.__name__.lower()} {entry.name} ({entry.value})"
        try:
            found = entry.load()
        except Exception as error:  # importing another package can raise anything
            raise InputError(f"{title} cannot be imported: {error!r}.") from error
        if not (isinstance(found, type) and issubclass(found, self.family)):
            raise InputError(f"{title} is no subclass of a base class in oodit.parts.")
        if getattr(found, "name", None) != entry.name:
            raise InputError(f'{title} must set name = "{entry.name}", as its entry point says.')
        return found

    def available(self) -> dict[str, type[Named]]:
        """Without those that need an extra which is not installed."""
        found = {}
        for name in self.names():
            with suppress(MissingExtraError):
                found[name] = self[name]
        return found
