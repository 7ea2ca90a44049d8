"""Judging held-out pairs with the trained reward models: ours against the plain recipe and llama.cpp's server.

The sides take turns on each dimension's pairs, and the plain recipe gets its best batch size on other pairs. Agreement
and accuracy come from more pairs, against two full runs with different seeds. llama.cpp needs `llama-server` on PATH
and the `benchmarks` extra. It is timed in two ways, through our HTTP path and in one pass, and the faster counts.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from plain_judges import PlainJudges

from deadpan.config.params import EarlyVoting, read_params
from deadpan.grm.voting import Comparison, Decision, Judges
from deadpan.llm.served import Served
from deadpan.prompts.judge import VERDICTS
from deadpan.records import DIMENSIONS, Dimension, read_pairs, stable_fraction

VOTES, SLOTS = 16, 32
Side = Callable[[Sequence[Comparison]], list[Decision]]


def held_out(workspace: Path, dimension: Dimension) -> list[Comparison]:
    pairs = [pair for pair in read_pairs(workspace / "data/pairs/test.jsonl") if pair.dimension == dimension]
    pairs.sort(key=lambda pair: stable_fraction(pair.id))
    return [Comparison(pair.text, tuple(pair.context), pair.better, pair.worse) for pair in pairs]


def timed(side: Side, pairs: Sequence[Comparison]) -> tuple[float, list[Decision]]:
    started = time.perf_counter()
    decisions = side(pairs)
    return time.perf_counter() - started, decisions


def voting_by(judges: Judges, dimension: Dimension, voting: EarlyVoting, seed: int = 0, **changes: Any) -> Side:
    return lambda pairs: judges.decide(dimension, pairs, voting.model_copy(update=changes), seed)


@contextmanager
def llama_sides(
    plain: PlainJudges, dimension: Dimension, folder: Path, voting: EarlyVoting
) -> Iterator[dict[str, Side]]:
    if not shutil.which("llama-server"):
        yield {}
        return
    from llama_server import serving, write_gguf

    def one_pass(pairs: Sequence[Comparison]) -> list[Decision]:
        limit = voting.max_judgement_tokens + len(plain.question) + 1
        written = Served(url, dimension, 2 * SLOTS // VOTES).write(
            plain.prompts(dimension, pairs), VOTES // 2, limit, voting.temperature, [], seed=0
        )
        firsts = [sum(text.strip().endswith(VERDICTS[0]) for text in texts) for texts in written]
        return [Decision(ahead > behind, VOTES) for ahead, behind in zip(firsts[::2], firsts[1::2], strict=True)]

    with tempfile.TemporaryDirectory() as scratch:
        model = write_gguf(plain.models[dimension], plain.tokenizer, Path(scratch, "judge.gguf"))
        threads = str(torch.get_num_threads())
        with serving(
            model,
            "--parallel",
            str(SLOTS),
            "--ctx-size",
            str(512 * SLOTS),
            "--threads",
            threads,
            "--kv-unified",
            "--cache-ram",
            "0",
        ) as url:
            through_http = voting_by(
                Judges({dimension: folder}, url), dimension, voting, confidence=None, batch_size=SLOTS
            )
            yield {"llama_cpp_http_path": through_http, "llama_cpp_one_pass": one_pass}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace", type=Path, default=Path())
    parser.add_argument("--pairs", type=int, default=8, help="timed, for each dimension")
    parser.add_argument("--served-pairs", type=int, default=4, help="timed against llama.cpp")
    parser.add_argument("--checked", type=int, default=50, help="for agreement and accuracy, for each dimension")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    voting = read_params(options.workspace / "params.yaml").policy.grpo.voting.model_copy(update={"votes": VOTES})
    folders = {name: options.workspace / "models/grm" / name for name in DIMENSIONS}
    ours, plain = Judges(folders), PlainJudges(folders)

    spare, tried = held_out(options.workspace, "language")[-4:], {}
    for judges in (ours, plain):
        voting_by(judges, "language", voting, votes=2)(spare[:1])
    for plain.pairs_per_batch in (1, 2, 4):
        tried[plain.pairs_per_batch] = timed(voting_by(plain, "language", voting), spare)[0]
    plain.pairs_per_batch = min(tried, key=tried.__getitem__)

    seconds: defaultdict[str, float] = defaultdict(float)
    right: Counter[str] = Counter()
    runs: dict[str, list[Decision]] = {"adaptive": [], "full": [], "other_full": []}

    def race(name: str, side: Side, pairs: Sequence[Comparison]) -> None:
        took, decisions = timed(side, pairs)
        seconds[name] += took
        right[name] += sum(decision.won for decision in decisions)
        print(f"{name}: {len(pairs)} pairs in {took:.1f} s", file=sys.stderr)

    for dimension, folder in folders.items():
        pairs = held_out(options.workspace, dimension)
        sides = {
            "deadpan": voting_by(ours, dimension, voting),
            "plain": voting_by(plain, dimension, voting),
            "exact_only": voting_by(ours, dimension, voting, confidence=1),
            "fixed": voting_by(ours, dimension, voting, confidence=None),
        }
        for name, side in sides.items():
            race(name, side, pairs[: options.pairs])
        if dimension == "language":  # on fewer pairs, since it is the slowest side
            with llama_sides(plain, dimension, folder, voting) as served:
                for name, side in ({"fixed_beside_llama_cpp": sides["fixed"]} | served).items() if served else ():
                    race(name, side, pairs[: options.served_pairs])
        for seed, name in enumerate(runs):  # no two share their samples, which would flatter agreement
            changes = {} if name == "adaptive" else {"confidence": None}
            runs[name] += voting_by(ours, dimension, voting, seed, **changes)(pairs[: options.checked])

    def agreement(one: str, other: str) -> float:
        return fmean(a.won == b.won for a, b in zip(runs[one], runs[other], strict=True))

    llama = min((took for name, took in seconds.items() if name.startswith("llama")), default=None)
    result = {
        "pairs": options.pairs * len(folders),
        "seconds": seconds,
        "right": right,
        "plain_seconds_by_pairs_per_batch": tried,
        "speedup": seconds["plain"] / seconds["deadpan"],
        "speedup_exact_only": seconds["plain"] / seconds["exact_only"],
        "speedup_fixed": seconds["plain"] / seconds["fixed"],
        "speedup_fixed_over_llama_cpp": llama and llama / seconds["fixed_beside_llama_cpp"],
        "checked": len(runs["full"]),
        "mean_votes": fmean(decision.votes for decision in runs["adaptive"]),
        "agreement_with_full": (agreement("adaptive", "full") + agreement("adaptive", "other_full")) / 2,
        "agreement_of_two_full": agreement("full", "other_full"),
        "accuracy": {name: fmean(decision.won for decision in found) for name, found in runs.items()},
    }
    print(json.dumps(result, indent=None if options.json else 2))


if __name__ == "__main__":
    main()
