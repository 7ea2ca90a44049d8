"""Fine-tune the policy's base on the starter corpus to follow synthesis's prompts, and write it for llama.cpp.

Such a model checks the machinery against a real server. It is far too small to write data worth training on.
"""

import argparse
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from llama_server import write_gguf

from deadpan.config.params import Supervised, read_params
from deadpan.llm.loading import load_base, load_tokenizer, with_new_adapter
from deadpan.llm.supervised import Lesson, draw, fine_tune
from deadpan.llm.tokens import encode
from deadpan.prompts import rewriting, teacher
from deadpan.prompts.reasoner import ANSWERS, render_reasoning
from deadpan.prompts.tags import show, tagged
from deadpan.records import Example, QuietJournal, read_examples
from deadpan.synthesis.sources import EXEMPLARS, exemplars, marked, matching

LESSONS = {"positive": 200, "negative": 160, "panel": 480, "annotate": 80, "guided": 100, "rewrite": 120, "critic": 180}
BATCH = 4


def exchanges(rows: list[Example], prepared: Path, rng: random.Random) -> Iterator[tuple[str, str, str, str]]:
    """Each exchange's kind, instruction, prompt and reply."""
    pool = exemplars(prepared)
    for row in rows:
        own, asked = row.annotations, teacher.reasoning_prompt(row)
        yield "positive", asked.instruction, asked.message, render_reasoning(own["reason"])
        asked = teacher.reasoning_prompt(row, rng.choice(["irrelevant", "omit", "swap"]))
        worse = {pair["dimension"]: pair["worse"] for pair in own["pairs"]}
        yield "negative", asked.instruction, asked.message, render_reasoning(worse)
        for pair in own["pairs"]:
            order = rng.choice([1, -1])
            asked = teacher.panel_prompt(
                row.turns, pair["dimension"], *[own["reason"][pair["dimension"]], pair["worse"]][::order]
            )
            first, second = [pair["strength"], pair["flaw"]][::order]
            reply = tagged(first=f"it {first}", second=f"it {second}", better="first" if order == 1 else "second")
            yield "panel", asked.instruction, asked.message, reply
        sarcastic = ANSWERS[row.label]
        yield "critic", rewriting.FILTER, show(row.turns), tagged(natural="yes", coherent="yes", sarcastic=sarcastic)
        yield "critic", rewriting.RATE, show(row.turns), tagged(sarcastic=sarcastic, plausibility="5", adequacy="5")
        if marks := marked(row):
            plain, device = [*row.context, own["counterfactual"]], marks.devices[0]
            reply = tagged(segment=marks.segments[0], devices=", ".join(marks.devices))
            yield "annotate", rewriting.ANNOTATE, show(row.turns), reply
            reply = tagged(intent=own["intent"], explanation=own["reason"]["language"], rewrite=show(plain))
            yield "guided", rewriting.guided_instruction(matching(pool, device, row, EXEMPLARS)), str(marks), reply
            yield "rewrite", rewriting.REGULAR, show(row.turns), tagged(rewrite=show(plain))
            for label, (source, target) in enumerate([(row.turns, plain), (plain, row.turns)]):
                instruction = rewriting.duplex_instruction(label, matching(pool, device, row, 1))
                yield (
                    "rewrite",
                    instruction,
                    rewriting.duplex_prompt(source, device if label else None),
                    tagged(rewrite=show(target)),
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a .gguf file")
    parser.add_argument("--workspace", type=Path, default=Path())
    options = parser.parse_args()
    policy, prepared, rng = (
        read_params(options.workspace / "params.yaml").policy,
        options.workspace / "data/prepared",
        random.Random(0),
    )
    rows = [row for row in read_examples(prepared / "starter/train.jsonl") if "reason" in row.annotations]
    known, tokenizer, lessons = list(exchanges(rows, prepared, rng)), load_tokenizer(policy.base), []
    for kind, count in LESSONS.items():
        for _, instruction, prompt, reply in draw([each for each in known if each[0] == kind], count, rng):
            chat = [{"role": "system", "content": instruction}, {"role": "user", "content": prompt}]
            asked = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
            written = [*encode(tokenizer, [reply])[0], tokenizer.eos_token_id]
            lessons.append([Lesson.of(asked, written, [1.0] * len(written))])
    rng.shuffle(lessons)
    steps = len(lessons) // BATCH
    settings = Supervised(
        steps=steps, batch_size=BATCH, learning_rate=1.5e-3, warmup_steps=10, checkpoint_steps=steps + 1
    )
    assert policy.lora, "this needs a profile with policy.lora"
    model = with_new_adapter(load_base(policy.base), policy.lora, seed=0)
    with tempfile.TemporaryDirectory() as scratch:
        print(fine_tune(model, lessons, settings, policy.base.precision, 0, QuietJournal(Path(scratch))))
    write_gguf(model.float().merge_and_unload(), tokenizer, options.output)


if __name__ == "__main__":
    main()
