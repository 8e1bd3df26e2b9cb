"""From the body of a request to sources. Nothing in it is taken for a path."""

import asyncio
import json
import os
import tempfile
from collections.abc import AsyncGenerator, Hashable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import HTTPException
from pydantic import ValidationError
from starlette.datastructures import Headers, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from oodit.core import Kind, Partition, Source, runtime
from oodit.core.cells import valid_text
from oodit.core.records import IMAGES_PER_CHUNK, sliced
from oodit.errors import InputError, without_warnings
from oodit.jobs.score.json_inputs import json_source
from oodit.kinds.abilities import JsonForm
from oodit.kinds.loading import batches
from oodit.model.model import Model
from oodit.service import limits, sizing
from oodit.service.limits import too_large
from oodit.service.openapi import ScoreRequest
from oodit.sources.file import File
from oodit.sources.files import file_source
from oodit.sources.folders import IMAGE_SUFFIXES

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
#: No compressed format, whose size the limit on a body would not bound.
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", *_JSON_SUFFIXES)
_TEXT_TYPES = {"text/csv": ".csv", "text/tab-separated-values": ".tsv"}
#: So many bytes are parsed too quickly to hold up the event loop.
SHORT_BYTES = 100_000
_MOST_BATCHED = 64
#: `json` keeps the GIL to its end, unless it calls Python code on the way.
_YIELDING: dict[str, Any] = {
    "parse_float": lambda text: float(text),
    "parse_int": lambda text: int(text),
    "object_hook": lambda record: record,
}


@dataclass
class Body:
    #: From JSON.
    inputs: list[Any] = field(default_factory=list)
    alpha: Any = None
    #: Each is a name and its content. A text file's also has the suffix that tells its format.
    texts: list[tuple[str, bytes, str]] = field(default_factory=list)
    images: list[tuple[str, bytes]] = field(default_factory=list)
    #: The files that the model cannot take, each with the cause.
    refused: list[tuple[str, str]] = field(default_factory=list)

    def batching_key(self, kind: Kind) -> Hashable | None:
        """Bodies with the same key may be scored as one. None for one that must go alone."""
        if not 0 < len(self.inputs) <= _MOST_BATCHED:
            return None
        keys = set(map(JsonForm.of(kind).batching_key, self.inputs))
        return keys.pop() if len(keys) == 1 else None

    def sources(self, model: Model, cleanup: ExitStack) -> list[Source]:
        """Readers take a text file from disk, where it stays until `cleanup` ends."""
        plan, sources = model.read_plan(), []
        if self.inputs:
            sources.append(json_source(self.inputs, model.kind, plan))
        for name, content, suffix in self.texts:
            folder = cleanup.enter_context(tempfile.TemporaryDirectory())
            (path := Path(folder, f"upload{suffix}")).write_bytes(content)
            sources.append(file_source(File(path, name), plan))
        if self.images:
            names, contents = map(list, zip(*self.images, strict=True))
            chunks = partial(sliced, contents, IMAGES_PER_CHUNK, ids=names)
            sources.append(Source("", "images", [Partition(chunks, len(names))], named=True))
        return sources

    def sort_out(self, model: Model, is_trial: bool) -> None:
        """Before it joins the queue. A file that the model cannot take spoils no other, and none
        is read further than the limit. A program that sent only such files is refused."""
        for _, content, suffix in self.texts:
            if suffix in _JSON_SUFFIXES:
                sizing.check_json(content, depth=1)
            else:
                sizing.check_table(content)
        files = [Body(texts=[each]) for each in self.texts] + [Body(images=self.images)]
        most, count, is_foreign = limits.TRIED_INPUTS if is_trial else limits.INPUTS, 0, True
        self.texts, self.images = [], []
        for file in files:
            try:
                count += (length := file._length(model, most - count))
                if is_trial and file.texts and not length:  # it would vanish from the page
                    raise InputError("the file holds no input")
            except InputError as error:
                self.refused += [(name, str(error)) for name in file._names()]
                is_foreign = False
                continue
            if count > most:
                raise too_large("inputs", most)
            self.texts, self.images = self.texts + file.texts, self.images + file.images
        if not (self.texts or self.images or is_trial):
            name, cause = self.refused[0]
            raise HTTPException(
                415 if is_foreign else 422, f"{name}: {cause}" if is_foreign else cause[:2000]
            )

    def _names(self) -> list[str]:
        return [name for name, _, _ in self.texts] + [name for name, _ in self.images]

    def _length(self, model: Model, most: int) -> int:
        count = 0
        with ExitStack() as cleanup, runtime.using(follows_paths=False), without_warnings():
            for source in self.sources(model, cleanup):
                for chunk in source.chunks():
                    if (count := count + len(chunk)) > most:
                        return count
                next(batches(source.only(np.arange(min(count, 1))), model.kind), None)
        return count


async def parse_body(content: bytes, headers: Headers) -> Body:
    type_ = headers.get("content-type", "").partition(";")[0].strip().lower()
    if type_ == "application/json":
        if len(content) <= SHORT_BYTES:
            return _from_json(content)
        await asyncio.to_thread(sizing.check_json, content, depth=2)
        return await asyncio.to_thread(_from_json, content, **_YIELDING)
    if type_ in _TEXT_TYPES:
        return Body(texts=[("<request>", content, _TEXT_TYPES[type_])])
    if type_ == "multipart/form-data":
        return await _from_form(content, headers)
    raise HTTPException(
        415, "The Content-Type must be application/json, text/csv or multipart/form-data."
    )


def _from_json(content: bytes, **hooks: Any) -> Body:
    try:
        given = json.loads(content, **hooks)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The body is not JSON: {error}.") from error
    try:
        request = ScoreRequest.model_validate(given)
    except ValidationError as error:
        if error.errors(include_input=False)[0]["type"] == "too_long":
            raise too_large("inputs", limits.INPUTS) from error
        shape = 'The body must be {"inputs": [...]}, with records, strings or vectors.'
        raise InputError(shape) from error
    return Body(request.inputs, request.alpha)


async def _from_form(content: bytes, headers: Headers) -> Body:
    async def stream() -> AsyncGenerator[bytes, None]:
        for start in range(0, len(content), SHORT_BYTES):
            yield content[start : start + SHORT_BYTES]
            await asyncio.sleep(0)  # other requests get their turn

    try:
        form = await MultiPartParser(headers, stream(), max_files=limits.FILES).parse()
    except (MultiPartException, ValueError) as error:
        if "Too many files" in str(error):
            raise too_large("files", limits.FILES) from error
        raise HTTPException(400, f"The form cannot be read: {error}") from error
    body = Body(alpha=form.get("alpha"))
    try:
        for _, part in form.multi_items():
            if isinstance(part, UploadFile):
                _add_file(body, part, await part.read())
    finally:
        await form.close()
    if not (body.texts or body.images or body.refused):
        raise InputError("The form holds no file.")
    return body


def _add_file(body: Body, file: UploadFile, content: bytes) -> None:
    name = valid_text(file.filename or "")[:255]
    suffix, type_ = os.path.splitext(name)[1].lower(), (file.content_type or "").lower()
    if suffix in _TEXT_SUFFIXES or type_ in _TEXT_TYPES:
        suffix = suffix if suffix in _TEXT_SUFFIXES else _TEXT_TYPES[type_]
        body.texts.append((name, content, suffix))
    elif not suffix or suffix in IMAGE_SUFFIXES or type_.startswith("image/"):
        body.images.append((name, content))
    else:
        body.refused.append((name, "it is no image, and no CSV, JSON or text file"))
