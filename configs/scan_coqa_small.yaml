# grmr train scan_coqa_small
data:
  train: coqa:train[:330]
  dev: coqa:dev[:50]
model:
  reader: scan
  encoder: deepset/tinyroberta-squad2
train:
  epochs: 1
  learning_rate: 7.0e-5
