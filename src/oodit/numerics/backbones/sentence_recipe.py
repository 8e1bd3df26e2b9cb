"""How a sentence-transformers model turns a text into tokens, and their states into one vector."""

from typing import NamedTuple

from oodit.errors import InputError
from oodit.numerics.backbones.hub_files import ModelFiles

#: Each flag of the older configuration and its method, in the order in which they are joined.
_POOLINGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
_PLAIN_POOLINGS = ("cls", "max", "lasttoken")


class Recipe(NamedTuple):
    """The defaults are for a model that says nothing."""

    poolings: tuple[str, ...] = ("mean",)
    normalise: bool = False
    max_tokens: int | None = None
    lower_case: bool = False
    prompt: str = ""
    pools_prompt: bool = True
    width: int | None = None


def read_recipe(files: ModelFiles, plain: bool) -> Recipe:
    """`plain` is `BackboneSpec.plain_pooling`."""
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
    recipe = Recipe(tuple(poolings), "Normalize" in steps, tokens.get("max_seq_length"))
    if plain:
        known = [] if isinstance(named, list) else [n for n in poolings if n in _PLAIN_POOLINGS]
        return recipe._replace(poolings=tuple(known[:1] or ["mean"]))
    if unknown := sorted(set(poolings) - set(_POOLINGS.values())):
        raise _refusal(files, f"the pooling {unknown[0]}")
    whole = files.read_json("config_sentence_transformers.json") or {}
    return recipe._replace(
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
