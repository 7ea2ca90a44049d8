# deadpan's settings. docs/settings.md in its repository explains each one.
profile: paper
seed: 42

data:
  datasets: [ghosh, sarc, iac_v2, isarcasm, semeval, redsd, starter]
  files: {}
  allow_unreachable: false
  sarc_context: true

gate:
  max_bad_share: 0.02
  max_characters: 20000

detector:
  base:
    name: FacebookAI/roberta-base
    revision: null
    precision: auto
  training:
    datasets: {redsd: 1}
    passages: 0
    epochs: 8
    batch_size: 16
    learning_rate: 2.0e-5
    warmup_steps: 0
    checkpoint_steps: 500
    window_tokens: 128
    context_tokens: 125
  evaluation:
    split: test
    max_rows: null

pairs:
  mismatched_per_text: 1

grm:
  base:
    name: google/gemma-7b
    revision: null
    precision: auto
  lora:
    rank: 32
    alpha: 32
  shared:
    steps: 0
    batch_size: 4
    learning_rate: 2.0e-6
    warmup_steps: 10
    checkpoint_steps: 50
    mismatched_share: 0
    decision_weight: 1
    candidate_weight: 0
  supervised:
    steps: 5000
    batch_size: 4
    learning_rate: 2.0e-6
    warmup_steps: 1000
    checkpoint_steps: 250
    mismatched_share: 0
    decision_weight: 1
    candidate_weight: 0
  grpo:
    steps: 500
    prompts_per_step: 1
    group_size: 8
    learning_rate: 1.0e-6
    warmup_steps: 0
    checkpoint_steps: 100
    beta: 0.04
    temperature: 1.0
    mismatched_share: 0
    max_completion_tokens: 256
  k_scaling:
    split: test
    max_pairs: null
    voting:
      votes: 16
      temperature: 0.7
      max_judgement_tokens: 128
      batch_size: 64

policy:
  base:
    name: Qwen/Qwen2.5-7B-Instruct
    revision: null
    precision: auto
  lora: null
  lengths:
    max_prompt_tokens: 1024
    max_completion_tokens: 2048
  start:
    steps: 0
    batch_size: 6
    learning_rate: 1.0e-3
    warmup_steps: 5
    checkpoint_steps: 50
  prompts:
    datasets: [ghosh, sarc, iac_v2, isarcasm, semeval]
    count: 5000
    default_reasoning: stored
    batch_size: 64
  grpo:
    stage_steps: [50, 1500, 3450]
    prompts_per_step: 1
    group_size: 8
    learning_rate: 1.0e-6
    warmup_steps: 0
    checkpoint_steps: 100
    beta: 0.04
    temperature: 1.0
    dimensions: [language, context, emotion]
    voting:
      votes: 16
      temperature: 0.7
      max_judgement_tokens: 128
      batch_size: 64

evaluation:
  split: test
  max_rows: null
  batch_size: 64
