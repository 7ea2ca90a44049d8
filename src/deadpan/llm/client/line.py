"""The connection to one provider: its key, its rate limits, and the one layer of retries."""

import asyncio
import os
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any

import httpx2

from deadpan.display import printable
from deadpan.errors import DeadpanError
from deadpan.llm.client.messages import MALFORMED, Api, Failure, Request

if TYPE_CHECKING:
    from deadpan.config.synthesis import Provider

FIRST_WAIT, _LONGEST_WAIT = 1.0, 60.0  # seconds between attempts, where the provider names none
_LONGEST_PAUSE = 900  # a provider that asks for more has a daily limit, and waiting would look like a hang


def read_key(name: str, provider: Provider) -> str:
    if provider.key_variable is None:
        return "no-key"  # given None, an SDK would send its own provider's key to this server
    key = os.environ.get(provider.key_variable, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        problem = "holds characters that no key has" if key else "is not set"
        raise DeadpanError(f"{provider.key_variable} {problem}. Export the key for the provider {name} and run again.")
    return key


class Line:
    def __init__(self, name: str, provider: Provider) -> None:
        self.name, self.provider, self._key = name, provider, read_key(name, provider)
        self.api: Api
        if provider.api == "openai":
            from deadpan.llm.client.openai_api import OpenAiApi

            self.api = OpenAiApi(provider, self._key)
        else:
            from deadpan.llm.client.anthropic_api import AnthropicApi

            self.api = AnthropicApi(provider, self._key)
        self._next_turn = 0.0

    async def turn(self, request: Request) -> None:
        """Wait until this request may start. Starts are spaced evenly, and a 429 delays them all."""
        requests, tokens = self.provider.requests_per_minute, self.provider.tokens_per_minute
        # Providers count the reply's limit against the rate, not its length.
        gap = 60 * max(
            1 / (requests or float("inf")), (request.likely_tokens + request.llm.max_tokens) / (tokens or float("inf"))
        )
        while (wait := self._next_turn - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        self._next_turn = time.monotonic() + gap

    async def once[Result](self, call: Awaitable[Result]) -> Result:
        """Await an SDK call, with every way that it fails as a `Failure`."""
        try:
            return await call
        except self.api.sdk.APIStatusError as error:
            raise Failure(error.response.text, error.status_code, _retry_after(error.response.headers)) from None
        except (self.api.sdk.APIConnectionError, httpx2.TransportError) as error:
            sent = not isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
            raise Failure("no answer in time" if sent else "no connection", billed=sent) from None
        except MALFORMED:
            raise Failure("a malformed reply", billed=True) from None

    async def retrying[Result](self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        for number in range(self.provider.retries):
            try:
                return await attempt()
            except Failure as failure:
                if not failure.transient or (failure.wait or 0) > _LONGEST_PAUSE:
                    raise
                wait = failure.wait or min(_LONGEST_WAIT, FIRST_WAIT * 2**number) * random.uniform(0.5, 1)
                if failure.status == 429:
                    self._next_turn = max(self._next_turn, time.monotonic() + wait)
                await asyncio.sleep(wait)
        return await attempt()

    def explain(self, failure: Failure, model: str) -> DeadpanError:
        """One message that names the cause and the fix. A server may quote the key, so that is taken out."""
        said = printable(" ".join(str(failure).replace(self._key, "[key]").split()))[:300]
        if failure.no_credit:
            problem = "says that the account is out of credit. Add some"
        elif failure.status in (401, 403):
            problem = f"rejected the key. Check {self.provider.key_variable or 'its key_variable'}"
        elif failure.status == 404 or "model_not_found" in said:
            problem = (
                f"does not serve {model}, which may be retired. Name a current model in params.yaml, or mend the url"
            )
        elif failure.transient:
            problem = f"keeps failing ({said}). Wait until it is back"
        else:
            problem = f"rejected a request for {model} ({said}). Check the model's options"
        return DeadpanError(f"The provider {self.name} {problem}, then run again: every reply so far is kept.")


def _retry_after(headers: Any) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return float(max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()))
    return None
