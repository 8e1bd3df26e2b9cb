"""Texts made unknown on purpose: stand-ins for unknown data in an audit."""

from numpy.random import Generator


def shifted_texts(texts: list[str], random: Generator) -> dict[str, list[str]]:
    words = " ".join(texts).split() or [""]
    mixed = [" ".join(random.choice(words, len(text.split()))) for text in texts]
    scrambled = [_scrambled_letters(text, random) for text in texts]
    return {"words from other texts": mixed, "letters scrambled": scrambled}


def _scrambled_letters(text: str, random: Generator) -> str:
    return " ".join("".join(random.permutation(list(word))) for word in text.split())
