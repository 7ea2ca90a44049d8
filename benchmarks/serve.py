"""The server's throughput under concurrent clients, beside the throughput from file to file on the same texts.

The clients share the machine with the server, so they speak HTTP over bare sockets, which costs least.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from predict import real_texts, seconds, write_texts

import deadpan
from deadpan.tables.scoring import Job, score_file


async def client(port: int, texts: Iterator[str], size: int, until: float, outcomes: Counter[str]) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    while time.perf_counter() < until:
        body = json.dumps({"inputs": [{"text": text} for text in islice(texts, size)]}).encode()
        writer.write(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n")
        writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        answer = json.loads(await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0])))
        outcomes["answered" if len(answer.get("predictions", ())) == size else "lost"] += 1
    writer.close()


async def load(port: int, texts: list[str], options: argparse.Namespace) -> dict[str, float]:
    started, outcomes, supply = time.perf_counter(), Counter[str](), cycle(texts)
    until = started + options.seconds
    await asyncio.gather(
        *(client(port, supply, options.texts_per_request, until, outcomes) for _ in range(options.clients))
    )
    rate = outcomes["answered"] * options.texts_per_request / (time.perf_counter() - started)
    return {"requests": outcomes.total(), "lost": outcomes["lost"], "http_texts_per_second": rate}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace", type=Path, default=Path())
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--texts-per-request", type=int, default=1)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    folder, texts = options.workspace / "models/detector", real_texts(options.workspace, 10_000)
    job = Job(deadpan.load(folder), ["status", "sarcastic", "probability", "evidence", "devices", "model"])
    with tempfile.TemporaryDirectory() as scratch:
        file_rate = len(texts) / seconds(partial(score_file, job), write_texts(Path(scratch, "texts.csv"), texts))
    command = [sys.executable, "-m", "deadpan", "serve", "--model", str(folder), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr is not None
            result = asyncio.run(load(int(server.stderr.readline().rpartition(":")[2]), texts, options))
        finally:
            server.terminate()
    result |= {"file_texts_per_second": file_rate, "share_of_file": result["http_texts_per_second"] / file_rate}
    print(json.dumps(result, indent=None if options.json else 2))


if __name__ == "__main__":
    main()
