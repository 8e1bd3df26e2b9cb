"""What the benchmarks keep between runs. Delete `benchmarks/cache` to measure afresh."""

import hashlib
import json
import pickle
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from oodit.core import Batch, Encoding
from oodit.methods.representations.pretrained import Pretrained

CACHE = Path(__file__).parent / "cache"


def kept(name: str, compute: Callable[[], Any]) -> Any:
    path = CACHE / f"{name.replace('/', '-')}.json"
    if not path.exists():
        print(f"measuring {name}", flush=True)
        CACHE.mkdir(exist_ok=True)
        path.write_text(json.dumps(compute(), indent=1))
    return json.loads(path.read_text())


def embedding_key(spec: str, original: Any) -> str:
    content = original.encode() if isinstance(original, str) else np.asarray(original).tobytes()
    return hashlib.sha256(spec.encode() + content).hexdigest()


def embedding_store() -> sqlite3.Connection:
    CACHE.mkdir(exist_ok=True)
    store = sqlite3.connect(CACHE / "encodings.sqlite")
    store.execute("create table if not exists encodings (key text primary key, arrays blob)")
    return store


def cache_embeddings() -> None:
    """From here on, a backbone embeds each input once, for all the methods and runs."""
    store, embed = embedding_store(), Pretrained.encode

    def encode(part: Pretrained, batch: Batch) -> Encoding:
        spec = f"{part.spec} {part.with_patches}"
        keys = [embedding_key(spec, original) for original in batch.originals]

        def stored() -> list[Any]:
            query = "select arrays from encodings where key = ?"
            return [store.execute(query, [key]).fetchone() for key in keys]

        if missing := [row for row, found in enumerate(stored()) if found is None]:
            new = embed(part, batch.take(np.array(missing)))
            patches = [None] * len(new) if new.patches is None else new.patches
            rows = zip(
                (keys[row] for row in missing), zip(new.latent, patches, strict=True), strict=True
            )
            with store:
                query = "replace into encodings values (?, ?)"
                store.executemany(query, [(key, pickle.dumps(pair)) for key, pair in rows])
        latents, patches = zip(*(pickle.loads(found[0]) for found in stored()), strict=True)
        return Encoding(
            np.stack(latents), patches=None if patches[0] is None else np.stack(patches)
        )

    Pretrained.encode = encode
