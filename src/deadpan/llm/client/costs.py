"""What calls cost: the likely figure that is shown, and the highest one that the cap counts."""

from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from tabulate import tabulate

from deadpan.errors import DeadpanError
from deadpan.llm.client.messages import Request

if TYPE_CHECKING:
    from deadpan.config.synthesis import Access, Provider

BATCH_SHARE = 0.5  # of the list price, at both providers
CACHE_WRITE, CACHE_READ = 1.25, 0.1  # of the input price, at Anthropic


def dollars(provider: Provider, model: str, tokens: tuple[float, float], batch: bool) -> float:
    if provider.prices == "free":
        return 0.0
    listed = sum(count * price for count, price in zip(tokens, provider.prices[model], strict=True)) / 1e6
    return listed * (BATCH_SHARE if batch else 1)


def most_dollars(provider: Provider, request: Request) -> float:
    tokens = (CACHE_WRITE * request.most_tokens, request.llm.max_tokens)
    return dollars(provider, request.llm.model, tokens, provider.batch)


def cap_reached(access: Access, spent: float) -> DeadpanError:
    return DeadpanError(
        f"The next call could pass the spending cap of ${access.max_cost or 0:,.2f}; this workspace has spent "
        f"${spent:,.2f}. Raise llm.max_cost in params.yaml and run again: every reply so far is kept."
    )


class Estimate:
    def __init__(self, access: Access) -> None:
        self.access = access
        self.models: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def add(self, request: Request) -> None:
        own = self.models[request.llm.provider, request.llm.model]
        own["calls"] += 1
        own["in"] += request.likely_tokens
        own["out"] += request.expected_tokens

    @property
    def dollars(self) -> float:
        return sum(self._dollars(*name) for name in self.models)

    def __str__(self) -> str:
        rows = [
            [*name, *(f"{count:,}" for count in own.values()), f"${self._dollars(*name):,.2f}"]
            for name, own in self.models.items()
        ]
        header = ["provider", "model", "calls", "tokens in", "tokens out", "cost"]
        return tabulate(rows, header, disable_numparse=True) if rows else "No call is needed."

    def _dollars(self, name: str, model: str) -> float:
        provider, own = self.access.providers[name], self.models[name, model]
        return dollars(provider, model, (own["in"], own["out"]), provider.batch)
