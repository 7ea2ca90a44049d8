"""Gather the texts of concurrent requests into batches. No request waits for a batch to fill."""

import asyncio
from collections import deque
from dataclasses import dataclass

from deadpan.prediction import Model, Prediction

_BATCH_TEXTS = 256


class Overloaded(Exception):
    """More work is waiting than the server can finish soon."""


@dataclass(frozen=True)
class _Request:
    texts: list[str]
    contexts: list[list[str]]
    cost: int
    answer: asyncio.Future[list[Prediction]]


class Batcher:
    def __init__(self, model: Model, capacity: int) -> None:
        """`capacity` is in short texts; a long one counts as several."""
        self.model, self.capacity = model, capacity
        self.load = 0
        self._waiting: deque[_Request] = deque()
        self._arrived = asyncio.Event()

    async def predict(self, texts: list[str], contexts: list[list[str]]) -> list[Prediction]:
        cost = sum(1 + len(text) // 200 for text in texts)
        if self.load and self.load + cost > self.capacity:
            raise Overloaded
        request = _Request(texts, contexts, cost, asyncio.get_running_loop().create_future())
        self.load += cost
        self._waiting.append(request)
        self._arrived.set()
        return await request.answer

    async def work(self) -> None:
        """Run for as long as the server does. What arrives while one batch runs makes up the next."""
        while await self._arrived.wait():
            batch, size = [], 0
            while self._waiting and size < _BATCH_TEXTS:
                batch.append(self._waiting.popleft())
                size += batch[-1].cost
            if not self._waiting:
                self._arrived.clear()
            await self._answer([request for request in batch if not request.answer.done()])
            self.load -= size

    async def _answer(self, batch: list[_Request]) -> None:
        texts = [text for request in batch for text in request.texts]
        contexts = [turns for request in batch for turns in request.contexts]
        try:
            predictions = iter(await asyncio.to_thread(self.model.predict, texts, contexts))
        except Exception as error:  # handed to the requests; the worker must outlive it
            for request in batch:
                if len(batch) > 1:  # alone, so that one request cannot fail the others
                    await self._answer([request])
                elif not request.answer.done():
                    request.answer.set_exception(error)
            return
        for request in batch:
            own = [next(predictions) for _ in request.texts]
            if not request.answer.done():
                request.answer.set_result(own)
