"""Text through a Hugging Face model, pooled as sentence-transformers would."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoTokenizer

from oodit import runtime
from oodit.arrays import Array
from oodit.errors import InputError
from oodit.numerics.backbones.base import Outputs, joined
from oodit.numerics.backbones.hub import HubModel
from oodit.numerics.pooling import pooled_tokens

_TOKENS_PER_BATCH = 2048
#: No token is this long, so cutting a text at this many characters a token loses nothing.
_CHARACTERS_PER_TOKEN = 100
_POOLINGS = {"cls_token": "cls", "max_tokens": "max", "lasttoken": "lasttoken"}


class HubTextModel(HubModel):
    def load_preprocessing(self) -> None:
        self.tokenizer = self.from_pretrained(AutoTokenizer)
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
            self.network.config.pad_token_id = self.tokenizer.pad_token_id
        steps = {
            m["type"].rpartition(".")[2]: m["path"] for m in self.read_json("modules.json") or []
        }
        if unknown := set(steps) - {"Transformer", "Pooling", "Normalize"}:
            raise InputError(
                f"{self.name} has a {unknown.pop()} step, which oodit does not run. Compute the "
                "embeddings with sentence-transformers and pass them as vectors."
            )
        pooling = self.read_json(f"{steps['Pooling']}/config.json") if "Pooling" in steps else {}
        flagged = (name for key, name in _POOLINGS.items() if pooling.get(f"pooling_mode_{key}"))
        self.pooling = pooling.get("pooling_mode") or next(flagged, "mean")
        self.normalise = "Normalize" in steps
        settings = (self.read_json("sentence_bert_config.json") if steps else None) or {}
        positions = getattr(self.network.config, "max_position_embeddings", 512)
        self.max_tokens = settings.get("max_seq_length") or min(
            self.tokenizer.model_max_length, positions
        )

    def outputs(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        if self.has_head:
            return self.classify(**inputs)
        network = (
            self.network.get_encoder() if self.network.config.is_encoder_decoder else self.network
        )
        hidden = network(**inputs).last_hidden_state
        latent = pooled_tokens(hidden, inputs["attention_mask"], self.pooling)
        return {"latent": torch.nn.functional.normalize(latent) if self.normalise else latent}

    def _tokenise(self, texts: list[str], most: int) -> list[list[int]]:
        with self.lock:  # a fast tokenizer keeps its truncation length as state
            tokens = self.tokenizer(texts, truncation=True, max_length=most)["input_ids"]
        return [ids or [self.tokenizer.pad_token_id] for ids in tokens]

    def embed(self, originals: Any, values: Array) -> Outputs:
        texts = [text[: _CHARACTERS_PER_TOKEN * self.max_tokens] for text in originals]
        tokens = self._tokenise(texts, self.max_tokens + 1)
        truncated = np.array([len(ids) > self.max_tokens for ids in tokens])
        for row in np.flatnonzero(truncated):
            tokens[row] = self._tokenise([texts[row]], self.max_tokens)[0]
        lengths = np.array([len(ids) for ids in tokens])
        order = np.argsort(-lengths, kind="stable")
        pieces = []
        with runtime.torch_session() as device, torch.no_grad():
            self.network.to(device)
            for rows in _batches(order, lengths):
                mask = np.arange(lengths[rows[0]]) < lengths[rows, None]
                ids = np.full(mask.shape, self.tokenizer.pad_token_id)
                ids[mask] = np.concatenate([tokens[row] for row in rows])
                arrays = {"input_ids": ids, "attention_mask": mask}
                found = self.outputs(
                    {k: torch.tensor(a).long().to(device) for k, a in arrays.items()}
                )
                pieces.append({name: tensor.cpu().numpy() for name, tensor in found.items()})
        as_given = np.argsort(order)
        outputs = {name: array[as_given] for name, array in joined(pieces).items()}
        return outputs | {"truncated": truncated}


def _batches(longest_first: Array, lengths: Array) -> Iterator[Array]:
    """Texts of like length go together, so that little of the work is padding."""
    start = 0
    while start < len(longest_first):
        count = max(1, _TOKENS_PER_BATCH // lengths[longest_first[start]])
        yield longest_first[start : start + count]
        start += count
