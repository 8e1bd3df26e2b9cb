"""Telling a data set's training files from those that it holds out, by their paths."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from oodit.errors import InputError, listed, warn

#: The words, and the marks around them, are those that Hugging Face's `datasets` goes by.
_SPLIT = re.compile(
    r"(?<![^-._ \d/])(train(?:ing)?|test(?:ing)?|val(?:id|idation)?|dev|eval(?:uation)?)"
    r"(?:set)?(?![^-._ \d/])|(?<=split=)(\w+)",
    re.I,
)


def _splits_in(path: str) -> list[str]:
    return [(word or value).lower() for word, value in _SPLIT.findall(path)]


def _is_training(split: str) -> bool:
    return split.startswith("train")


def training_parts(parts: list[str], title: str) -> list[str]:
    """Of a table. A word that all its paths have, as in blood_test_1, names no split."""
    words = {part: Counter(_splits_in(part)) for part in parts}
    shared = Counter({word: min(each[word] for each in words.values()) for word in words[parts[0]]})
    splits = {part: list(each - shared) for part, each in words.items()}
    held_out = sorted({word for each in splits.values() for word in each if not _is_training(word)})
    if not held_out:
        return parts
    training = [part for part, each in splits.items() if each and all(map(_is_training, each))]
    if not training:
        raise InputError(
            f"{title} holds {listed(held_out, 'split')} of a data set, and none named train. Pass "
            "the file or folder to learn from. If all are parts of one table, rename them."
        )
    warn(f"{title} holds the splits of a data set. Learning only from its train files.")
    return training


def training_folders(folders: Iterable[str]) -> list[str]:
    """Of images; none unless there are splits. "bullet train" and "test tube" may be classes, so a
    split's name must differ from another's in that word alone."""
    alike: dict[str, dict[str, str]] = defaultdict(dict)
    for folder in folders:
        for match in _SPLIT.finditer(folder):
            rest = folder[match.end() :].partition("/")[0]
            pattern = f"{folder[: match.start()]}*{rest}".lower()
            alike[pattern][folder[: match.end()] + rest] = match[0].lower()
    with_held_out = (each for each in alike.values() if not all(map(_is_training, each.values())))
    return sorted(name for each in with_held_out for name in each if _is_training(each[name]))
