"""From the manifest of an older format to today's. Nothing else knows that a file was old.

These are for changes that span several objects. A change within one type is a migration of its
own, beside its class: see `Stateful`. They work on plain JSON, so that they never need to change.
"""

from oodit.persistence.migrations import format_1, format_2
from oodit.persistence.migrations.manifest import Arrays, Manifest

_STEPS = (format_1.migrate, format_2.migrate)

FORMAT_VERSION = 1 + len(_STEPS)


def migrate(manifest: Manifest, arrays: Arrays) -> None:
    """In place, up to `FORMAT_VERSION`."""
    version = manifest["format_version"]
    if version < 1:
        raise ValueError(f"there is no format {version}")
    for step in _STEPS[version - 1 :]:
        step(manifest, arrays)
