import os
import random
import re
import shutil
import string
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import settings

import deadpan  # noqa: F401 (turns telemetry off before any library loads)
from deadpan.config.fields import Base
from deadpan.config.params import profile_file, read_params
from deadpan.data.benchmarks import starter
from deadpan.prompts import judge
from deadpan.prompts.reasoner import TEMPLATE, Reply, render
from deadpan.records import DIMENSIONS, write_json, write_jsonl

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"
for name in ("PREFECT_API_URL", "MLFLOW_TRACKING_URI", "DASK_SCHEDULER_ADDRESS"):
    os.environ.pop(name, None)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

CHAT_TEMPLATE = (
    "{% for message in messages %}<|user|>{{ message['content'] }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)


@dataclass
class MemoryJournal:
    checkpoints: Path
    series: list = field(default_factory=list)
    notes: list = field(default_factory=list)

    def log(self, metrics, step=0):
        self.series.append((step, metrics))

    def note(self, message):
        self.notes.append(message)


@pytest.fixture
def journal(tmp_path):
    (tmp_path / "checkpoints").mkdir()
    return MemoryJournal(tmp_path / "checkpoints")


@pytest.fixture(scope="session")
def mirror():
    if not os.environ.get("DEADPAN_DATA_MIRROR"):
        pytest.skip("needs the real benchmarks: set DEADPAN_DATA_MIRROR")


@pytest.fixture(scope="session")
def reasoned():
    return [row for row in starter(Path()).rows if "reason" in row.annotations]


@pytest.fixture(scope="session")
def base(tmp_path_factory, reasoned):
    """A real two-layer Llama that writes both reply formats most of the time, with random content."""
    import torch
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    rng = random.Random(0)

    def phrase():
        return " ".join(rng.choices(['"great"', "praise", "rain", "anger", "fits", "sour"], k=rng.randint(1, 3)))

    def example():
        row = rng.choice(reasoned)
        if rng.random() < 0.5:
            reply = render(Reply({name: phrase() for name in DIMENSIONS}, rng.randint(0, 1)))
            text = " ".join(row.text.split()[: rng.choice([2, 5, None])])  # the tests' own texts are short
            return ["<|user|>", TEMPLATE.fill(text, row.context), "<|end|><|assistant|>"], [reply]
        first, second = (rng.choice(reasoned).annotations["reason"]["language"] for _ in range(2))
        prompt = judge.prompt_pieces(row.text, row.context, rng.choice(DIMENSIONS), first, second)
        return prompt, judge.reply_pieces("fits", "fits", rng.random() < 0.5)

    examples = [example() for _ in range(2400)]
    pieces = Tokenizer(models.BPE())
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    learner = trainers.BpeTrainer(
        vocab_size=1500,
        special_tokens=["<|end|>", "<|user|>", "<|assistant|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
    )
    pieces.train_from_iterator((piece for prompt, reply in examples for piece in prompt + reply), learner)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=pieces, eos_token="<|end|>", chat_template=CHAT_TEMPLATE)

    torch.manual_seed(0)
    sizes = {"hidden_size": 48, "intermediate_size": 96, "num_attention_heads": 4, "num_key_value_heads": 2}
    model = LlamaForCausalLM(
        LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=2, bos_token_id=None, eos_token_id=0, **sizes)
    )
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-2, betas=(0.9, 0.95))
    # Without a warm-up, some seeds never learn the format.
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 40, 1 - 0.95 * step / 400))
    for start in range(0, len(examples), 6):
        rows, labels = [], []
        for example_ in examples[start : start + 6]:
            prompt, reply = ([n for ids in tokenizer(part)["input_ids"] for n in ids] for part in example_)
            rows.append(torch.tensor([*prompt, *reply, 0]))
            labels.append(torch.tensor([-100] * len(prompt) + reply + [0]))
        pad = torch.nn.utils.rnn.pad_sequence
        model(input_ids=pad(rows, True), labels=pad(labels, True, -100)).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    folder = tmp_path_factory.mktemp("base")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Base(name=str(folder), revision=None, precision="float32")


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A real two-layer BERT. In place of pretraining, a word's embedding knows which label it leans to."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    counts = Counter(word for row in starter(Path()).rows for word in re.findall(r"\w+", row.text.lower()))
    letters = [prefix + char for prefix in ("", "##") for char in string.printable.strip().lower()]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(word for word, _ in counts.most_common(1500))]
    tokenizer = BertTokenizer(vocab={token: n for n, token in enumerate(dict.fromkeys(tokens))})
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": 2}
    model = BertModel(BertConfig(vocab_size=len(tokenizer), initializer_range=0.1, **sizes))
    torch.nn.init.normal_(model.embeddings.word_embeddings.weight, std=1)
    uses = torch.ones(2, len(tokenizer))
    for row in starter(Path()).rows:
        uses[row.label, tokenizer(row.text)["input_ids"]] += 1
    model.embeddings.word_embeddings.weight.data[:, :8] = 2 * (uses[1] / uses[0]).log()[:, None]
    folder = tmp_path_factory.mktemp("encoder")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Base(name=str(folder), revision=None, precision="float32")


@pytest.fixture(scope="session")
def detector(tmp_path_factory, encoder):
    """The folder of a detector trained on the starter corpus; its splits are in `prepared` beside it."""
    from deadpan.data.splits import split
    from deadpan.detector.training import train_detector

    root = tmp_path_factory.mktemp("detector")
    for name, rows in split("starter", starter(Path()).rows).items():
        write_jsonl(root / f"prepared/starter/{name}.jsonl", rows)
    write_json(root / "audit.json", {"starter": {"credit": "Invented.", "terms": "Free."}})
    changes = {"datasets": {"starter": 1}, "epochs": 3, "passages": 100, "learning_rate": 2e-3, "window_tokens": 64}
    settings = read_params(profile_file("quick")).detector.training.model_copy(update=changes)
    files = {"prepared": root / "prepared", "audit": root / "audit.json", "out": root / "model"}
    write_jsonl(files.setdefault("dialogues", root / "dialogues.jsonl"), [])
    train_detector(base=encoder, settings=settings, seed=0, **files, journal=MemoryJournal(root / "checkpoints"))
    return root / "model"


@pytest.fixture(scope="session")
def trained(tmp_path_factory, request):
    """A workspace after the train flow with tiny models. Parallel test processes share one."""
    from filelock import FileLock
    from workspaces import call, make_tiny

    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "pipeline"
    root = folder / "my workspace"
    with FileLock(folder / "lock"):
        if not (folder / "stdout").exists():
            make_tiny(root, *map(request.getfixturevalue, ("base", "encoder")))
            (folder / "stdout").write_text(call(root, "deadpan", "run", HOSTS_RECORD=str(folder / "hosts")).stdout)
    return root


@pytest.fixture
def moved(trained, tmp_path):
    """A copy of the trained workspace in another place."""
    return shutil.copytree(trained, tmp_path / "moved", symlinks=True)


@pytest.fixture
def provider():
    from provider import Provider

    with Provider() as running:
        yield running


def random_adapter(base, seed=0, std=0.05):
    import torch

    from deadpan.config.params import Lora
    from deadpan.llm.loading import load_base, with_new_adapter

    model = with_new_adapter(load_base(base), Lora(rank=4, alpha=8), seed)
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=std)
    return model


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return found
