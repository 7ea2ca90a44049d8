# deadpan's settings. docs/settings.md in its repository explains each one.
profile: quick
seed: 42

data:
  datasets: [ghosh, sarc, iac_v2, isarcasm, redsd, starter]
  files: {}
  allow_unreachable: true
  sarc_context: true

gate:
  max_bad_share: 0.02
  max_characters: 20000

detector:
  base:
    name: sentence-transformers/all-MiniLM-L6-v2
    revision: 1110a243fdf4706b3f48f1d95db1a4f5529b4d41
    precision: auto
  training:
    datasets: {ghosh: 0.1, sarc: 0.2, iac_v2: 0.1, isarcasm: 0.3, redsd: 0.6, starter: 1}
    passages: 200
    epochs: 0.5
    batch_size: 32
    learning_rate: 3.0e-4
    warmup_steps: 20
    checkpoint_steps: 100
    window_tokens: 160
    context_tokens: 64
  evaluation:
    split: test
    max_rows: 300

pairs:
  mismatched_per_text: 1

grm:
  base:
    name: HuggingFaceTB/SmolLM2-135M-Instruct
    revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
    precision: auto
  lora:
    rank: 16
    alpha: 32
  shared:
    steps: 40
    batch_size: 1
    learning_rate: 2.0e-3
    warmup_steps: 3
    checkpoint_steps: 10
    mismatched_share: 0.6
    decision_weight: 10
    candidate_weight: 30
  supervised:
    steps: 3
    batch_size: 1
    learning_rate: 5.0e-4
    warmup_steps: 0
    checkpoint_steps: 10
    mismatched_share: 0.6
    decision_weight: 10
    candidate_weight: 30
  grpo:
    steps: 1
    prompts_per_step: 1
    group_size: 8
    learning_rate: 1.0e-5
    warmup_steps: 0
    checkpoint_steps: 4
    beta: 0.04
    temperature: 1.0
    mismatched_share: 0.5
    max_completion_tokens: 80
  k_scaling:
    split: test
    max_pairs: 3
    voting:
      votes: 16
      temperature: 0.7
      max_judgement_tokens: 48
      batch_size: 128

policy:
  base:
    name: HuggingFaceTB/SmolLM2-135M-Instruct
    revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
    precision: auto
  lora:
    rank: 16
    alpha: 32
  lengths:
    max_prompt_tokens: 1024
    max_completion_tokens: 160
  start:
    steps: 40
    batch_size: 2
    learning_rate: 2.0e-3
    warmup_steps: 3
    checkpoint_steps: 10
  prompts:
    datasets: [ghosh, sarc, starter]
    count: 6
    default_reasoning: stored
    batch_size: 64
  grpo:
    stage_steps: [3, 1, 1]
    prompts_per_step: 1
    group_size: 8
    learning_rate: 5.0e-5
    warmup_steps: 0
    checkpoint_steps: 1
    beta: 0.04
    temperature: 1.0
    dimensions: [language, context, emotion]
    voting:
      votes: 2
      temperature: 0.7
      max_judgement_tokens: 48
      batch_size: 128

evaluation:
  split: test
  max_rows: 6
  batch_size: 64
