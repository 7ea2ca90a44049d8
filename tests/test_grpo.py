import copy
import inspect
from pathlib import Path

import pytest
import torch
from conftest import MemoryJournal, random_adapter
from transformers import AutoModelForCausalLM, TrainerCallback

from deadpan.config.params import Grpo
from deadpan.llm.grpo import grpo_trainer, learning_signal
from deadpan.llm.loading import device, load_base, load_tokenizer
from deadpan.llm.ranks import rank
from deadpan.llm.training import run_trainer
from deadpan.pipeline.worker import call_apart
from deadpan.records import stable_hash

SETTINGS = Grpo(
    learning_rate=1e-2, warmup_steps=0, checkpoint_steps=2, prompts_per_step=1, group_size=8, beta=0.5, temperature=1.3
)
PROMPTS = [[1, 50, 60, 70, 0, 2], [1, 80, 90, 0, 2]]


def by_length(step, numbers, completions):
    return [float(len(text) % 5) for text in completions], {}


def trainer_for(model, base, journal, reward=by_length, steps=3, settings=SETTINGS):
    options = {"settings": settings, "steps": steps, "max_tokens": 40, "precision": "float32", "seed": 0}
    return grpo_trainer(model, load_tokenizer(base), PROMPTS, reward, **options, journal=journal)


def trainable(model):
    return [weight for name, weight in model.named_parameters() if weight.requires_grad and ".ref." not in name]


def loss_of_equations_1_to_3(policy, reference, prompt, completions, rewards):
    def log_probabilities(model, completion):
        logits = model(input_ids=torch.tensor([prompt + completion], device=device())).logits[0, len(prompt) - 1 : -1]
        return (logits / SETTINGS.temperature).log_softmax(-1)[range(len(completion)), completion]

    advantages = (rewards - rewards.mean()) / rewards.std()
    total = 0
    for completion, advantage in zip(completions, advantages, strict=True):
        p = log_probabilities(policy, completion).exp()
        q = log_probabilities(reference, completion).exp().detach() / p
        total = total + (p / p.detach() * advantage - SETTINGS.beta * (q - q.log() - 1)).sum()
    return -total / sum(map(len, completions))


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_every_gradient_is_that_of_equations_1_to_3_against_the_starting_model(base, journal, tuning):
    model = random_adapter(base) if tuning == "lora" else load_base(base)
    reference = copy.deepcopy(model) if tuning == "lora" else AutoModelForCausalLM.from_pretrained(base.name)
    policy, seen, errors = copy.deepcopy(reference.to(device())), {}, []

    def reward(step, numbers, completions):
        seen["rewards"] = torch.tensor(by_length(step, numbers, completions)[0])
        return seen["rewards"].tolist(), {}

    trainer = trainer_for(model, base, journal, reward)
    trainer.args.max_grad_norm = 0  # clipping is the optimiser's business, not Eq. 3's
    roll_out = trainer.rollout_func
    trainer.rollout_func = lambda *arguments: seen.update(roll_out(*arguments)) or seen.copy()

    class Compare(TrainerCallback):
        def on_pre_optimizer_step(self, *_, **__):
            for theirs, mine in zip(trainable(model), trainable(policy), strict=True):
                mine.data.copy_(theirs)
            prompt, completions = seen["prompt_ids"][0], seen["completion_ids"]
            loss = loss_of_equations_1_to_3(policy, reference, prompt, completions, seen.pop("rewards"))
            expected = torch.cat([part.flatten() for part in torch.autograd.grad(loss, trainable(policy))])
            found = torch.cat([weight.grad.flatten() for weight in trainable(model)])
            errors.append(float((found - expected).norm() / expected.norm()))

    trainer.add_callback(Compare())
    history = run_trainer(trainer, journal)
    assert len(errors) == 3 and max(errors) < 5e-4  # TRL adds 1e-4 to the standard deviation
    assert history[0]["kl"] == pytest.approx(0, abs=1e-6) and history[-1]["kl"] > 1e-3


