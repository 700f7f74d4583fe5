data:
  train: []
  dev: []
  test: []
features:
  spacy: en_core_web_sm
  vectors: glove.840B.300d.zip
model:
  reader: scan
  encoder: deepset/roberta-base-squad2@adc3b06f79f797d1c575d5479d6f5efe54a9e3b4
  adapters: 12
  precision: auto
  kept_tokens: 320
  router_weight: 0.0
  training_tokens: 128
  question_tokens: 64
  history_tokens: 32
  marks: true
  memory: gated
  memory_settings: {}
  memory_width: 32
  feedback: none
  recall_into: encoder
  dropout: 0.1
  own_answers: 0.4
  distractors: 0.3
  training_turns: 3
  tuning_rate: 1.0
  history_rate: 25.0
  router_rate: 200.0
  remat: turn
answers:
  max_tokens: null
  unknown_threshold: -4.0
train:
  epochs: 1
  max_steps: null
  init_from: null
  base: null
  seed: 0
  batch_size: 4
  accumulate: 1
  shard_state: false
  shapes: 2
  optimizer: adamw
  learning_rate: 5e-05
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
