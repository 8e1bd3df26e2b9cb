"""Seeing what happens inside a detector, by the means that any other package has."""

import contextlib
import io
import json
import runpy
import sys
import warnings
from dataclasses import dataclass
from unittest import mock

import numpy as np

from oodit import Detector, OoditWarning, View
from oodit.parts import Encoding, Representation, Scorer


def run_program(*words):
    """As `python -m oodit`, but in this process. Gives the exit code."""
    with mock.patch.object(sys, "argv", ["oodit", *words]):
        try:
            runpy.run_module("oodit", run_name="__main__")
        except SystemExit as stop:
            return stop.code or 0
    raise AssertionError("the program did not exit")


def catalogue():
    """What `oodit methods --json` prints."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert run_program("methods", "--json") == 0
    return json.loads(printed.getvalue())


def calls_to(monkeypatch, representation, method):
    """A list that gains the arguments of each call to that method of a built-in representation."""

    def family(base):
        return [base, *(each for child in base.__subclasses__() for each in family(child))]

    catalogue()  # so that every part has been imported
    owner = next(
        each for each in family(Representation) if vars(each).get("name") == representation
    )
    calls, original = [], getattr(owner, method)

    def noting(part, *arguments):
        if part.name == representation:
            calls.append((part, *arguments))
        return original(part, *arguments)

    monkeypatch.setattr(owner, method, noting)
    return calls


def watched_representation():
    """One that passes its input on, and a list of the batches that it has encoded."""
    batches = []

    @dataclass(eq=False)
    class Watched(Representation):
        name = "watched"

        def encode(self, batch):
            batches.append(batch)
            return Encoding(batch.flat.astype(np.float32))

    return Watched(), batches


def encode(representation, inputs, **options):
    """What a scorer gets of these inputs, from a representation that was fitted on them."""
    encodings = []

    @dataclass(eq=False)
    class Watching(Scorer):
        name = "watching"

        def score(self, encoding):
            encodings.append(encoding)
            return encoding.latent[:, 0]

    with warnings.catch_warnings(action="ignore", category=OoditWarning):
        detector = Detector([View(representation, Watching())], **options).fit(inputs)
        encodings.clear()
        detector.outlier_score(inputs)
    return Encoding.join(encodings)


def offer(folder, package, entry_points):
    """Record in that folder an installed package, with those entry points by their group."""
    (info := folder / f"{package}-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
    lines = []
    for group, entries in entry_points.items():
        lines += [f"[{group}]", *(f"{name} = {place}" for name, place in entries.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
