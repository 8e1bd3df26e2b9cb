"""The queue. Requests that arrive while the model is busy are scored together."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Job = TypeVar("Job")


@dataclass(eq=False)
class _Waiting(Generic[Job]):
    job: Job
    key: Hashable | None
    reply: "asyncio.Future[Any]"


class Batcher(Generic[Job]):
    """No request waits for company, so a lone one loses no time. One thread does all the work, in
    the order of arrival, and so the state of a series needs no lock."""

    def __init__(self, work: Callable[[list[Job]], list[Any]]) -> None:
        """`work` gives one reply for each job, or raises."""
        self._work = work
        self._waiting: list[_Waiting[Job]] = []
        self._thread = ThreadPoolExecutor(1, "oodit-scoring")
        self._draining: asyncio.Task[None] | None = None

    async def submit(self, job: Job, key: Hashable | None) -> Any:
        """Only jobs with the same key go together, and one without a key goes alone."""
        waiting = _Waiting(job, key, asyncio.get_running_loop().create_future())
        self._waiting.append(waiting)
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await waiting.reply

    async def _drain(self) -> None:
        while self._waiting:
            first, *others = self._waiting
            alike = [each for each in others if first.key is not None and each.key == first.key]
            self._waiting = [each for each in others if first.key is None or each.key != first.key]
            await self._answer([first, *alike])

    async def _answer(self, batch: list[_Waiting[Job]]) -> None:
        loop, jobs = asyncio.get_running_loop(), [each.job for each in batch]
        try:
            replies = await loop.run_in_executor(self._thread, self._work, jobs)
        except Exception as error:
            if len(batch) > 1:  # one bad request must not fail the others
                await self._answer(batch[: len(batch) // 2])
                await self._answer(batch[len(batch) // 2 :])
            elif not batch[0].reply.done():
                batch[0].reply.set_exception(error)
            return
        for each, reply in zip(batch, replies, strict=True):
            if not each.reply.done():
                each.reply.set_result(reply)

    def close(self) -> None:
        self._thread.shutdown()
