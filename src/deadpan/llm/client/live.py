"""Send requests concurrently, within the cap, and store each reply as it arrives."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from deadpan.errors import DeadpanError
from deadpan.llm.client.costs import cap_reached, dollars, most_dollars
from deadpan.llm.client.ledger import Hold, Ledger
from deadpan.llm.client.line import Line
from deadpan.llm.client.messages import Failure, Keyed, Reply, Request

if TYPE_CHECKING:
    from deadpan.config.synthesis import Access, Provider

_FAILURES_IN_A_ROW = 8  # requests that used up their retries, after which the provider counts as down


def record(
    ledger: Ledger, provider: Provider, model: str, max_tokens: int, hold: Hold, result: Reply | Failure, batch: bool
) -> bool:
    """Settle a call's charge, and say whether it brought something to keep."""
    if isinstance(result, Failure):
        if not result.prompt_refused:
            ledger.settle(hold, hold.dollars if result.billed else 0)
            return False
        result = Reply("refused", tokens=(0, 0))
    cost = dollars(provider, model, result.tokens, batch) if result.tokens else hold.dollars
    ledger.settle(hold, cost, result, max_tokens)
    return True


class Live:
    def __init__(self, line: Line, ledger: Ledger, access: Access, answered: Callable[[], object]) -> None:
        self.line, self.ledger, self.access, self.answered = line, ledger, access, answered
        self.taken: set[str] = set()  # in flight, or given up on
        self.holding = self.failures_in_a_row = 0
        self.settled = asyncio.Condition()
        self.stop: DeadpanError | None = None
        self.trouble: DeadpanError | None = None

    async def fetch(self, requests: Iterator[Keyed]) -> DeadpanError | None:
        """Returns why some requests are still unanswered, if asking again could help, and raises if it could not."""
        # Whatever stops the run, the calls in flight are paid for, so they finish first.
        await asyncio.gather(*(self._work(requests) for _ in range(self.line.provider.concurrency)))
        if self.stop:
            raise self.stop
        return self.trouble

    async def _work(self, requests: Iterator[Keyed]) -> None:
        while not self.stop and (keyed := next(requests, None)):
            key, request = keyed
            if key in self.taken:
                continue
            self.taken.add(key)
            try:
                await self.line.retrying(partial(self._attempt, key, request))
            except Failure as failure:
                self.failures_in_a_row += 1
                self.trouble = self.line.explain(failure, request.llm.model)
                if not failure.transient or self.failures_in_a_row >= _FAILURES_IN_A_ROW:
                    self.stop = self.stop or self.trouble
            else:
                self.taken.remove(key)

    async def _attempt(self, key: str, request: Request) -> None:
        provider, llm = self.line.provider, request.llm
        await self.line.turn(request)
        most = most_dollars(provider, request)
        async with self.settled:  # calls in flight will give back most of what they hold
            await self.settled.wait_for(lambda: self._fits(most) or not self.holding)
        if not self._fits(most):
            self.stop = self.stop or cap_reached(self.access, self.ledger.spent)
        if self.stop:
            return
        hold = self.ledger.hold(key, most)
        self.holding += 1
        result: Reply | Failure
        try:
            result = await self.line.once(self.line.api.send(request))
        except Failure as failure:
            result = failure
        kept = record(self.ledger, provider, llm.model, llm.max_tokens, hold, result, batch=False)
        self.holding -= 1
        async with self.settled:
            self.settled.notify_all()
        if isinstance(result, Failure) and not kept:
            raise result
        self.failures_in_a_row = 0
        self.answered()

    def _fits(self, most: float) -> bool:
        return not most or self.ledger.spent + most <= (self.access.max_cost or 0)
