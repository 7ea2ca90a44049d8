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

hardware:
  judges: []
  rollout: []
  policy: []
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
  enabled: false
  teacher: {provider: openai, model: gpt-6.2-sol}
  panel:
    - {provider: gemini, model: gemini-3.8-flash}
    - {provider: qwen, model: qwen4-max}
    - {provider: anthropic, model: claude-sonnet-5-5}
  critic: {provider: openai, model: gpt-6.2-sol}
  reasoning:
    datasets: {ghosh: 20, sarc: 20, redsd: 20}
    negatives: [irrelevant, omit, swap, flipped]
  counterfactuals:
    datasets: {redsd: 30, sarc: 30}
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
    name: intfloat/e5-small-v2
    revision: ffb93f3bd4047442299a41ebb6fa998a38507c52
    precision: auto
  training:
    datasets: {ghosh: 0.1, sarc: 0.2, iac_v2: 0.1, isarcasm: 0.3, redsd: 0.6, starter: 1, inbox: 2}
    layers: 6
    dropout: 0
    passages: 200
    epochs: 0.5
    batch_size: 32
    learning_rate: 2.0e-4
    warmup_steps: 20
    checkpoint_steps: 100
    window_tokens: 160
    context_tokens: 64
  evaluation:
    split: test
    max_rows: 300

pairs:
  starter: true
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
    datasets: [ghosh, sarc, starter, inbox]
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
      confidence: 0.9
      temperature: 0.7
      max_judgement_tokens: 48
      batch_size: 128

evaluation:
  split: test
  max_rows: 6
  batch_size: 64

promotion:
  significance: 0.05
  max_drop: 0.02
  reasoner_rows: 6

retrain:
  cron: "0 3 * * *"
  models: [detector]

experiments:
  datasets: [ghosh, sarc, iac_v2, isarcasm]
  encoders:
    minilm:
      base: {name: sentence-transformers/all-MiniLM-L6-v2, revision: null, precision: auto}
      training: {epochs: 1, batch_size: 16, learning_rate: 1.0e-4, max_tokens: 256, max_rows: 400}
      datasets: [ghosh, sarc, iac_v2, isarcasm]
      arms: [full, without_dca, irony_only, random_subset]
      seeds: [1, 2]
      extra_seeds: []
  llms:
    smollm2: {provider: local, model: HuggingFaceTB/SmolLM2-135M-Instruct, max_tokens: 96, options: {temperature: 0}}
  fine_tuning: {steps: 20, batch_size: 4, learning_rate: 1.0e-3}

ablation:
  arms: [full, without_language, without_context, without_emotion, correctness_only]
  seeds: [1, 2]
  datasets: [ghosh, isarcasm]
  stage_steps: [1, 1, 1]
  max_rows: 6
