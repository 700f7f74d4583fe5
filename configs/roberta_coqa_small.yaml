# grmr train roberta_coqa_small
data:
  train: coqa:train[:330]
  dev: coqa:dev[:50]
model:
  reader: bert
  encoder: deepset/tinyroberta-squad2
  history: [phqa, poshae]
  history_rate: 25
  other_windows: 0.15
train:
  epochs: 1
  max_steps: null
  batch_size: 8
  learning_rate: 5.0e-5