def test_log_probabilities_of_mixed_prompts_match_stock_trl(base, journal):
    from trl import GRPOTrainer

    trainer = trainer_for(random_adapter(base), base, journal)
    ids = torch.tensor([[0, 5, 6, 7, 8, 9], [4, 5, 6, 9, 0, 0], [0, 5, 6, 10, 11, 0]], device=device())
    arguments = (trainer.model, ids, (ids != 0).long(), 3)
    ours = trainer._get_per_token_logps_and_entropies(*arguments, compute_entropy=True)
    stock = GRPOTrainer._get_per_token_logps_and_entropies(trainer, *arguments, compute_entropy=True)
    real = ids[:, 3:] != 0
    for mine, theirs in zip(ours[:2], stock[:2], strict=True):
        torch.testing.assert_close(mine[real], theirs[real], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("prompts_per_step", [1, 2])
def test_a_resumed_run_ends_like_an_undisturbed_one(base, tmp_path, prompts_per_step):
    settings = SETTINGS.model_copy(update={"prompts_per_step": prompts_per_step})
    whole = random_adapter(base)
    run_trainer(
        trainer_for(whole, base, MemoryJournal(tmp_path / "a"), steps=5, settings=settings),
        MemoryJournal(tmp_path / "a"),
    )

    asked = []

    def dying_once(step, numbers, completions):
        asked.append(step)
        if asked == [0, 1, 2, 3]:
            raise MemoryError
        return by_length(step, numbers, completions)

    journal = MemoryJournal(tmp_path / "b")
    with pytest.raises(MemoryError):
        run_trainer(trainer_for(random_adapter(base), base, journal, dying_once, 5, settings), journal)
    (tmp_path / "b/checkpoint-4").mkdir()  # as a kill in the middle of saving leaves it
    resumed, journal = random_adapter(base), MemoryJournal(tmp_path / "b")
    run_trainer(trainer_for(resumed, base, journal, dying_once, 5, settings), journal)

    assert asked == [0, 1, 2, 3, 2, 3, 4]
    assert [step for step, _ in journal.series] == [1, 2, 3, 4, 5]
    assert all(metrics["weight_change"] > 0 for _, metrics in journal.series)
    for mine, theirs in zip(trainable(resumed), trainable(whole), strict=True):
        torch.testing.assert_close(mine, theirs, atol=1e-5, rtol=1e-4)


def test_tied_rewards_show_as_no_signal(base, journal):
    trainer = trainer_for(random_adapter(base), base, journal, lambda step, numbers, _: ([1.0] * len(numbers), {}), 1)
    assert learning_signal(run_trainer(trainer, journal))["groups_with_signal"] == 0


def test_the_method_that_we_override_is_the_one_that_we_read():
    from trl import GRPOTrainer

    source = inspect.getsource(GRPOTrainer._get_per_token_logps_and_entropies)
    assert stable_hash(source) == "093b7bf5cde3", (
        "TRL has changed: compare SharedPromptTrainer with it, then update this"
    )


def train_and_save(*, base, prompts_per_step, out, journal):
    """Runs in each rank. Plain SGD shows the size of the gradient, which Adam would hide."""
    model = random_adapter(base)
    before = {name: weight.detach().clone() for name, weight in model.named_parameters() if weight.requires_grad}
    settings = SETTINGS.model_copy(update={"prompts_per_step": prompts_per_step})
    trainer = trainer_for(model, base, journal, steps=2, settings=settings)
    trainer.args.optim, trainer.args.max_grad_norm = "sgd", 0
    run_trainer(trainer, journal)
    after = dict(model.named_parameters())
    if not rank():
        torch.save(torch.cat([(after[name] - weight).detach().flatten() for name, weight in before.items()]), out)
    return {"ranks": trainer.accelerator.num_processes}


@pytest.mark.parametrize("prompts_per_step", [1, 4])
def test_two_processes_give_the_update_of_one(base, tmp_path, monkeypatch, prompts_per_step):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    arguments = {"base": base, "prompts_per_step": prompts_per_step}
    for ranks in (1, 2):  # both without GPUs, whose random numbers differ from a CPU's
        journal, out = MemoryJournal(tmp_path / str(ranks)), tmp_path / f"{ranks}.pt"
        metrics = call_apart("test_grpo:train_and_save", arguments | {"out": out}, journal, [], ranks)
    one, two = torch.load(tmp_path / "1.pt"), torch.load(tmp_path / "2.pt")
    assert metrics["ranks"] == 2 and [step for step, _ in journal.series] == [1, 2]
    assert (one - two).norm() / one.norm() < 1e-4
