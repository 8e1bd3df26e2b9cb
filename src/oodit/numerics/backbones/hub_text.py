"""Text through a Hugging Face model, pooled as sentence-transformers would."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import AutoTokenizer

from oodit.core import Array, runtime
from oodit.errors import InputError, warn
from oodit.numerics.backbones.base import Outputs, joined
from oodit.numerics.backbones.hub import HubModel, run_apart
from oodit.numerics.backbones.hub_files import ModelFiles, digest_of_json
from oodit.numerics.pooling import pooled_tokens

#: Each flag of the older configuration and its method, in the order in which they are joined.
_POOLINGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}


class Recipe(NamedTuple):
    """The defaults are for a model that says nothing."""

    poolings: tuple[str, ...] = ("mean",)
    normalise: bool = False
    max_tokens: int | None = None
    lower_case: bool = False
    prompt: str = ""
    pools_prompt: bool = True
    width: int | None = None


def read_recipe(files: ModelFiles) -> Recipe:
    steps = {m["type"].rpartition(".")[2]: m["path"] for m in files.read_json("modules.json") or []}
    if not steps:
        return Recipe()
    if unknown := sorted(set(steps) - {"Transformer", "Pooling", "Normalize"}):
        raise _refusal(files, f"a {unknown[0]} step")
    pooling = files.read_json(f"{steps['Pooling']}/config.json") if "Pooling" in steps else {}
    flagged = [name for key, name in _POOLINGS.items() if pooling.get(f"pooling_mode_{key}")]
    named = pooling.get("pooling_mode")
    poolings = [named] if isinstance(named, str) else named or flagged or ["mean"]
    tokens = files.read_json("sentence_bert_config.json") or {}
    if unknown := sorted(set(poolings) - set(_POOLINGS.values())):
        raise _refusal(files, f"the pooling {unknown[0]}")
    whole = files.read_json("config_sentence_transformers.json") or {}
    return Recipe(
        poolings=tuple(poolings),
        normalise="Normalize" in steps,
        max_tokens=tokens.get("max_seq_length"),
        lower_case=bool(tokens.get("do_lower_case")),
        prompt=(whole.get("prompts") or {}).get(whole.get("default_prompt_name")) or "",
        pools_prompt=pooling.get("include_prompt", True),
        width=whole.get("truncate_dim"),
    )


def _refusal(files: ModelFiles, what: str) -> InputError:
    return InputError(
        f"{files.name} has {what}, which oodit does not run. Compute the embeddings with "
        "sentence-transformers and pass them as vectors."
    )


_TOKENS_PER_BATCH, _TOKENS_PER_THREAD = 2048, 512
#: No token is this long, so cutting a text at this many characters a token loses nothing.
_CHARACTERS_PER_TOKEN = 100
_VOCABULARIES = ["vocab.txt", "vocab.json", "merges.txt", "spiece.model", "tokenizer.model"]
#: Models of many languages have more tokens than this, and split words in all of them.
_ONE_LANGUAGE_TOKENS = 70_000
#: A model holds most words of its own language whole. Words of others fall apart.
_WHOLE_WORDS, _UNKNOWN_WORDS = 0.6, 0.1
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\b[^\W\d_\u3040-\u30ff\u3400-\u9fff]{3,20}\b")


class HubTextModel(HubModel):
    takes = "text"

    def preprocessing_files(self) -> list[str]:
        is_whole = self.files.find("tokenizer.json") is not None
        others = [*_VOCABULARIES, "sentencepiece.bpe.model"]
        return ["tokenizer_config.json", *(["tokenizer.json"] if is_whole else others)]

    def trial_inputs(self) -> list[Any]:
        return ["a short trial"]

    def load_preprocessing(self) -> None:
        self.tokenizer = self.from_pretrained(AutoTokenizer)
        self.reads_as_given = self.spec.as_classifier
        config = self.network.config.get_text_config()
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        if getattr(config, "pad_token_id", None) is None:
            config.pad_token_id = self.tokenizer.pad_token_id
        # A decoder's head finds the last real token by the network's own mark of padding.
        self.padding = config.pad_token_id if self.has_head else self.tokenizer.pad_token_id
        self.recipe = (self.spec.recipe_reader or read_recipe)(self.files)
        self.settings["pooling and prompt"] = digest_of_json(self.recipe)
        positions = getattr(config, "max_position_embeddings", 512)
        self.max_tokens = self.recipe.max_tokens or min(self.tokenizer.model_max_length, positions)
        self.unpooled = 0 if self.recipe.pools_prompt else self._prompt_length()

    def _prompt_length(self) -> int:
        """With the special tokens before it, but not one that ends a text."""
        ids = self.tokenizer(self.recipe.prompt)["input_ids"] if self.recipe.prompt else []
        return len(ids) - bool(ids and ids[-1] in self.tokenizer.all_special_ids)

    def outputs(self, inputs: dict[str, Tensor], layers: Sequence[str]) -> dict[str, Tensor]:
        if self.has_head:
            return self.classify(layers, **inputs)[0]
        network = (
            self.network.get_encoder() if self.network.config.is_encoder_decoder else self.network
        )
        hidden = network(**inputs).last_hidden_state
        mask = inputs["attention_mask"].clone()
        mask[:, : self.unpooled] = 0
        latent = torch.cat([pooled_tokens(hidden, mask, way) for way in self.recipe.poolings], 1)
        latent = torch.nn.functional.normalize(latent) if self.recipe.normalise else latent
        return {"latent": latent[:, : self.recipe.width]}

    def warn_of_inputs(self, originals: Any) -> None:
        texts = originals[:: 1 + len(originals) // 200]
        words = [word for text in texts for word in _WORD.findall(text[:500].lower())]
        if len(words) < 50:
            return
        with self.lock:
            pieces = self.tokenizer([f" {w}" for w in words], add_special_tokens=False)["input_ids"]
        is_unknown = np.array([self.tokenizer.unk_token_id in ids for ids in pieces])
        is_whole = np.array([len(ids) == 1 for ids in pieces]) & ~is_unknown
        falls_apart = len(self.tokenizer) < _ONE_LANGUAGE_TOKENS and is_whole.mean() < _WHOLE_WORDS
        if falls_apart or is_unknown.mean() > _UNKNOWN_WORDS:
            warn(
                f"Only {is_whole.mean():.0%} of the words are in the vocabulary of {self.name}, so "
                "the text may be in a language that it cannot read. Try --backbone "
                "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2."
            )

    def _tokenise(self, texts: list[str], most: int) -> list[list[int]]:
        with self.lock:  # a fast tokenizer keeps its truncation length as state
            tokens = self.tokenizer(texts, truncation=True, max_length=most)["input_ids"]
        return [ids or [self.padding] for ids in tokens]

    def _texts(self, originals: Any) -> list[str]:
        most = _CHARACTERS_PER_TOKEN * self.max_tokens
        texts = [self.recipe.prompt + text[:most] for text in originals]
        return [text.lower() for text in texts] if self.recipe.lower_case else texts

    def _padded(self, tokens: list[list[int]]) -> dict[str, Tensor]:
        lengths = np.array([len(ids) for ids in tokens])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self.padding)
        ids[mask] = np.concatenate(tokens)
        return {"input_ids": torch.tensor(ids).long(), "attention_mask": torch.tensor(mask).long()}

    def preprocessor(self) -> Any:
        return self.from_pretrained(AutoTokenizer)  # its own remembers how it last truncated

    def arguments(self, originals: Any) -> dict[str, Tensor]:
        return self._padded(self._tokenise(self._texts(originals), self.max_tokens))

    def embed(self, originals: Any, values: Array, layers: Sequence[str] = ()) -> Outputs:
        texts = self._texts(originals)
        tokens = self._tokenise(texts, self.max_tokens + 1)
        truncated = np.array([len(ids) > self.max_tokens for ids in tokens])
        for row in np.flatnonzero(truncated):
            tokens[row] = self._tokenise([texts[row]], self.max_tokens)[0]
        lengths = np.array([len(ids) for ids in tokens])
        order = np.argsort(-lengths, kind="stable")
        device = runtime.torch_device()
        self.network.to(device)

        def run(rows: Array) -> Outputs:
            padded = self._padded([tokens[row] for row in rows])
            found = self.outputs({name: each.to(device) for name, each in padded.items()}, layers)
            return {name: tensor.cpu().numpy() for name, tensor in found.items()}

        if self.runs_apart:
            alike = np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1)
            jobs = [rows for each in alike for rows in _batches(each, lengths, _TOKENS_PER_THREAD)]
            pieces = run_apart(run, jobs)
        else:
            with runtime.torch_session(), torch.no_grad():
                pieces = [run(rows) for rows in _batches(order, lengths, _TOKENS_PER_BATCH)]
        as_given = np.argsort(order)
        outputs = {name: array[as_given] for name, array in joined(pieces).items()}
        return outputs | {"truncated": truncated}


def _batches(longest_first: Array, lengths: Array, tokens: int) -> Iterator[Array]:
    """Texts of like length go together, so that little of the work is padding."""
    start = 0
    while start < len(longest_first):
        count = max(1, tokens // lengths[longest_first[start]])
        yield longest_first[start : start + count]
        start += count
