data:
  train: []
  dev: []
  test: []
features:
  spacy: en_core_web_sm
  vectors: glove.840B.300d.zip
model:
  reader: scan
  encoder: bert
  adapters: 2
  precision: float32
  kept_tokens: 24
  router_weight: 0.5
  training_tokens: null
  question_tokens: 32
  history_tokens: 32
  marks: true
  memory: gated
  memory_settings: {}
  memory_width: 4
  feedback: gold
  recall_into: encoder
  dropout: 0.1
  own_answers: 0.25
  distractors: 0.3
  training_turns: 4
  tuning_rate: 1.0
  history_rate: 25.0
  router_rate: 200.0
  remat: none
answers:
  max_tokens: null
  unknown_threshold: 5.0
train:
  epochs: 3
  max_steps: 3
  init_from: null
  base: null
  seed: 0
  batch_size: 2
  accumulate: 1
  shard_state: false
  shapes: 1
  optimizer: adamw
  learning_rate: 0.001
  warmup: 0.1
  schedule: linear
  halve_after:
  - 10
  weight_decay: 0.01
  clip_norm: 1.0
  average_decay: 0.0
  dialog_act_weight: 1.0
  log_every: 20
  save_minutes: 15.0
  save_every: null
  profile_step: null
