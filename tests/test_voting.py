"""Early stopping, and judges and the reasoner behind a server."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from conftest import random_adapter
from hypothesis import given
from hypothesis import strategies as st

from deadpan.config.params import EarlyVoting, Lengths
from deadpan.errors import DeadpanError
from deadpan.folder import save_model
from deadpan.grm.encoding import probes
from deadpan.grm.stopping import replay
from deadpan.grm.voting import Comparison, Judges
from deadpan.llm.loading import load_tokenizer
from deadpan.llm.probes import write_probes
from deadpan.llm.vllm import Launch, folder_server
from deadpan.opening import open_served
from deadpan.policy.encoding import Inference, PromptEncoder
from deadpan.policy.reasoner import Reasoner
from deadpan.synthesis.pairs import synthesized_pairs

VOTING = EarlyVoting(votes=16, temperature=1, max_judgement_tokens=30, batch_size=64, confidence=None)


@given(st.integers(1, 12).flatmap(lambda n: st.lists(st.integers(0, 4), min_size=2 * n, max_size=2 * n)))
def test_exact_stopping_never_changes_the_outcome(quarters):
    votes = np.array([quarters]) / 4
    won, used = replay(votes, 1)
    assert won[0] == (votes.mean() > 0.5) and 0 < used[0] <= len(quarters) and used[0] % 2 == 0


def test_the_sequential_test_is_as_sure_as_it_says_and_spends_votes_on_close_calls():
    rng = np.random.default_rng(0)
    rate = rng.beta(0.5, 0.5, 20_000)
    votes = (rng.random((len(rate), 16)) < rate[:, None]).astype(float)
    won, used = replay(votes, 0.9)
    assert np.mean(won == (votes.mean(1) > 0.5)) > 0.9
    assert used[abs(rate - 0.5) > 0.45].mean() < 2.5 < 4 < used[abs(rate - 0.5) < 0.1].mean()


def random_judges(base, root, std):
    tokenizer = load_tokenizer(base)
    for seed, name in enumerate(("language", "emotion")):
        model = random_adapter(base, seed, std)
        save_model(root / name, model, kind="reward_model", base=base, datasets=["starter"])
        write_probes(root / name, model, probes(tokenizer, name))
    return {name: root / name for name in ("language", "emotion")}


@pytest.fixture(scope="module")
def folders(base, tmp_path_factory):
    return random_judges(base, tmp_path_factory.mktemp("judges"), std=0.1)


@pytest.fixture
def comparisons(reasoned):
    return [Comparison(pair.text, (), pair.better, pair.worse) for pair in synthesized_pairs(reasoned[:4])]


@pytest.fixture
def vllm(tmp_path, monkeypatch):
    """Puts the fake on PATH, and gives what it saw."""
    (tmp_path / "vllm").write_text(f'#!/bin/sh\nexec "{sys.executable}" "{Path(__file__).parent}/fake_vllm.py" "$@"\n')
    (tmp_path / "vllm").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("FAKE_VLLM_RECORD", str(tmp_path / "seen.json"))
    return lambda: json.loads((tmp_path / "seen.json").read_text())


def test_rounds_cast_the_votes_of_one_go_and_a_repeat_costs_none(folders, comparisons):
    judges = Judges(folders)
    whole = judges.vote("emotion", comparisons, VOTING, 0)
    torch.testing.assert_close(judges.vote("emotion", comparisons[3:5], VOTING, 0, range(2, 5)), whole[3:5, :, 2:5])
    exact = judges.decide("emotion", [*comparisons, comparisons[0]], VOTING.model_copy(update={"confidence": 1}), 0)
    assert [decision.won for decision in exact[:-1]] == (whole.mean(dim=(1, 2)) > 0.5).tolist()
    assert exact[-1] == replace(exact[0], votes=0) and exact[0].votes >= 10


def test_served_judges_vote_like_local_ones_and_the_server_is_pinned_and_stopped(folders, comparisons, vllm, tmp_path):
    greedy = VOTING.model_copy(update={"votes": 2, "temperature": 1e-4})
    with pytest.raises(KeyError), folder_server(folders, Launch(["3", "5"], tmp_path / "log")) as url:
        for name in folders:
            served, local = (Judges(folders, at).vote(name, comparisons[:3], greedy, 0) for at in (url, None))
            torch.testing.assert_close(served, local, atol=0.02, rtol=0)
        raise KeyError
    assert vllm()["gpus"] == "3,5" and "127.0.0.1" in vllm()["arguments"] and not psutil.pid_exists(vllm()["pid"])


def test_a_server_that_drops_an_adapter_or_dies_is_refused(base, vllm, tmp_path, monkeypatch):
    folders = random_judges(base, tmp_path, std=1)  # unlike their base at the probes
    monkeypatch.setenv("FAKE_VLLM_DROPS_ADAPTERS", "1")
    with pytest.raises(DeadpanError, match="not active"), folder_server(folders, Launch(None, tmp_path / "log")):
        pass
    assert not psutil.pid_exists(vllm()["pid"])
    (tmp_path / "vllm").write_text("#!/bin/sh\necho no CUDA; exit 1")
    with pytest.raises(DeadpanError, match="no CUDA"), folder_server(folders, Launch(None, tmp_path / "log")):
        pass


def test_a_served_reasoner_predicts_like_a_local_one(base, vllm, tmp_path):
    model, inference = (
        random_adapter(base, std=0.01),
        Inference.current(Lengths(max_prompt_tokens=400, max_completion_tokens=80)),
    )
    save_model(tmp_path / "model", model, kind="reasoner", base=base, datasets=["starter"], inference=inference)
    write_probes(tmp_path / "model", model, PromptEncoder(load_tokenizer(base), inference).probes())
    texts = ["Oh great, rain.", "", "The bus is at six."]
    with open_served(tmp_path / "model") as served:
        found = served.predict(texts)
    assert [item.status for item in found] == ["ok", "empty", "ok"]
    for one, other in zip(found[::2], Reasoner(tmp_path / "model").predict(texts)[::2], strict=True):
        assert one.reasoning == other.reasoning and one.probability == pytest.approx(other.probability, abs=1e-3)
