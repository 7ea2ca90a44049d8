"""Anthropic's messages and message batches."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import anthropic

from deadpan.llm.client.costs import CACHE_READ, CACHE_WRITE
from deadpan.llm.client.messages import MALFORMED, Failure, Keyed, Outcome, Reply, Request

if TYPE_CHECKING:
    from deadpan.config.synthesis import Provider

_ENDINGS: dict[str, Outcome] = {
    "end_turn": "ok",
    "stop_sequence": "ok",
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "refusal": "refused",
}
_STATUSES = {"invalid_request_error": 400, "authentication_error": 401, "permission_error": 403, "not_found_error": 404}
_CLOCK_SKEW = 300  # seconds


class AnthropicApi:
    sdk: Any = anthropic

    def __init__(self, provider: Provider, key: str) -> None:
        self.client: Any = anthropic.AsyncAnthropic(
            api_key=key, base_url=provider.url, timeout=provider.timeout, max_retries=0
        )

    async def send(self, request: Request) -> Reply:
        return _read(await self.client.post("/v1/messages", body=_body(request), cast_to=object))

    async def submit(self, token: str, requests: Sequence[Keyed]) -> str:
        entries = [{"custom_id": key, "params": _body(request)} for key, request in requests]
        return str((await self.client.messages.batches.create(requests=entries)).id)

    async def find(self, token: str, since: float, size: int, known: Collection[str]) -> str | None:
        # These batches carry no label. Taking another's is harmless, since results are matched by request.
        async for batch in self.client.messages.batches.list():  # the newest first
            if batch.created_at.timestamp() < since - _CLOCK_SKEW:
                break
            if sum(batch.request_counts.to_dict().values()) == size and batch.id not in known:
                return str(batch.id)
        return None

    async def results(self, batch: str) -> dict[str, Reply | Failure] | None:
        if (await self.client.messages.batches.retrieve(batch)).processing_status != "ended":
            return None
        return {
            line.custom_id: _result(line.result) async for line in await self.client.messages.batches.results(batch)
        }


def _body(request: Request) -> dict[str, Any]:
    return {
        "model": request.llm.model,
        "system": [{"type": "text", "text": request.instruction, "cache_control": {"type": "ephemeral"}}],
        "messages": [{"role": "user", "content": request.prompt}],
        "max_tokens": request.llm.max_tokens,
        **request.llm.options,
    }


def _read(message: Any) -> Reply:
    usage = message["usage"]
    written, read = (usage.get(f"cache_{kind}_input_tokens") or 0 for kind in ("creation", "read"))
    tokens = (usage["input_tokens"] + CACHE_WRITE * written + CACHE_READ * read, int(usage["output_tokens"]))
    text = "".join(block["text"] for block in message["content"] if block["type"] == "text")
    return Reply(_ENDINGS[message["stop_reason"]], text, tokens)


def _result(result: Any) -> Reply | Failure:
    if result.type == "errored":
        return Failure(result.error.error.to_json(indent=None), _STATUSES.get(result.error.error.type))
    if result.type != "succeeded":
        return Failure(f"the request was {result.type}")
    try:
        return _read(result.message.to_dict())
    except MALFORMED:
        return Failure("a malformed reply", billed=True)
