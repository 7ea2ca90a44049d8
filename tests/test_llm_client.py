"""Both real SDKs against a loopback server that misbehaves."""

import logging
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from deadpan.config.synthesis import Access, Llm
from deadpan.errors import DeadpanError
from deadpan.llm.client import batches, line
from deadpan.llm.client.jobs import Work, open_asker, read
from deadpan.llm.client.messages import Request

KEY = "sk-test-0123456789"
both = pytest.mark.parametrize("api", ["openai", "anthropic"])


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    monkeypatch.setattr(line, "FIRST_WAIT", 0.01)
    monkeypatch.setattr(batches, "FIRST_POLL", 0.01)


def ask(url, path, api, prompts, cap=100, max_tokens=50, model="m", **changes):
    """The usable replies, the funnel, and all that was spent. A token costs a thousandth of a dollar."""
    settings = {"api": api, "url": url, "key_variable": "TEST_KEY", "prices": {"m": (1000, 1000)}} | changes
    llm = Llm(provider="p", model=model, max_tokens=max_tokens)

    def forecast(prompt):
        return [Request(llm, "Echo.", prompt, 5)]

    def job(prompt, funnel):
        (reply,) = yield forecast(prompt)
        return read(reply, lambda text: None if "rather" in text else text, funnel, "echo")

    funnel = Counter()
    with open_asker(Access(max_cost=cap, providers={"p": settings}), Path(path) / "replies.db") as asker:
        return list(asker.run(Work("Echoing", prompts, job, forecast, [llm]), funnel)), funnel, asker.ledger.spent


def numbers(count):
    return [f"prompt {n}" for n in range(count)]


def echoes(prompts):
    return [f"echo {prompt}" for prompt in prompts]


@both
def test_passing_faults_are_retried_once_each_and_nothing_is_asked_twice(provider, tmp_path, api):
    prompts = ["fine", "fine", "429", "500", "timeout", "garbage", "hollow"]
    provider.fault = lambda prompt, attempt: None if attempt else prompt
    assert ask(provider.url(api), tmp_path, api, prompts, timeout=1)[0] == echoes(prompts)
    assert provider.attempts == dict.fromkeys(prompts, 2) | {"fine": 1}
    first, second = (moment for moment, *_, prompt, _ in provider.calls if prompt == "429")
    assert second - first >= 0.3
    ask(provider.url(api), tmp_path, api, [*prompts, "new"])
    assert len(provider.calls) == 12


@both
@pytest.mark.parametrize("batch", [False, True])
def test_an_unusable_reply_is_counted_kept_and_never_a_result(provider, tmp_path, api, batch):
    prompts = ["refusal", "too_long", "cut_off", "unparsed", "fine"]
    provider.fault = lambda prompt, attempt: None if attempt else prompt
    for _ in range(2):
        results, funnel, _ = ask(provider.url(api), tmp_path, api, prompts, batch=batch)
        assert results == [None] * 4 + ["echo fine"] and len(provider.calls) == 5
        assert funnel == {"echo/asked": 5, "echo/refused": 2, "echo/cut_off": 1, "echo/unparsed": 1}
    assert ask(provider.url(api), tmp_path, api, prompts, max_tokens=99)[0][2] == "echo cut_off"
    assert len(provider.calls) == 6


@both
@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize(
    ("fault", "message"),
    [("quota", "out of credit"), ("key", "Check TEST_KEY"), ("retired", "may be retired"), ("option", "temperature")],
)
def test_a_lasting_fault_stops_the_run_with_one_message(provider, tmp_path, caplog, capsys, api, batch, fault, message):
    caplog.set_level(logging.DEBUG)
    provider.fault = lambda prompt, attempt: None if prompt == "prompt 0" else fault
    with pytest.raises(DeadpanError, match=message) as raised:
        ask(provider.url(api), tmp_path, api, numbers(50), concurrency=2, batch=batch)
    assert len(provider.calls) <= (50 if batch else 3)
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert KEY not in f"{raised.value}{caplog.text}{capsys.readouterr()}{stored}" and b"echo prompt 0" in stored


def test_a_run_left_incomplete_says_how_to_go_on_and_does(provider, tmp_path):
    provider.fault = lambda prompt, attempt: "500" if prompt == "prompt 3" else None
    with pytest.raises(DeadpanError, match=r"incomplete for 1 rows.*keeps failing.*run again"):
        ask(provider.url("openai"), tmp_path, "openai", numbers(20), retries=1)
    provider.fault = lambda prompt, attempt: None
    assert ask(provider.url("openai"), tmp_path, "openai", numbers(20))[0] == echoes(numbers(20))
    assert provider.answered == 20


def test_a_server_that_is_down_stops_the_run_early_and_costs_nothing(provider, tmp_path):
    with pytest.raises(DeadpanError, match="no connection"):
        ask("http://127.0.0.1:9/v1", tmp_path, "openai", numbers(5000), retries=1)
    assert ask(provider.url("openai"), tmp_path, "openai", [])[2] == 0


def test_nothing_is_sent_without_a_cap_or_a_key(provider, tmp_path, monkeypatch, capsys):
    url = provider.url("openai")
    with pytest.raises(DeadpanError, match=r"about \$0\.15.*llm\.max_cost"):
        ask(url, tmp_path, "openai", ["a" * 6], cap=None, prices={"m": (10_000, 10_000)}, key_variable="OTHER")
    assert "tokens in" in capsys.readouterr().err
    with pytest.raises(DeadpanError, match="OTHER is not set"):
        ask(url, tmp_path, "openai", ["a"], key_variable="OTHER")
    assert provider.calls == []


