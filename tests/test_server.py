import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
import uvicorn

import deadpan
from deadpan.cli import main
from deadpan.server.app import create_app

TEXTS = ["Oh great, another delay.", "", "The train was on time."]


@pytest.fixture(scope="module")
def model(detector):
    return deadpan.load(detector)


@pytest.fixture(scope="module")
def server(detector):
    command = [sys.executable, "-m", "deadpan", "serve", "--model", str(detector), "--port", "0"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | {"DEADPAN_API_KEY": ""}
    ) as process:
        try:
            with httpx.Client(base_url=process.stderr.readline().split()[-1], timeout=60) as client:
                yield client
        finally:
            process.terminate()


@contextmanager
def serving(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        runner = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
        thread = threading.Thread(target=runner.run, args=[[listener]])
        thread.start()
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60) as client:
                yield client
        finally:
            runner.should_exit = True
            thread.join()


def ask(client, *texts, **options):
    return client.post("/predict", json={"inputs": [{"text": text} for text in texts]}, **options)


def test_http_python_and_the_command_agree(server, model, detector, capsys):
    body = server.post("/predict", json={"inputs": [{"text": text, "context": ["Well?"]} for text in TEXTS]}).json()
    main(["predict", *TEXTS, "--context", "Well?", "--json", "--model", str(detector)])
    printed = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert body["predictions"] == printed == [p.to_dict() for p in model.predict(TEXTS, [["Well?"]] * 3)]
    assert body["model"] == model.name and server.base_url.host == "127.0.0.1"


def test_concurrent_requests_each_get_their_own_answers(server, model):
    texts = [f"Oh great, delay number {n} " + "today " * (n % 7) for n in range(200)]
    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(lambda text: ask(server, text).json()["predictions"][0]["probability"], texts))
    assert found == pytest.approx([p.probability for p in model.predict(texts)], abs=1e-5)


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ("{", 422),
        ("[]", 422),
        ('{"inputs": [{"text": NaN}]}', 422),
        ('{"inputs": [{"text": "a", "context": "turn"}]}', 422),
        ('{"inputs": [{"txt": "\\ud83d"}]}', 422),
        (json.dumps({"inputs": [{"text": "a" * 100_001}]}), 422),
        (json.dumps({"inputs": [{"text": "a"}] * 1001}), 422),
        (b'{"inputs": "\xff"}', 422),
        ("[" * 100_000, 422),
        (" " * 5_000_001, 413),
        ('{"inputs": []}', 200),
        ('{"inputs": [{"text": "cut off \\ud83d"}]}', 200),
        ('{"inputs": [{"text": null}]}', 200),
    ],
    ids=range(13),
)
def test_bad_requests_never_give_500(server, content, code):
    response = server.post("/predict", content=content, headers={"Content-Type": "application/json"})
    assert response.status_code == code and len(response.content) < 2000


def test_health_metrics_and_schema(server):
    ask(server, "")
    assert server.get("/health").status_code == server.get("/ready").status_code == 200
    assert 'deadpan_predictions_total{outcome="empty"}' in server.get("/metrics").text
    assert "413" in server.get("/openapi.json").json()["paths"]["/predict"]["post"]["responses"]


class Held:
    """The model, made to wait, and to fail on one text."""

    def __init__(self, model):
        self.model, self.name, self.manifest = model, model.name, model.manifest
        self.release, self.batches = threading.Event(), []

    def predict(self, texts, contexts):
        self.batches.append(texts)
        self.release.wait(30)
        if "poison" in texts:
            raise FloatingPointError
        return self.model.predict(texts, contexts)


def test_waiting_requests_share_a_batch_overload_gives_503_and_a_failure_stays_its_own(model):
    held = Held(model)
    with serving(create_app(held, capacity=4)) as client, ThreadPoolExecutor(4) as pool:
        answers = []
        for load, text in enumerate(["first", "second", "poison", "fourth"], 1):
            answers.append(pool.submit(ask, client, text))
            while f"deadpan_load {load}.0" not in client.get("/metrics").text:
                time.sleep(0.01)
        refused = ask(client, "fifth")
        assert (refused.status_code, refused.headers["Retry-After"], client.get("/ready").status_code) == (
            503,
            "1",
            503,
        )
        held.release.set()
        assert [answer.result().status_code for answer in answers] == [200, 200, 500, 200]
        assert held.batches[:2] == [["first"], ["second", "poison", "fourth"]]


def test_an_api_key_guards_predictions_and_is_required_beyond_loopback(model, detector, capsys, monkeypatch):
    with serving(create_app(model, api_key="sesame")) as client:
        offers = [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer sesame"}, {"X-API-Key": "sesame"}]
        assert [ask(client, "Hi", headers=offer).status_code for offer in offers] == [401, 401, 200, 200]
        assert [client.get(path).status_code for path in ("/metrics", "/health")] == [401, 200]
    monkeypatch.delenv("DEADPAN_API_KEY", raising=False)
    assert main(["serve", "--host", "0.0.0.0", "--model", str(detector / "absent")]) == 2
    assert "DEADPAN_API_KEY" in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_highlights_the_span_and_shows_markup_as_text(server, model, reasoned):
    from playwright.sync_api import expect, sync_playwright

    texts = [f"{row.text} <img src=x>" for row in reasoned[:50]]
    text, found = next(pair for pair in zip(texts, model.predict(texts), strict=True) if pair[1].sarcastic)
    with sync_playwright() as driver:
        page, requested = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(str(server.base_url))
        page.get_by_label("Text", exact=True).fill(text)
        page.get_by_role("button").click()
        expect(page.locator("#shown mark")).to_have_text(found.evidence)
        assert page.locator("#shown").text_content() == text and page.locator("img").count() == 0
    assert all(url.startswith(str(server.base_url)) for url in requested)
