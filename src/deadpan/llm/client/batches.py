"""Send requests through a provider's batch API. A batch is written down first, so a kill never loses or repeats it."""

import asyncio
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from deadpan.errors import DeadpanError
from deadpan.llm.client.costs import cap_reached, most_dollars
from deadpan.llm.client.ledger import Batch, Ledger
from deadpan.llm.client.line import Line
from deadpan.llm.client.live import record
from deadpan.llm.client.messages import Failure, Keyed

if TYPE_CHECKING:
    from deadpan.config.synthesis import Access

SIZE = 10_000  # requests; both providers take more, but also limit a batch's bytes
FIRST_POLL, _LONGEST_POLL = 1.0, 60.0


class Batches:
    def __init__(self, line: Line, ledger: Ledger, access: Access, answered: Callable[[], object]) -> None:
        self.line, self.ledger, self.access, self.answered = line, ledger, access, answered
        self.trouble: DeadpanError | None = None

    async def fetch(self, requests: Iterator[Keyed]) -> DeadpanError | None:
        """As `Live.fetch`. All requests are for one model."""
        taken: set[str] = set()
        chunk: list[Keyed] = []
        room = (self.access.max_cost or 0) - self.ledger.spent
        for key, request in requests:
            if key in taken:
                continue
            most = most_dollars(self.line.provider, request)
            if most and (room := room - most) < 0:
                self.trouble = cap_reached(self.access, self.ledger.spent)  # settling these will make room for more
                break
            taken.add(key)
            chunk.append((key, request))
            if len(chunk) == SIZE:
                await self._submit(chunk)
                chunk = []
        if chunk:
            await self._submit(chunk)
        await self.collect()
        return self.trouble

    async def collect(self) -> None:
        """Wait for every batch that is open at this provider, from this run or an earlier one."""
        fatal = None
        for batch in self.ledger.batches(self.line.name):
            try:
                failures = await self._collect(batch)
            except Failure as failure:
                if failure.status != 404:
                    raise self.line.explain(failure, batch.model) from None
                for hold in self.ledger.holds(batch):  # the provider no longer has it, but may have billed it
                    self.ledger.settle(hold, hold.dollars)
                failures = []
            self.ledger.close_batch(batch)
            for each in failures:
                self.trouble = self.line.explain(each, batch.model)
                fatal = fatal if each.transient else self.trouble
        if fatal:
            raise fatal

    async def _submit(self, chunk: Sequence[Keyed]) -> None:
        llm, most = chunk[0][1].llm, {key: most_dollars(self.line.provider, request) for key, request in chunk}
        batch, tried = self.ledger.open_batch(self.line.name, llm.model, llm.max_tokens, most), False

        async def attempt() -> str:
            nonlocal tried
            found, tried = tried and await self._find(batch), True  # an attempt that failed may still have arrived
            return found or await self.line.once(self.line.api.submit(batch.token, chunk))

        try:
            self.ledger.confirm_batch(batch, await self.line.retrying(attempt))
        except Failure as failure:
            raise self.line.explain(failure, llm.model) from None

    async def _find(self, batch: Batch) -> str | None:
        size, known = len(self.ledger.holds(batch)), self.ledger.batch_ids()
        return await self.line.once(self.line.api.find(batch.token, batch.created, size, known))

    async def _collect(self, batch: Batch) -> list[Failure]:
        line, wait = self.line, FIRST_POLL
        if batch.id is None:
            if not (found := await line.retrying(lambda: self._find(batch))):
                return []
            self.ledger.confirm_batch(batch, found)
            batch = replace(batch, id=found)
        given = str(batch.id)
        print(f"Waiting for a batch at {line.name}, for up to a day. A later run takes it up too.", file=sys.stderr)
        while (results := await line.retrying(lambda: line.once(line.api.results(given)))) is None:
            await asyncio.sleep(wait)
            wait = min(_LONGEST_POLL, 2 * wait)
        failures = [whole] if isinstance(whole := results.get(""), Failure) else []
        for hold in self.ledger.holds(batch):
            result = results.get(hold.key, Failure("the batch left a request out"))
            if record(self.ledger, line.provider, batch.model, batch.max_tokens, hold, result, batch=True):
                self.answered()
            elif isinstance(result, Failure):
                failures.append(result)
        return failures