@both
def test_a_server_without_a_key_variable_is_sent_no_one_elses_key(provider, tmp_path, monkeypatch, api):
    monkeypatch.setenv(f"{api.upper()}_API_KEY", KEY)
    ask(provider.url(api), tmp_path, api, ["a"], cap=None, prices="free", key_variable=None)
    assert [key for *_, key in provider.calls] == ["no-key"]


@both
@pytest.mark.parametrize("batch", [False, True])
def test_the_cap_holds_under_concurrency_and_across_runs(provider, tmp_path, api, batch):
    provider.latency, share = 0.01, 0.5 if batch else 1
    for _ in range(2):
        with pytest.raises(DeadpanError, match=r"Raise llm\.max_cost"):
            ask(provider.url(api), tmp_path, api, numbers(400), cap=0.6, concurrency=64, batch=batch)
        assert 0.4 < share * provider.billed_tokens / 1000 <= 0.6
    results, _, spent = ask(provider.url(api), tmp_path, api, numbers(400), batch=batch)
    assert results == echoes(numbers(400)) and provider.answered == 400
    assert spent == pytest.approx(share * provider.billed_tokens / 1000)


@pytest.mark.parametrize("limit", [{"requests_per_minute": 1200}, {"tokens_per_minute": 1200 * 61}])
def test_rate_limits_space_the_calls(provider, tmp_path, limit):
    started = time.monotonic()
    ask(provider.url("openai"), tmp_path, "openai", numbers(20), **limit)
    assert provider.calls[-1][0] - started >= 19 * 0.05


def test_a_429_pauses_every_call(provider, tmp_path):
    provider.latency = 0.02
    provider.fault = lambda prompt, attempt: "429" if prompt == "prompt 5" and not attempt else None
    ask(provider.url("openai"), tmp_path, "openai", numbers(60), concurrency=3)
    assert max(b[0] - a[0] for a, b in pairwise(provider.calls)) > 0.2 and provider.most_in_flight == 3


@both
def test_batches_are_split_found_again_across_pages_and_their_failures_resent(provider, tmp_path, monkeypatch, api):
    monkeypatch.setattr(batches, "SIZE", 8)
    provider.lose_submissions = 2
    provider.fault = lambda prompt, attempt: None if attempt else {"prompt 1": "500", "prompt 9": "timeout"}.get(prompt)
    assert ask(provider.url(api), tmp_path, api, numbers(20), batch=True)[0] == echoes(numbers(20))
    assert [batch["size"] for batch in provider.batches.values() if batch["size"]] == [8, 8, 4, 2]


def killed(provider, tmp_path, api, count, when, **changes):
    arguments = f"{provider.url(api)!r}, {str(tmp_path)!r}, {api!r}, numbers({count}), **{changes}"
    command = [sys.executable, "-c", f"from test_llm_client import *; ask({arguments})"]
    with subprocess.Popen(command, cwd=Path(__file__).parent) as process:
        while process.poll() is None and not when():
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -9


def test_a_killed_job_repeats_only_the_calls_in_flight(provider, tmp_path):
    provider.latency = 0.02
    killed(provider, tmp_path, "openai", 2000, lambda: provider.answered >= 1000, concurrency=32)
    results, _, spent = ask(provider.url("openai"), tmp_path, "openai", numbers(2000), concurrency=32)
    assert results == echoes(numbers(2000)) and 2000 <= provider.answered <= 2032
    assert spent >= provider.billed_tokens / 1000 - 1e-9


@both
def test_a_killed_run_takes_up_its_batch(provider, tmp_path, api):
    provider.batches_end = False
    killed(provider, tmp_path, api, 20, lambda: provider.batches, batch=True)
    provider.batches_end = True
    assert ask(provider.url(api), tmp_path, api, numbers(20))[0] == echoes(numbers(20))
    assert provider.answered == 20


def test_a_local_model_answers_and_is_known_by_its_weights(base, tmp_path, capsys):
    def run():
        settings = {"prices": "free", "key_variable": None, "model": base.name, "max_tokens": 300}
        return ask(None, tmp_path, "transformers", [*numbers(5), "long " * 5000], **settings)

    results, funnel, _ = run()
    assert any(results) and funnel["echo/refused"] == 1 and "Estimate" in capsys.readouterr().err
    assert run()[0] == results and "Estimate" not in capsys.readouterr().err


def test_a_ledger_that_cannot_be_read_is_left_alone(provider, tmp_path):
    with sqlite3.connect(tmp_path / "replies.db") as later:
        later.execute("PRAGMA user_version = 99")
    with pytest.raises(DeadpanError, match="later release"):
        ask(provider.url("openai"), tmp_path, "openai", ["a"])
    (tmp_path / "replies.db").write_text("not a database, and long enough to tell")
    with pytest.raises(DeadpanError, match="holds paid replies"):
        ask(provider.url("openai"), tmp_path, "openai", ["a"])
    assert (tmp_path / "replies.db").read_text().startswith("not a database")


def test_ctrl_c_stops_a_local_model_after_its_batch(base, tmp_path, monkeypatch):
    from deadpan.llm.client import local

    sizes, sample = [], local.sample

    def interrupted(model, prompts, *others, **options):
        if not sizes:
            signal.raise_signal(signal.SIGINT)
        sizes.append(len(prompts))
        return sample(model, prompts, *others, **options)

    monkeypatch.setattr(local, "sample", interrupted)
    settings = {"prices": "free", "key_variable": None, "model": base.name, "concurrency": 2}
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            ask(None, tmp_path, "transformers", numbers(6), **settings)
    finally:
        signal.signal(signal.SIGINT, before)
    assert sizes == [2]
