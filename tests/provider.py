"""A loopback server that speaks both providers' formats, checks them against the SDKs' types, and injects faults.

As a script it serves the benchmarks: `python tests/provider.py LATENCY` prints its port.
"""

import asyncio
import json
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator

from aiohttp import web
from anthropic.types import ErrorResponse, Message
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from anthropic.types.messages import MessageBatch, MessageBatchIndividualResponse
from openai.types import Batch, ErrorObject, FileObject
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter

from deadpan.prompts import baseline, rewriting
from deadpan.prompts.reasoner import render_reasoning
from deadpan.prompts.tags import show, tagged, turns_of
from deadpan.records import DIMENSIONS, stable_hash

PARAMS = {"openai": CompletionCreateParamsNonStreaming, "anthropic": MessageCreateParamsNonStreaming}
ADAPTERS = {api: TypeAdapter(params) for api, params in PARAMS.items()}
ERRORS = {  # status, then OpenAI's code and Anthropic's type, then the message
    "429": (429, "rate_limit_exceeded", "rate_limit_error", "Slow down."),
    "500": (500, "server_error", "api_error", "Sorry."),
    "quota": (429, "insufficient_quota", "billing_error", "You have used up your quota."),
    "key": (401, "invalid_api_key", "authentication_error", "Incorrect API key: {key}."),
    "retired": (404, "model_not_found", "not_found_error", "No such model."),
    "too_long": (400, "context_length_exceeded", "invalid_request_error", "prompt is too long"),
    "option": (400, "unsupported_value", "invalid_request_error", "temperature is not supported"),
}


