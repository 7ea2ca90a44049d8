"""Stands in for `vllm serve`: the same command line and completions endpoint, on stock transformers and PEFT."""

import argparse
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

parser = argparse.ArgumentParser()
for option in ("command", "model", "--host", "--port", "--tokenizer", "--served-model-name"):
    parser.add_argument(option)
parser.add_argument("--lora-modules", nargs="*", type=json.loads, default=[])
options, _ = parser.parse_known_args()
seen = {"pid": os.getpid(), "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"), "arguments": sys.argv[1:]}
Path(os.environ["FAKE_VLLM_RECORD"]).write_text(json.dumps(seen))
tokenizer, lock = AutoTokenizer.from_pretrained(options.tokenizer), threading.Lock()
models = {options.served_model_name: AutoModelForCausalLM.from_pretrained(options.model)}
for adapter in options.lora_modules:
    base = AutoModelForCausalLM.from_pretrained(options.model)
    dropped = os.environ.get("FAKE_VLLM_DROPS_ADAPTERS")
    models[adapter["name"]] = base if dropped else PeftModel.from_pretrained(base, adapter["path"])


@torch.no_grad()
def choices(body):
    model, prompt = models[body["model"]], torch.tensor([body["prompt"]])
    if "logprobs" in body:
        values, tokens = model(input_ids=prompt).logits[0, -1].log_softmax(-1).topk(body["logprobs"])
        top = {f"token_id:{token}": value for token, value in zip(tokens.tolist(), values.tolist(), strict=True)}
        return [{"text": "", "logprobs": {"top_logprobs": [top]}}]
    sampling = {"do_sample": True, "temperature": body["temperature"], "top_k": 0} if body["temperature"] else {}
    rows = model.generate(
        input_ids=prompt, max_new_tokens=body["max_tokens"], num_return_sequences=body["n"], pad_token_id=0, **sampling
    )
    texts = tokenizer.batch_decode(rows[:, prompt.shape[1] :], skip_special_tokens=True)
    return [{"text": text.split(body["stop"][0])[0] if body["stop"] else text} for text in texts]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer({})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with lock:
            self.answer({"choices": choices(body)})

    def answer(self, value):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


ThreadingHTTPServer((options.host, int(options.port)), Handler).serve_forever()
