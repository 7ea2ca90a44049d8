"""Calls a second of Sarcasm-Reason's whole job against the tests' loopback provider, beside the ideal and a bare SDK.

The ideal is the concurrency over the latency. The bare SDK sends as many calls, and builds, stores and parses nothing.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import anthropic  # noqa: F401 (no import belongs inside the clock)
import openai

from deadpan.config.synthesis import Access, Llm, Provider, ReasoningSynthesis
from deadpan.llm.client.jobs import open_asker
from deadpan.synthesis.reasoning import reasoning_work


async def bare(url: str, calls: int, concurrency: int) -> None:
    left = iter(range(calls))
    async with openai.AsyncOpenAI(base_url=url, api_key="none") as client:

        async def work() -> None:
            for number in left:
                await client.chat.completions.create(
                    model="m", messages=[{"role": "system", "content": ""}, {"role": "user", "content": str(number)}]
                )

        await asyncio.gather(*(work() for _ in range(concurrency)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace", type=Path, default=Path())
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--latency", type=float, default=0.2)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    command = [sys.executable, str(Path(__file__).parents[1] / "tests/provider.py"), str(options.latency)]
    seconds, calls = {}, 0
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        root = f"http://127.0.0.1:{server.stdout.readline().strip()}"
        teacher, *panel = (Llm(provider="p", model=name) for name in "tabc")
        settings = ReasoningSynthesis(datasets={"sarc": options.rows}, negatives=["irrelevant", "omit", "swap"])
        work = reasoning_work(teacher, panel, settings, options.workspace / "data/prepared")
        for api, url in (("openai", f"{root}/v1"), ("anthropic", root)):
            fields = {
                "api": api,
                "url": url,
                "prices": dict.fromkeys("tabc", (1, 1)),
                "concurrency": options.concurrency,
            }
            access = Access(max_cost=1000, providers={"p": Provider.model_validate(fields)})
            with tempfile.TemporaryDirectory() as scratch, open_asker(access, Path(scratch, "replies.db")) as asker:
                started = time.perf_counter()
                list(asker.run(work, Counter()))
                seconds[api], calls = time.perf_counter() - started, asker.calls
        started = time.perf_counter()
        asyncio.run(bare(f"{root}/v1", calls, options.concurrency))
        seconds["bare_sdk"] = time.perf_counter() - started
    ideal = calls * options.latency / options.concurrency
    result = {
        "calls": calls,
        "seconds": seconds,
        "share_of_ideal": {name: ideal / took for name, took in seconds.items()},
    }
    print(json.dumps(result, indent=None if options.json else 2))


if __name__ == "__main__":
    main()