def write(model, instruction, prompt):
    """A well-formed reply to each of deadpan's prompts, which depends on the prompt alone."""
    mark = stable_hash(model, instruction, prompt)
    turns = turns_of("\n".join(line for line in prompt.splitlines() if line.startswith("- ")))
    if "<reason>" in instruction:
        noisy = "Dwell" in prompt or "Leave out" in prompt or "language: key words" not in instruction
        padding = " and so the words go on" * 12  # about as long as the published reasoning
        return render_reasoning({name: f"{'weak' if noisy else 'sound'} {name} {mark}{padding}" for name in DIMENSIONS})
    if "<better>" in instruction:
        first, second = re.findall(r"^(?:First|Second): (\S+ \S+ \S+)", prompt, re.MULTILINE)
        return tagged(first=f"it is {first}.", second=f"It is {second}", better="first" if first < second else "second")
    if instruction == rewriting.ANNOTATE:
        return tagged(segment=turns[-1].split()[0], devices="Irony, hyperbole")
    if instruction.startswith((rewriting.GUIDED, rewriting.REGULAR, *rewriting.DUPLEX)):
        kind = "mocking" if instruction.startswith(rewriting.DUPLEX[1]) else "plainly"
        words = [word for word in turns[-1].split() if word != "plainly"]
        new = " ".join([kind, *words[: 2 * len(words) // 3], *(mark[n : n + 4] for n in (0, 4, 8))])
        return tagged(intent="To complain.", explanation="It flips.", rewrite=show([*turns[:-1], new]))
    sarcastic = "yes" if "mocking" in prompt else "no"
    if instruction == rewriting.FILTER:
        return tagged(natural="No." if mark[0] in "012" else "Yes", coherent="yes", sarcastic=sarcastic)
    if instruction == rewriting.RATE:
        return tagged(sarcastic=sarcastic, plausibility="4", adequacy="5")
    if instruction.startswith((baseline.DIRECT, baseline.STEP_BY_STEP)):
        return baseline.answer(len(prompt) % 2)
    return f"echo {prompt}"


def exhaust(value):
    """Pydantic checks an iterable's items only as they are taken."""
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list | Iterator) else ():
        exhaust(each)


class Provider:
    """`fault(prompt, attempt)` names what goes wrong with a call, if anything."""

    def __init__(self, latency=0.0, checked=True):
        self.latency, self.checked, self.write = latency, checked, write
        self.fault = lambda prompt, attempt: None
        self.calls, self.attempts, self.problems = [], Counter(), []
        self.answered = self.in_flight = self.most_in_flight = self.billed_tokens = 0
        self.files, self.batches, self.lose_submissions, self.batches_end = {}, {}, 0, True

    def __enter__(self):
        app = web.Application(client_max_size=2**28)
        app.add_routes(
            [
                web.post("/v1/chat/completions", self.complete),
                web.post("/v1/messages", self.complete),
                web.post("/v1/files", self.upload),
                web.get("/v1/files/{id}/content", self.download),
                web.get("/v1/messages/batches/{id}/results", self.download),
                *(web.post(path, self.submit) for path in ("/v1/batches", "/v1/messages/batches")),
                *(web.get(path, self.listing) for path in ("/v1/batches", "/v1/messages/batches")),
                *(web.get(path, self.poll) for path in ("/v1/batches/{id}", "/v1/messages/batches/{id}")),
            ]
        )
        self.loop, self.runner = (
            asyncio.new_event_loop(),
            web.AppRunner(app, access_log=None, handler_cancellation=True),
        )
        self.loop.run_until_complete(self.runner.setup())
        self.loop.run_until_complete(web.TCPSite(self.runner, "127.0.0.1", 0).start())
        self.port = self.runner.addresses[0][1]
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self.runner.cleanup(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        assert self.problems == []

    def url(self, api):
        return f"http://127.0.0.1:{self.port}" + ("/v1" if api == "openai" else "")

    def valid(self, kind, value):
        try:
            if self.checked and kind in PARAMS:
                exhaust(ADAPTERS[kind].validate_python(value))
                assert set(value) <= PARAMS[kind].__required_keys__ | PARAMS[kind].__optional_keys__
            elif self.checked:
                kind.model_validate(value)
        except (ValueError, AssertionError) as error:
            self.problems.append(f"{kind}: {error}")
        return value

    def answer(self, api, body, key=""):
        """The fault, the status and the body."""
        self.valid(api, body)
        instruction = body["messages"][0]["content"] if api == "openai" else body["system"][0]["text"]
        prompt = body["messages"][-1]["content"]
        fault = self.fault(prompt, self.attempts[prompt])
        if self.checked:
            self.attempts[prompt] += 1
            self.calls.append((time.monotonic(), body["model"], instruction, prompt, key))
        if fault in ERRORS:
            status, code, kind, message = ERRORS[fault]
            message = message.format(key=key)
            if api == "openai":
                return (
                    fault,
                    status,
                    {"error": self.valid(ErrorObject, {"message": message, "type": code, "code": code})},
                )
            error = {"type": "error", "error": {"type": kind, "message": message}, "request_id": "r"}
            return fault, 402 if fault == "quota" else status, self.valid(ErrorResponse, error)
        if fault == "hollow":
            return fault, 200, {"id": "x"}
        text = "I would rather chat." if fault == "unparsed" else self.write(body["model"], instruction, prompt)
        used, written = len(instruction + prompt) // 4, len(text) // 4
        self.billed_tokens += used + written
        self.answered += 1
        if api == "anthropic":
            message = {
                **{"id": "m", "type": "message", "role": "assistant", "model": body["model"]},
                "content": [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "text", "text": text}],
                "stop_reason": {"refusal": "refusal", "cut_off": "max_tokens"}.get(fault, "end_turn"),
                "usage": {"input_tokens": used, "output_tokens": written},
            }
            return fault, 200, self.valid(Message, message)
        message = {"role": "assistant", "content": text, "refusal": "No." if fault == "refusal" else None}
        completion = {
            **{"id": "c", "object": "chat.completion", "created": 0, "model": body["model"]},
            "choices": [{"index": 0, "message": message, "finish_reason": "length" if fault == "cut_off" else "stop"}],
            "usage": {"prompt_tokens": used, "completion_tokens": written, "total_tokens": used + written},
        }
        return fault, 200, self.valid(ChatCompletion, completion)

    async def complete(self, request):
        key = request.headers.get("x-api-key") or request.headers["authorization"].removeprefix("Bearer ")
        fault, status, body = self.answer(api_of(request), await request.json(), key)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        await asyncio.sleep(1.5 if fault == "timeout" else self.latency)
        self.in_flight -= 1
        if fault == "garbage":
            return web.Response(text='{"choices": [', content_type="application/json")
        return web.json_response(body, status=status, headers={"retry-after": "0.3"} if fault == "429" else {})

    async def upload(self, request):
        self.files[name := f"file-{len(self.files)}"] = (await request.post())["file"].file.read()
        about = {
            "object": "file",
            "bytes": 1,
            "created_at": 0,
            "filename": "f",
            "purpose": "batch",
            "status": "uploaded",
        }
        return web.json_response(self.valid(FileObject, {"id": name, **about}))

    async def download(self, request):
        return web.Response(body=self.files[request.match_info["id"]], content_type="application/binary")

    def add_batch(self, api, entries, **about):
        name, good, bad = f"batch-{len(self.batches)}", [], []
        for entry in reversed(entries):  # results come in any order
            fault, status, body = self.answer(api, entry.get("body") or entry["params"])
            if api == "openai":
                result = {"response": {"status_code": status, "body": body}, "error": None}
                result = {"response": None, "error": {"code": "batch_expired"}} if fault == "timeout" else result
            else:
                result = {"type": "succeeded", "message": body} if status == 200 else {"type": "errored", "error": body}
                result = {"result": {"type": "expired"} if fault == "timeout" else result}
                self.valid(MessageBatchIndividualResponse, {"custom_id": "k", **result})
            (bad if fault and api == "openai" else good).append(json.dumps({"custom_id": entry["custom_id"], **result}))
        self.files[name], self.files[f"{name}-errors"] = ("\n".join(lines).encode() for lines in (good, bad))
        self.batches[name] = {"api": api, "size": len(entries), "polls": 0, "created": time.time(), "about": about}
        return name

    def state(self, name):
        batch = self.batches[name]
        ended = self.batches_end and batch["polls"] > 1
        if batch["api"] == "openai":
            files = {"output_file_id": name, "error_file_id": f"{name}-errors"} if ended else {}
            fixed = {"object": "batch", "created_at": int(batch["created"]), **batch["about"]}
            return self.valid(Batch, {"id": name, "status": "completed" if ended else "in_progress", **files, **fixed})
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(batch["created"]))
        state = {
            **{"id": name, "type": "message_batch", "created_at": moment, "expires_at": moment},
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": {"processing": batch["size"], "succeeded": 0, "errored": 0, "canceled": 0, "expired": 0},
            "results_url": f"{self.url('anthropic')}/v1/messages/batches/{name}/results" if ended else None,
        }
        return self.valid(MessageBatch, state)

    async def submit(self, request):
        api, body = api_of(request), await request.json()
        if api == "openai":
            name = self.add_batch(api, list(map(json.loads, self.files[body["input_file_id"]].splitlines())), **body)
        else:
            name = self.add_batch(api, body["requests"])
        if self.lose_submissions:  # it was taken, and others came after it, but the answer is lost
            self.lose_submissions -= 1
            for _ in range(3):
                self.add_batch(api, [], **(body | {"metadata": None}))
            return web.json_response({}, status=500)
        return web.json_response(self.state(name))

    async def poll(self, request):
        self.batches[request.match_info["id"]]["polls"] += 1
        return web.json_response(self.state(request.match_info["id"]))

    async def listing(self, request):
        names, after = list(self.batches)[::-1], request.query.get("after") or request.query.get("after_id")
        names = names[names.index(after) + 1 :] if after else names
        page = {"data": [self.state(name) for name in names[:2]], "has_more": len(names) > 2}
        return web.json_response(page | {"last_id": names[:2][-1] if names else None})


def api_of(request):
    return "anthropic" if request.path.startswith("/v1/messages") else "openai"


if __name__ == "__main__":
    with Provider(float(sys.argv[1]), checked=False) as provider:
        print(provider.port, flush=True)
        sys.stdin.read()
