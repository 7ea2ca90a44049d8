"""OpenAI's chat completions and batches. vLLM, llama.cpp, Gemini and Qwen speak the same format."""

import json
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import openai

from deadpan.llm.client.messages import MALFORMED, Failure, Keyed, Outcome, Reply, Request

if TYPE_CHECKING:
    from deadpan.config.synthesis import Provider

_ENDINGS: dict[str, Outcome] = {"stop": "ok", "length": "cut_off", "content_filter": "refused"}


class OpenAiApi:
    sdk: Any = openai

    def __init__(self, provider: Provider, key: str) -> None:
        self.client: Any = openai.AsyncOpenAI(
            api_key=key, base_url=provider.url, timeout=provider.timeout, max_retries=0
        )

    async def send(self, request: Request) -> Reply:
        return _read(await self.client.post("/chat/completions", body=_body(request), cast_to=object))

    async def submit(self, token: str, requests: Sequence[Keyed]) -> str:
        lines = (
            json.dumps({"custom_id": key, "method": "POST", "url": "/v1/chat/completions", "body": _body(request)})
            for key, request in requests
        )
        file = await self.client.files.create(file=("requests.jsonl", "\n".join(lines).encode()), purpose="batch")
        batch = await self.client.batches.create(
            input_file_id=file.id, endpoint="/v1/chat/completions", completion_window="24h", metadata={"deadpan": token}
        )
        return str(batch.id)

    async def find(self, token: str, since: float, size: int, known: Collection[str]) -> str | None:
        async for batch in self.client.batches.list():
            if (batch.metadata or {}).get("deadpan") == token:
                return str(batch.id)
        return None

    async def results(self, batch: str) -> dict[str, Reply | Failure] | None:
        state = await self.client.batches.retrieve(batch)
        if state.status not in ("completed", "expired", "cancelled", "failed"):
            return None
        results: dict[str, Reply | Failure] = {}
        if state.status == "failed":  # as a whole, before any request ran
            results[""] = Failure(state.errors.to_json(indent=None) if state.errors else "the batch failed", 400)
        for file in filter(None, [state.output_file_id, state.error_file_id]):
            for line in map(json.loads, (await self.client.files.content(file)).content.splitlines()):
                results[line["custom_id"]] = _result(line)
        return results


def _body(request: Request) -> dict[str, Any]:
    return {
        "model": request.llm.model,
        "messages": [{"role": "system", "content": request.instruction}, {"role": "user", "content": request.prompt}],
        "max_completion_tokens": request.llm.max_tokens,
        **request.llm.options,
    }


def _read(completion: Any) -> Reply:
    choice, usage = completion["choices"][0], completion.get("usage")
    message, tokens = choice.get("message") or {}, None
    if usage:  # Gemini counts its thinking in the total alone
        tokens = (usage["prompt_tokens"], usage["total_tokens"] - usage["prompt_tokens"])
    outcome = "refused" if message.get("refusal") else _ENDINGS[choice["finish_reason"].partition(":")[0]]
    return Reply(outcome, "".join([message.get("content") or ""]), tokens)


def _result(line: Any) -> Reply | Failure:
    response = line.get("response")
    if not response:
        return Failure(json.dumps(line.get("error")))
    if response["status_code"] != 200:
        return Failure(json.dumps(response["body"]), response["status_code"])
    try:
        return _read(response["body"])
    except MALFORMED:
        return Failure("a malformed reply", billed=True)
