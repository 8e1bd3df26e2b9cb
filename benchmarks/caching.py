"""What the benchmarks keep between runs. Delete `benchmarks/cache` to measure afresh."""

import hashlib
import json
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from oodit.components.representations.pretrained import Pretrained
from oodit.data.batch import Batch
from oodit.data.encoding import Encoding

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
    store = sqlite3.connect(CACHE / "embeddings.sqlite")
    store.execute("create table if not exists latents (key text primary key, latent blob)")
    return store


def cache_embeddings() -> None:
    """From here on, a backbone embeds each input once, for all the methods and runs."""
    store, embed = embedding_store(), Pretrained.encode

    def encode(part: Pretrained, batch: Batch) -> Encoding:
        keys = [embedding_key(part.spec, original) for original in batch.originals]

        def stored() -> list[Any]:
            query = "select latent from latents where key = ?"
            return [store.execute(query, [key]).fetchone() for key in keys]

        if missing := [row for row, found in enumerate(stored()) if found is None]:
            latents = embed(part, batch.take(np.array(missing))).latent
            rows = [(keys[row], z.tobytes()) for row, z in zip(missing, latents, strict=True)]
            with store:
                store.executemany("replace into latents values (?, ?)", rows)
        return Encoding(np.stack([np.frombuffer(found[0], np.float32) for found in stored()]))

    Pretrained.encode = encode
