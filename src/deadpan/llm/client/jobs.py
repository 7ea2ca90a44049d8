"""Run jobs that ask LLMs in several rounds, keeping nothing in memory between rounds.

A job is a generator that yields requests and is sent their replies. It is replayed from its start against the ledger
until it wants a reply that is not there. So resuming, batching by model and adding rows are all the same thing.
"""

import asyncio
import sqlite3
import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from deadpan.errors import DeadpanError
from deadpan.hub import identify
from deadpan.llm.client.costs import Estimate
from deadpan.llm.client.ledger import Ledger
from deadpan.llm.client.messages import Keyed, Reply, Request

if TYPE_CHECKING:
    from deadpan.config.synthesis import Access, Llm

type Job[Result] = Generator[list[Request], list[Reply], Result]
Funnel = Counter[str]


@dataclass(frozen=True)
class Work[Item, Result]:
    name: str
    items: Sequence[Item]
    job: Callable[[Item, Funnel], Job[Result]]
    forecast: Callable[[Item], list[Request]]  # every request of a job in which all goes well, in order
    llms: Sequence[Llm]  # in the order that a job turns to them


def read[Result](reply: Reply, parse: Callable[[str], Result | None], funnel: Funnel, stage: str) -> Result | None:
    """The parsed reply, or None if there is none to use. Each outcome is counted."""
    parsed = parse(reply.text) if reply.outcome == "ok" else None
    funnel[f"{stage}/asked"] += 1
    if parsed is None:
        funnel[f"{stage}/{'unparsed' if reply.outcome == 'ok' else reply.outcome}"] += 1
    return parsed


@contextmanager
def open_asker(access: Access, path: Path) -> Iterator[Asker]:
    try:
        ledger = Ledger(path)
        try:
            yield Asker(access, ledger)
        finally:
            ledger.close()
    except sqlite3.DatabaseError as error:
        raise DeadpanError(f"{path} cannot be used: {error}. It holds paid replies, so mend it and keep it.") from None


class Asker:
    def __init__(self, access: Access, ledger: Ledger) -> None:
        self.access, self.ledger = access, ledger
        self.calls = 0
        self._weights: dict[tuple[str, str], str] = {}

    def estimate(self, work: Work[Any, Any], estimate: Estimate) -> list[Any]:
        """Add the calls that are still to be made, and return the items that need them."""
        unfinished = []
        for item in work.items:
            missing, found, _ = self._replay(work.job(item, Counter()))
            if missing:
                unfinished.append(item)
                for request in chain((request for _, request in missing), work.forecast(item)[found + len(missing) :]):
                    estimate.add(request)
        return unfinished

    def run[Item, Result](self, work: Work[Item, Result], funnel: Funnel) -> Iterator[Result]:
        """Each item's result, in order, once all have their replies."""
        estimate = Estimate(self.access)
        if unfinished := self.estimate(work, estimate):
            self._approve(work.name, estimate)
            most = sum(own["calls"] for own in estimate.models.values())
            with tqdm(total=most, desc=work.name, unit="call", mininterval=5, leave=False) as bar:
                asyncio.run(self._complete(work, dict(enumerate(unfinished)), bar))
        return (self._replay(work.job(item, funnel))[2] for item in work.items)

    def _approve(self, name: str, estimate: Estimate) -> None:
        from deadpan.llm.client.line import read_key

        cap, spent = self.access.max_cost, self.ledger.spent
        print(f"Estimate for {name}, if every reply passes and with no hidden reasoning:\n{estimate}", file=sys.stderr)
        if estimate.dollars:
            if cap is None:
                raise DeadpanError(
                    f"Paid calls need a spending cap, and {name} costs about ${estimate.dollars:,.2f}. Set "
                    "llm.max_cost in params.yaml, in dollars. `deadpan estimate` gives the cost of all synthesis."
                )
            print(f"This workspace has spent ${spent:,.2f} of its cap of ${cap:,.2f}.", file=sys.stderr)
        for provider, _ in estimate.models:
            read_key(provider, self.access.providers[provider])

    async def _complete[Item](self, work: Work[Item, Any], unfinished: dict[int, Item], bar: Any) -> None:
        def answered() -> None:
            self.calls += 1
            bar.update()

        def wanted(llm: Llm) -> Iterator[Keyed]:
            for number, item in list(unfinished.items()):
                if missing := self._replay(work.job(item, Counter()))[0]:
                    yield from ((key, request) for key, request in missing if request.llm == llm)
                else:
                    del unfinished[number]

        while unfinished:
            before, trouble = self.calls, None
            for llm in work.llms:
                trouble = await self._fetch(llm, wanted(llm), answered) or trouble
            if trouble and self.calls == before:
                raise DeadpanError(f"{work.name} is incomplete for {len(unfinished):,} rows. {trouble}")

    async def _fetch(self, llm: Llm, requests: Iterator[Keyed], answered: Callable[[], None]) -> DeadpanError | None:
        from deadpan.llm.client.batches import Batches
        from deadpan.llm.client.line import Line
        from deadpan.llm.client.live import Live

        provider = self.access.providers[llm.provider]
        if not (first := next(requests, None)):
            return None
        requests = chain([first], requests)
        if provider.api == "transformers":
            from deadpan.llm.client.local import answer

            await answer(llm, provider.concurrency, requests, self.ledger, answered)
            return None
        line = Line(llm.provider, provider)
        async with line.api.client:
            batches = Batches(line, self.ledger, self.access, answered)
            await batches.collect()  # what an earlier run paid for, even if batches are off by now
            requests = (each for each in requests if not self.ledger.reply(each[0], llm.max_tokens))
            return await (batches if provider.batch else Live(line, self.ledger, self.access, answered)).fetch(requests)

    def _replay[Result](self, job: Job[Result]) -> tuple[list[Keyed], int, Any]:
        """The requests that the job waits for, how many replies it has, and its result if it waits for none."""
        found = 0
        try:
            requests = next(job)
            while True:
                keyed = [(request.key(self._identity(request.llm)), request) for request in requests]
                replies = [self.ledger.reply(key, request.llm.max_tokens) for key, request in keyed]
                known = [reply for reply in replies if reply]
                found += len(known)
                if len(known) < len(keyed):
                    return [each for each, reply in zip(keyed, replies, strict=True) if not reply], found, None
                requests = job.send(known)
        except StopIteration as end:
            return [], found, end.value

    def _identity(self, llm: Llm) -> str:
        """A local model is known by its weights, since a folder's can change under the same name."""
        name = (llm.provider, llm.model)
        if name not in self._weights:
            local = self.access.providers[llm.provider].api == "transformers"
            self._weights[name] = identify(llm.model, None) if local else ""
        return self._weights[name]
