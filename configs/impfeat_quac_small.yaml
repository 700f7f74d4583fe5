# grmr train impfeat_quac_small
data:
  train: quac:train[:570]
  dev: quac:dev[:150]
model:
  reader: bert
  encoder: distilbert/distilbert-base-cased-distilled-squad
  history: impfeat
  history_rate: 25
  other_windows: 0.15
train:
  epochs: 1
  max_steps: null
  batch_size: 8
  learning_rate: 6.0e-5
