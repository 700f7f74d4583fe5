# grmr train roberta_quac_small
data:
  train: quac:train[:900]
  dev: quac:dev[:150]
model:
  reader: bert
  encoder: deepset/tinyroberta-squad2
  history: [markers, hae]
  history_rate: 25
  other_windows: 0.15
train:
  epochs: 1
  max_steps: null
  batch_size: 8
  learning_rate: 5.0e-5
