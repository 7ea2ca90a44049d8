# deadpan's settings. docs/settings.md in its repository explains each one.
profile: gpu
seed: 42

data:
  datasets: [ghosh, sarc, iac_v2, isarcasm, semeval, redsd, mustard, csc, starter]
  files: {}
  allow_unreachable: false
  sarc_context: true

gate:
  max_bad_share: 0.02
  max_characters: 20000

hardware:
  judges: [0]
  rollout: []
  policy: [0]
  vllm: false

llm:
  max_cost: null
  providers:
    openai:
      api: openai
      key_variable: OPENAI_API_KEY
      prices: {gpt-6.2-sol: [2, 10]}
    anthropic:
      api: anthropic
      key_variable: ANTHROPIC_API_KEY
      prices: {claude-sonnet-5-5: [2, 10]}
    gemini:
      api: openai
      url: https://generativelanguage.googleapis.com/v1beta/openai
      key_variable: GEMINI_API_KEY
      prices: {gemini-3.8-flash: [0.75, 3.75]}
    qwen:
      api: openai
      url: https://dashscope-intl.aliyuncs.com/compatible-mode/v1
      key_variable: DASHSCOPE_API_KEY
      prices: {qwen4-max: [1.5, 4.5]}
    server: {api: openai, url: "http://127.0.0.1:8080/v1", prices: free}
    local: {api: transformers, prices: free}

synthesis:
  enabled: true
  teacher: {provider: openai, model: gpt-6.2-sol}
  panel:
    - {provider: gemini, model: gemini-3.8-flash}
    - {provider: qwen, model: qwen4-max}
    - {provider: anthropic, model: claude-sonnet-5-5}
  critic: {provider: openai, model: gpt-6.2-sol}
  reasoning:
    datasets: {ghosh: 500, sarc: 500, iac_v2: 500, isarcasm: 500, redsd: 500}
    negatives: [irrelevant, omit, swap, flipped]
  counterfactuals:
    datasets: {redsd: null, sarc: 2000}
    files: {}
    duplex_passes: 1
  quality:
    samples: 50
    scorer:
      name: FacebookAI/roberta-base
      revision: null
      precision: float32
    scorer_layer: 10

detector:
  base:
    name: FacebookAI/roberta-base
    revision: null
    precision: auto
  training:
    datasets: {ghosh: 0.6, sarc: 0.8, iac_v2: 0.9, isarcasm: 1.3, redsd: 2, mustard: 0.7, csc: 0.3, starter: 0.7, inbox: 2}
    layers: null
    dropout: 0.1
    passages: 600
    epochs: 3
    batch_size: 32
    learning_rate: 2.0e-5
    warmup_steps: 150
    checkpoint_steps: 500
    window_tokens: 160
    context_tokens: 64
  evaluation:
    split: test
    max_rows: null

pairs:
  starter: true
  mismatched_per_text: 4

grm:
  base:
    name: Qwen/Qwen2.5-1.5B-Instruct
    revision: null
    precision: auto
  lora:
    rank: 32
    alpha: 32
  shared:
    steps: 1000
    batch_size: 8
    learning_rate: 2.0e-4
    warmup_steps: 30
    checkpoint_steps: 200
    mismatched_share: 0.6
    decision_weight: 10
    candidate_weight: 30
  supervised:
    steps: 300
    batch_size: 8
    learning_rate: 1.0e-4
    warmup_steps: 10
    checkpoint_steps: 100
    mismatched_share: 0.6
    decision_weight: 10
    candidate_weight: 30
  grpo:
    steps: 100
    prompts_per_step: 4
    group_size: 8
    learning_rate: 1.0e-5
    warmup_steps: 0
    checkpoint_steps: 25
    beta: 0.04
    temperature: 1.0
    mismatched_share: 0.5
    max_completion_tokens: 80
  k_scaling:
    split: test
    max_pairs: null
    voting:
      votes: 16
      temperature: 0.7
      max_judgement_tokens: 48
      batch_size: 128

policy:
  base:
    name: Qwen/Qwen3-4B-Instruct-2507
    revision: null
    precision: auto
  lora:
    rank: 32
    alpha: 32
  lengths:
    max_prompt_tokens: 1024
    max_completion_tokens: 320
  start:
    steps: 170
    batch_size: 8
    learning_rate: 2.0e-4
    warmup_steps: 5
    checkpoint_steps: 50
  prompts:
    datasets: [ghosh, sarc, iac_v2, isarcasm, redsd, starter, inbox]
    count: 2400
    default_reasoning: stored
    batch_size: 32
  grpo:
    stage_steps: [20, 130, 450]
    prompts_per_step: 4
    group_size: 8
    learning_rate: 1.0e-5
    warmup_steps: 0
    checkpoint_steps: 25
    beta: 0.04
    temperature: 1.0
    dimensions: [language, context, emotion]
    voting:
      votes: 16
      confidence: 0.9
      temperature: 0.7
      max_judgement_tokens: 48
      batch_size: 128

evaluation:
  split: test
  max_rows: null
  batch_size: 32

promotion:
  significance: 0.05
  max_drop: 0.02
  reasoner_rows: null

retrain:
  cron: "0 3 * * *"
  models: [detector]

experiments:
  datasets: [ghosh, sarc, iac_v2, isarcasm, semeval]
  encoders:
    bert_base:
      base: {name: google-bert/bert-base-uncased, revision: null, precision: auto}
      training: {epochs: 8, batch_size: 16, learning_rate: 2.0e-5, max_tokens: 256, max_rows: null}
      datasets: []
      arms: [full, without_dca, without_cda, irony_only, random_subset, csc, mustard]
      seeds: [1, 2, 12, 42]
      extra_seeds: []
    roberta_base:
      base: {name: FacebookAI/roberta-base, revision: null, precision: auto}
      training: {epochs: 8, batch_size: 16, learning_rate: 2.0e-5, max_tokens: 256, max_rows: null}
      datasets: [ghosh, sarc, iac_v2, isarcasm, semeval]
      arms: [full, without_dca, without_cda, irony_only, random_subset, csc, mustard]
      seeds: [1, 2, 12, 42]
      extra_seeds: [3, 4, 5, 6]
  llms:
    qwen3_4b: {provider: local, model: Qwen/Qwen3-4B-Instruct-2507, max_tokens: 512, options: {temperature: 0}}
  fine_tuning: {steps: 2000, batch_size: 8, learning_rate: 1.0e-4}

ablation:
  arms: [full, without_language, without_context, without_emotion, correctness_only]
  seeds: [1, 2, 3, 4, 5, 6, 7, 8]
  datasets: [ghosh, isarcasm]
  stage_steps: [20, 40, 140]
  max_rows: null
