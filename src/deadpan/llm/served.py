"""A model behind an OpenAI-compatible completions endpoint, such as vLLM's. Prompts go as token ids."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from deadpan.config.synthesis import Provider
from deadpan.errors import DeadpanError
from deadpan.llm.client.messages import Failure

TOP = 20  # the most log-probabilities that vLLM gives by default


@dataclass(frozen=True)
class Served:
    url: str
    name: str
    concurrency: int = 256

    def write(
        self, prompts: Sequence[list[int]], count: int, max_tokens: int, temperature: float, stop: list[str], seed: int
    ) -> list[list[str]]:
        """`count` continuations of each prompt, without their stop string."""

        def texts(reply: Any) -> list[str]:
            return [reply["choices"][index]["text"] for index in range(count)]

        # Each server has defaults of its own for the filters, and vLLM takes more from the model's folder.
        sampling = {"temperature": temperature, "top_p": 1, "top_k": 0, "min_p": 0, "repetition_penalty": 1}
        options = {"n": count, "max_tokens": max_tokens, "stop": stop, **sampling}
        return self._ask([{"prompt": ids, "seed": hash((seed, *ids)) % 2**31, **options} for ids in prompts], texts)

    def next_tokens(self, prompts: Sequence[list[int]]) -> list[dict[int, float]]:
        """The log-probabilities of the likeliest tokens after each prompt."""
        options = {"max_tokens": 1, "temperature": 0, "logprobs": TOP, "return_tokens_as_token_ids": True}
        return self._ask([{"prompt": ids, **options} for ids in prompts], _likeliest)

    def _ask[Result](self, bodies: Sequence[dict[str, Any]], read: Callable[[Any], Result]) -> list[Result]:
        from deadpan.llm.client.line import Line

        async def everything() -> list[Result]:
            line = Line(self.name, Provider(api="openai", prices="free", url=f"{self.url}/v1", retries=3, timeout=600))
            slots = asyncio.Semaphore(self.concurrency)

            async def post(body: dict[str, Any]) -> Result:
                return read(
                    await line.api.client.post("/completions", body={"model": self.name, **body}, cast_to=object)
                )

            async def one(body: dict[str, Any]) -> Result:
                async with slots:
                    return await line.retrying(lambda: line.once(post(body)))

            async with line.api.client:
                return await asyncio.gather(*map(one, bodies))

        try:
            return asyncio.run(everything())
        except Failure as failure:
            raise DeadpanError(
                f"The server of the {self.name} model failed: {str(failure)[:300]}. Run again."
            ) from None


def _likeliest(reply: Any) -> dict[int, float]:
    found = reply["choices"][0]["logprobs"]
    if "content" in found:  # llama.cpp answers in the chat format
        return {entry["id"]: entry["logprob"] for entry in found["content"][0]["top_logprobs"]}
    return {int(token.removeprefix("token_id:")): value for token, value in found["top_logprobs"][0].items()}
