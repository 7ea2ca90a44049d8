"""What is asked of an LLM, what comes back, and the ways in which a call fails."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from deadpan.digests import digest_of

if TYPE_CHECKING:
    from deadpan.config.synthesis import Llm

Outcome = Literal["ok", "refused", "cut_off"]
MALFORMED = (ValueError, LookupError, TypeError, AttributeError)  # what reading a body of the wrong shape raises

_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|billing_(error|hard_limit)|usage limits", re.IGNORECASE)
_PROMPT_REFUSED = re.compile(
    r"content_(filter|policy)|invalid_prompt|data_inspection|context[_ ](length|size)|prompt is too long", re.IGNORECASE
)


@dataclass(frozen=True)
class Request:
    """`instruction` is the same for many requests and goes first, where providers can cache it."""

    llm: Llm
    instruction: str
    prompt: str
    expected_tokens: int  # of the reply, for estimates alone
    sample: int = 0  # tells apart requests that should get different replies to one prompt

    def key(self, weights: str) -> str:
        """`max_tokens` is left out, so that raising it repeats only the replies that were cut off."""
        llm = self.llm
        asked = [llm.provider, weights or llm.model, llm.options, self.instruction, self.prompt, self.sample]
        return digest_of(asked)[:32]

    @property
    def likely_tokens(self) -> int:
        return (len(self.instruction) + len(self.prompt)) // 4 + 8

    @property
    def most_tokens(self) -> int:
        """No token is shorter than a byte. The rest allows for the chat template."""
        return len((self.instruction + self.prompt).encode()) + 64


@dataclass(frozen=True)
class Reply:
    outcome: Outcome
    text: str = ""
    tokens: tuple[float, int] | None = None  # in and out as billed, if the server said


Keyed = tuple[str, Request]


class Failure(Exception):
    """A call that brought no reply. Without a status, no valid HTTP answer came."""

    def __init__(self, detail: str, status: int | None = None, wait: float | None = None, billed: bool = False) -> None:
        super().__init__(detail)
        self.status, self.wait, self.billed = status, wait, billed

    @property
    def no_credit(self) -> bool:
        return self.status == 402 or bool(_NO_CREDIT.search(str(self)))

    @property
    def transient(self) -> bool:
        return not self.no_credit and (self.status in (None, 408, 409, 429) or (self.status or 0) >= 500)

    @property
    def prompt_refused(self) -> bool:
        """The provider will never take this one prompt, though it takes others."""
        return self.status == 413 or (self.status == 400 and bool(_PROMPT_REFUSED.search(str(self))))


class Api(Protocol):
    """A provider's wire format. Its SDK never retries: `Line` is the one layer that does."""

    sdk: Any
    client: Any

    async def send(self, request: Request) -> Reply: ...

    async def submit(self, token: str, requests: Sequence[Keyed]) -> str:
        """Start a batch, and return its id."""

    async def find(self, token: str, since: float, size: int, known: Collection[str]) -> str | None:
        """The id of a batch whose submission was never confirmed, if the provider has it."""

    async def results(self, batch: str) -> dict[str, Reply | Failure] | None:
        """What became of each request, or None while the batch runs."""
